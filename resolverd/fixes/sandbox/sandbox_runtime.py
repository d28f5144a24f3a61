"""sandbox-runtime, the wrapper on macOS. It was written from the source of 0.0.78, and run only on Linux."""

import json
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolverd.errors import SandboxError
from resolverd.fixes.sandbox.profile import Access, Mount, Profile
from resolverd.fixes.sandbox.stand_ins import new_temp_path
from resolverd.util.process.run import Command
from resolverd.util.text import text_of

PROGRAM = "srt"
INSTALL = "run `npm install --global @anthropic-ai/sandbox-runtime`, with Node 20.11 or later"
_STATUS = "status"
# srt would leave these writable, and the user's own Claude Code works in them.
_ITS_OWN_TEMP = ("/tmp/claude", "/private/tmp/claude")
_PATTERN = re.compile(r"[][*?]")
# srt itself is not confined, so nothing that a fixer wrote may steer it: neither through these variables, nor
# through the current folder, from which a version manager picks its Node.
_OUTSIDE = """
cd "$1"; status=$2; own_path=$3; temp=$4; shift 4
/bin/mkdir -m 700 "$temp"; trap '/bin/rm -rf "$temp"' EXIT
set -- "$@" "PATH=$PATH" ${NODE_OPTIONS+"NODE_OPTIONS=$NODE_OPTIONS"} ${NODE_PATH+"NODE_PATH=$NODE_PATH"}
unset NODE_OPTIONS NODE_PATH
PATH=$own_path TMPDIR=$temp "$@"
{ read -r _ && read -r _; } <"$status" || exit 143
"""
# srt exits 0 when SIGTERM or SIGINT ends its child, so a pass counts only with the second line of the status.
_INSIDE = """
export "$@"
cd {folder}
echo started >{status}
{command}
echo passed >>{status}
"""


@dataclass(frozen=True)
class SandboxRuntime:
    program: str
    # The PATH on which it was found, and on which it finds Node.
    path: str
    name: str = "sandbox-runtime"
    isolates: bool = False

    def wrap(self, command: Command, profile: Profile, files: Path) -> Command:
        files = files.resolve()
        start, status, settings = files / "start", files / _STATUS, files / "settings.json"
        start.mkdir()
        status.touch()
        # In a file, since Node would replace any bytes of an argument that are not UTF-8.
        quoted = {"folder": shlex.quote(str(profile.folder)), "status": shlex.quote(str(status))}
        (start / "command").write_bytes(os.fsencode(_INSIDE.format(command=shlex.join(command.words), **quoted)))
        # srt leaves its proxy's socket behind.
        temp = new_temp_path()
        own = [Mount(Access.READ, start), Mount(Access.READ, temp), Mount(Access.WRITE, status)]
        settings.write_text(json.dumps(settings_for(profile, own)))
        words = [self.program, "--settings", str(settings), "--", "/bin/sh", "-e", str(start / "command")]
        arguments = (str(start), str(status), self._own_path(profile), str(temp), *words)
        return Command(_OUTSIDE, arguments, is_wrapper=True)

    def has_run(self, files: Path) -> bool:
        return bool(text_of(files / _STATUS))

    def remedy(self, output: str) -> str:
        if "allowedDomains" in output:
            return "name each of `sandbox_allow.hosts` as example.com or *.example.com, since * alone is refused"
        if "sandbox_apply" in output:
            return "start resolverd outside any other sandbox, since those of macOS do not nest"
        return f"see that `{PROGRAM} true` works, or {INSTALL}"

    def _own_path(self, profile: Profile) -> str:
        written = [mount.path for mount in profile.mounts if mount.access is Access.WRITE]
        entries = filter(os.path.isabs, self.path.split(os.pathsep))
        kept = [each for each in entries if not any(map(Path(os.path.realpath(each)).is_relative_to, written))]
        return os.pathsep.join(kept) or os.defpath


def settings_for(profile: Profile, own: Sequence[Mount] = ()) -> dict[str, Any]:
    """Every mount must be in its real place. Raises SandboxError if srt cannot say what the profile does."""
    mounts = _literal([*profile.mounts, *own])
    written = [each.path for each in mounts if each.access is Access.WRITE]
    # On macOS, leave to write is not leave to read, and a link must be readable to be followed.
    shown = [each.path for each in mounts if each.access is not Access.HIDDEN]
    hidden = [each.path for each in mounts if each.access is Access.HIDDEN]
    kept = [each.path for each in mounts if each.access in (Access.HIDDEN, Access.READ) and _is_in(each.path, written)]
    if around := next((path for path in kept if _holds(path, written)), None):
        raise SandboxError(
            f"sandbox-runtime cannot protect {around}, which both lies in and holds a folder that may be written",
            "name narrower folders in `sandbox_allow.write`",
        )
    hosts = list(dict.fromkeys(profile.hosts)) if profile.network else []
    return {
        "filesystem": {
            "denyRead": [_denial(path, shown) for path in hidden],
            "allowRead": list(map(str, shown)),
            "allowWrite": list(map(str, written)),
            "denyWrite": [*map(str, kept), *_ITS_OWN_TEMP, *map(_pin, written)],
        },
        "network": {
            "allowedDomains": hosts,
            "deniedDomains": [],
            # For a test's own server. It opens the host's loopback too, as there is no other.
            "allowLocalBinding": True,
            "allowUnixSockets": list(map(str, written)),
        },
        # Without it, a program that has macOS verify certificates can reach no host.
        "enableWeakerNetworkIsolation": bool(hosts),
    }


def _literal(mounts: Sequence[Mount]) -> list[Mount]:
    """srt takes a path with a wildcard in it for a pattern, which would miss that very path, and has no escape."""
    written = [each.path for each in mounts if each.access is Access.WRITE]
    for mount in mounts:
        only_shows = mount.access in (Access.READ, Access.LINK) and not _is_in(mount.path, written)
        if _PATTERN.search(str(mount.path)) and not only_shows:
            raise SandboxError(f"sandbox-runtime cannot name {mount.path}", "rename it without any of * ? [ ]")
    return [each for each in mounts if not _PATTERN.search(str(each.path))]


def _denial(path: Path, shown: Sequence[Path]) -> str:
    """On macOS, a plain denial inside a shown folder beats all that is shown inside it. A pattern spares that."""
    if _is_in(path, shown) and _holds(path, shown):
        return re.sub(r"([A-Za-z0-9])(?=[^A-Za-z0-9]*$)", r"[\1]", str(path))
    return str(path)


def _pin(path: Path) -> str:
    """Keeps the path from being swapped for a link, which we would follow: srt pins all that is above a denial."""
    return f"{path}/[.]resolverd-pin"


def _is_in(path: Path, folders: Sequence[Path]) -> bool:
    return any(folder in path.parents for folder in folders)


def _holds(folder: Path, paths: Sequence[Path]) -> bool:
    return any(folder in path.parents for path in paths)
