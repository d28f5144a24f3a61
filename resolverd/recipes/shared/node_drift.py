"""How a Node project's node_modules differs from what its manifests and its lockfile declare. It changes nothing."""

import filecmp
import os
from collections.abc import Iterator
from dataclasses import dataclass

from resolverd.recipes.shared.node_lock import SECTIONS, Lock
from resolverd.recipes.shared.node_project import NodePackage, NodeProject, manifest_in, packages_in
from resolverd.recipes.shared.node_versions import allows

# npm may leave out a package that has one of these in its lockfile.
_MAY_BE_ABSENT = ("optional", "devOptional", "peer", "inBundle", "extraneous")


@dataclass(frozen=True)
class Drift:
    """A package that is not installed as it should be."""

    name: str
    # Empty if it is missing, in whole or in part.
    installed: str = ""
    # Such as "the lockfile has 2.0.0".
    wanted: str = ""

    def __str__(self) -> str:
        if self.installed:
            return f"{self.name} {self.installed} is installed where {self.wanted}"
        return f"{self.name} {self.wanted or 'is not installed'}"


def drift_of(project: NodeProject) -> list[Drift]:
    if project.root_package.pnp:  # Yarn itself refuses to run from a Plug'n'Play file that is out of date.
        return []
    compare = not _pnpm_is_in_step(project)
    # Members that look in the same node_modules get the same copy, so one of them can answer for all.
    askers: dict[tuple[object, str, str], NodePackage] = {}
    for member in project.members:
        places = tuple(member.module_folders)
        askers |= {(places, name, wanted): member for name, wanted in member.required.items()}
    direct = (
        dependency_drift(member, member, name, compare=compare) or _lost_command(member, name)
        for (_, name, _), member in askers.items()
    )
    found = [*filter(None, direct), *_unlinked_members(project), *(_indirect(project) if compare else ())]
    return list({each.name: each for each in reversed(found)}.values())[::-1]


def dependency_drift(importer: NodePackage, declarer: NodePackage, name: str, *, compare: bool = True) -> Drift | None:
    """How the copy that `importer` would get differs from what `declarer` and its lockfile ask for."""
    if not (manifest := importer.installed(name)):
        return Drift(name)
    version, project, wanted = str(manifest.get("version", "")), declarer.project, declarer.declared[name]
    if not version or not compare or project.member(name):
        return None
    locked = project.lock.version(declarer.folder, name, wanted) if project.lockfiles else None
    if locked and allows(wanted, locked):
        return Drift(name, version, f"the lockfile has {locked}") if version != locked else None
    is_allowed = allows(wanted, version) or _is_overridden(project, name)
    return None if is_allowed else Drift(name, version, f"{declarer} asks for {wanted}")


def unlocked(project: NodeProject) -> list[str]:
    """What the manifests declare and the lockfile lacks, or has at a version that they rule out."""
    if not project.lockfiles or not (lock := project.lock).data:
        return []
    importers = lock.data.get({"npm": "packages", "pnpm": "importers", "bun": "workspaces"}.get(lock.tool, ""))
    found = []
    for member in project.members:
        folder = str(member.folder).removeprefix(f"{project.folder}/")
        if importers and member.folder != project.folder and folder not in importers:
            found.append(f"the workspace member {folder}")
            continue
        if lock.tool == "npm" and is_recorded(member):
            continue
        for name, wanted in member.required.items():
            locked = "" if project.member(name) else lock.version(member.folder, name, wanted)
            is_local = wanted.startswith(("file:", "link:", "portal:", "workspace:"))
            is_absent = locked is None and not (is_local and lock.tool == "yarn")
            if is_absent or (locked and not allows(wanted, locked) and not _is_overridden(project, name)):
                found.append(f"{name}@{wanted}")
    return list(dict.fromkeys(found))


def is_recorded(member: NodePackage) -> bool:
    """Whether npm's lockfile has the member's manifest as it is now."""
    folder = f"{member.folder}/".removeprefix(f"{member.project.folder}/").removesuffix("/")
    entry = member.project.lock.data.get("packages", {}).get(folder)
    return entry is not None and all(entry.get(section, {}) == member.table(section) for section in SECTIONS)


