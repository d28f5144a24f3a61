"""Examines a Python project's virtual environment: that it is there, works, is filled, and is the one in use."""

import functools
import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.failing_code import imports_any
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_command
from resolverd.recipes import broken_venv
from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared import python_env
from resolverd.recipes.shared.python_drift import Installed, for_development, unmet_in
from resolverd.recipes.shared.python_modules import Missing, missing_in, prefixes_in, probe, provider_of
from resolverd.recipes.shared.python_project import Declaration, PythonProject, tracked_projects
from resolverd.util.text import text_of

PYTHON_PROGRAM = re.compile(r"python[\d.]*")
_MOST_LAUNCHERS = 40


@dataclass(frozen=True)
class Environment:
    """A virtual environment, which may not exist yet, with the projects that use it."""

    ctx: CheckupContext
    path: Path
    projects: Sequence[PythonProject]

    def __str__(self) -> str:
        return self.ctx.relative(self.path)

    @functools.cached_property
    def installed(self) -> Installed | None:
        return Installed.read(self.path, {name for each in self.projects for name in each.own_modules})

    @functools.cached_property
    def missed(self) -> dict[Missing, tuple[PythonProject, Declaration]]:
        """What the error says is missing and a project declares."""
        # `uv run` falls back on any program of that name, which then runs with another Python.
        started = [word for word in self.ctx.words[2:] if word[:1] != "-"][:1] if _runs_in_it(self.ctx) else []
        commands = [name for name in (missing_command(self.ctx), *started) if name]
        absent = [
            Missing(name, is_command=True)
            for name in commands
            if name not in started or not (self.path / "bin" / name).exists()
        ]
        wanted = list(dict.fromkeys([*missing_in(self.ctx), *absent]))
        fits = ((one, each, provider_of(each, one)) for one in wanted for each in reversed(self.projects))
        return {one: (project, declared) for one, project, declared in fits if declared}

    @property
    def is_in_use(self) -> bool:
        """False only if the report shows that the command ran with another Python."""
        used = prefix_in_use(self.ctx)
        return used is None or os.path.realpath(used) == os.path.realpath(self.path)


@functools.cache
def environments(ctx: CheckupContext) -> list[Environment]:
    every, by_path = tracked_projects(ctx), dict[Path, list[PythonProject]]()
    roots = {each.workspace_root for each in every}
    concerned = {root for root in roots if ctx.concerns(root, "python", is_only_one=len(roots) == 1)}
    find_env = functools.cache(lambda root: python_env.find_env(next(p for p in every if p.workspace_root == root)))
    for project in every:
        is_docs = project.folder.name in ("doc", "docs") and project.folder not in ctx.folders_in_use
        if project.workspace_root in concerned and not is_docs:
            by_path.setdefault(find_env(project.workspace_root), []).append(project)
    return [Environment(ctx, path, projects) for path, projects in by_path.items()]


@functools.cache
def prefix_in_use(ctx: CheckupContext) -> Path | None:
    """The environment, or the system's prefix, of the Python that the command ran with, if the report shows it."""
    if _runs_in_it(ctx):
        return None
    if shown := prefixes_in(ctx):
        return ctx.checkout_path(shown[-1]) or Path(shown[-1])
    if not ctx.has_report:
        return Path(active) if (active := ctx.variable("VIRTUAL_ENV") or ctx.variable("CONDA_PREFIX")) else None
    program = ctx.reported("program") or (str(ctx.cwd / ctx.words[0]) if "/" in "".join(ctx.words[:1]) else "")
    if not program or ctx.program in ("uv", "poetry", "tox", "nox", "hatch", "pdm", "pipenv"):
        return None
    python = program if PYTHON_PROGRAM.fullmatch(ctx.program) else python_env.interpreter_of(Path(program)) or ""
    if python.endswith("/env") and "python" in text_of(Path(program)).partition("\n")[0]:
        python = ctx.reported("python")
    # A script that starts another Python says nothing of that one.
    if not PYTHON_PROGRAM.fullmatch(os.path.basename(python)) or "subprocess.py" in ctx.text:
        return None
    return Path(os.path.normpath(python)).parent.parent


def _runs_in_it(ctx: CheckupContext) -> bool:
    """Whether the command asks the project's own tool for its environment."""
    return ctx.program in ("uv", "poetry") and ctx.words[1:2] == ["run"]


def dependencies(ctx: CheckupContext) -> Iterator[Finding]:
    for env in environments(ctx):
        if not os.path.lexists(env.path):
            yield from _absent(env)
        elif lost := _why_broken(env):
            yield _broken(env, lost)
        elif env.is_in_use:
            yield from _unmet(env)


