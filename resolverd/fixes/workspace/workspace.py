"""A private copy of a snapshot, under state_dir. Each repo has a few, reused by one run at a time."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from resolverd.config.settings import WorkspaceSettings
from resolverd.fixes.sandbox.sandbox import Sandbox
from resolverd.fixes.workspace.builds import KeptBuilds, build_folders
from resolverd.fixes.workspace.case_renames import follow_case_renames
from resolverd.fixes.workspace.checkout import Checkout, changed_paths, is_source, stage
from resolverd.fixes.workspace.dependencies import expand, find_dependencies, is_under, list_ignored, outermost
from resolverd.fixes.workspace.environments import outside_environments
from resolverd.fixes.workspace.generated import find_generated
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.mirror import Mirror, remove
from resolverd.fixes.workspace.mounts import WorkspaceMounts
from resolverd.fixes.workspace.trees import Difference
from resolverd.util.locks import OwnedLock
from resolverd.util.process.tree import end_all_of


@contextlib.contextmanager
def workspace_for(
    checkout: Checkout, settings: WorkspaceSettings, owner: int, sandbox: Sandbox | None
) -> Iterator["Workspace"]:
    """Holds the repo's first free workspace, having ended any commands that a killed run left in it."""
    for number in itertools.count():
        lock = OwnedLock.take(os.open(checkout.home / f"{number}.lock", os.O_RDWR | os.O_CREAT, 0o600))
        if lock:
            break
    assert lock
    with contextlib.closing(lock):
        if dead := lock.previous_owner():
            end_all_of(dead)
        lock.record_owner(owner)
        try:
            # Apart, so that nothing which a confined fixer left behind is ever run unconfined.
            slot = checkout.home / str(number) / (sandbox.wrapper.name if sandbox else "")
            yield Workspace(checkout, slot, settings, sandbox)
        finally:
            lock.record_owner(0)


