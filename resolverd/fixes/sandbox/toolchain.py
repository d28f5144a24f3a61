"""Finds the programs, and what they load, that a command needs from folders which the sandbox hides."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from resolverd.redact import MARK, redact
from resolverd.util.process.environment import CERTIFICATES
from resolverd.util.process.run import Command
from resolverd.util.text import text_of

# Each row has the variable that moves a folder, its usual place under the home folder, and the parts that are wanted.
# A folder that also holds a login or a token is never shown whole.
_Table = Sequence[tuple[str, str, Sequence[str]]]
_WHOLE = (".",)
_TOOLS: _Table = (
    ("PYENV_ROOT", ".pyenv", _WHOLE),
    ("NVM_DIR", ".nvm", _WHOLE),
    ("VOLTA_HOME", ".volta", _WHOLE),
    ("ASDF_DATA_DIR", ".asdf", _WHOLE),
    ("RUSTUP_HOME", ".rustup", _WHOLE),
    ("PNPM_HOME", ".local/share/pnpm", _WHOLE),
    ("XDG_DATA_HOME", ".local/share", ("uv/python", "uv/tools", "pnpm", "mise", "fnm", "pipx", "cursor-agent")),
    ("CARGO_HOME", ".cargo", ("bin",)),
    ("", ".", (".rbenv", ".sdkman/candidates", ".local/pipx", "Library/pnpm", ".yarn/switch")),
    ("", ".", (".tool-versions", ".python-version", ".node-version", ".nvmrc")),
)
# Downloaded packages. Tools add to them, but most can do with reading.
_PACKAGES: _Table = (
    ("CARGO_HOME", ".cargo", ("registry", "git")),
    ("GOPATH", "go", ("pkg/mod",)),
    ("XDG_CACHE_HOME", ".cache", ("node/corepack", "ms-playwright", "puppeteer", "Cypress", "prisma")),
    ("", ".", (".m2/repository", ".m2/wrapper", ".yarn/berry/cache", ".bun/install")),
)
# Their tools fail on one that they cannot write.
_CACHES: _Table = (
    ("XDG_CACHE_HOME", ".cache", ("uv", "go-build", "pre-commit", "pnpm")),
    ("GRADLE_USER_HOME", ".gradle", ("caches", "wrapper", "jdks")),
    ("", ".", (".npm/_cacache", ".npm/_npx")),
)
# They choose a tool's version, and the registry under whose name its downloads are kept. They may hold tokens too.
_SETTINGS: _Table = (
    ("XDG_CONFIG_HOME", ".config", ("pnpm/rc", "pnpm/config.yaml", "uv/uv.toml", "pypoetry/config.toml", "go/env")),
    ("XDG_CONFIG_HOME", ".config", ("mise/config.toml",)),
    ("CARGO_HOME", ".cargo", ("config.toml", "config")),
    ("", ".", (".npmrc", ".yarnrc", ".yarnrc.yml", ".m2/settings.xml", "Library/Preferences/pnpm/rc")),
)
_CREDENTIAL_LINE = re.compile(r"(?im)^[^\n<]*(?:auth|token|passw|secret|credential|key)[\w\"'-]*[ \t]*[=:\"].*$")
_NAMING_A_PATH = ("JAVA_HOME", "GOROOT", *CERTIFICATES)
# No link in these leads to a home folder, and they have thousands.
_SYSTEM = ("/bin", "/sbin", "/usr/bin", "/usr/sbin")
_INTERPRETER = re.compile(r"(?:ba|da|z)?sh|python[\d.]*|node|bun|ruby|perl")


def tools(variables: Mapping[str, str], homes: Sequence[Path]) -> Iterator[Path]:
    """Yields what is on PATH, what that leads to, and the folders of version managers."""
    for entry in variables.get("PATH", "").split(os.pathsep):
        if os.path.isabs(entry) and entry not in _SYSTEM:
            yield from _installation(Path(entry), homes) or [Path(entry)]
            with contextlib.suppress(OSError):
                yield from programs((Path(each) for each in os.scandir(entry) if each.is_symlink()), homes)
    yield from _listed(_TOOLS, variables, homes)
    yield from (Path(variables[name]) for name in _NAMING_A_PATH if os.path.isabs(variables.get(name, "")))


def packages(variables: Mapping[str, str], homes: Sequence[Path]) -> Iterator[Path]:
    return _listed(_PACKAGES, variables, homes)


def caches(variables: Mapping[str, str], homes: Sequence[Path]) -> Iterator[Path]:
    return _listed(_CACHES, variables, homes)


def settings(variables: Mapping[str, str], homes: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """Yields each file of a package manager's settings, with its text less any credentials."""
    for file in filter(os.path.isfile, _listed(_SETTINGS, variables, homes)):
        yield file, redact(_CREDENTIAL_LINE.sub("", text_of(file))).replace(MARK, "redacted")


def programs(files: Iterable[Path], homes: Sequence[Path]) -> Iterator[Path]:
    """Yields those that are programs, each with the installation that it is part of."""
    for file in files:
        if os.path.isfile(file) and os.access(file, os.X_OK):
            yield file
            for folder in dict.fromkeys((file.parent, Path(os.path.realpath(file)).parent)):
                yield from _installation(folder, homes)


def started_by(command: Command, homes: Sequence[Path]) -> Iterator[Path]:
    """Yields the programs and scripts that the command starts by their full paths. Its other words open nothing."""
    for line in [list(command.arguments)] if command.is_argv else _lines(str(command), homes[0]):
        program, *rest = line
        yield from programs([Path(program), *_interpreter_of(program)] if os.path.isabs(program) else [], homes)
        script = next((word for word in rest if not word.startswith("-")), "")
        if _INTERPRETER.fullmatch(os.path.basename(program)) and os.path.isabs(script) and os.path.isfile(script):
            yield Path(script)


def _interpreter_of(script: str) -> list[Path]:
    with contextlib.suppress(OSError), open(script, "rb") as file:
        return [Path(os.fsdecode(each)) for each in re.findall(rb"\A#! *(/\S+)", file.read(256))]
    return []


def _lines(script: str, home: Path) -> Iterator[list[str]]:
    for line in re.split(r"[;&|\n]+", script):
        with contextlib.suppress(ValueError):
            words = [re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: str(home), each) for each in shlex.split(line)]
            while words and re.match(r"\w+=|(?:exec|env)$", words[0]):
                del words[0]
            if words:
                yield words


def _installation(folder: Path, homes: Sequence[Path]) -> list[Path]:
    """Returns what the programs in that folder load from beside it."""
    if "node_modules" in folder.parts:
        return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
    prefix = folder.parent
    if folder.name != "bin":
        return []
    # These hold much else besides.
    shared = {os.path.realpath(home / name) for home in homes for name in (".", ".local", ".local/share", ".config")}
    is_shared = os.path.realpath(prefix) in shared or os.path.exists(prefix / ".git")
    return [folder, prefix / "lib"] if is_shared or not os.path.isdir(prefix / "lib") else [prefix]


def _listed(table: _Table, variables: Mapping[str, str], homes: Sequence[Path]) -> Iterator[Path]:
    for variable, usual, parts in table:
        moved = variables.get(variable, "")
        for folder in [Path(moved)] if os.path.isabs(moved) else [home / usual for home in homes]:
            yield from (folder / part for part in parts)
