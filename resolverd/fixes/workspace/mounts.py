"""The repo as a confined command sees it: a workspace in the checkout's place, or the checkout itself."""

import contextlib
import glob
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from resolverd.config.playbook_loader import REPO_PLAYBOOKS
from resolverd.fixes.sandbox import toolchain
from resolverd.fixes.sandbox.profile import Access, Mount, hiding, showing
from resolverd.fixes.sandbox.sandbox import Confinement, Sandbox
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.dependencies import find_dependencies, list_ignored
from resolverd.fixes.workspace.environments import outside_environments
from resolverd.fixes.workspace.mirror import remove
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.util.spelling import real_path
from resolverd.util.text import text_of
from resolverd.util.worktrees import worktrees_of


class WorkspaceMounts:
    """What a confined workspace is given by mounts, in place of copies and links."""

    def __init__(
        self, sandbox: Sandbox, checkout: Checkout, slot: Path, copies: Mapping[str, Path], links: Sequence[str]
    ) -> None:
        """`copies` has the original of each dependency, by its place in the workspace."""
        self._settings = sandbox.repo.settings
        self._sandbox, self._checkout, self._slot, self._links = sandbox, checkout, slot, links
        self._outside = list(_outside(sandbox, [*copies.values(), *(checkout.path / path for path in links)]))
        self._is_in_place = sandbox.wrapper.isolates
        self._overlaid = {path: original.resolve() for path, original in copies.items() if _has_packages(original)}
        self.reset()
        # A setup may well remove the folder, which cannot be done to a mount.
        if self._overlaid and (self._settings.workspace.setup or not self._can_overlay()):
            self._overlaid = {}
        self._stamp = self._packages()
        # The paths in the workspace that need no copy or link.
        self.places = [*self._overlaid, *links] if self._is_in_place else []
        # Git's objects, by where commands find them. The checkout's own are covered by the workspace.
        self.stores = {
            slot.resolve() / f"objects-{number}" if self._is_in_place else store: store
            for number, store in enumerate(_object_stores(checkout.objects))
        }

    def reset(self) -> None:
        """Forgets all that was written to the overlays."""
        remove(self._slot / "overlays")
        for number in range(len(self._overlaid)):
            for name in ("upper", "work"):
                (self._slot / "overlays" / str(number) / name).mkdir(parents=True)

    def have_packages_changed(self) -> bool:
        """Whether any was installed or removed since this was last asked. An overlay shows that at once."""
        before, self._stamp = self._stamp, self._packages()
        return before != self._stamp

    def confinement(self, workspace: Path) -> Confinement:
        root = self._checkout.path
        if not self._is_in_place:
            shown = [*showing(self.stores), *(Mount(each.access, each.real) for each in self._linked())]
            # It may not have been made yet.
            own = Mount(Access.WRITE, workspace.parent.resolve() / workspace.name)
            return self._sandbox.around(workspace, [*self._outside, *shown, own])
        mounts = [*self._outside, Mount(Access.WRITE, root, workspace), *self._overlays(root), *self._linked()]
        for place, store in self.stores.items():
            mounts.append(Mount(Access.READ, place, store))
            # Git would look for the other stores where they cannot be seen.
            mounts += [Mount(Access.HIDDEN, place / "info")] if (store / "info/alternates").exists() else []
        return self._sandbox.around(root, mounts)

    def _linked(self) -> Iterator[Mount]:
        opened = [path.resolve() for path in self._settings.sandbox_allow.write]
        for place in (self._checkout.path / path for path in self._links):
            real = place.resolve()
            yield Mount(Access.WRITE if any(map(real.is_relative_to, opened)) else Access.READ, place, real)

    def _can_overlay(self) -> bool:
        place = self._slot.resolve() / "overlays/trial"
        place.mkdir()
        return self._sandbox.works_with([Mount(Access.HIDDEN, place), *self._overlays(place)])

    def _overlays(self, root: Path) -> Iterator[Mount]:
        for number, (path, original) in enumerate(self._overlaid.items()):
            yield Mount(Access.OVERLAY, root / path, original, self._slot / "overlays" / str(number))
            # Vite renames its cache, which an overlay cannot do to a folder of the original.
            if (original / ".vite").is_dir():
                yield Mount(Access.HIDDEN, root / path / ".vite")

    def _packages(self) -> set[tuple[str, int]]:
        patterns = ("[!._]*", "@*/*", ".pnpm/*", "lib/*/site-packages/*-info")
        found = set()
        for folder in self._overlaid.values():
            for name in (name for each in patterns for name in glob.glob(each, root_dir=folder)):
                with contextlib.suppress(OSError):
                    found.add((f"{folder}/{name}", os.lstat(folder / name).st_ino))
        return found


