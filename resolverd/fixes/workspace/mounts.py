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
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.mirror import remove
from resolverd.reports.locations import FOUNDATION_FILE
from resolverd.util.text import text_of
from resolverd.util.worktrees import worktrees_of


class WorkspaceMounts:
    """What a confined workspace is given by mounts, in place of copies and links."""

    def __init__(
        self, sandbox: Sandbox, checkout: Checkout, slot: Path, copies: Mapping[str, Path], links: Sequence[str]
    ) -> None:
        """`copies` has the original of each dependency, by its place in the workspace."""
        self._sandbox, self._checkout, self._slot, self._links = sandbox, checkout, slot, links
        self._outside = list(_outside(sandbox, [*copies.values(), *(checkout.path / path for path in links)]))
        self._is_in_place = sandbox.wrapper.isolates
        self._overlaid = {path: original.resolve() for path, original in copies.items() if _has_packages(original)}
        self.reset()
        if self._overlaid and not self._can_overlay():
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
            shown = showing([*self.stores, *(root / path for path in self._links)])
            # It may not have been made yet.
            own = Mount(Access.WRITE, workspace.parent.resolve() / workspace.name)
            return self._sandbox.around(workspace, [*self._outside, *shown, own])
        mounts = [*self._outside, Mount(Access.WRITE, root, workspace), *self._overlays(root)]
        mounts += [Mount(Access.READ, root / path, (root / path).resolve()) for path in self._links]
        for place, store in self.stores.items():
            mounts.append(Mount(Access.READ, place, store))
            # Git would look for the other stores where they cannot be seen.
            mounts += [Mount(Access.HIDDEN, place / "info")] if (store / "info/alternates").exists() else []
        return self._sandbox.around(root, mounts)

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
    own = (root / REPO_PLAYBOOKS).parent
    kept = [
        *(folder / ".git" for folder in (root, *dependencies)),
        *(checkout.git_dir, checkout.common_dir, *_object_stores(checkout.common_dir / "objects")),
        *(*_git_hooks(checkout), *nested, own, root / checkout.report_folder, root / FOUNDATION_FILE),
    ]
    protected = [each for each in showing(kept) if each.path != root]
    # A mount point cannot be renamed, so neither can the way to one.
    above = {parent for each in protected for parent in each.path.parents if root in parent.parents}
    pinned = [Mount(Access.WRITE, path) for path in above if not any(path.is_relative_to(p.path) for p in protected)]
    mounts = [*_outside(sandbox, [*dependencies, *environments]), Mount(Access.WRITE, root), *pinned, *protected]
    return sandbox.around(root, [*mounts, *([] if os.path.lexists(own) else [Mount(Access.HIDDEN, own)])])


def _git_hooks(checkout: Checkout) -> list[Path]:
    """Returns the folder that the repo's config names for them, as husky's does."""
    with contextlib.suppress(GitError):
        named = checkout.trees.git.text("config", "--local", "--path", "core.hooksPath")
        hooks = checkout.path / named
        return [hooks.parent if hooks.name == "_" else hooks] if hooks.is_relative_to(checkout.path) else []
    return []


def _has_packages(folder: Path) -> bool:
    return folder.is_dir() and (folder.resolve().name == "node_modules" or (folder / "pyvenv.cfg").exists())


def _outside(sandbox: Sandbox, dependencies: Iterable[Path]) -> Iterator[Mount]:
    """Yields what the dependencies need from outside the checkout: their real place, a Python, linked packages."""
    for folder in filter(_has_packages, dependencies):
        entries = (folder / name for each in ("*", "@*/*") for name in glob.glob(each, root_dir=folder))
        linked = [each for each in entries if each.is_symlink() and (each / "package.json").exists()]
        python = toolchain.programs([folder / "bin/python"], sandbox.homes)
        yield from sandbox.for_tools(showing([folder, *python, *linked]))
        yield from sandbox.for_tools(hiding(each / name for each in linked for name in (".git", ".env")))


def _object_stores(first: Path) -> list[Path]:
    """Returns that store, and all that it borrows from."""
    stores = [first.resolve()]
    for store in stores:
        named = (store / line for line in text_of(store / "info/alternates").splitlines() if line.strip())
        stores += [each.resolve() for each in named if each.is_dir() and each.resolve() not in stores]
    return stores
