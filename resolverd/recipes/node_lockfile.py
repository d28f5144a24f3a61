"""A Node lockfile that has fallen behind its manifests. The tools work on a copy, so nothing gets installed."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import NAME, Project, call, locked_projects, must
from resolverd.recipes.node_import import origin_package
from resolverd.recipes.node_lock import Lock, Pin
from resolverd.util.text import one_line

_SIGNS = {
    "npm": "can only install packages when your package.json",
    "pnpm": "ERR_PNPM_OUTDATED_LOCKFILE",
    "yarn": "Your lockfile needs to be updated",
    "berry": "YN0028",
}
_CHECK = {
    "npm": "npm ci --dry-run --ignore-scripts --no-audit --no-fund",
    "pnpm": "pnpm install --frozen-lockfile --lockfile-only --ignore-scripts",
    "yarn": "yarn install --frozen-lockfile --ignore-scripts --non-interactive",
    "berry": "yarn install --immutable --mode=skip-build",
}
_UPDATE = {
    "npm": "npm install --package-lock-only --ignore-scripts --no-audit --no-fund",
    "pnpm": "pnpm install --no-frozen-lockfile --lockfile-only --ignore-scripts",
    "yarn": "yarn install --ignore-scripts --non-interactive",
    "berry": "yarn install --no-immutable --mode=update-lockfile",
}
_INPUT = re.compile(
    r"(?:^|/)(?:package\.json|\.npmrc|\.yarnrc(?:\.yml)?|pnpm-workspace\.yaml|\.pnpmfile\.[cm]js)$"
    r"|\.(?:tgz|tar\.gz|patch)$|(?:^|/)\.yarn/(?:releases|plugins)/"
)
_MISSING = re.compile(rf"Missing: ({NAME})@\S{{0,100}} from lock file")


def when(case: RecipeContext) -> None:
    behind = _behind(case)
    if not behind:
        raise StepFailed("the lockfile is in step with its package.json")
    for project in behind:
        if str(project.lock.file.relative_to(case.root)) not in case.tracked:
            raise StepFailed(f"git does not track {project.lock.file.name}")
        for file in (project.lock.file, *(member.folder / "package.json" for member in project.members)):
            if case.git("diff", "--quiet", "HEAD", "--", f":(literal){file.relative_to(case.root)}").returncode:
                raise StepFailed(f"{file.relative_to(case.root)} has uncommitted changes, so someone is still at work")


def run(case: RecipeContext) -> str:
    return " ".join(map(_update, _behind(case)))


def verify(case: RecipeContext) -> None:
    if behind := _behind(case):
        raise StepFailed(f"{behind[0].lock.file.relative_to(case.root)} is out of step with {behind[0].top}")
    for name in _MISSING.findall(case.text):
        if not any(project.lock.lists(name) for project in _projects(case)):
            raise StepFailed(f"{name} is in no lockfile here, so the error came from somewhere else")


def _update(project: Project) -> str:
    old = project.lock
    with _copy_of(project) as folder:
        command = must(folder, *_UPDATE[old.tool].split())
        new = Lock.read(folder / old.file.name)
        if (new.tool, new.format) != (old.tool, old.format):
            raise StepFailed(f"this {project.program} would convert {old.file.name} to another format")
        gone, added = old.pins - new.pins, new.pins - old.pins
        if moved := _labels(gone) & _labels(added):
            raise StepFailed(f"the update would change where {min(moved)} is downloaded from")
        old.file.write_bytes(new.file.read_bytes())
    changes = {"Added": sorted(_labels(added)), "Removed": sorted(_labels(gone))}
    listed = [f" {verb} {len(pins)}: {', '.join(pins[:20])}." for verb, pins in changes.items() if pins]
    return f"Ran {command} for {project.top}.{''.join(listed)}"


def _labels(pins: set[Pin]) -> set[str]:
    return {f"{pin.name}@{pin.version}".removesuffix("@") for pin in pins}


def _behind(case: RecipeContext) -> list[Project]:
    behind = []
    for project in _projects(case):
        project.need_tool()
        with _copy_of(project) as folder:
            done = call(folder, *_CHECK[project.lock.tool].split())
        if done.returncode:
            if _SIGNS[project.lock.tool] not in (said := done.stdout + done.stderr):
                raise StepFailed(f"the frozen install fails for another reason: {one_line(said, 500)}")
            behind.append(project)
    return behind


def _projects(case: RecipeContext) -> list[Project]:
    package = origin_package(case)
    found = [package.project] if package and package.folder != case.root else locked_projects(case)
    fitting = [project for project in found if _SIGNS[project.lock.tool] in case.text]
    if not fitting:
        raise StepFailed("no lockfile here was written by the tool that complains; it may be the wrong tool or version")
    return fitting


@contextlib.contextmanager
def _copy_of(project: Project) -> Iterator[Path]:
    case = project.case
    # A registry's address is often in an untracked settings file.
    settings = [project.folder / name for name in (".npmrc", ".yarnrc", ".yarnrc.yml")]
    inputs = {case.root / path for path in case.tracked if _INPUT.search(path)} | {project.lock.file, *settings}
    with tempfile.TemporaryDirectory() as scratch:
        for file in filter(Path.is_file, inputs):
            copy = Path(scratch, file.relative_to(case.root))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        yield Path(scratch, project.folder.relative_to(case.root))
