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

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.backup import with_backup
from resolverd.recipes.shared.commands import call, checked, quoted, require_program
from resolverd.recipes.shared.node_lock import SECTIONS, Lock, load_yaml
from resolverd.util.files import Stamp, stamp_of
from resolverd.util.text import text_of

NAME = r"(?:@\w[\w.-]{0,100}/)?\w[\w.-]{0,200}"
LOCKFILES = {
    "npm-shrinkwrap.json": "npm",
    "package-lock.json": "npm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
# Since version 12, npm passes over those that package.json does not allow, and still exits with 0.
_BLOCKED_SCRIPTS = "install scripts blocked"
_PNP_MANIFEST = (
    "fs.readFileSync(path.join(require(process.execArgv[1])"
    ".resolveToUnqualified(process.argv[1], process.cwd() + '/'), 'package.json'), 'utf8')"
)


def manifest_in(folder: Path | str) -> dict[str, Any]:
    file = f"{folder}/package.json"
    return _read_manifest(file, stamp) if (stamp := stamp_of(file)) else {}


@functools.cache
def _read_manifest(file: str, _stamp: Stamp) -> dict[str, Any]:
    """Reads a manifest once for each state of it, since a thousand members may all depend on one package."""
    try:
        with open(file, "rb") as stream:
            found = json.load(stream)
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
    def name(self) -> str:
        return str(self.manifest.get("name") or self.ctx.relative(self.folder))

    @functools.cached_property
    def declared(self) -> dict[str, str]:
        return {name: wanted for section in SECTIONS for name, wanted in self.table(section).items()}

    @property
    def required(self) -> dict[str, str]:
        """The declared dependencies, without the optional ones."""
        return self.table("dependencies") | self.table("devDependencies")

    @functools.cached_property
    def folders_up(self) -> list[Path]:
        # A parent checkout's node_modules would satisfy Node, but is not this repo's install.
        return self.ctx.folders_up(self.folder)

    @property
    def with_parents(self) -> "list[NodePackage]":
        return [NodePackage(self.ctx, folder) for folder in self.folders_up]

    @functools.cached_property
    def pnp(self) -> Path | None:
        return next((each / ".pnp.cjs" for each in self.folders_up if os.path.isfile(f"{each}/.pnp.cjs")), None)

    def run_node(self, script: str, *arguments: str, folder: Path | None = None) -> subprocess.CompletedProcess[str]:
        command = ["yarn", "node"] if self.pnp else ["node"]
        return call(folder or self.folder, *command, "--input-type=module", "-e", script, "--", *arguments)

    def run_with_backup(self, *command: str, needs_scripts_of: str = "") -> str:
        """Runs a command that may start the repo's own scripts, and returns the notes."""

        def action() -> str:
            done = checked(call(self.folder, *command))
            print(done.stdout, done.stderr)
            ran = f"Ran {quoted(command)} for {self}."
            if _BLOCKED_SCRIPTS not in done.stderr:
                return ran
            if name := needs_scripts_of:
                raise StepFailed(f"npm blocks {name}'s install script; if you trust it, `npm approve-scripts {name}`")
            return f"{ran} It blocked some install scripts, which `npm install-scripts ls` lists."

        return with_backup(self.ctx, action)

    def installed(self, name: str) -> dict[str, Any]:
        """The manifest of the copy that this package would import. Empty if none is installed."""
        if self.pnp:
            done = call(self.folder, "node", "-r", str(self.pnp), "-p", _PNP_MANIFEST, "--", name)
            return {} if done.returncode else dict(json.loads(done.stdout))
        return (manifest_in(folder) or {"name": name}) if (folder := self.folder_of(name)) else {}

    def folder_of(self, name: str) -> str | None:
        """Where in node_modules this package would find the other."""
        for modules in self.module_folders:
            # Node needs no manifest where there is an index.js.
            if any(os.access(f"{modules}/{name}/{file}", os.F_OK) for file in ("package.json", "index.js")):
                return f"{modules}/{name}"
        return None

    @property
    def module_folders(self) -> list[str]:
        return [modules for each in self.folders_up if os.access(modules := f"{each}/node_modules", os.F_OK)]

    def source_of(self, name: str) -> "NodePackage | None":
        """A dependency that is a folder of this repo: a workspace member, or one that is declared by its path."""
        kind, _, path = self.declared.get(name, "").partition(":")
        if kind not in ("file", "link", "portal"):
            return self.project.member(name)
        folder = Path(os.path.normpath(self.folder / path))
        return _packages_by_folder(self.ctx).get(folder)

    def binary(self, name: str) -> Path | None:
        return next(map(Path, filter(os.path.isfile, (f"{each}/.bin/{name}" for each in self.module_folders))), None)

    def require_installed(self) -> None:
        for name in self.required:
            if not self.installed(name):
                raise StepFailed(f"{name}, which {self} declares, is not installed; that comes first")

    @functools.cached_property
    def project(self) -> "NodeProject":
        """The project that it belongs to. Linking and building need no lockfile, so that may have none."""
        around = [project_at(self.ctx, folder) for folder in self.folders_up]
        if locked := next((project for project in around if project.lockfiles), None):
            return locked if locked.has_member(self) else around[0]
        return next(project for project in reversed(around) if project.has_member(self))


@dataclass(frozen=True)
class NodeProject:
    """A lockfile's folder, with the members of its workspace."""

    ctx: RecipeContext
    folder: Path

    @functools.cached_property
    def root_package(self) -> NodePackage:
        return NodePackage(self.ctx, self.folder)

    @functools.cached_property
    def lockfiles(self) -> list[str]:
        return [name for name in LOCKFILES if os.access(f"{self.folder}/{name}", os.F_OK)]

    @property
    def pinned_tool(self) -> str:
        return str(self.root_package.manifest.get("packageManager", "")).partition("@")[0]

    @functools.cached_property
    def lock(self) -> Lock:
        return Lock.read(self.lockfile)

    @functools.cached_property
    def lockfile(self) -> Path:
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
        return self.folder / fitting[0]

    @property
    def program(self) -> str:
        if self.lockfiles:
            return LOCKFILES[self.lockfile.name]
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
        wanted, unwanted = (
            re.compile("|".join(_glob(str(each).lstrip("!")) for each in patterns if str(each).startswith("!") == bang))
            for bang in (False, True)
        )
        prefix = f"{self.folder}/"

        def is_member(package: NodePackage) -> bool:
            path = str(package.folder).removeprefix(prefix)
            return not path.startswith("/") and bool(wanted.fullmatch(path)) and not unwanted.fullmatch(path)

        return [self.root_package, *(filter(is_member, packages(self.ctx)) if patterns else ())]

    def has_member(self, package: NodePackage) -> bool:
        return package.folder == self.folder or package.folder in self._member_folders

    def member(self, name: str) -> NodePackage | None:
        return self._members_by_name.get(name)

    @functools.cached_property
    def _member_folders(self) -> set[Path]:
        return {each.folder for each in self.members}

    @functools.cached_property
    def _members_by_name(self) -> dict[str, NodePackage]:
        return {str(each.manifest["name"]): each for each in reversed(self.members[1:]) if "name" in each.manifest}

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

    @functools.cached_property
    def virtual_store(self) -> Path:
        """Where pnpm has put the packages that it links to. Other projects may have theirs there too."""
        modules = self.folder / "node_modules"
        try:
            named = load_yaml(text_of(modules / ".modules.yaml"))[0]["virtualStoreDir"]
            return (modules / str(named)).resolve()
        except (yaml.YAMLError, LookupError, TypeError):
            return modules / ".pnpm"

    def installed_folders(self) -> Iterator[Path]:
        """Every installed package, at any depth, each under its real path."""
        waiting = [each.folder / "node_modules" for each in self.members]
        waiting += [*self.folder.glob("node_modules/.pnpm/*/node_modules"), *self.folder.glob(".yarn/unplugged/*/*")]
        seen = set(waiting)
        while waiting:
            for folder in packages_in(waiting.pop()):
                if not folder.is_symlink():
                    yield folder
                    waiting.append(folder / "node_modules")
                elif (target := Path(os.path.realpath(folder))).is_relative_to(self.virtual_store):
                    # A package lies there beside the links to its own dependencies.
                    beside = target.parent.parent if target.parent.name.startswith("@") else target.parent
                    if beside not in seen:
                        seen.add(beside)
                        waiting.append(beside)


def packages_in(modules: Path) -> list[Path]:
    return sorted([*modules.glob("[!@.]*"), *modules.glob("@*/[!.]*")])


@functools.cache
def tracked_packages(ctx: RecipeContext) -> list[NodePackage]:
    manifests = sorted(path for path in ctx.tracked if f"/{path}".endswith("/package.json"))
    ours = [path for path in manifests if "/node_modules/" not in f"/{path}" and ctx.is_plain_file(path)]
    return [NodePackage(ctx, ctx.root / os.path.dirname(path)) for path in ours]


def packages(ctx: RecipeContext) -> list[NodePackage]:
    if not (found := tracked_packages(ctx)):
        raise OtherFault("git tracks no package.json here")
    return found


@functools.cache
def project_at(ctx: RecipeContext, folder: Path) -> NodeProject:
    return NodeProject(ctx, folder)


def projects_of(some: Iterable[NodePackage]) -> list[NodeProject]:
    return list({each.project.folder: each.project for each in some}.values())


def locked_projects(ctx: RecipeContext) -> list[NodeProject]:
    return [project for each in packages(ctx) if (project := project_at(ctx, each.folder)).lockfiles]


def package_of(ctx: RecipeContext, path: Path) -> NodePackage | None:
    """The innermost package that holds the path."""
    return next(filter(None, map(_packages_by_folder(ctx).get, ctx.folders_up(path))), None)


@functools.cache
def _packages_by_folder(ctx: RecipeContext) -> dict[Path, NodePackage]:
    return {each.folder: each for each in tracked_packages(ctx)}


def _glob(pattern: str) -> str:
    escaped = re.escape(os.path.normpath(pattern)).replace(r"\*\*/", "(?:.+/)?")
    return escaped.replace(r"\*\*", ".+").replace(r"\*", "[^/]*")
