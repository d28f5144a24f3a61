"""A Python dependency that is declared but not installed. What gets installed comes from the manifest alone."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.outside import call, in_repo
from resolverd.recipes.python_env import can_start, check_is_ours, environment, install, works
from resolverd.recipes.python_project import Declared, Project, suspects
from resolverd.recipes.requirements import canonical, requirement_name, wheel_has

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
# Finds a module without importing it, since its name comes from a report. 2: no distribution; 3: no module.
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
    name: str
    is_command: bool = False


def when(case: RecipeContext) -> None:
    project, env, providers = _diagnose(case)
    if env.exists() and not works(env):
        raise StepFailed(f"{project.shown(env)} has no working Python, so nothing can be installed into it")
    answers = {missing: _probe(env, missing, declared) for missing, declared in providers.items()}
    for missing, answer in answers.items():
        if answer == 3:
            raise StepFailed(f"{providers[missing].name} is installed, but does not provide `{missing.name}`")
    if not any(answers.values()):
        raise StepFailed(f"{project.shown(env)} has {_names(providers)} already; run the command with that environment")
    check_is_ours(project, env)


def run(case: RecipeContext) -> str:
    project, env, providers = _diagnose(case)
    command = install(project, env, providers.values())
    shown = project.shown(environment(project))
    return f"Ran `{command}` for {project}. {_names(providers)} is in {shown}, so retry with {shown}/bin/python."


def verify(case: RecipeContext) -> None:
    project, env, providers = _diagnose(case)
    for missing, declared in providers.items():
        if _probe(env, missing, declared):
            raise StepFailed(f"{project.shown(env)} does not have `{missing.name}`")


def _diagnose(case: RecipeContext) -> tuple[Project, Path, dict[Missing, Declared]]:
    wanted, candidates = _missing(case), suspects(case)
    for missing in (each for each in wanted if not each.is_command):
        top = missing.name.partition(".")[0]
        if top in sys.stdlib_module_names:
            raise StepFailed(f"`{top}` belongs to the standard library, so no install provides it")
        for folder in (each.folder / place for each in candidates[:1] for place in (".", "src")):
            if len(candidates) == 1 and ((folder / f"{top}.py").exists() or (folder / top / "__init__.py").exists()):
                raise StepFailed(f"`{top}` is the project's own module, not a dependency")
    fits = [(each, {one: found for one in wanted if (found := _provider(each, one))}) for each in candidates]
    whole = [fit for fit in fits if len(fit[1]) == len(wanted)]
    if not whole:
        undeclared = [each for each in wanted if not any(each in found for _, found in fits)] or wanted
        raise StepFailed(f"{_names(undeclared)} is not declared in {' or '.join(map(str, candidates[:5]))}")
    # All of a workspace's members see its lockfile, so one that declares the name itself is the better choice.
    project, providers = max(whole, key=lambda fit: sum(bool(each.requirement) for each in fit[1].values()))
    if len({each.home for each, _ in whole}) > 1:
        raise StepFailed(f"several projects declare {_names(wanted)}, and the report names no file to tell them apart")
    env = environment(project)
    for prefix in [*_INTERPRETER.findall(case.text), *_SITE.findall(case.text)[-1:]]:
        if (case.root / (in_repo(case, prefix) or prefix)).resolve() != env.resolve():
            raise StepFailed(f"the error comes from the Python in {prefix}, not from {project.shown(env)}")
    return project, env, providers


def _missing(case: RecipeContext) -> list[Missing]:
    # In a chain of exceptions, the earlier ones were handled.
    modules = _MYPY_MODULE.findall(case.text)[:50] or _MODULE.findall(case.text)[-1:]
    if not modules and _COVERAGE.search(case.text):
        modules = ["pytest_cov"]
    found = [Missing(name.rstrip(".")) for name in dict.fromkeys(modules)]
    if found := found or [Missing(name, is_command=True) for name in _COMMAND.findall(case.text)[:1]]:
        return found
    raise StepFailed("the error names no Python module or command")


def _provider(project: Project, missing: Missing) -> Declared | None:
    parts = missing.name.split(".")
    for length in range(len(parts), 0, -1):
        name = canonical("-".join(parts[:length]))
        forms = {name, f"py{name}", f"python-{name}", f"{name}-python", f"{name}-py", f"{name}-binary"}
        forms |= {f"django-{name}", *_PROVIDERS.get(name, "").split()}
        if found := [each for each in project.declared if each.name in forms]:
            return min(found, key=lambda each: each.name != name)
    # Whatever a wheel in the repo is called, it says what it holds.
    declared = {each.name: each for each in reversed(project.declared)}
    for path in sorted(path for path in project.case.tracked if path.endswith(".whl")):
        if (name := requirement_name(path)) in declared and wheel_has(project.case.root / path, missing.name):
            return declared[name]
    return None


def _probe(env: Path, missing: Missing, declared: Declared) -> int:
    if not can_start(env / "bin/python"):
        return 2
    module = "" if missing.is_command else missing.name
    code = call([env / "bin/python", "-I", "-c", _PROBE, declared.name, module], env).returncode
    return code or (3 if missing.is_command and not can_start(env / "bin" / missing.name) else 0)


def _names(wanted: Iterable[Missing]) -> str:
    return ", ".join(f"`{each.name}`" for each in wanted)
