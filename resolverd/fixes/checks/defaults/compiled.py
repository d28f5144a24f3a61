"""The tests of Cargo, Go, Maven and Gradle projects. Each goes on past a failure, so that one hides no other."""

import os
import re
import shlex
from pathlib import Path

from resolverd.fixes.checks.defaults.found import TEST, Found, Project
from resolverd.fixes.workspace.environments import toml_of
from resolverd.fixes.workspace.projects import has_any
from resolverd.util.text import text_of

_GO_MODULE = re.compile(r'^\s*(?:use\s+)?"?(\.(?:/[\w./-]*)?)"?\s*(?://.*)?$', re.MULTILINE)


def cargo(project: Project) -> Found:
    if not has_any(project.folder, "Cargo.toml"):
        return Found()
    manifest, plain = toml_of(project.folder / "Cargo.toml"), "cargo test --no-fail-fast"
    if "workspace" not in manifest:
        return Found({TEST: plain})
    # Without the flag, only the root's own package or the default members are tested.
    return Found({TEST: "cargo test --workspace --no-fail-fast"}, {plain: ()})


def go(project: Project) -> Found:
    modules = _GO_MODULE.findall(text_of(project.folder / "go.work"))
    if not modules and not has_any(project.folder, "go.mod"):
        return Found()
    packages = [f"{module.rstrip('/')}/..." for module in modules or ["."]]
    # Go would otherwise replay a pass from its cache, which says nothing of a flaky test.
    return Found({TEST: shlex.join(["go", "test", "-count=1", *packages])})


def maven(project: Project) -> Found:
    if not has_any(project.folder, "pom.xml"):
        return Found()
    return Found({TEST: f"{_wrapper(project.folder, 'mvn')} --batch-mode --fail-at-end test"})


def gradle(project: Project) -> Found:
    if not has_any(project.folder, "build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"):
        return Found()
    return Found({TEST: f"{_wrapper(project.folder, 'gradle')} test --continue"})


def _wrapper(folder: Path, program: str) -> str:
    wrapper = f"{program}w"
    if not has_any(folder, wrapper):
        return program
    # One that was committed from Windows is not executable.
    return f"./{wrapper}" if os.access(folder / wrapper, os.X_OK) else f"sh {wrapper}"
