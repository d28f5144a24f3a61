"""The Python modules that an error says are missing, which declared distribution has each, and whether it is there."""

import re
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from resolverd.recipes.context import RecipeContext
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.python_env import can_start
from resolverd.recipes.shared.python_project import Declaration, PythonProject
from resolverd.recipes.shared.requirements import requirement_name, wheel_has_module

_MODULE = re.compile(r"No module named '?(\w[\w.]{0,200})")
_MYPY_MODULE = re.compile(r'module named "(\w[\w.]{0,200})" +\[import-not-found\]')
_COMMAND = re.compile(r"(?:Failed to spawn: `?|Command not found: |venv/bin/(?=[\w.-]{1,100}: [Nn]o))(\w[\w.-]{0,100})")
_COLLECTED = re.compile(r"(?m)^E +ModuleNotFoundError: No module named '(\w[\w.]{0,200})'$(?!\s+During handling)")
# How pytest shows that it lacks a plugin.
_PLUGINS = {
    r"unrecognized arguments:.{0,200} --cov": "pytest_cov",
    r"unrecognized arguments:.{0,200} (?:-n|--numprocesses|--dist)\b": "xdist",
    r"unrecognized arguments:.{0,200} --timeout": "pytest_timeout",
    r"fixture 'mocker' not found": "pytest_mock",
    r"async def functions are not natively supported|Unknown config option: asyncio_mode": "pytest_asyncio",
}
_INTERPRETER = re.compile(r"(?<!\S)(/\S{0,500})/bin/python[\d.]{0,9}: No module named")
_SITE = re.compile(r'File "(/[^"\n]{0,500}?)/lib/python[\d.]{1,9}/(?:site|dist)-packages/')
# Distributions whose names do not follow from the module or command that they provide.
_PROVIDERS = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "crypto": "pycryptodome",
    "cv2": "opencv-python opencv-python-headless opencv-contrib-python",
    "django-admin": "django",
    "fitz": "pymupdf",
    "git": "gitpython",
    "google-protobuf": "protobuf",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "mysqldb": "mysqlclient",
    "pil": "pillow",
    "pkg-resources": "setuptools",
    "rest-framework": "djangorestframework",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "sphinx-build": "sphinx",
    "xdist": "pytest-xdist",
}
# The probe's exit codes: the distribution is not installed; it is, but lacks the module.
NOT_INSTALLED, NOT_PROVIDED = 2, 3
# Finds a module without importing it, since its name comes from a report.
_PROBE = """
import importlib.machinery, importlib.metadata, importlib.util, re, sys
names = {re.sub(r"[-_.]+", "-", each.metadata["Name"] or "").lower() for each in importlib.metadata.distributions()}
is_installed = sys.argv[1] in names
if sys.argv[2]:
    top, *rest = sys.argv[2].split(".")
    spec = importlib.util.find_spec(top)
    for part in rest:
        spec = spec and importlib.machinery.PathFinder.find_spec(part, list(spec.submodule_search_locations or []))
    # A module that is there needs no record of its install, but any leftover folder passes for a namespace.
    if spec and (spec.origin or is_installed):
        sys.exit(0)
    sys.exit(3 if is_installed else 2)
sys.exit(0 if is_installed else 2)
"""


@dataclass(frozen=True)
class Missing:
    """A module or a command that the error says is missing."""

    name: str
    is_command: bool = False


def missing_in(ctx: RecipeContext) -> list[Missing]:
    """The modules, or else the command, that the error says are missing."""
    # In a chain of exceptions, the earlier ones were handled. pytest, though, gives one for each file that it collects.
    modules = _MYPY_MODULE.findall(ctx.text) or _COLLECTED.findall(ctx.text) or _MODULE.findall(ctx.text)[-1:]
    modules = modules or [module for option, module in _PLUGINS.items() if re.search(option, ctx.text)]
    found = [Missing(name.rstrip(".")) for name in dict.fromkeys(modules[:50])]
    return found or [Missing(name, is_command=True) for name in _COMMAND.findall(ctx.text)[:1]]


def prefixes_in(ctx: RecipeContext) -> list[str]:
    """The environments that the error shows the command to have used."""
    return [*_INTERPRETER.findall(ctx.text), *_SITE.findall(ctx.text)[-1:]]


def provider_of(project: PythonProject, missing: Missing) -> Declaration | None:
    """The declared distribution that would provide the module or command."""
    parts = missing.name.split(".")
    for length in range(len(parts), 0, -1):
        name = canonicalize_name("-".join(parts[:length]))
        forms = {name, f"py{name}", f"python-{name}", f"{name}-python", f"{name}-py", f"{name}-binary"}
        forms |= {f"django-{name}", *_PROVIDERS.get(name, "").split()}
        if found := [each for each in project.declared if each.name in forms]:
            return min(found, key=lambda each: each.name != name)
    # Whatever a wheel in the repo is called, it says what it holds.
    declared = {each.name: each for each in reversed(project.declared)}
    for path in sorted(path for path in project.ctx.tracked if path.endswith(".whl")):
        if (wheel := requirement_name(path)) in declared and wheel_has_module(project.ctx.root / path, missing.name):
            return declared[wheel]
    return None


def probe(env: Path, missing: Missing, declared: Declaration) -> int:
    if not can_start(env / "bin/python"):
        return NOT_INSTALLED
    module = "" if missing.is_command else missing.name
    code = call(env, env / "bin/python", "-IB", "-c", _PROBE, declared.name, module).returncode
    return code or (NOT_PROVIDED if missing.is_command and not can_start(env / "bin" / missing.name) else 0)
