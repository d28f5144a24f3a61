"""A repo's Python projects: what each declares, which tool manages it, and which of them an error is about."""

import functools
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.requirements import local_folder, requirement_lines, requirement_name
from resolverd.util.text import text_of

LOCKFILES = {"uv": "uv.lock", "poetry": "poetry.lock"}
_MANIFEST = re.compile(
    r"(?:^|/)(pyproject\.toml|(?:[\w-]+[-_])?requirements[\w.-]*\.txt|requirements/[\w.-]+\.txt|setup\.py)$"
)
_PATH = re.compile(r'File "([^"\n]{1,500})"|(?<![^\s\'"(])([^\s\'"():]{1,500}(?:\.py|/bin/[\w.-]{1,100}))(?=:)')


@dataclass(frozen=True)
class Declaration:
    """A dependency, and where the project declares it."""

    name: str
    # "main", "extra", "group", or "file" for a requirements file; then which one.
    kind: str
    section: str = ""
    requirement: str = ""


@dataclass(frozen=True)
class PythonProject:
    """A folder with a pyproject.toml or requirements files."""

    ctx: RecipeContext
    folder: Path
    manifests: tuple[str, ...]

    def __str__(self) -> str:
        return " or ".join(self.ctx.relative(self.folder / name) for name in self.manifests)

    @functools.cached_property
    def pyproject(self) -> dict[str, Any]:
        return _read_toml(self.folder / "pyproject.toml")

    @property
    def name(self) -> str:
        names = (table(self.pyproject, *keys).get("name") for keys in (["project"], ["tool", "poetry"]))
        return canonicalize_name(str(next(filter(None, names), "")))

    @property
    def is_installable(self) -> bool:
        """Whether it is a package itself, which `pip install -e .` would build."""
        return "setup.py" in self.manifests or "build-system" in self.pyproject or "project" in self.pyproject

    @functools.cached_property
    def own_modules(self) -> dict[str, Path]:
        """Its top-level packages, each with the folder that must be on the path for it."""
        prefix = f"{self.folder}/".removeprefix(f"{self.ctx.root}/")
        own = re.compile(
            rf"{re.escape(prefix)}(?:(src|lib|python)/)?(?!tests?/)(\w+)/__init__\.py|{re.escape(prefix)}(src)/(\w+)\.py"
        )
        found = filter(None, map(own.fullmatch, _python_files(self.ctx)))
        return {each[2] or each[4]: self.folder / (each[1] or each[3] or "") for each in found}

    @functools.cached_property
    def workspace_root(self) -> Path:
        """Where the lockfile and the environment are. The members of a uv workspace share those of its root."""
        for folder in self.ctx.folders_up(self.folder)[1:]:
            if self.folder in _uv_members(self.ctx, folder):
                return folder
        return self.folder

    @property
    def manager(self) -> str:
        found = [manager for manager, name in LOCKFILES.items() if (self.workspace_root / name).is_file()]
        if len(found) > 1:
            raise StepFailed(f"{self} has both uv.lock and poetry.lock, so it is unclear which tool to use")
        return found[0] if found else "pip"

    @property
    def locked(self) -> list[dict[str, Any]]:
        return _locked(self.ctx, self.workspace_root)

    @functools.cached_property
    def direct(self) -> list[Declaration]:
        """The dependencies that its own files name. Those of a plain install come first."""
        return [
            Declaration(name, kind, section, line)
            for kind, section, lines in self._sections()
            for line in lines
            if isinstance(line, str) and (name := requirement_name(line))
        ]

    @functools.cached_property
    def declared(self) -> list[Declaration]:
        """Every dependency, with those that are only in the lockfile last."""
        return self.direct + [Declaration(canonicalize_name(each["name"]), "main") for each in self.locked]

    def _required_by(self, file: str) -> Iterator[str]:
        for line in requirement_lines(self.folder / file, set()):
            if (folder := local_folder(line)) is None:
                yield line
                continue
            local = PythonProject(self.ctx, self.folder / folder, ())
            yield local.name or local.folder.resolve().name
            yield from table(local.pyproject, "project").get("dependencies", [])

    def _sections(self) -> Iterator[tuple[str, str, Any]]:
        if self.manager == "pip":
            for name in sorted(self.manifests, key=len):
                if name.endswith(".txt"):
                    yield "file", name, self._required_by(name)
        document = self.pyproject
        yield "main", "", table(document, "project").get("dependencies", [])
        yield from (("extra", *each) for each in table(document, "project", "optional-dependencies").items())
        yield from (("group", *each) for each in table(document, "dependency-groups").items())
        yield "group", "dev", table(document, "tool", "uv").get("dev-dependencies", [])
        if self.manager == "poetry":
            poetry = table(document, "tool", "poetry")
            yield from (("extra", *each) for each in table(poetry, "extras").items())
            yield "main", "", table(poetry, "dependencies")
            for name in table(poetry, "group"):
                yield "group", name, table(poetry, "group", name, "dependencies")


