"""bubblewrap, the wrapper on Linux."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from resolverd.fixes.sandbox.profile import Access, Mount, Profile
from resolverd.util.process.run import Command
from resolverd.util.text import text_of

PROGRAM = "bwrap"
INSTALL = "install the package bubblewrap"
_STATUS = "status"
# Root would otherwise keep its capabilities. The sandbox dies with the thread that started it, which waits for it.
_ALWAYS = (
    *("--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL", "--json-status-fd", "9"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_APPARMOR = ("loopback: Failed RTM_NEWADDR", "setting up uid map: Permission denied")
_APPARMOR_REMEDY = (
    "AppArmor refuses it, as on Ubuntu 24.04, so have an administrator load the profile bwrap-userns-restrict, "
    "from the package apparmor-profiles"
)


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    name: str = "bubblewrap"
    isolates: bool = True

    def wrap(self, command: Command, profile: Profile, files: Path) -> Command:
        options = [*_ALWAYS, *(["--share-net"] if profile.network else [])]
        # Without it, root cannot map its own user id in another namespace.
        options += ["--cap-add", "CAP_SETFCAP"] if profile.nests and os.geteuid() == 0 else []
        options += [str(word) for mount in profile.mounts for word in _words(mount)]
        words = [self.program, *options, "--chdir", str(profile.folder), "--", *command.words]
        return Command('exec 9>"$1"; shift; exec "$@"', (str(files / _STATUS), *words), is_wrapper=True)

    def has_run(self, files: Path) -> bool:
        return '"exit-code"' in text_of(files / _STATUS)

    def remedy(self, output: str) -> str:
        if any(words in output for words in _APPARMOR):
            return _APPARMOR_REMEDY
        if "namespace" in output or "Can't mount proc" in output:
            return "let this user make user namespaces, which a container or a sysctl may forbid"
        return "see that bubblewrap works, and that the paths in `sandbox_allow` can be read"


def _words(mount: Mount) -> Iterator[str | Path]:
    match mount.access:
        case Access.HIDDEN if os.path.isfile(mount.path):
            yield from ("--ro-bind", os.devnull)
        case Access.HIDDEN:
            yield "--tmpfs"
        case Access.READ:
            yield from ("--ro-bind-try", mount.real)
        case Access.WRITE:
            yield from ("--bind", mount.real)
        case Access.LINK:
            yield from ("--symlink", mount.real)
        case Access.OVERLAY if mount.changes:
            yield from ("--overlay-src", mount.real, "--overlay", mount.changes / "upper", mount.changes / "work")
        case Access.OVERLAY:
            yield from ("--overlay-src", mount.real, "--tmp-overlay")
    yield mount.path
