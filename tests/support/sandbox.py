"""The real bubblewrap, for root and for an ordinary user."""

import functools
import os
import shutil
import socket
import subprocess

import psutil

from support.world import need

ORDINARY_ID = 1234


@functools.cache
def _passes(*command):
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True, check=False).returncode


def need_bubblewrap():
    need(_passes("bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"), "a working bubblewrap")


def has_overlays():
    return _passes(
        "bwrap",
        "--unshare-all",
        "--ro-bind",
        "/",
        "/",
        "--overlay-src",
        "/usr/share",
        "--tmp-overlay",
        "/usr/share",
        "true",
    )


def as_user(user):
    """A prefix that gives the command that user's id. In a namespace, so that the test's files are its own."""
    if (user == "root") == (os.geteuid() == 0):
        return []
    if user == "root":
        return ["unshare", "--map-root-user"]
    return ["unshare", f"--map-user={ORDINARY_ID}", f"--map-group={ORDINARY_ID}"]


def without_overlays(world):
    """Puts a bubblewrap on PATH that knows no overlays, as those before 0.11 do not."""
    refuse = 'case " $* " in *" --overlay-src "*) echo "bwrap: Unknown option --overlay-src" >&2; exit 1;; esac'
    world.tool("bwrap", f'{refuse}\nexec {shutil.which("bwrap")} "$@"')


class Listener:
    """A server that only counts who came."""

    def __init__(self, address=("127.0.0.1", 0), family=socket.AF_INET):
        self._socket = socket.create_server(address, family=family)
        self._socket.setblocking(False)
        self.address = self._socket.getsockname()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()

    @property
    def was_reached(self):
        try:
            self._socket.accept()[0].close()
        except BlockingIOError:
            return False
        return True


def processes_with(word):
    found = psutil.process_iter(["cmdline", "status"])
    return [each for each in found if word in (each.info["cmdline"] or ()) and each.info["status"] != "zombie"]
