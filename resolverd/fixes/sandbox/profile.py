"""What one confined command may see and do, as data that a wrapper puts into its own terms."""

import enum
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from resolverd.util.process.run import Command

# As for the kernel.
_MOST_LINKS = 40


class Access(enum.Enum):
    # An empty folder, whose content goes when the command ends.
    HIDDEN = enum.auto()
    READ = enum.auto()
    WRITE = enum.auto()
    # It can be written, but the original never changes.
    OVERLAY = enum.auto()
    # A symbolic link that lies in a hidden folder.
    LINK = enum.auto()


@dataclass(frozen=True, slots=True)
class Mount:
    access: Access
    # Where the command finds it.
    path: Path
    # Where it really lies, if elsewhere. For a link, what that says.
    source: Path | None = None
    # For an overlay: the folder that keeps its changes for the next command.
    changes: Path | None = None

    @property
    def real(self) -> Path:
        return self.source or self.path


@dataclass(frozen=True, kw_only=True)
class Profile:
    """All that no mount covers can be read, and not written."""

    # Where the command starts.
    folder: Path
    # Each covers those before it.
    mounts: Sequence[Mount] = ()
    network: bool = False
    # For a wrapper that opens the network only by name.
    hosts: Sequence[str] = ()
    # It makes a sandbox of its own.
    nests: bool = False


class Wrapper(Protocol):
    """A program that confines commands. `files` is an empty folder, which the command cannot see."""

    @property
    def name(self) -> str: ...

    @property
    def program(self) -> str: ...

    @property
    def isolates(self) -> bool:
        """Whether it gives a command mounts and a loopback of its own, rather than only refusing things."""

    def wrap(self, command: Command, profile: Profile, files: Path) -> Command: ...

    def has_run(self, files: Path) -> bool:
        """Whether the wrapped command was started. The wrapper's own failure exits 1, as a failing check does."""

    def remedy(self, output: str) -> str:
        """Returns what to do about a failure to start."""


def showing(paths: Iterable[Path], access: Access = Access.READ) -> Iterator[Mount]:
    """Yields the mounts with which those of the paths that exist lead where they do outside."""
    for path in dict.fromkeys(paths):
        if os.path.exists(path):
            yield from _links_on_the_way(path)
            yield Mount(access, Path(os.path.realpath(path)))


def hiding(paths: Iterable[Path]) -> Iterator[Mount]:
    for path in dict.fromkeys(paths):
        if os.path.exists(path) and (real := Path(os.path.realpath(path))) != real.parent:
            yield from _links_on_the_way(path)
            yield Mount(Access.HIDDEN, real)


def arranged(mounts: Iterable[Mount]) -> list[Mount]:
    """Returns the mounts that are needed, outermost first. Of two at one path, the later counts."""
    placed: dict[Path, Mount] = {}
    for mount in sorted({each.path: each for each in mounts}.values(), key=lambda each: len(each.path.parts)):
        around = next((placed[parent] for parent in mount.path.parents if parent in placed), None)
        if _is_needed(mount, around) and not (around and _is_behind_a_link(mount, around)):
            placed[mount.path] = mount
    return list(placed.values())


def _is_needed(mount: Mount, around: Mount | None) -> bool:
    outer = around.access if around else Access.READ
    if mount.access is Access.LINK:
        return outer is Access.HIDDEN
    is_in_place = not mount.source and not (around and around.source)
    return not (is_in_place and mount.access is outer is Access.READ)


def _is_behind_a_link(mount: Mount, around: Mount) -> bool:
    """A fixer can leave one in a folder that it writes, and bubblewrap before 0.12 would follow it out."""
    if around.access is Access.HIDDEN:
        return False
    inner = mount.path.relative_to(around.path)
    folders = [around.real, *([around.changes / "upper"] if around.changes else [])]
    return any(os.path.islink(folder / part) for folder in folders for part in (inner, *inner.parents[:-1]))


def _links_on_the_way(path: Path) -> Iterator[Mount]:
    for _ in range(_MOST_LINKS):
        link = next((each for each in (*reversed(path.parents), path) if os.path.islink(each)), None)
        if link is None:
            return
        target = Path(os.readlink(link))
        yield Mount(Access.LINK, Path(os.path.normpath(link)), target)
        path = Path(os.path.normpath(link.parent / target), path.relative_to(link))
