"""Examines the version of the Python in use against what the project asks for, and what its code needs."""

import contextlib
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterator

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.checkup.python.environments import PYTHON_PROGRAM, Environment, environments, prefix_in_use
from resolverd.recipes.shared.python_project import PythonProject, table
from resolverd.util.text import text_of

_OF_ANOTHER_PYTHON = r"requires a different Python|requires Python|not supported by the project|Python requirement"


def python_version(ctx: CheckupContext) -> Iterator[Finding]:
    for env in environments(ctx):
        active = _version_in_use(env)
        for where, versions in _pins(env.projects[0]) if active else ():
            try:
                is_met = SpecifierSet(versions).contains(active, prereleases=True)
            except InvalidSpecifier:
                continue
            if not is_met:
                wanted = re.search(r"\d+\.\d+", versions)
                remake = (
                    f"uv venv --python {wanted[0] if wanted and '<' not in versions[:1] else shlex.quote(versions)}"
                )
                yield Finding(
                    kind="python-version",
                    message=f"Python {active} is in use, and {where} asks for {versions.strip('=.*')}",
                    remedy=(
                        f"Make {env} anew with such a Python, as "
                        f"with {ctx.run_in(env.path.parent, remake)}, and install into it"
                    ),
                    is_cause=bool(
                        ctx.says(
                            rf"{_OF_ANOTHER_PYTHON}|cannot import name '\w+' from '(?:typing|datetime|enum"
                            r"|itertools)'|named '(?:tomllib|distutils|imp)'"
                        )
                    ),
                    needs_no_fixer=True,
                    is_own_words=True,
                )
                break


def older_python(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a syntax error in a file that a newer Python than the command's reads well."""
    file = next((each for each in reversed(ctx.files) if each.suffix == ".py" and each.is_file()), None)
    if not file or not ctx.says(r"(?m)^(?:E +)?SyntaxError: ") or ctx.says(r'File "<'):
        return
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        compile(file.read_bytes(), file.name, "exec", dont_inherit=True)
        used = os.path.realpath(
            ctx.reported("program") if PYTHON_PROGRAM.fullmatch(ctx.program) else ctx.reported("python")
        )
        if (version := re.search(r"python(\d)\.(\d+)$", used)) and tuple(map(int, version.groups())) < sys.version_info[
            :2
        ]:
            ours = ".".join(map(str, sys.version_info[:2]))
            yield Finding(
                kind="python-version",
                message=(
                    f"the command's Python is {version[1]}.{version[2]}, too old "
                    f"for {ctx.relative(file)}, which {ours} reads"
                ),
                remedy="Run it with a newer Python, in a virtual environment that has the project's dependencies",
                is_cause=True,
                needs_no_fixer=True,
            )


def _version_in_use(env: Environment) -> str:
    if env.is_in_use and env.installed:
        return env.installed.python
    used = prefix_in_use(env.ctx)
    stated = env.ctx.says(r"different Python: (\d+\.\d+\.\d+)|-- Python (\d+\.\d+\.\d+)|/lib/python(\d+\.\d+)/")
    real = re.search(r"python(\d+\.\d+)$", os.path.realpath(env.ctx.reported("program") or "/")) if used else None
    return stated[stated.lastindex or 0] if stated else real[1] if real else ""


def _pins(project: PythonProject) -> Iterator[tuple[str, str]]:
    relative = project.ctx.relative
    if required := table(project.pyproject, "project").get("requires-python"):
        yield f"requires-python in {relative(project.folder / 'pyproject.toml')}", str(required)
    for file in (folder / ".python-version" for folder in project.ctx.folders_up(project.folder)):
        if pinned := re.match(r"\s*(\d+\.\d+)", text_of(file)):
            yield relative(file), f"=={pinned[1]}.*"