def _absent(env: Environment) -> Iterator[Finding]:
    ctx, wanted = env.ctx, [(each, declared) for each in env.projects for declared in for_development(each)]
    named = ctx.says(r"(?<![\w-])((?:\.?venv|env))/bin/")
    if named and env.projects[0].manager == "pip":
        whole = ctx.says(rf"{re.escape(str(ctx.root))}/((?:[\w-]+/)*{re.escape(named[1])})/bin/")
        env = Environment(ctx, ctx.root / whole[1] if whole else env.path.with_name(named[1]), env.projects)
        if env.path.exists():
            return
    is_cause = bool(named or env.missed)
    if is_cause or (wanted and env.is_in_use):
        message = f"there is no virtual environment, {env}, for {env.projects[0]}"
        yield _install(env, "python-environment", message, [*wanted, *env.missed.values()], is_cause=is_cause)


def _why_broken(env: Environment) -> str:
    if not (env.path / "pyvenv.cfg").is_file():
        return ""
    launchers = [env.path / "bin/python", *sorted(env.path.glob("bin/*"))[:_MOST_LAUNCHERS]]
    for launcher in launchers:
        if lost := python_env.lost_interpreter(launcher):
            return f"{env.ctx.relative(launcher)} needs {lost}, which is gone"
    if not env.installed:
        return "its Python does not start"
    made_for = sorted(each.name.removeprefix("python") for each in env.path.glob("lib/python3.*"))
    if made_for and env.installed.python.rpartition(".")[0] not in made_for:
        return f"it was filled for Python {made_for[0]}, and its Python is now {env.installed.python}"
    return ""


def _broken(env: Environment, why: str) -> Mendable:
    ctx, project = env.ctx, env.projects[0]
    command = _command(env, [(each, one) for each in env.projects for one in for_development(each)], is_new=True)
    return Mendable(
        kind="python-environment",
        message=f"the virtual environment {env} is broken: {why}",
        remedy=f"Move {env} aside, and run {command}",
        is_cause=ctx.names(env.path.name) or bool(env.missed),
        needs_no_fixer=True,
        fix=Fix(
            playbook="broken-venv",
            stage=Stage.INSTALL,
            apply=lambda: broken_venv.rebuild(project, env.path),
            require_safe=lambda: broken_venv.require_safe_rebuild(project, env.path),
        ),
    )


def _unmet(env: Environment) -> Iterator[Finding]:
    if not (installed := env.installed):
        return
    unmet = [(project, each) for project in env.projects for each in unmet_in(installed, project)]
    missed = [(project, each) for project, each in env.missed.values() if each.name not in installed.versions]
    evidence = [f"{each.name} is not installed" for _, each in missed] + [str(each) for _, each in unmet]
    if evidence:
        message = f"{env} is out of step with {env.projects[0]}: {name_some(dict.fromkeys(evidence), 3)}"
        wanted = [*missed, *((project, each.declaration) for project, each in unmet)]
        is_named = any(env.ctx.names(each.name.replace("-", "_")) for _, each in unmet)
        finding = _install(env, "python-dependencies", message, wanted, is_cause=bool(missed) or is_named)
        outdated = (each.name.replace("-", "_") for _, each in unmet if each.installed)
        yield replace(finding, is_loaded=imports_any(env.ctx, outdated))


def _install(
    env: Environment, kind: str, message: str, wanted: list[tuple[PythonProject, Declaration]], *, is_cause: bool
) -> Mendable:
    by_project = {each.folder: (each, [one for owner, one in wanted if owner is each]) for each, _ in wanted}

    def require_safe() -> None:
        python_env.require_safe_install(env.projects[0], env.path)

    def apply() -> str:
        commands = [python_env.install(project, env.path, declared) for project, declared in by_project.values()]
        if not os.path.lexists(env.path):
            python_env.create(env.path)
        ran = f" Ran {name_some(f'`{each}`' for each in dict.fromkeys(commands))}." if commands else f" Made {env}."
        return f"Found that {message}.{ran}"

    return Mendable(
        kind=kind,
        message=message,
        remedy=f"Run {_command(env, wanted, is_new=not env.path.exists())}{'' if env.is_in_use else _then_use(env)}",
        is_cause=is_cause,
        needs_no_fixer=bool(env.missed) or not env.path.exists(),
        fix=Fix(
            playbook="python-install",
            stage=Stage.INSTALL,
            apply=apply,
            require_safe=require_safe,
            confirm=_confirm(env),
        ),
    )


def _confirm(env: Environment) -> Callable[[], None] | None:
    def confirm() -> None:
        for missing, (_, declared) in env.missed.items():
            if probe(env.path, missing, declared):
                raise StepFailed(f"{env} still does not have `{missing.name}`")

    is_whole = env.missed and len(env.missed) == len(missing_in(env.ctx))
    return confirm if is_whole and env.is_in_use and len(environments(env.ctx)) == 1 else None


