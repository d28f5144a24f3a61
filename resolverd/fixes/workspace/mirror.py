"""Keeps a copy of a dependency folder equal to the original, except that what pointed at the repo points at the copy.

It is a copy rather than a link so that nothing done in a workspace can reach the user's own. Comparing every file on
each use also undoes whatever a fixer did to it.
"""

import contextlib
import fcntl
import os
import re
import shutil
import stat
import sys
import unicodedata
from dataclasses import dataclass, replace
from pathlib import Path

from resolverd.util.process.run import Stop, StoppedError
from resolverd.util.spelling import as_on_disk, real_path

# Where installers record absolute paths: launchers, and the hooks of editable installs.
_MAY_NAME_THE_REPO = re.compile(
    r"/\.?bin/[^/]+$|\.pth$|\.egg-link$|/_+editable_[^/]*\.py$|/direct_url\.json$|/pyvenv\.cfg$"
    r"|/\.modules\.yaml$|/\.pnpm-workspace-state[^/]*$"
)
_LARGEST_SCRIPT = 1 << 20
_FICLONE = 0x40049409


@dataclass(frozen=True)
class Mirror:
    checkout: Path
    workspace: Path
    # The path at which commands see the workspace.
    seen_at: Path
    stop: Stop
    # The folder that is being copied, and its copy. An environment kept outside the checkout names its own place.
    _folders: tuple[tuple[Path, Path], ...] = ()

    def update(self, path: str, original: Path | None = None) -> None:
        """Brings that path's copy up to date. A link, as a worktree's node_modules often is, is followed."""
        source, target = str(real_path(original or self.checkout / path)), self.workspace / path
        target.parent.mkdir(parents=True, exist_ok=True)
        folders = tuple((place, self.seen_at / path) for place in (Path(source), original) if place)
        replace(self, _folders=folders)._update(source, str(target), top=source)

    def _update(self, source: str, target: str, top: str) -> None:
        # The user's tools may be adding and removing files as we go, and some are not ours to read.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if self._is_linked_package(source, top):
                source = top = str(real_path(source))
            original, copy = os.lstat(source), _status(target)
            if copy and stat.S_IFMT(copy.st_mode) != stat.S_IFMT(original.st_mode):
                remove(target)
                copy = None
            if stat.S_ISDIR(original.st_mode):
                self._update_folder(source, target, top)
            elif stat.S_ISLNK(original.st_mode):
                destination = self._destination(source, top)
                if not copy or os.readlink(target) != destination:
                    remove(target)
                    os.symlink(destination, target)
            elif stat.S_ISREG(original.st_mode) and not (copy and _is_same(original, copy, source)):
                remove(target)
                self._copy(source, target, original)

    def _update_folder(self, source: str, target: str, top: str) -> None:
        if self.stop.is_set():
            raise StoppedError
        os.makedirs(target, exist_ok=True)
        # A submodule's .git names the user's repo, and git run beside it would act on that.
        names = set(os.listdir(source)) - {".git"}
        for name in set(os.listdir(target)) - names - {"__pycache__"}:
            remove(f"{target}/{name}")
        for name in names:
            self._update(f"{source}/{name}", f"{target}/{name}", top)

    def _is_linked_package(self, source: str, top: str) -> bool:
        """Whether it is an `npm link` to another of the user's repos. That is copied too, but not its own links."""
        if not (top.endswith("/node_modules") and os.path.islink(source) and os.path.isdir(source)):
            return False
        real = real_path(source)
        is_above = self.checkout.is_relative_to(real) or self.workspace.is_relative_to(real)
        # One in a store, as pnpm's are, finds its own dependencies beside where it really lies.
        return not (is_above or real.is_relative_to(self.checkout)) and "node_modules" not in real.parts

    def _destination(self, link: str, top: str) -> str:
        written = os.readlink(link)
        full = Path(os.path.normpath(os.path.join(os.path.dirname(link), written)))
        if full.is_relative_to(top) and not os.path.isabs(written):
            return written
        for form in (as_on_disk(full), real_path(full.parent) / full.name):
            if form.is_relative_to(self.checkout):
                return str(self.seen_at / form.relative_to(self.checkout))
        return str(full)

    def _copy(self, source: str, target: str, status: os.stat_result) -> None:
        data = Path(source).read_bytes() if _may_be_rewritten(source, status) else None
        if data is not None and b"\0" not in data:
            Path(target).write_bytes(self._relocated(data))
        elif not _clone(source, target):
            shutil.copyfile(source, target)
        os.chmod(target, stat.S_IMODE(status.st_mode))
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _relocated(self, data: bytes) -> bytes:
        root = os.fsencode(self.seen_at)
        places = {as_on_disk(old): str(new) for old, new in (*self._folders, (self.checkout, self.seen_at))}
        # An installer records a path as it was typed, which on some disks may be in any case, and composed or not.
        forms = (unicodedata.normalize(form, str(old)) for old in places for form in ("NFC", "NFD"))
        pattern = rf"(?i:{'|'.join(map(re.escape, dict.fromkeys([*forms, *map(str, places)])))})(?![\w.-])"
        moved = os.fsencode(re.sub(pattern, lambda old: places.get(as_on_disk(old[0]), old[0]), os.fsdecode(data)))
        first, _, rest = moved.partition(b"\n")
        if first.startswith(b"#!" + root) and b"python" in first and (b" " in root or len(first) > 127):
            # The kernel cannot start that; this reads as a command to sh and as a string to Python.
            return b"#!/bin/sh\n'''exec' \"" + first[2:] + b'" "$0" "$@"\n' + b"' '''\n" + rest
        return moved


def remove(path: Path | str) -> None:
    """Removes a file, link or folder, without following a link, and even if a tool has made it read-only."""
    if os.path.isdir(path) and not os.path.islink(path):
        try:
            shutil.rmtree(path)
        except PermissionError:
            os.chmod(path, 0o700)
            for parent, folders, _ in os.walk(path):
                for folder in folders:
                    if not os.path.islink(f"{parent}/{folder}"):
                        os.chmod(f"{parent}/{folder}", 0o700)
            shutil.rmtree(path)
    else:
        Path(path).unlink(missing_ok=True)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


def _is_same(original: os.stat_result, copy: os.stat_result, source: str) -> bool:
    # npm gives every file one fixed time, so a file replaced since we copied it shows only in its ctime.
    dated_alike = original.st_mtime_ns == copy.st_mtime_ns and original.st_ctime_ns <= copy.st_ctime_ns
    return dated_alike and (original.st_size == copy.st_size or _may_be_rewritten(source, original))


def _may_be_rewritten(source: str, status: os.stat_result) -> bool:
    return status.st_size <= _LARGEST_SCRIPT and bool(_MAY_NAME_THE_REPO.search(source))


def _clone(source: str, target: str) -> bool:
    """Makes a reflink, which takes no time and no space. False if the file system has none."""
    if sys.platform == "darwin":
        import ctypes

        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    with open(source, "rb") as original, open(target, "wb") as copy:
        try:
            fcntl.ioctl(copy.fileno(), _FICLONE, original.fileno())
        except OSError:
            return False
    return True
