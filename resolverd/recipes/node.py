"""The Node packages of a repo, and the projects (a lockfile and its workspace) that they belong to."""

import functools
import json
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from resolverd.recipes import outside
from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node_lock import SECTIONS, Lock, load_yaml
from resolverd.util.text import decode

NAME = r"(?:@\w[\w.-]{0,100}/)?\w[\w.-]{0,200}"
LOCKFILES = {"npm-shrinkwrap.json": "npm", "package-lock.json": "npm", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
# Corepack would otherwise wait for an answer, and write its choice into package.json.
_QUIET = {"COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}


def call(folder: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return outside.call(command, folder, _QUIET)


def must(folder: Path, *command: str) -> str:
    """Returns the command, for the notes. What it printed goes to the log."""
    print(outside.must(command, folder, _QUIET))
    return outside.quoted(command)


def manifest_in(folder: Path) -> dict[str, Any]:
    try:
        found = json.loads((folder / "package.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class Package:
    case: RecipeContext
    folder: Path

    def __str__(self) -> str:
        return str((self.folder / "package.json").relative_to(self.case.root))

    @functools.cached_property
    def manifest(self) -> dict[str, Any]:
        return manifest_in(self.folder)

    def table(self, key: str) -> dict[str, str]:
        found = self.manifest.get(key)
        return {name: str(value) for name, value in found.items()} if isinstance(found, dict) else {}

    @property
    def declared(self) -> dict[str, str]:
        return {name: wanted for section in SECTIONS for name, wanted in self.table(section).items()}

    @property
    def required(self) -> dict[str, str]:
        """What is declared, less what an install may leave out."""
        return self.table("dependencies") | self.table("devDependencies")

    def upwards(self) -> list[Path]:
        """A parent checkout's node_modules would satisfy Node, but is not this repo's install."""
        return outside.upwards(self.case, self.folder)

    def with_those_above(self) -> "list[Package]":
        return [Package(self.case, folder) for folder in self.upwards()]

    @property
    def pnp(self) -> Path | None:
        return next((each / ".pnp.cjs" for each in self.upwards() if (each / ".pnp.cjs").is_file()), None)

    def node(self, script: str, *arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        command = ["yarn", "node"] if self.pnp else ["node"]
        return call(folder or self.folder, *command, "--input-type=module", "-e", script, "--", *arguments)

    def installed(self, name: str) -> dict[str, Any]:
        """The manifest of the copy that this package would get, or nothing."""
        if self.pnp:
            done = call(self.folder, "node", "-r", str(self.pnp), "-p", _PNP_MANIFEST, "--", name)
            return {} if done.returncode else dict(json.loads(done.stdout))
        for folder in (each / "node_modules" / name for each in self.upwards()):
            # Node needs no manifest where there is an index.js.
            if (manifest := manifest_in(folder)) or (folder / "index.js").is_file():
                return manifest or {"name": name}
        return {}

    def source_of(self, name: str) -> "Package | None":
        """A dependency that is a folder of this repo: a workspace member, or one that is declared by its path."""
        kind, _, path = self.declared.get(name, "").partition(":")
        if kind not in ("file", "link", "portal"):
            return self.project.member(name)
        folder = Path(os.path.normpath(self.folder / path))
        return next((each for each in packages(self.case) if each.folder == folder), None)

    def binary(self, name: str) -> Path | None:
        return next(filter(Path.is_file, (each / "node_modules/.bin" / name for each in self.upwards())), None)

    def need_install(self) -> None:
        for name in self.required:
            if not self.installed(name):
                raise StepFailed(f"{name}, which {self} declares, is not installed; that comes first")

    @functools.cached_property
    def project(self) -> "Project":
        """Linking and building need no lockfile, so a workspace without one is a project too."""
        for folder in self.upwards():
            if (project := Project(self.case, folder)).lockfiles:
                return project if project.covers(self) else Project(self.case, self.folder)
        outermost_first = (Project(self.case, folder) for folder in reversed(self.upwards()))
        return next(project for project in outermost_first if project.covers(self))


_PNP_MANIFEST = (
    "fs.readFileSync(path.join(require(process.execArgv[1])"
    ".resolveToUnqualified(process.argv[1], process.cwd() + '/'), 'package.json'), 'utf8')"
)


@dataclass(frozen=True)
class Project:
    case: RecipeContext
    folder: Path

    @property
    def top(self) -> Package:
        return Package(self.case, self.folder)

    @property
    def lockfiles(self) -> list[str]:
        return [name for name in LOCKFILES if (self.folder / name).is_file()]

    @property
    def pinned(self) -> str:
        return str(self.top.manifest.get("packageManager", "")).partition("@")[0]

    @functools.cached_property
    def lock(self) -> Lock:
        if not self.lockfiles:
            raise StepFailed(
                f"no lockfile covers {self.top}, so an install would have to choose versions; "
                f"run `{self.program} install` there, and commit the lockfile"
            )
        pinned = self.pinned
        fitting = [name for name in self.lockfiles if pinned in ("", LOCKFILES[name])]
        if not fitting:
            raise StepFailed(f"{self.top} pins {pinned}, and there is no lockfile of that kind that we can use")
        if len({LOCKFILES[name] for name in fitting}) > 1:
            raise StepFailed(f"there are {' and '.join(fitting)}, and no packageManager in {self.top} to choose by")
        return Lock.read(self.folder / fitting[0])

    @property
    def program(self) -> str:
        if self.lockfiles:
            return LOCKFILES[self.lock.file.name]
        if self.pinned in LOCKFILES.values():
            return self.pinned
        return "pnpm" if (self.folder / "pnpm-workspace.yaml").is_file() else "npm"

    def covers(self, package: Package) -> bool:
        return any(each.folder == package.folder for each in self.members)

    @functools.cached_property
    def members(self) -> list[Package]:
        patterns = self.top.manifest.get("workspaces") or []
        if (file := self.folder / "pnpm-workspace.yaml").is_file():
            try:
                patterns = next(iter(load_yaml(decode(file.read_bytes()))), [])
            except yaml.YAMLError:
                raise StepFailed(f"{file.name} cannot be parsed") from None
        patterns = patterns.get("packages", []) if isinstance(patterns, dict) else patterns
        inside = [each for each in packages(self.case) if self.folder in each.folder.parents]

        def is_member(package: Package) -> bool:
            path = str(package.folder.relative_to(self.folder))
            matching = [str(each) for each in patterns if _glob(str(each).lstrip("!")).fullmatch(path)]
            return bool(matching) and not any(each.startswith("!") for each in matching)

        return [self.top, *filter(is_member, inside)]

    def member(self, name: str) -> Package | None:
        return next((each for each in self.members[1:] if each.manifest.get("name") == name), None)

    def need_tool(self) -> None:
        """Another major version would rewrite the lockfile, or lay node_modules out anew."""
        outside.program(self.program)
        pinned = str(self.top.manifest.get("packageManager", "")).partition("@")[2]
        if not pinned and self.program != "yarn":
            return
        said = call(self.folder, self.program, "--version").stdout.strip()
        if not re.fullmatch(r"\d+\.\d+\.\S+", said):
            raise StepFailed(f"`{self.program} --version` fails here")
        major = said.partition(".")[0]
        if pinned[:1].isdigit() and pinned.partition(".")[0] != major:
            raise StepFailed(f"{self.top} pins {self.program} {pinned.partition('+')[0]}, but {said} is on the PATH")
        if self.program == "yarn" and self.lockfiles and (major == "1") != (self.lock.tool == "yarn"):
            raise StepFailed(f"yarn.lock was written by another generation of yarn than {said}, which is on the PATH")

    def contents(self) -> Iterator[Path]:
        """Every installed package, at any depth, each under its real path."""
        waiting = [each.folder / "node_modules" for each in self.members]
        waiting += [*self.folder.glob("node_modules/.pnpm/*/node_modules"), *self.folder.glob(".yarn/unplugged/*/*")]
        while waiting:
            for folder in children(waiting.pop()):
                if not folder.is_symlink():
                    yield folder
                    waiting.append(folder / "node_modules")


def children(modules: Path) -> list[Path]:
    return sorted([*modules.glob("[!@.]*"), *modules.glob("@*/[!.]*")])


def packages(case: RecipeContext) -> list[Package]:
    manifests = [Path(path) for path in sorted(case.tracked) if path.rpartition("/")[2] == "package.json"]
    ours = [path for path in manifests if "node_modules" not in path.parts and case.is_plain_file(str(path))]
    if not ours:
        raise StepFailed("git tracks no package.json here")
    return [Package(case, case.root / path.parent) for path in ours]


def projects_of(some: Iterable[Package]) -> list[Project]:
    return list({each.project.folder: each.project for each in some}.values())


def locked_projects(case: RecipeContext) -> list[Project]:
    return [project for each in packages(case) if (project := Project(case, each.folder)).lockfiles]


def owner(case: RecipeContext, path: Path) -> Package | None:
    around = [each for each in packages(case) if path.is_relative_to(each.folder)]
    return max(around, key=lambda each: len(each.folder.parts), default=None)


def inside(case: RecipeContext, mentioned: str) -> Path | None:
    """An absolute path from a report, as a path in this checkout."""
    mentioned = mentioned.removeprefix("file://")
    path = outside.in_repo(case, mentioned) if mentioned.startswith("/") else None
    return None if path is None else case.root / path


def is_ignored(case: RecipeContext, path: Path) -> bool:
    return path.is_relative_to(case.root) and case.is_ignored(str(path.relative_to(case.root)))


def _glob(pattern: str) -> re.Pattern[str]:
    escaped = re.escape(os.path.normpath(pattern)).replace(r"\*\*/", "(?:.+/)?")
    return re.compile(escaped.replace(r"\*\*", ".+").replace(r"\*", "[^/]*"))