def _command(env: Environment, wanted: list[tuple[PythonProject, Declaration]], *, is_new: bool) -> str:
    """The install, as a person would type it."""
    project = wanted[0][0] if wanted else env.projects[0]
    sections = sorted({(each.kind, each.section) for owner, each in wanted if owner is project} - {("main", "")})
    if project.manager != "pip":
        names = (
            {"extra": "extra", "group": "group"} if project.manager == "uv" else {"extra": "extras", "group": "with"}
        )
        options = [f"--{names[kind]}={name}" for kind, name in sections if (kind, name) != ("group", "dev")]
        command = ["uv", "sync"] if project.manager == "uv" else ["poetry", "install"]
        return env.ctx.run_in(project.folder, shlex.join([*command, *options]))
    folder = os.path.relpath(env.path, project.folder)
    extras = ",".join(name for kind, name in sections if kind == "extra")
    words = [word for kind, name in sections if kind != "extra" for word in ({"file": "-r"}.get(kind, "--group"), name)]
    if extras or any(each.kind == "main" for _, each in wanted):
        words += ["-e", f".[{extras}]" if extras else "."]
    steps = [["python3", "-m", "venv", folder]] * is_new + [
        [f"{folder}/bin/python", "-m", "pip", "install", *words]
    ] * bool(words)
    return env.ctx.run_in(project.folder, " && ".join(map(shlex.join, steps)))


def _then_use(env: Environment) -> str:
    return f", then {_same_command_in(env)}"


def _same_command_in(env: Environment) -> str:
    ctx = env.ctx
    manager = env.projects[0].manager
    if manager != "pip" and ctx.words and "/" not in ctx.words[0]:
        return f"run `{manager} run {shlex.join(ctx.words)}`"
    name = "python" if PYTHON_PROGRAM.fullmatch(ctx.program) else ctx.program
    if name == "python" or (name and (env.path / "bin" / name).exists()):
        return f"run `{ctx.typed(env.path / 'bin' / name)} {shlex.join(ctx.words[1:])}".rstrip() + "`"
    return f"run `. {ctx.typed(env.path / 'bin/activate')}` before the command"


def other_environment(ctx: CheckupContext) -> Iterator[Finding]:
    used = prefix_in_use(ctx)
    for env in environments(ctx) if ctx.has_report else ():
        if not env.installed:
            continue
        has = [one.name for one, (_, declared) in env.missed.items() if not probe(env.path, one, declared)]
        has += [top for one in missing_in(ctx) if (top := one.name) in env.installed.origins and not env.is_in_use]
        is_elsewhere = ctx.reported("program") and used is None and ctx.program not in ("uv", "poetry")
        if env.is_in_use and not (has and (is_elsewhere or missing_command(ctx))):
            continue
        if not has and not ctx.says(r"ImportError|No module named|AttributeError|TypeError|unrecognized arguments"):
            continue
        which = f"the Python in {ctx.relative(used)}" if used and not env.is_in_use else "another Python"
        step = _same_command_in(env)
        yield Finding(
            kind="other-environment",
            message=f"the command ran with {which}, not with the project's environment {env}"
            + (f", which has `{has[0]}`" if has else ""),
            remedy=f"{step[0].upper()}{step[1:]}",
            is_cause=bool(has),
            is_slip=True,
        )


def foreign_environment(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds that the Python in use, which is not ours to install into, has another version of what the error names."""
    used = prefix_in_use(ctx)
    for env in (each for each in environments(ctx) if ctx.has_report and not each.is_in_use):
        installed = Installed.from_files(used) if used else None
        unmet = [(project, each) for project in env.projects if installed for each in unmet_in(installed, project)]
        if named := [each for _, each in unmet if each.installed and ctx.names(each.name.replace("-", "_"))]:
            wanted = [(project, declared) for project in env.projects for declared in for_development(project)]
            message = f"the command ran with the Python in {used}, in which {named[0]}"
            remedy = f"Run {_command(env, wanted, is_new=not env.path.exists())}{_then_use(env)}"
            yield Finding(kind="other-environment", message=message, remedy=remedy, is_cause=True, needs_no_fixer=True)


def inactive_environment(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds an environment's program that was started by its path, and that looks for the others on the PATH."""
    for env in environments(ctx) if ctx.says(r"\bPATH\b|FileNotFoundError|not found") else ():
        is_direct = ctx.words and Path(os.path.normpath(ctx.cwd / ctx.words[0])).parent == env.path / "bin"
        if is_direct and ctx.reported("python") and Path(ctx.reported("python")).parent != env.path / "bin":
            message = f"{env} is not activated, so its programs are not on the PATH of what the command starts"
            remedy = f"Run `. {ctx.typed(env.path / 'bin/activate')}` before the command"
            yield Finding(kind="other-environment", message=message, remedy=remedy)
