"""A Python project's tests: the interpreter that has its packages, and the runner that it has."""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from resolverd.fixes.checks.defaults.found import TEST, Found, Project
from resolverd.fixes.workspace.environments import environments_in, outside_environment, toml_of
from resolverd.fixes.workspace.projects import has_any
from resolverd.recipes.shared.python_project import table
from resolverd.util.process.capture import capture
from resolverd.util.text import text_of

_PYTEST_SIGNS = {"pyproject.toml": "[tool.pytest", "setup.cfg": "[tool:pytest]", "tox.ini": "[pytest]"}
_TESTS = (
    *("test_*.py", "*_test.py", "tests.py", "test*/**/test_*.py", "test*/**/*_test.py"),
    *("[!.]*/tests/test_*.py", "src/*/tests/test_*.py"),
)
_MOST_READ = 20
_UNITTEST = re.compile(r"^class \w+\(.*TestCase\b|^(?:import|from) unittest\b(?!\.mock| import mock)", re.MULTILINE)
# The first entry of the path is the current folder, from which nothing may be imported.
_PROBE = "import sys; del sys.path[0]; import importlib.util as u; sys.exit(0 if u.find_spec(sys.argv[1]) else 3)"


def find(project: Project) -> Found:
    folder = project.folder
    is_django = "django" in text_of(folder / "manage.py").lower()
    tests = list(itertools.islice(_test_files(folder), _MOST_READ))
    if not (tests or is_django or _configures_pytest(folder) or "pytest" in text_of(folder / "pyproject.toml")):
        return Found()
    python, environment = _interpreter(project)
    runner = "-m pytest -q"
    if is_django:
        # Without its plugin or a conftest.py to set Django up, pytest cannot load such tests.
        plugin = "pytest" if _configures_pytest(folder) else "pytest_django"
        runner = runner if _has(project, environment, plugin) else "manage.py test --noinput"
    elif (cases := [each for each in tests if _UNITTEST.search(text_of(each))]) and not _has(
        project, environment, "pytest"
    ):
        runner = _unittest(folder, cases[0])
    return Found({TEST: f"{python} {runner}"})


def _test_files(folder: Path) -> Iterator[Path]:
    found = (file for pattern in _TESTS for file in sorted(folder.glob(pattern)))
    # A folder with a manifest is a project of its own, with its own environment.
    manifests = ("pyproject.toml", "setup.py", "requirements.txt", "manage.py", ".git")
    for file in found:
        top = file.relative_to(folder).parts[0]
        if top.startswith("test") or not has_any(folder / top, *manifests):
            yield file


def _configures_pytest(folder: Path) -> bool:
    signs = (sign in text_of(folder / name) for name, sign in _PYTEST_SIGNS.items())
    return has_any(folder, "pytest.ini", "pytest.toml", "conftest.py") or any(signs)


def _interpreter(project: Project) -> tuple[str, Path | None]:
    """Returns the command that starts Python, and its environment if that exists already."""
    folder = project.folder
    outside = outside_environment(folder, project.variables)
    inside = environments_in(folder)
    if not (inside or outside or has_any(folder, "uv.lock", "poetry.lock")):
        inside = environments_in(project.root)
    if inside:
        best = next((each for each in inside if _is_installed("pytest", each)), inside[0])
        return shlex.quote(os.path.relpath(best / "bin/python", folder)), best
    if has_any(folder, "uv.lock"):
        return f"uv run {'--no-sync' if outside else '--frozen' + _section_with_pytest(folder)} python", outside
    if (outside or has_any(folder, "poetry.lock")) and shutil.which("poetry", path=project.variables["PATH"]):
        # A workspace has a copy of the environment as its .venv, where poetry looks first.
        return "poetry run python", outside
    return (f"{shlex.quote(str(outside / 'bin/python'))} -B" if outside else "python3"), outside


def _section_with_pytest(folder: Path) -> str:
    """Returns the option with which uv installs pytest, if it would not by default."""
    document = toml_of(folder / "pyproject.toml")
    sections = {
        "group": table(document, "dependency-groups"),
        "extra": table(document, "project", "optional-dependencies"),
    }
    found = [(kind, name) for kind, each in sections.items() for name in each if "pytest" in str(each[name])]
    return f" --{found[0][0]}={shlex.quote(found[0][1])}" if found and ("group", "dev") not in found else ""


def _has(project: Project, environment: Path | None, module: str) -> bool:
    if environment is None:
        locked = text_of(project.folder / "uv.lock") or text_of(project.folder / "poetry.lock")
        return f'name = "{module.replace("_", "-")}"' in locked if locked else _system_has(project, module)
    # One with no folder of packages cannot be judged, so the usual runner is assumed.
    if _is_installed(module, environment) or not any(environment.glob("lib*/*/site-packages")):
        return True
    sees_system = "include-system-site-packages = true" in text_of(environment / "pyvenv.cfg")
    return sees_system and _system_has(project, module)


def _is_installed(module: str, environment: Path) -> bool:
    return any(environment.glob(f"lib*/*/site-packages/{module}"))


def _system_has(project: Project, module: str) -> bool:
    # A version manager chooses the interpreter by the folder's files, which only a trusted repo may influence.
    cwd, argv = project.folder if project.trusted else Path("/"), ["python3", "-Bc", _PROBE, module]
    with contextlib.suppress(OSError):
        return (
            capture(argv, cwd=cwd, env=project.variables, stdin=b"", stop=threading.Event(), timeout=10).returncode != 3
        )
    return True


def _unittest(folder: Path, case: Path) -> str:
    """Discovery goes only into packages, so it must start at the innermost folder on the way that is none."""
    on_the_way = itertools.takewhile(lambda each: each != folder, case.parents)
    start = next((each for each in on_the_way if not has_any(each, "__init__.py")), None)
    options = ["-s", os.path.relpath(start, folder)] if start else []
    options += [] if case.name.startswith("test") else ["-p", "*_test.py"]
    return shlex.join(["-m", "unittest", *(["discover", *options] if options else [])])
