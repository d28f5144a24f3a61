"""A Python dependency that is declared but not installed. What gets installed comes from the manifest alone."""

import sys
from collections.abc import Iterable
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.python_env import find_env, install, require_safe_install, works
from resolverd.recipes.shared.python_modules import NOT_PROVIDED, Missing, missing_in, prefixes_in, probe, provider_of
from resolverd.recipes.shared.python_project import Declaration, PythonProject, candidate_projects


def when(ctx: RecipeContext) -> None:
    project, env, providers = _diagnose(ctx)
    if env.exists() and not works(env):
        raise StepFailed(f"{ctx.relative(env)} has no working Python, so nothing can be installed into it")
    codes = {missing: probe(env, missing, declared) for missing, declared in providers.items()}
    for missing, code in codes.items():
        if code == NOT_PROVIDED:
            raise StepFailed(f"{providers[missing].name} is installed, but does not provide `{missing.name}`")
    if not any(codes.values()):
        raise StepFailed(f"{ctx.relative(env)} has {_names(providers)} already; run the command with that environment")
    require_safe_install(project, env)


def run(ctx: RecipeContext) -> str:
    project, env, providers = _diagnose(ctx)
    command = install(project, env, providers.values())
    venv = ctx.relative(find_env(project))
    return f"Ran `{command}` for {project}. {_names(providers)} is in {venv}, so retry with {venv}/bin/python."


def verify(ctx: RecipeContext) -> None:
    _, env, providers = _diagnose(ctx)
    for missing, declared in providers.items():
        if probe(env, missing, declared):
            raise StepFailed(f"{ctx.relative(env)} does not have `{missing.name}`")


def _diagnose(ctx: RecipeContext) -> tuple[PythonProject, Path, dict[Missing, Declaration]]:
    if not (wanted := missing_in(ctx)):
        raise OtherFault("the error names no Python module or command")
    candidates = candidate_projects(ctx)
    for missing in (each for each in wanted if not each.is_command):
        top = missing.name.partition(".")[0]
        if top in sys.stdlib_module_names:
            raise StepFailed(f"`{top}` belongs to the standard library, so no install provides it")
        for folder in (each.folder / place for each in candidates if len(candidates) == 1 for place in (".", "src")):
            if (folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists():
                raise OtherFault(f"`{top}` is the project's own module, not a dependency")
    fits = [(each, {one: found for one in wanted if (found := provider_of(each, one))}) for each in candidates]
    whole = [fit for fit in fits if len(fit[1]) == len(wanted)]
    if not whole:
        undeclared = [each for each in wanted if not any(each in found for _, found in fits)] or wanted
        raise StepFailed(f"{_names(undeclared)} is not declared in {' or '.join(map(str, candidates[:5]))}")
    # All of a workspace's members see its lockfile, so one that declares the name itself is the better choice.
    project, providers = max(whole, key=lambda fit: sum(bool(each.requirement) for each in fit[1].values()))
    if len({each.workspace_root for each, _ in whole}) > 1:
        raise StepFailed(f"several projects declare {_names(wanted)}, and the report names no file to tell them apart")
    env = find_env(project)
    for prefix in prefixes_in(ctx):
        if (ctx.root / (ctx.repo_path(prefix) or prefix)).resolve() != env.resolve():
            raise StepFailed(f"the error comes from the Python in {prefix}, not from {ctx.relative(env)}")
    return project, env, providers


def _names(wanted: Iterable[Missing]) -> str:
    return ", ".join(f"`{each.name}`" for each in wanted)
