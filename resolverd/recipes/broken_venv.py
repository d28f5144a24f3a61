"""A virtual environment that was moved, or whose Python was removed. The old one is kept beside the new."""

import importlib.metadata
import os
import re
import shutil
import time
from pathlib import Path

from packaging.utils import canonicalize_name

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared import python_env
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.python_project import Declaration, PythonProject, candidate_projects, projects
from resolverd.recipes.shared.requirements import requirement_name

_LAUNCHER = re.compile(r"(?<![^\s'\"`])([^\s'\"`:]{0,500}env)/bin/(\w[\w.-]{0,100}): ")
_SPAWN = re.compile(r"Failed to spawn: `?(\w[\w.-]{0,100})")
_PREINSTALLED = {"pip", "setuptools", "wheel"}


def when(ctx: RecipeContext) -> None:
    project, env, command = _diagnose(ctx)
    relative, launcher = ctx.relative(env), env / "bin" / command
    if not os.path.lexists(launcher):
        raise OtherFault(f"{relative} has no `{command}`, so rebuilding it would not help")
    lost = python_env.lost_interpreter(launcher) or python_env.lost_interpreter(env / "bin/python")
    if not lost or lost.endswith("\r"):
        raise OtherFault(f"{relative}/bin/{command} does not point at a path that is gone")
    require_safe_rebuild(project, env)


def require_safe_rebuild(project: PythonProject, env: Path) -> None:
    relative = project.ctx.relative(env)
    if not project.ctx.is_ignored(f"{relative}/pyvenv.cfg"):
        raise StepFailed(f"git does not ignore {relative}")
    if project.manager != "pip" and env.name != ".venv":
        raise StepFailed(f"{relative} is not the environment that {project.manager} manages")
    python_env.require_safe_install(project, env)
    if undeclared := _undeclared(project, env):
        raise StepFailed(f"{relative} holds {', '.join(undeclared[:10])}, which {project} does not declare")


def run(ctx: RecipeContext) -> str:
    return rebuild(*_diagnose(ctx)[:2])


def rebuild(project: PythonProject, env: Path) -> str:
    ctx = project.ctx
    wanted = [(member, _declared_in(member, env)) for member in _members(project)]
    python = _same_python(env)
    aside = env.rename(env.with_name(f".{env.name.lstrip('.')}-broken-{time.time_ns()}"))
    try:
        python_env.hide_from_git(aside)
        if project.manager != "uv":
            python_env.create(env, python)
        for member, declared in wanted:
            if declared or (member.folder == project.folder and project.manager != "pip"):
                python_env.install(member, env, declared)
        if project.manager == "pip" and project.name in _installed(aside):
            python_env.pip(project, env, "install", "-e", ".")
    except (StepFailed, OSError):
        shutil.rmtree(env, ignore_errors=True)
        aside.rename(env)
        raise
    return f"Rebuilt {ctx.relative(env)} from {project}. The old one is {ctx.relative(aside)}, and can be deleted."


def verify(ctx: RecipeContext) -> None:
    _, env, command = _diagnose(ctx)
    if not python_env.can_start(env / "bin" / command) or not python_env.works(env):
        raise StepFailed(f"{ctx.relative(env)}/bin/{command} cannot start")


def _diagnose(ctx: RecipeContext) -> tuple[PythonProject, Path, str]:
    named, spawned = _LAUNCHER.search(ctx.text), _SPAWN.search(ctx.text)
    owners = {
        ctx.relative(env): project
        for project in (projects(ctx) if named else candidate_projects(ctx))
        for env in (project.workspace_root / name for name in python_env.ENV_NAMES)
        if (env / "pyvenv.cfg").is_file() and (project.workspace_root == project.folder or not named)
    }
    if named and (path := ctx.locate(ctx.repo_path(named[1]) or named[1], owners)):
        return owners[path], ctx.root / path, named[2]
    if spawned and not named:
        fits = [path for path in owners if os.path.lexists(ctx.root / path / "bin" / spawned[1])]
        if len(fits) == 1:
            return owners[fits[0]], ctx.root / fits[0], spawned[1]
    raise OtherFault("the error names no command in a virtual environment of this repo's projects")


def _members(project: PythonProject) -> list[PythonProject]:
    """The projects that share this one's environment."""
    return [each for each in projects(project.ctx) if each.workspace_root == project.workspace_root]


def _installed(env: Path) -> dict[str, list[str]]:
    """Each distribution and what it requires, read from disk since the environment cannot run."""
    found = importlib.metadata.distributions(path=[str(site) for site in env.glob("lib/*/site-packages")])
    return {canonicalize_name(each.name): [*map(requirement_name, each.requires or [])] for each in found if each.name}


def _declared_in(project: PythonProject, env: Path) -> list[Declaration]:
    """What a plain install gives, and the extras, groups and files that the old environment was made from."""
    installed = _installed(env)
    first = {each.name: each for each in reversed(project.declared) if each.requirement}
    # The old environment may have been incomplete as well, and the retry needs more than a Python that starts.
    plain = (("main", ""), ("file", "requirements.txt")) if project.manager == "pip" else ()
    return [each for name, each in first.items() if name in installed or (each.kind, each.section) in plain]


def _undeclared(project: PythonProject, env: Path) -> list[str]:
    installed = _installed(env)
    queue = [*_PREINSTALLED, *(each.name for member in _members(project) for each in member.declared)]
    queue.append(project.name)
    while queue:
        queue += installed.pop(queue.pop(), [])
    return sorted(installed)


def _same_python(env: Path) -> str:
    """The old environment's version of Python, if it runs: a shim on PATH may outlive its Python."""
    names = [folder.name for folder in env.glob("lib/python3.*") if shutil.which(folder.name)]
    return next((name for name in names if call(env.parent, name, "-I", "-c", "").returncode == 0), "python3")
