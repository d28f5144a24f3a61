"""A virtual environment that was moved, or whose Python was removed. The old one is kept beside the new."""

import importlib.metadata
import os
import re
import shutil
import time
from pathlib import Path

from resolverd.recipes import python_env
from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.outside import call, in_repo
from resolverd.recipes.python_project import Declared, Project, projects, suspects
from resolverd.recipes.requirements import canonical, requirement_name

_LAUNCHER = re.compile(r"(?<![^\s'\"`])([^\s'\"`:]{0,500}env)/bin/(\w[\w.-]{0,100}): ")
_SPAWN = re.compile(r"Failed to spawn: `?(\w[\w.-]{0,100})")
_SEEDS = {"pip", "setuptools", "wheel"}


def when(case: RecipeContext) -> None:
    project, env, command = _diagnose(case)
    shown, launcher = project.shown(env), env / "bin" / command
    if not os.path.lexists(launcher):
        raise StepFailed(f"{shown} has no `{command}`, so rebuilding it would not help")
    lost = python_env.lost_interpreter(launcher) or python_env.lost_interpreter(env / "bin/python")
    if not lost or lost.endswith("\r"):
        raise StepFailed(f"{shown}/bin/{command} does not point at a path that is gone")
    if not case.is_ignored(f"{shown}/pyvenv.cfg"):
        raise StepFailed(f"git does not ignore {shown}")
    if project.manager != "pip" and env.name != ".venv":
        raise StepFailed(f"{shown} is not the environment that {project.manager} manages")
    python_env.check_is_ours(project, env)
    if undeclared := _undeclared(project, env):
        raise StepFailed(f"{shown} holds {', '.join(undeclared[:10])}, which {project} does not declare")


def run(case: RecipeContext) -> str:
    project, env, _ = _diagnose(case)
    wanted = {member.folder: (member, _declared_in(member, env)) for member in _sharing(project)}
    python = _same_python(env)
    aside = env.rename(env.with_name(f".{env.name.lstrip('.')}-broken-{time.time_ns()}"))
    try:
        python_env.hide_from_git(aside)
        if project.manager != "uv":
            python_env.create(env, python)
        for member, declared in wanted.values():
            if declared or (member.folder == project.folder and project.manager != "pip"):
                python_env.install(member, env, declared)
    except (StepFailed, OSError):
        shutil.rmtree(env, ignore_errors=True)
        aside.rename(env)
        raise
    return f"Rebuilt {project.shown(env)} from {project}. The old one is {project.shown(aside)}, and can be deleted."


def verify(case: RecipeContext) -> None:
    project, env, command = _diagnose(case)
    if not python_env.can_start(env / "bin" / command) or not python_env.works(env):
        raise StepFailed(f"{project.shown(env)}/bin/{command} cannot start")


def _diagnose(case: RecipeContext) -> tuple[Project, Path, str]:
    named, spawned = _LAUNCHER.search(case.text), _SPAWN.search(case.text)
    owners = {
        project.shown(env): project
        for project in (projects(case) if named else suspects(case))
        for env in (project.home / name for name in python_env.ENV_NAMES)
        if (env / "pyvenv.cfg").is_file() and (project.home == project.folder or not named)
    }
    if named and (path := case.locate(in_repo(case, named[1]) or named[1], owners)):
        return owners[path], case.root / path, named[2]
    if spawned and not named:
        fits = [path for path in owners if os.path.lexists(case.root / path / "bin" / spawned[1])]
        if len(fits) == 1:
            return owners[fits[0]], case.root / fits[0], spawned[1]
    raise StepFailed("the error names no command in a virtual environment of this repo's projects")


def _sharing(project: Project) -> list[Project]:
    return [each for each in projects(project.case) if each.home == project.home]


def _installed(env: Path) -> dict[str, list[str]]:
    """Each distribution and what it requires, read from disk since the environment cannot run."""
    found = importlib.metadata.distributions(path=[str(site) for site in env.glob("lib/*/site-packages")])
    return {canonical(each.name): [*map(requirement_name, each.requires or [])] for each in found if each.name}


def _declared_in(project: Project, env: Path) -> list[Declared]:
    """What a plain install gives, and the extras, groups and files that the old environment was made from."""
    installed = _installed(env)
    first = {each.name: each for each in reversed(project.declared) if each.requirement}
    # The old environment may have been incomplete as well, and the retry needs more than a Python that starts.
    plain = (("main", ""), ("file", "requirements.txt")) if project.manager == "pip" else ()
    return [each for name, each in first.items() if name in installed or (each.kind, each.section) in plain]


def _undeclared(project: Project, env: Path) -> list[str]:
    installed = _installed(env)
    queue = [*_SEEDS, *(each.name for member in _sharing(project) for each in member.declared)]
    # pip is not asked to install the project itself, so an editable install of it would be lost.
    queue += [] if project.manager == "pip" else [project.name]
    while queue:
        queue += installed.pop(queue.pop(), [])
    return sorted(installed)


def _same_python(env: Path) -> str:
    """A version manager's shim may be on PATH for a Python that is no longer there."""
    names = [folder.name for folder in env.glob("lib/python3.*") if shutil.which(folder.name)]
    return next((name for name in names if call([name, "-I", "-c", ""], env.parent).returncode == 0), "python3")
