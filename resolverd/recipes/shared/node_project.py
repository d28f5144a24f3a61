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

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call, check_call, quoted, require_program, with_backup
from resolverd.recipes.shared.node_lock import SECTIONS, Lock, load_yaml
from resolverd.util.text import text_of

NAME = r"(?:@\w[\w.-]{0,100}/)?\w[\w.-]{0,200}"
LOCKFILES = {"npm-shrinkwrap.json": "npm", "package-lock.json": "npm", "pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn"}
_PNP_MANIFEST = (
    "fs.readFileSync(path.join(require(process.execArgv[1])"
    ".resolveToUnqualified(process.argv[1], process.cwd() + '/'), 'package.json'), 'utf8')"
)


def manifest_in(folder: Path) -> dict[str, Any]:
    try:
        found = json.loads((folder / "package.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


@dataclass(frozen=True)
class NodePackage:
    """A folder with a package.json."""

    ctx: RecipeContext
    folder: Path

    def __str__(self) -> str:
        return self.ctx.relative(self.folder / "package.json")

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
        """The declared dependencies, without the optional ones."""
        return self.table("dependencies") | self.table("devDependencies")

    @property
    def folders_up(self) -> list[Path]:
        # A parent checkout's node_modules would satisfy Node, but is not this repo's install.
        return self.ctx.folders_up(self.folder)

    @property
    def with_parents(self) -> "list[NodePackage]":
        return [NodePackage(self.ctx, folder) for folder in self.folders_up]

    @property
    def pnp(self) -> Path | None:
        return next((each / ".pnp.cjs" for each in self.folders_up if (each / ".pnp.cjs").is_file()), None)

    def run_node(self, script: str, *arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        command = ["yarn", "node"] if self.pnp else ["node"]
        return call(folder or self.folder, *command, "--input-type=module", "-e", script, "--", *arguments)

    def run_with_backup(self, *command: str) -> str:
        """Runs a command that may start the repo's own scripts, and returns the notes."""

        def action() -> str:
            print(check_call(self.folder, *command))
            return f"Ran {quoted(command)} for {self}."

        return with_backup(self.ctx, action)

    def installed(self, name: str) -> dict[str, Any]:
        """The manifest of the copy that this package would import. Empty if none is installed."""
        if self.pnp:
            done = call(self.folder, "node", "-r", str(self.pnp), "-p", _PNP_MANIFEST, "--", name)
            return {} if done.returncode else dict(json.loads(done.stdout))
        for folder in (each / "node_modules" / name for each in self.folders_up):
            # Node needs no manifest where there is an index.js.
            if (manifest := manifest_in(folder)) or (folder / "index.js").is_file():
                return manifest or {"name": name}
        return {}

    def source_of(self, name: str) -> "NodePackage | None":
        """A dependency that is a folder of this repo: a workspace member, or one that is declared by its path."""
        kind, _, path = self.declared.get(name, "").partition(":")
        if kind not in ("file", "link", "portal"):
            return self.project.member(name)
        folder = Path(os.path.normpath(self.folder / path))
        return next((each for each in packages(self.ctx) if each.folder == folder), None)

    def binary(self, name: str) -> Path | None:
        return next(filter(Path.is_file, (each / "node_modules/.bin" / name for each in self.folders_up)), None)

    def require_installed(self) -> None:
        for name in self.required:
            if not self.installed(name):
                raise StepFailed(f"{name}, which {self} declares, is not installed; that comes first")

    @functools.cached_property
    def project(self) -> "NodeProject":
        """The project that it belongs to. Linking and building need no lockfile, so that may have none."""
        for folder in self.folders_up:
            if (project := NodeProject(self.ctx, folder)).lockfiles:
                return project if self in project.members else NodeProject(self.ctx, self.folder)
        outermost_first = (NodeProject(self.ctx, folder) for folder in reversed(self.folders_up))
        return next(project for project in outermost_first if self in project.members)


@dataclass(frozen=True)
class NodeProject:
    """A lockfile's folder, with the members of its workspace."""

    ctx: RecipeContext
    folder: Path

    @property
    def root_package(self) -> NodePackage:
        return NodePackage(self.ctx, self.folder)

    @property
    def lockfiles(self) -> list[str]:
        return [name for name in LOCKFILES if (self.folder / name).is_file()]

    @property
    def pinned_tool(self) -> str:
        return str(self.root_package.manifest.get("packageManager", "")).partition("@")[0]

    @functools.cached_property
    def lock(self) -> Lock:
        if not self.lockfiles:
            raise StepFailed(
                f"no lockfile covers {self.root_package}, so an install would have to choose versions; "
                f"run `{self.program} install` there, and commit the lockfile"
            )
        pinned = self.pinned_tool
        fitting = [name for name in self.lockfiles if pinned in ("", LOCKFILES[name])]
        if not fitting:
            raise StepFailed(
                f"{self.root_package} pins {pinned}, and there is no lockfile of that kind that we can use"
            )
        if len({LOCKFILES[name] for name in fitting}) > 1:
            raise StepFailed(
                f"there are {' and '.join(fitting)}, and no packageManager in {self.root_package} to choose by"
            )
        return Lock.read(self.folder / fitting[0])

    @property
    def program(self) -> str:
        if self.lockfiles:
            return LOCKFILES[self.lock.file.name]
        if self.pinned_tool in LOCKFILES.values():
            return self.pinned_tool
        return "pnpm" if (self.folder / "pnpm-workspace.yaml").is_file() else "npm"

    @functools.cached_property
    def members(self) -> list[NodePackage]:
        patterns = self.root_package.manifest.get("workspaces") or []
        if (file := self.folder / "pnpm-workspace.yaml").is_file():
            try:
                patterns = next(iter(load_yaml(text_of(file))), [])
            except yaml.YAMLError:
                raise StepFailed(f"{file.name} cannot be parsed") from None
        patterns = patterns.get("packages", []) if isinstance(patterns, dict) else patterns
        inside = [each for each in packages(self.ctx) if self.folder in each.folder.parents]

        def is_member(package: NodePackage) -> bool:
            path = str(package.folder.relative_to(self.folder))
            matching = [str(each) for each in patterns if _glob(str(each).lstrip("!")).fullmatch(path)]
            return bool(matching) and not any(each.startswith("!") for each in matching)

        return [self.root_package, *filter(is_member, inside)]

    def member(self, name: str) -> NodePackage | None:
        return next((each for each in self.members[1:] if each.manifest.get("name") == name), None)

    def require_tool(self) -> None:
        """Fails unless the right package manager is on PATH. Another major version would rewrite the lockfile."""
        require_program(self.program)
        pinned = str(self.root_package.manifest.get("packageManager", "")).partition("@")[2]
        if not pinned and self.program != "yarn":
            return
        output = call(self.folder, self.program, "--version").stdout.strip()
        if not re.fullmatch(r"\d+\.\d+\.\S+", output):
            raise StepFailed(f"`{self.program} --version` fails here")
        major = output.partition(".")[0]
        if pinned[:1].isdigit() and pinned.partition(".")[0] != major:
            raise StepFailed(
                f"{self.root_package} pins {self.program} {pinned.partition('+')[0]}, but {output} is on the PATH"
            )
        if self.program == "yarn" and self.lockfiles and (major == "1") != (self.lock.tool == "yarn"):
            raise StepFailed(f"yarn.lock was written by another generation of yarn than {output}, which is on the PATH")

    def installed_folders(self) -> Iterator[Path]:
        """Every installed package, at any depth, each under its real path."""
        waiting = [each.folder / "node_modules" for each in self.members]
        waiting += [*self.folder.glob("node_modules/.pnpm/*/node_modules"), *self.folder.glob(".yarn/unplugged/*/*")]
        while waiting:
            for folder in packages_in(waiting.pop()):
                if not folder.is_symlink():
                    yield folder
                    waiting.append(folder / "node_modules")


def packages_in(modules: Path) -> list[Path]:
    return sorted([*modules.glob("[!@.]*"), *modules.glob("@*/[!.]*")])


def packages(ctx: RecipeContext) -> list[NodePackage]:
    manifests = [Path(path) for path in sorted(ctx.tracked) if path.rpartition("/")[2] == "package.json"]
    ours = [path for path in manifests if "node_modules" not in path.parts and ctx.is_plain_file(str(path))]
    if not ours:
        raise StepFailed("git tracks no package.json here")
    return [NodePackage(ctx, ctx.root / path.parent) for path in ours]


def projects_of(some: Iterable[NodePackage]) -> list[NodeProject]:
    return list({each.project.folder: each.project for each in some}.values())


def locked_projects(ctx: RecipeContext) -> list[NodeProject]:
    return [project for each in packages(ctx) if (project := NodeProject(ctx, each.folder)).lockfiles]


def package_of(ctx: RecipeContext, path: Path) -> NodePackage | None:
    """The innermost package that holds the path."""
    around = [each for each in packages(ctx) if path.is_relative_to(each.folder)]
    return max(around, key=lambda each: len(each.folder.parts), default=None)


def _glob(pattern: str) -> re.Pattern[str]:
    escaped = re.escape(os.path.normpath(pattern)).replace(r"\*\*/", "(?:.+/)?")
    return re.compile(escaped.replace(r"\*\*", ".+").replace(r"\*", "[^/]*"))
