"""Examines the Rust, Go and Java in use against the versions that the repo asks for."""

import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.recipes.shared.commands import call
from resolverd.util.text import text_of


@dataclass(frozen=True, kw_only=True)
class _Toolchain:
    name: str
    # By file, the pattern of the oldest version that will do.
    pins: dict[str, str]
    asks_version: tuple[str, ...]
    # What it says when it is too old.
    complaint: str
    remedy: str


_TOOLCHAINS = {
    "rust": _Toolchain(
        name="Rust",
        pins={
            "rust-toolchain.toml": r'channel\s*=\s*"(\d[\d.]+)',
            "rust-toolchain": r"(\d+\.[\d.]+)",
            "Cargo.toml": r'rust-version\s*=\s*"(\d[\d.]+)',
        },
        asks_version=("rustc", "--version"),
        complaint=(
            r"requires rustc|rustc [\d.]+ is not supported" r"|feature `edition\d+` is required|lock file version|E0658"
        ),
        remedy="Run `rustup toolchain install {version}`, and use that",
    ),
    "go": _Toolchain(
        name="Go",
        pins={"go.mod": r"(?m)^go (\d[\d.]+)"},
        asks_version=("go", "version"),
        complaint=r"requires go >=|invalid go version|module requires Go|unknown directive: toolchain",
        remedy="Install Go {version} or later",
    ),
    "java": _Toolchain(
        name="Java",
        pins={
            "pom.xml": r"<(?:maven\.compiler\.(?:release|source|target)|java\.version|release)>(?:1\.)?(\d+)<",
            "build.gradle": r"(?:JavaLanguageVersion\.of\(|VERSION_(?:1_)?)(\d+)",
            "build.gradle.kts": r"(?:JavaLanguageVersion\.of\(|jvmToolchain\(|VERSION_(?:1_)?)(\d+)",
            ".java-version": r"(?:1\.)?(\d+)",
        },
        asks_version=("java", "-version"),
        complaint=r"release version \d+ not supported|invalid (?:target|source) release|class file (?:major )?version",
        remedy="Install JDK {version}, and point JAVA_HOME at it",
    ),
}
# Neither may download another toolchain just to say its version.
_AS_IT_IS = {"RUSTUP_AUTO_INSTALL": "0", "GOTOOLCHAIN": "local"}


def pinned_versions(ctx: CheckupContext) -> Iterator[Finding]:
    for language, toolchain in _TOOLCHAINS.items():
        if ctx.has_report and language not in ctx.languages and not ctx.says(toolchain.complaint):
            continue
        files = ((folder / name, pin) for folder in ctx.folders_up(ctx.cwd) for name, pin in toolchain.pins.items())
        pins = [(file, found[1]) for file, pin in files if (found := re.search(pin, text_of(file)))]
        if not pins or not (active := _active(ctx, toolchain)):
            continue
        file, version = pins[0]
        # Go fetches the version that go.mod asks for, unless it has been told not to.
        is_cause = bool(ctx.says(toolchain.complaint))
        if _numbers(active) < _numbers(version) and (is_cause or language != "go"):
            yield Finding(
                kind=f"{language}-version",
                message=f"{toolchain.name} {active} is in use, and {ctx.relative(file)} asks for {version}",
                remedy=toolchain.remedy.format(version=version),
                is_cause=is_cause,
                is_own_words=True,
                needs_no_fixer=True,
            )


def _active(ctx: CheckupContext, toolchain: _Toolchain) -> str:
    """The version that the error states, which is the command's own, or else the one on our PATH."""
    if stated := ctx.says(r"(?:running go|currently active rustc version is|error: rustc) (\d[\d.]*\d)"):
        return stated[1]
    if not shutil.which(toolchain.asks_version[0]):
        return ""
    done = call(ctx.cwd, *toolchain.asks_version, env=_AS_IT_IS)
    found = re.search(r'(?:rustc |go|version "(?:1\.)?)(\d+(?:\.\d+)*)', done.stdout + done.stderr)
    return found[1] if found and not done.returncode else ""


def _numbers(version: str) -> list[int]:
    return [*map(int, re.findall(r"\d+", version)), 0, 0][:3]
