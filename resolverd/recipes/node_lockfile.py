"""A Node lockfile that has fallen behind its manifests. The tools work on a copy, so nothing gets installed."""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call, check_call
from resolverd.recipes.shared.node_import import failing_package
from resolverd.recipes.shared.node_lock import Lock, Pin
from resolverd.recipes.shared.node_project import NAME, NodeProject, locked_projects
from resolverd.util.text import one_line

_ERRORS = {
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


def when(ctx: RecipeContext) -> None:
    outdated = _outdated(ctx)
    if not outdated:
        raise StepFailed("the lockfile is in step with its package.json")
    for project in outdated:
        if ctx.relative(project.lock.file) not in ctx.tracked:
            raise StepFailed(f"git does not track {project.lock.file.name}")
        for file in (project.lock.file, *(member.folder / "package.json" for member in project.members)):
            if ctx.git("diff", "--quiet", "HEAD", "--", f":(literal){ctx.relative(file)}").returncode:
                raise StepFailed(f"{ctx.relative(file)} has uncommitted changes, so someone is still at work")


def run(ctx: RecipeContext) -> str:
    return " ".join(map(_update, _outdated(ctx)))


def verify(ctx: RecipeContext) -> None:
    if outdated := _outdated(ctx):
        raise StepFailed(f"{ctx.relative(outdated[0].lock.file)} is out of step with {outdated[0].root_package}")
    for name in _MISSING.findall(ctx.text):
        if not any(project.lock.lists(name) for project in _projects(ctx)):
            raise StepFailed(f"{name} is in no lockfile here, so the error came from somewhere else")


def _update(project: NodeProject) -> str:
    old = project.lock
    with _copy_of(project) as folder:
        print(check_call(folder, *_UPDATE[old.tool].split()))
        new = Lock.read(folder / old.file.name)
        if (new.tool, new.format) != (old.tool, old.format):
            raise StepFailed(f"this {project.program} would convert {old.file.name} to another format")
        gone, added = old.pins - new.pins, new.pins - old.pins
        if moved := _labels(gone) & _labels(added):
            raise StepFailed(f"the update would change where {min(moved)} is downloaded from")
        old.file.write_bytes(new.file.read_bytes())
    changes = {"Added": sorted(_labels(added)), "Removed": sorted(_labels(gone))}
    listed = [f" {verb} {len(pins)}: {', '.join(pins[:20])}." for verb, pins in changes.items() if pins]
    return f"Ran `{_UPDATE[old.tool]}` for {project.root_package}.{''.join(listed)}"


def _labels(pins: set[Pin]) -> set[str]:
    return {f"{pin.name}@{pin.version}".removesuffix("@") for pin in pins}


def _outdated(ctx: RecipeContext) -> list[NodeProject]:
    outdated = []
    for project in _projects(ctx):
        project.require_tool()
        with _copy_of(project) as folder:
            done = call(folder, *_CHECK[project.lock.tool].split())
        if done.returncode:
            if _ERRORS[project.lock.tool] not in (output := done.stdout + done.stderr):
                raise StepFailed(f"the frozen install fails for another reason: {one_line(output, 500)}")
            outdated.append(project)
    return outdated


def _projects(ctx: RecipeContext) -> list[NodeProject]:
    package = failing_package(ctx)
    found = [package.project] if package and package.folder != ctx.root else locked_projects(ctx)
    fitting = [each for each in found if each.lock.tool in _ERRORS and _ERRORS[each.lock.tool] in ctx.text]
    if not fitting:
        raise StepFailed("no lockfile here was written by the tool that complains; it may be the wrong tool or version")
    return fitting


@contextlib.contextmanager
def _copy_of(project: NodeProject) -> Iterator[Path]:
    ctx = project.ctx
    # A registry's address is often in an untracked settings file.
    settings = [project.folder / name for name in (".npmrc", ".yarnrc", ".yarnrc.yml")]
    inputs = {ctx.root / path for path in ctx.tracked if _INPUT.search(path)} | {project.lock.file, *settings}
    with tempfile.TemporaryDirectory() as scratch:
        for file in filter(Path.is_file, inputs):
            copy = Path(scratch, file.relative_to(ctx.root))
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        yield Path(scratch, project.folder.relative_to(ctx.root))