@functools.cache
def tracked_projects(ctx: RecipeContext) -> list[PythonProject]:
    manifests: dict[Path, list[str]] = {}
    for path in sorted(each for each in ctx.tracked if each.endswith(("pyproject.toml", ".txt", "setup.py"))):
        found = _MANIFEST.search(path)
        # Applications have modules of that name too.
        if found and ctx.is_plain_file(path) and (found[1] != "setup.py" or "setuptools" in text_of(ctx.root / path)):
            manifests.setdefault(ctx.root / path[: found.start(1)], []).append(found[1])
    return [PythonProject(ctx, folder, tuple(names)) for folder, names in manifests.items()]


def projects(ctx: RecipeContext) -> list[PythonProject]:
    if not (found := tracked_projects(ctx)):
        raise OtherFault("the repo tracks no pyproject.toml or requirements file")
    return found


def candidate_projects(ctx: RecipeContext) -> list[PythonProject]:
    """The project around the innermost of the repo's files that the report names, or else all of them."""
    every = projects(ctx)
    by_folder = {project.folder: project for project in every}
    mentioned = [quoted or bare for quoted, bare in _PATH.findall(ctx.text)][-100:]
    for mention in [*reversed(mentioned), *ctx.report.affected_files]:
        in_an_environment = mention.startswith("/") and "env/" in mention
        path = ctx.locate(mention, ctx.tracked) or (ctx.repo_path(mention) if in_an_environment else None)
        for folder in ctx.folders_up((ctx.root / path).parent) if path else ():
            if folder in by_folder:
                # A workspace's environment says nothing of which member uses it.
                shared = [] if path in ctx.tracked else [each for each in every if each.workspace_root == folder]
                return shared or [by_folder[folder]]
    return every


@functools.cache
def _python_files(ctx: RecipeContext) -> list[str]:
    return sorted(path for path in ctx.tracked if path.endswith("/__init__.py") or re.search(r"src/\w+\.py$", path))


@functools.cache
def _uv_members(_ctx: RecipeContext, folder: Path) -> set[Path]:
    workspace = table(_read_toml(folder / "pyproject.toml"), "tool", "uv", "workspace")
    members, excluded = (
        {found for pattern in workspace.get(key, []) if pattern != "." for found in folder.glob(pattern)}
        for key in ("members", "exclude")
    )
    return members - excluded


@functools.cache
def _locked(_ctx: RecipeContext, folder: Path) -> list[dict[str, Any]]:
    return [each for name in LOCKFILES.values() for each in _read_toml(folder / name).get("package", [])]


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text_of(file))
    except tomllib.TOMLDecodeError as error:
        raise StepFailed(f"{file.name} is not valid TOML, as after a merge conflict: {error}") from None


def table(document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = inner if isinstance(inner := document.get(key), dict) else {}
    return document
