"""Examines where Python finds the project's own code, and explains an import that nothing provides."""

import filecmp
import os
import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.failing_code import failing_code
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_command
from resolverd.checkup.python.environments import Environment, environments, prefix_in_use
from resolverd.recipes.shared import python_env
from resolverd.recipes.shared.backup import with_backup
from resolverd.recipes.shared.commands import check_call
from resolverd.recipes.shared.python_modules import Missing, missing_in, probe
from resolverd.recipes.shared.python_project import Declaration, PythonProject, table, tracked_projects
from resolverd.util.text import text_of

_ABSOLUTE = re.compile(r"""(?m)(?:^|['"])(/[^'"\n]+)""")
_ASIDE = re.compile(r"(?:^|/)(?:examples?|docs?|scripts|benchmarks?|samples?|templates?|vendor|third.party)/")
_REMOVED = {"distutils": "3.12", "imp": "3.12", "asyncore": "3.12", "cgi": "3.13", "telnetlib": "3.13"}


def other_copies(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds an environment that lacks the project itself, or takes it from somewhere other than this checkout."""
    for env in environments(ctx):
        used = prefix_in_use(ctx) or env.path
        for project in env.projects:
            yield from _imported_from_elsewhere(env, project, used)
            if env.is_in_use and env.installed and project.is_installable:
                yield from _not_installed(env, project)


def _imported_from_elsewhere(env: Environment, project: PythonProject, used: Path) -> Iterator[Finding]:
    ctx = env.ctx
    for name, home in project.own_modules.items():
        if not (other := next(_copies_in(ctx, used, name, home), None)):
            continue
        is_installed_copy = "site-packages" in other.parts
        what = "an old installed copy" if is_installed_copy else "another checkout"
        # With the package at the top, the working folder often comes first on the path.
        settings = "".join([str(project.pyproject.get("tool", "")), *failing_code(ctx).values()])
        is_shadowed = home != project.folder and not re.search(r"pythonpath|sys\.path", settings)
        is_shown = str(other) in ctx.text
        finding = Finding(
            kind="other-copy",
            message=(
                f"the environment {ctx.relative(used)} imports {name} "
                f"from {what}, {other}, not from {ctx.relative(home / name)}"
            ),
            remedy=(
                f"Run the command with `PYTHONPATH={ctx.typed(home)}`, or give this checkout an environment of its own"
            ),
            is_cause=ctx.has_report and (is_shown or (is_shadowed and not ctx.variable("PYTHONPATH"))),
            needs_no_fixer=is_shown,
        )
        is_own = env.is_in_use and not env.path.is_symlink() and project.is_installable
        yield install_itself(env, project, finding) if is_own else finding
        return


def _copies_in(ctx: CheckupContext, prefix: Path, name: str, home: Path) -> Iterator[Path]:
    """Yields the copies of the package that the environment has in place of ours. It only reads files."""
    for site in prefix.glob("lib/python*/site-packages"):
        ours = [
            path for path in ctx.tracked if path.startswith(f"{ctx.relative(home / name)}/") and path.endswith(".py")
        ]
        pairs = ((ctx.root / path, site / (ctx.root / path).relative_to(home)) for path in ours)
        if (site / name).is_dir() and any(
            mine.is_file() and not (theirs.is_file() and filecmp.cmp(mine, theirs, False)) for mine, theirs in pairs
        ):
            yield site / name
        for record in (*site.glob("*.pth"), *site.glob("__editable__*.py"), *site.glob("*.egg-link")):
            for path in map(Path, _ABSOLUTE.findall(text_of(record))):
                copy = path / name if (path / name).is_dir() else path
                is_package = (
                    copy.name == name and (copy / "__init__.py").is_file() and "site-packages" not in copy.parts
                )
                if is_package and copy.resolve() != (home / name).resolve():
                    yield copy


def _not_installed(env: Environment, project: PythonProject) -> Iterator[Finding]:
    ctx, installed = env.ctx, env.installed
    assert installed
    tops = {each.name.partition(".")[0] for each in missing_in(ctx)} & project.own_modules.keys()
    commands = table(project.pyproject, "project", "scripts")
    lost = [name for name in commands if not (env.path / "bin" / name).exists()]
    if absent := sorted(tops - installed.origins.keys()):
        message = f"the project's own package {absent[0]} is not installed in {env}"
    elif ctx.says(r"PackageNotFoundError|DistributionNotFound") and project.name not in installed.versions:
        message = f"the project itself is not installed in {env}, so it has no metadata there"
    elif named := [name for name in lost if name == missing_command(ctx) or ctx.says(rf"bin/{re.escape(name)}\b")]:
        message = f"{env} lacks the project's command {named[0]}"
    else:
        return
    finding = Finding(kind="project-not-installed", message=message, remedy="", is_cause=True, needs_no_fixer=True)
    yield install_itself(env, project, finding)


def install_itself(env: Environment, project: PythonProject, finding: Finding) -> Mendable:
    """Returns the finding with an editable install of the project as its remedy."""
    python = os.path.relpath(env.path / "bin/python", project.folder)
    by_manager = {
        "uv": ["uv", "sync", "--locked", "--inexact", f"--reinstall-package={project.name}"],
        "poetry": ["poetry", "install", "--no-interaction"],
        "pip": [python, "-m", "pip", "install", "-e", "."],
    }
    words = by_manager[project.manager]

    def install() -> str:
        ran = ["poetry", *python_env.poetry_install(project, env.path)] if project.manager == "poetry" else words
        if project.manager == "pip":
            python_env.pip(project, env.path, *ran[3:])
        else:
            check_call(project.folder, *ran, env={"UV_PYTHON": str(env.path / "bin/python")})
        return f"Found that {finding.message}. Ran `{shlex.join(ran)}`."

    fix = Fix(
        playbook="python-install",
        stage=Stage.GENERATE,
        apply=lambda: with_backup(env.ctx, install),
        require_safe=lambda: python_env.require_safe_install(project, env.path),
    )
    remedy = f"Run {env.ctx.run_in(project.folder, shlex.join(words))}"
    return Mendable(**vars(replace(finding, remedy=remedy)), fix=fix)


def unresolved_imports(ctx: CheckupContext) -> Iterator[Finding]:
    script = (
        next((word for word in ctx.words[1:] if word.endswith(".py")), "") if ctx.program.startswith("python") else ""
    )
    by_path = script and "-m" not in ctx.words
    as_module = shlex.join([*ctx.words[:1], "-m", os.path.normpath(script)[:-3].replace("/", ".")])
    if by_path and "/" in script and ctx.says("attempted relative import with no known parent"):
        message = f"{script} is part of a package, and was run by its path"
        yield Finding(kind="wrong-call", message=message, remedy=f"Run `{as_module}`", is_cause=True, is_slip=True)
    collected = re.findall(r"ERROR collecting (\S+)", ctx.text)
    has_path = any(os.path.exists(ctx.cwd / word) for word in ctx.words[1:] if word != "pytest")
    strays = [path for path in collected if "/" in path and not path.startswith("tests/")]
    if strays and ctx.words and not has_path and (ctx.cwd / "tests").is_dir() and _ASIDE.search(strays[0]):
        message = f"with no path pytest also collects {strays[0]}, which is outside tests/ and cannot be imported"
        yield Finding(
            kind="wrong-call", message=message, remedy=f"Run `{shlex.join([*ctx.words, 'tests'])}`", is_cause=True
        )
        return
    for missing in (each for each in missing_in(ctx) if not each.is_command):
        top = missing.name.partition(".")[0]
        if home := _home_of(ctx, top):
            # The error is out of date once a remedy has installed the project.
            is_there = any(
                env.is_in_use and env.installed and top in env.installed.origins for env in environments(ctx)
            )
            if missing.name == top and not is_there:
                yield _off_the_path(ctx, top, home, as_module if by_path and home == ctx.cwd else "")
        elif top in _REMOVED or top in sys.stdlib_module_names:
            why = f"was removed in Python {_REMOVED[top]}" if top in _REMOVED else "is missing from the Python in use"
            message = f"`{top}` belongs to the standard library, and {why}"
            yield Finding(kind="python-version", message=message, remedy="Use a Python that has it", is_cause=True)
        elif (envs := environments(ctx)) and not any(_may_have(env, missing) for env in envs):
            project = envs[0].projects[0]
            yield Finding(
                kind="undeclared-dependency",
                message=f"`{top}` is imported, and no distribution of a like name is declared in {project}",
                remedy=f"Correct the import, or add the distribution that has it to {project}, and install again",
                is_cause=True,
            )
        elif not tracked_projects(ctx):
            message = f"the Python in use has no `{top}`, and the repo declares no dependencies"
            yield Finding(kind="undeclared-dependency", message=message, remedy="Install it, or correct the import")


def _may_have(env: Environment, missing: Missing) -> bool:
    """Whether its distribution is declared, or the package that would hold it is there."""
    package = Missing(missing.name.partition(".")[0])
    return missing in env.missed or not probe(env.path, package, Declaration(canonicalize_name(package.name), "main"))


def _home_of(ctx: CheckupContext, top: str) -> Path | None:
    """The folder of the checkout that holds this module or package."""
    homes = [home for project in tracked_projects(ctx) if (home := project.own_modules.get(top))]
    own = re.compile(rf"((?:.*/)?){re.escape(top)}(?:\.py|/\w+\.py)")
    found = (own.fullmatch(path) for path in sorted(ctx.tracked, key=len) if top in path)
    homes += [ctx.root / each[1] for each in found if each]
    return next((home for home in homes if (home / top).is_dir() or (home / f"{top}.py").is_file()), None)


def _off_the_path(ctx: CheckupContext, top: str, home: Path, as_module: str) -> Finding:
    command = as_module or f"PYTHONPATH={ctx.typed(home)} {shlex.join(ctx.words) or 'COMMAND'}"
    if ctx.program == "pytest" and home == ctx.cwd:
        command = shlex.join([os.path.join(os.path.dirname(ctx.words[0]), "python"), "-m", "pytest", *ctx.words[1:]])
    where = "the repo's root" if home == ctx.root else ctx.relative(home)
    in_package = home != ctx.root and (home / "__init__.py").is_file()
    return Finding(
        kind="import-path",
        message=f"`{top}` is the repo's own module, and {where}, which holds it, is not on Python's path",
        remedy=f"Import it as part of its package, {home.name}" if in_package else f"Run `{command}`",
        is_cause=True,
    )
