"""Changing what is installed, without losing anything that a person put there."""

import os
from pathlib import Path

from resolverd.recipes.context import StepFailed
from resolverd.recipes.node import Package, Project, children, is_ignored, must
from resolverd.recipes.node_lock import SECTIONS
from resolverd.recipes.tracked import watched

_STAMPS = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
# Install scripts go on writing for a while after the package manager's stamp.
_SETTLING_SECONDS = 600
_FROZEN = {
    "npm": "npm ci --include=dev --include=optional --no-audit --no-fund",
    "pnpm": "pnpm install --frozen-lockfile --config.confirmModulesPurge=false",
    "yarn": "yarn install --frozen-lockfile --check-files --non-interactive",
    "berry": "yarn install --immutable",
}


def need_safe_install(project: Project) -> None:
    case = project.case
    project.need_tool()
    for member in project.members:
        modules = member.folder / "node_modules"
        shown = str(modules.relative_to(case.root))
        if modules.is_symlink() or os.path.ismount(modules):
            raise StepFailed(f"{shown} is a link or a mount, so another checkout or a container may share it")
        if any(path.startswith(f"{shown}/") for path in case.tracked):
            raise StepFailed(f"git tracks files in {shown}, which an install would replace")
        for folder in children(modules):
            if _is_hand_linked(project, folder, str(folder.relative_to(modules))):
                raise StepFailed(f"{folder.relative_to(case.root)} was linked by hand, and an install would undo that")
    # Where there is no node_modules yet, an install has nothing to replace.
    replaces = project.lock.tool != "berry" and any(
        children(member.folder / "node_modules") for member in project.members
    )
    if replaces and not is_ignored(case, project.folder / "node_modules/x"):
        raise StepFailed(f"git does not ignore node_modules beside {project.top}")
    if edited := _hand_edited(project):
        raise StepFailed(f"{edited.relative_to(case.root)} was edited after the install; a new one could lose that")


def install(project: Project, *flags: str) -> str:
    command = _FROZEN[project.lock.tool]
    if project.program == "npm" and (project.folder / "node_modules").exists() and _npm_is_in_step(project):
        # `npm ci` empties node_modules first, and leaves it so if a download fails.
        command = command.replace("npm ci", "npm install --no-save")
    return watched(project.case, lambda: f"Ran {must(project.folder, *command.split(), *flags)} for {project.top}.")


def locked_version(declarer: Package, name: str) -> str:
    project = declarer.project
    version = project.lock.version(declarer.folder, name, declarer.declared[name])
    if version is None and not project.member(name):
        raise StepFailed(f"{name} is in {declarer} but not in {project.lock.file.name}, which must be updated first")
    return version or ""


def _npm_is_in_step(project: Project) -> bool:
    entries = project.lock.data.get("packages", {})
    for member in project.members:
        entry = entries.get("" if member.folder == project.folder else str(member.folder.relative_to(project.folder)))
        if entry is None or any(entry.get(section, {}) != member.table(section) for section in SECTIONS):
            return False
    return True


def _is_hand_linked(project: Project, link: Path, name: str) -> bool:
    if not link.is_symlink() or not link.exists():
        return False
    target = link.resolve()
    if target.is_relative_to(project.folder / "node_modules"):
        return False
    expected = {member.folder for member in project.members}
    for member in project.members:
        kind, _, path = member.declared.get(name, "").partition(":")
        if kind in ("file", "link", "portal") or kind.startswith((".", "/")):
            expected.add((member.folder / (path or kind)).resolve())
    return target not in expected


def _hand_edited(project: Project) -> Path | None:
    stamps = [file.stat().st_mtime for name in _STAMPS if (file := project.folder / "node_modules" / name).exists()]
    if not stamps:
        return None
    # What a patch file or a generator wrote comes back by itself.
    patched = [file.name.replace("+", "/") for file in project.folder.glob("patches/*.patch")]
    for package in project.contents():
        name = str(package).rpartition("node_modules/")[2]
        if name.startswith(("@prisma/", "prisma")) or any(each.startswith(f"{name}/") for each in patched):
            continue
        for folder, folders, files in os.walk(package):
            folders[:] = [each for each in folders if each != "node_modules" and not each.startswith(".")]
            for file in (Path(folder, each) for each in files if each.endswith(("js", ".ts", ".css"))):
                if file.lstat().st_mtime > max(stamps) + _SETTLING_SECONDS:
                    return file
    return None