class Workspace:
    """A folder that is read and reset through the user's git config and an index of our own, never through its .git.

    The fixer may use or wreck that .git. It shares the user's objects, and none of their refs, stash or hooks.
    """

    def __init__(self, checkout: Checkout, slot: Path, settings: WorkspaceSettings, sandbox: Sandbox | None) -> None:
        self._checkout, self._index = checkout, slot / "index"
        # Named as the repo is, since some tools go by the folder's name.
        self.path = slot / "tree" / checkout.path.name
        self._git = checkout.trees.git.in_tree(self.path, self._index)
        links, ignored = expand(checkout.path, settings.link), list_ignored(checkout)
        self._outside = outside_environments(checkout.path, checkout.variables)
        copies = [*find_dependencies(checkout, ignored), *self._outside, *expand(checkout.path, settings.copy_)]
        wanted = outermost([*links, *copies])
        links = [path for path in links if path in wanted]
        originals = {path: self._outside.get(path, checkout.path / path) for path in wanted if path not in links}
        self._mounts = mounts = WorkspaceMounts(sandbox, checkout, slot, originals, links) if sandbox else None
        self.confinement = mounts.confinement(self.path) if mounts else None
        # The path at which commands see it.
        self.seen_at = self.confinement.folder if self.confinement else self.path
        self._mounted = mounts.places if mounts else []
        self._links = [path for path in links if path not in self._mounted]
        self._copies = [path for path in originals if path not in self._mounted]
        # These are few and small, so they are copied afresh each time, which undoes any edit.
        self._generated = find_generated(checkout, ignored, wanted)
        folders = [path for path in build_folders(checkout) if not is_under(path, wanted)]
        self._builds = KeptBuilds(self.path, folders, slot)
        self._head = checkout.head()
        (slot / "index.lock").unlink(missing_ok=True)

    def restore(self, tree: str, *, committed: str | None = None) -> None:
        """Makes it hold that tree and the dependencies, and no other source. Its git takes `committed` for HEAD."""
        self._builds.prepare_for_restore()
        try:
            self._check_out(tree)
            is_restored = not self._case_renames()
        except (GitError, OSError):
            is_restored = False
        if not is_restored:  # Whatever the last run did to it, an empty folder will do.
            remove(self.path)
            remove(self._index)
            self._check_out(tree)
        if self._mounts:
            self._mounts.reset()
        mirror = Mirror(self._checkout.path, self.path, self.seen_at, self._git.stop)
        for path in filter(self._is_inside, (*self._copies, *self._generated)):
            mirror.update(path, self._outside.get(path))
        for path in filter(self._is_inside, self._links):
            (self.path / path).parent.mkdir(parents=True, exist_ok=True)
            remove(self.path / path)
            (self.path / path).symlink_to(self._checkout.path / path)
        self._make_repo(committed or tree)
        if committed:
            self._git.using(GIT_INDEX_FILE=self.path / ".git/index")("read-tree", committed)

    def have_packages_changed(self) -> bool:
        """Whether the user has installed or removed any under its overlays, since this was last asked."""
        return self._mounts is not None and self._mounts.have_packages_changed()

    def changed(self) -> list[str]:
        """Returns the files changed since it was last restored or read, apart from ignored files and dependencies."""
        provided = {*self._mounted, *self._copies, *self._links, *self._generated, *self._builds.folders}
        renamed = self._case_renames()
        return [path for path in (*renamed, *changed_paths(self._git, is_source)) if not is_under(path, provided)]

    def read_tree(self) -> str:
        """Returns its tree. It is called before and after a fixer's turn, so what is built from now on is not kept."""
        changed = self.changed()
        self._builds.note_edits(filter(self._is_inside, changed))
        return stage(self._git, changed)

    def changes_since(self, tree: str) -> tuple[str, dict[str, Difference]]:
        """Returns its tree, and how that differs from the one that it was last restored to or read as."""
        if not (changed := self.changed()):
            return tree, {}
        now = stage(self._git, changed)
        return now, self._checkout.trees.diff(tree, now)

    def _case_renames(self) -> list[str]:
        return follow_case_renames(self._git, of_folders=True) if self._checkout.is_case_ignored else []

    def _check_out(self, tree: str) -> None:
        if self.path.is_symlink():
            self.path.unlink()
        self.path.mkdir(parents=True, exist_ok=True)
        remove(self.path / ".git")
        for link in filter(self._is_inside, self._links):
            remove(self.path / link)
        self._git("read-tree", "--reset", "-u", tree)
        kept = (*self._copies, *self._builds.folders)
        self._git("clean", "-ffdxq", *(re.sub(r"([][*?\\ ])", r"\\\1", f"--exclude=/{path}") for path in kept))

    def _is_inside(self, path: str) -> bool:
        # A link in the tree could lead a copy out of the workspace, and even back onto its original.
        return Path(os.path.realpath((self.path / path).parent)).is_relative_to(os.path.realpath(self.path))

    def _make_repo(self, tree: str) -> None:
        """Writes its .git by hand, as `git init` would bring in the user's template and its hooks."""
        commit = self._checkout.trees.commit(tree, self._head, "Snapshot of the working tree")
        newer = "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n" if len(commit) == 64 else ""
        stores = self._mounts.stores if self._mounts else [self._checkout.objects]
        files = {
            "HEAD": "ref: refs/heads/work\n",
            "refs/heads/work": f"{commit}\n",
            "objects/info/alternates": "".join(f"{store}\n" for store in stores),
            "config": f"[core]\n\thooksPath = /dev/null\n{newer}",
        }
        own = self.path / ".git"
        (own / "info").mkdir(parents=True)
        for name, text in files.items():
            (own / name).parent.mkdir(parents=True, exist_ok=True)
            (own / name).write_bytes(os.fsencode(text))
        shutil.copy2(self._index, own / "index")
        for name in ("info/exclude", "shallow"):
            with contextlib.suppress(FileNotFoundError):
                shutil.copyfile(self._checkout.common_dir / name, own / name)