def commands_of(manifest: dict[str, object], name: str) -> list[str]:
    commands = manifest.get("bin")
    return list(commands) if isinstance(commands, dict) else [name.rpartition("/")[2]] if commands else []


def _is_overridden(project: NodeProject, name: str) -> bool:
    manifest = project.root_package.manifest
    overrides = str([manifest.get(key) for key in ("overrides", "resolutions", "pnpm")])
    return name in overrides or bool(project.lockfiles and name in project.lock.data.get("overrides", ()))


def _lost_command(member: NodePackage, name: str) -> Drift | None:
    # A member's command is linked only once it has been built.
    if member.project.member(name) or member.declared[name].startswith(("file:", "link:", "npm:")):
        return None
    manifest, folder = member.installed(name), member.folder_of(name)
    named = manifest.get("bin")
    files = named.values() if isinstance(named, dict) else [named]
    for command, file in zip(commands_of(manifest, name), files, strict=False):
        if not member.binary(command.rpartition("/")[2]) and os.path.isfile(f"{folder}/{file}"):
            return Drift(name, wanted=f"has lost its command {command}")
    return None


def _unlinked_members(project: NodeProject) -> Iterator[Drift]:
    """npm and yarn link every member at the root, whether or not anything lists it."""
    if project.program in ("npm", "yarn"):
        for member in project.members[1:]:
            if "name" in member.manifest and not project.root_package.folder_of(member.name):
                yield Drift(member.name, wanted="is a workspace member that is not linked")


def _indirect(project: NodeProject) -> Iterator[Drift]:
    if not project.lockfiles or not (modules := project.folder / "node_modules").is_dir():
        return
    lock = project.lock
    if lock.tool == "npm":
        yield from _behind_npms_lockfile(project)
        return
    if lock.tool == "pnpm":
        record = modules / ".pnpm/lock.yaml"
        installed = {(pin.name, pin.version) for pin in Lock.read(record).pins} if record.is_file() else set()
    else:
        folders = (each for each in packages_in(modules) if not each.is_symlink())
        installed = {(str(each.relative_to(modules)), str(manifest_in(each).get("version"))) for each in folders}
    versions: dict[str, set[str]] = {}
    for pin in lock.pins:
        versions.setdefault(pin.name, set()).add(pin.version)
    for name, version in sorted(installed):
        plain = sorted(versions.get(name, ()))
        # Only pnpm records a tarball or a commit in the same form on both sides.
        if plain and version not in plain and (lock.tool == "pnpm" or all(each[:1].isdigit() for each in plain)):
            yield Drift(name, version, f"the lockfile has {' and '.join(plain)}")


def _behind_npms_lockfile(project: NodeProject) -> Iterator[Drift]:
    record = project.folder / "node_modules/.package-lock.json"
    recorded = Lock.read(record).npm_packages if record.is_file() else {}
    for key, entry in project.lock.npm_packages.items():
        if "node_modules/" not in key or entry.get("link") or any(map(entry.get, _MAY_BE_ABSENT)):
            continue
        name, manifest = key.rpartition("node_modules/")[2], manifest_in(f"{project.folder}/{key}")
        locked = str(entry.get("version", ""))
        version = str(manifest.get("version", locked)).lstrip("v=")
        sources = {each.get("resolved", "") for each in (entry, recorded.get(key, entry))}
        if not manifest and not os.path.isfile(f"{project.folder}/{key}/index.js"):
            yield Drift(name)
        elif locked[:1].isdigit() and version.partition("+")[0] != locked.partition("+")[0]:
            yield Drift(name, version, f"the lockfile has {locked}")
        elif len(sources) > 1 and all(each.startswith(("git", "file:")) for each in sources):
            yield Drift(name, version, "the lockfile has another commit or file")


def _pnpm_is_in_step(project: NodeProject) -> bool:
    """pnpm keeps a copy of the lockfile that it installed. Comparing the two spares parsing either, which is slow."""
    record = project.folder / "node_modules/.pnpm/lock.yaml"
    return project.lockfiles == ["pnpm-lock.yaml"] and record.is_file() and filecmp.cmp(record, project.lockfile, False)