def checkout_confinement(sandbox: Sandbox, checkout: Checkout) -> Confinement:
    """Lets a command write in the checkout, except where that would have git or resolverd run its code later."""
    root = checkout.path
    dependencies = [root / path for path in find_dependencies(checkout, list_ignored(checkout))]
    environments = outside_environments(root, checkout.variables).values()
    nested = [tree for tree in worktrees_of(sandbox.repo.main or root) if root in tree.parents]
    run_later = [(root / REPO_PLAYBOOKS).parent, *_git_hooks(checkout)]
    kept = [
        *(folder / ".git" for folder in (root, *dependencies)),
        *(checkout.git_dir, checkout.common_dir, *_object_stores(checkout.common_dir / "objects")),
        *(*run_later, *nested, root / checkout.report_folder, root / FOUNDATION_FILE),
        *(file for file in sandbox.repo.config_files if real_path(file).is_relative_to(root)),
    ]
    protected = [each for each in showing(kept) if each.path != root]
    protected += [
        Mount(Access.HIDDEN, path) for path in run_later if not os.path.lexists(path) and path.parent.is_dir()
    ]
    # A mount point cannot be renamed, so neither can the way to one.
    above = {parent for each in protected for parent in each.path.parents if root in parent.parents}
    pinned = [Mount(Access.WRITE, path) for path in above if not any(path.is_relative_to(p.path) for p in protected)]
    mounts = [*_outside(sandbox, [*dependencies, *environments]), Mount(Access.WRITE, root), *pinned, *protected]
    return sandbox.around(root, mounts)


def _git_hooks(checkout: Checkout) -> list[Path]:
    """Returns those that lie among the checkout's files: in a folder that git's config names, or behind a link."""
    # The last is our own override.
    named = checkout.trees.git.paths("config", "-z", "--get-all", "--path", "core.hooksPath")[:-1]
    folder = checkout.path / named[-1] if named else checkout.common_dir / "hooks"
    # Those in husky's folder run the scripts above it.
    places = [folder.parent if folder.name == "_" else folder, *folder.glob("*")]
    real = (real_path(each) for each in places)
    return [each for each in real if checkout.path in each.parents and not each.is_relative_to(checkout.common_dir)]


def _has_packages(folder: Path) -> bool:
    return folder.is_dir() and (folder.resolve().name == "node_modules" or (folder / "pyvenv.cfg").exists())


def _outside(sandbox: Sandbox, dependencies: Iterable[Path]) -> Iterator[Mount]:
    """Yields what the dependencies need from outside the checkout: their real place, a Python, linked packages."""
    for folder in filter(_has_packages, dependencies):
        entries = (folder / name for each in ("*", "@*/*") for name in glob.glob(each, root_dir=folder))
        linked = [each for each in entries if each.is_symlink() and (each / "package.json").exists()]
        python = toolchain.programs([folder / "bin/python"], sandbox.homes)
        # By envs.toml, poetry chooses among a project's environments.
        yield from sandbox.for_tools(showing([folder, *python, *linked, folder.parent / "envs.toml"]))
        yield from sandbox.for_tools(hiding(each / name for each in linked for name in (".git", ".env")))


def _object_stores(first: Path) -> list[Path]:
    """Returns that store, and all that it borrows from."""
    stores = [first.resolve()]
    for store in stores:
        named = (store / line for line in text_of(store / "info/alternates").splitlines() if line.strip())
        stores += [each.resolve() for each in named if each.is_dir() and each.resolve() not in stores]
    return stores
