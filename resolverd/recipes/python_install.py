"""A Python dependency that is declared but not installed. What gets installed comes from the manifest alone."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.python_env import can_start, find_env, install, require_safe_install, works
from resolverd.recipes.shared.python_project import Declaration, PythonProject, candidate_projects
from resolverd.recipes.shared.requirements import requirement_name, wheel_has_module

_MODULE = re.compile(r"No module named '?(\w[\w.]{0,200})")
_MYPY_MODULE = re.compile(r'module named "(\w[\w.]{0,200})" +\[import-not-found\]')
_COMMAND = re.compile(r"(?:Failed to spawn: `?|Command not found: |venv/bin/(?=[\w.-]{1,100}: [Nn]o))(\w[\w.-]{0,100})")
_COVERAGE = re.compile(r"unrecognized arguments:.{0,200} --cov")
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
_NOT_INSTALLED, _NOT_PROVIDED = 2, 3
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


def when(ctx: RecipeContext) -> None:
    project, env, providers = _diagnose(ctx)
    if env.exists() and not works(env):
        raise StepFailed(f"{ctx.relative(env)} has no working Python, so nothing can be installed into it")
    codes = {missing: _probe(env, missing, declared) for missing, declared in providers.items()}
    for missing, code in codes.items():
        if code == _NOT_PROVIDED:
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
        if _probe(env, missing, declared):
            raise StepFailed(f"{ctx.relative(env)} does not have `{missing.name}`")


def _diagnose(ctx: RecipeContext) -> tuple[PythonProject, Path, dict[Missing, Declaration]]:
    wanted, candidates = _missing(ctx), candidate_projects(ctx)
    for missing in (each for each in wanted if not each.is_command):
        top = missing.name.partition(".")[0]
        if top in sys.stdlib_module_names:
            raise StepFailed(f"`{top}` belongs to the standard library, so no install provides it")
        for folder in (each.folder / place for each in candidates if len(candidates) == 1 for place in (".", "src")):
            if (folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists():
                raise StepFailed(f"`{top}` is the project's own module, not a dependency")
    fits = [(each, {one: found for one in wanted if (found := _provider(each, one))}) for each in candidates]
    whole = [fit for fit in fits if len(fit[1]) == len(wanted)]
    if not whole:
        undeclared = [each for each in wanted if not any(each in found for _, found in fits)] or wanted
        raise StepFailed(f"{_names(undeclared)} is not declared in {' or '.join(map(str, candidates[:5]))}")
    # All of a workspace's members see its lockfile, so one that declares the name itself is the better choice.
    project, providers = max(whole, key=lambda fit: sum(bool(each.requirement) for each in fit[1].values()))
    if len({each.workspace_root for each, _ in whole}) > 1:
        raise StepFailed(f"several projects declare {_names(wanted)}, and the report names no file to tell them apart")
    env = find_env(project)
    for prefix in [*_INTERPRETER.findall(ctx.text), *_SITE.findall(ctx.text)[-1:]]:
        if (ctx.root / (ctx.repo_path(prefix) or prefix)).resolve() != env.resolve():
            raise StepFailed(f"the error comes from the Python in {prefix}, not from {ctx.relative(env)}")
    return project, env, providers


def _missing(ctx: RecipeContext) -> list[Missing]:
    # In a chain of exceptions, the earlier ones were handled.
    modules = _MYPY_MODULE.findall(ctx.text)[:50] or _MODULE.findall(ctx.text)[-1:]
    if not modules and _COVERAGE.search(ctx.text):
        modules = ["pytest_cov"]
    found = [Missing(name.rstrip(".")) for name in dict.fromkeys(modules)]
    if found := found or [Missing(name, is_command=True) for name in _COMMAND.findall(ctx.text)[:1]]:
        return found
    raise StepFailed("the error names no Python module or command")


def _provider(project: PythonProject, missing: Missing) -> Declaration | None:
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


def _probe(env: Path, missing: Missing, declared: Declaration) -> int:
    if not can_start(env / "bin/python"):
        return _NOT_INSTALLED
    module = "" if missing.is_command else missing.name
    code = call(env, env / "bin/python", "-I", "-c", _PROBE, declared.name, module).returncode
    return code or (_NOT_PROVIDED if missing.is_command and not can_start(env / "bin" / missing.name) else 0)


def _names(wanted: Iterable[Missing]) -> str:
    return ", ".join(f"`{each.name}`" for each in wanted)
