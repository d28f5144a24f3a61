"""Fetches from and pushes to the repo's `origin`. It moves none of the user's refs, remote-tracking or other."""

import contextlib
import functools
import re
import shlex
from dataclasses import dataclass, replace

from resolverd.fixes.remote.address import Address, address_of
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.util.process.environment import inherited

# Short, since the poller's one thread serves every repo and only ever moves a fix's few objects.
POLLER_GIT_TIMEOUT = 60
# How git proves who the user is. Commands of playbooks do not get these.
_CREDENTIALS = ("SSH_AUTH_SOCK", "GIT_SSH", "GIT_SSH_COMMAND", "GIT_ASKPASS", "DBUS_SESSION_BUS_ADDRESS")
# A remote of our own, with origin's address and no refspec. It also keeps a password in the URL off the command line.
_REMOTE = "resolverd-origin"
# For an origin whose HEAD names no branch.
_USUAL_DEFAULTS = ("main", "master")


@dataclass(frozen=True, slots=True)
class RemoteBranch:
    branch: str
    commit: str


class Origin:
    def __init__(self, git: Git) -> None:
        """Fetched objects go to `git`'s object store."""
        self.url = _setting(git, "remote.origin.url")
        if not self.url:
            raise GitError(f"{git.cwd}: has no remote called origin; add one")
        settings = {"url": self.url, "pushurl": _setting(git, "remote.origin.pushurl")}
        env = {**inherited(_CREDENTIALS), **git.env}
        for number, (key, value) in enumerate(item for item in settings.items() if item[1]):
            env |= {f"GIT_CONFIG_KEY_{number}": f"remote.{_REMOTE}.{key}", f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        self._git = replace(git, env=env)

    @functools.cached_property
    def address(self) -> Address:
        ssh = self._git.env.get("GIT_SSH_COMMAND") or _setting(self._git, "core.sshCommand")
        return address_of(self.url, self._git, ssh or shlex.quote(self._git.env.get("GIT_SSH", "ssh")))

    def fetch_user_branch(self) -> RemoteBranch:
        """Fetches and returns origin's copy of the user's branch, or else its default branch."""
        names = self._user_branch_names()
        refs = {name: f"refs/heads/{name}" for name in (*names, *_USUAL_DEFAULTS)}
        listed = self._git.text("ls-remote", "--symref", _REMOTE, "HEAD", *refs.values())
        present = [name for name, ref in refs.items() if f"\t{ref}\n" in f"{listed}\n"]
        default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listed, re.MULTILINE)
        branch = next(iter(present), None)
        branch = default[1] if default and branch not in names else branch
        if not branch or not (commit := self.fetch(branch)):
            raise GitError(f"{self._git.cwd}: origin has neither this branch nor a default one; push one")
        return RemoteBranch(branch, commit)

    def last_fetched_branch(self) -> RemoteBranch | None:
        """Returns the same branch from the remote-tracking refs, for when origin cannot be reached."""
        names, default = self._user_branch_names(), []
        with contextlib.suppress(GitError):
            default = [self._git.text("symbolic-ref", "refs/remotes/origin/HEAD").removeprefix("refs/remotes/origin/")]
        for name in (*names, *default, *_USUAL_DEFAULTS):
            if commit := self._git.resolve(f"refs/remotes/origin/{name}^{{commit}}"):
                return RemoteBranch(name, commit)
        return None

    def fetch(self, branch: str) -> str | None:
        """Returns the branch's commit, or None if origin has no such branch."""
        ref = f"refs/heads/{branch}"
        self._git("check-ref-format", ref)
        rows = (line.split("\t") for line in self._git.text("ls-remote", _REMOTE, ref).splitlines())
        commit = next((row[0] for row in rows if row[1:] == [ref]), None)
        if commit:
            self.fetch_commit(ref)
        return commit

    def fetch_commit(self, hash_or_ref: str) -> None:
        self._git("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", _REMOTE, hash_or_ref)

    def push(self, commit: str, branch: str) -> None:
        """Pushes to a branch of ours, never by force. An empty `commit` deletes the branch."""
        assert branch.startswith("resolverd/")
        self._git(
            "push", "--quiet", "--no-follow-tags", "--recurse-submodules=no", _REMOTE, f"{commit}:refs/heads/{branch}"
        )

    def try_push(self) -> None:
        """Raises GitError unless origin would let us push. It changes nothing."""
        self._git("push", "--quiet", "--dry-run", _REMOTE, ":refs/heads/resolverd/trial")

    def merge_base(self, first: str, second: str) -> str | None:
        with contextlib.suppress(GitError):
            return self._git.text("merge-base", first, second)
        return None

    def _user_branch_names(self) -> list[str]:
        try:
            name = self._git.text("symbolic-ref", "HEAD").removeprefix("refs/heads/")
        except GitError:  # A detached HEAD.
            return []
        follows_origin = _setting(self._git, f"branch.{name}.remote") == "origin"
        upstream = _setting(self._git, f"branch.{name}.merge").removeprefix("refs/heads/") if follows_origin else ""
        return list(dict.fromkeys(filter(None, [name, upstream])))


def _setting(git: Git, key: str) -> str:
    with contextlib.suppress(GitError):
        # Of several URLs git fetches from the first, and --get gives the last.
        return git.text("config", "--get-all", key).partition("\n")[0]
    return ""
