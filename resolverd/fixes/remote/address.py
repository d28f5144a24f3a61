"""Tells from a git remote's URL where the repository is on the web."""

import re
from dataclasses import dataclass

from resolverd.fixes.workspace.git import Git
from resolverd.util.process.capture import capture

GITHUB = "github.com"
# The first is for SSH on port 443.
_ALSO_GITHUB = ("ssh.github.com", "www.github.com")
_SSH_TIMEOUT = 10
_URL = re.compile(
    r"(?:(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>[^/:]+)(?::\d+)?/|(?:[^/@]+@)?(?P<short>[^/:]+):(?!//))"
    r"(?P<path>.+?)(?:\.git)?/?"
)


@dataclass(frozen=True, slots=True)
class Address:
    # Empty for a repository on disk.
    host: str
    path: str

    @property
    def web_url(self) -> str:
        return f"https://{self.host}/{self.path}" if self.host else self.path


def address_of(url: str, git: Git, ssh_command: str) -> Address:
    """Sees through an alias, whether git's `insteadOf` or a `Host` in SSH's config."""
    written = _parse(url)
    if written.host in ("", GITHUB):
        return written
    url = git.text("ls-remote", "--get-url", "--", url)
    real = _parse(url)
    if (found := _URL.fullmatch(url)) and "ssh" in (found["scheme"] or "ssh"):
        real = Address(_usual(_ssh_host_name(found["host"] or found["short"], git, ssh_command)), real.path)
    # A full name may lead to a mirror or a jump host, which the web does not know the repository by.
    return real if real.host == GITHUB or (real.host and "." not in written.host) else written


def _parse(url: str) -> Address:
    found = _URL.fullmatch(url)
    return Address(_usual(found["host"] or found["short"]), found["path"].lstrip("/")) if found else Address("", url)


def _usual(host: str) -> str:
    return GITHUB if host.lower() in _ALSO_GITHUB else host.lower()


def _ssh_host_name(host: str, git: Git, ssh_command: str) -> str:
    # -G prints the settings, and connects to nothing. Git runs the command through a shell too.
    argv = ["/bin/sh", "-c", f'{ssh_command} -G -- "$1"', "ssh", host]
    done = capture(argv, cwd=git.cwd, env=git.env, stdin=b"", stop=git.stop, timeout=_SSH_TIMEOUT)
    found = re.search(r"^hostname (\S+)$", done.stdout.decode(errors="replace"), re.MULTILINE)
    return found[1] if found else host
