"""Thin git bundles, as text. They are made and read without a ref, so that no repo of the user's is written to."""

import base64
import binascii
import contextlib
import re
from dataclasses import dataclass, replace

from resolverd.errors import ResolverdError
from resolverd.fixes.workspace.git import Git, GitError
from resolverd.fixes.workspace.trees import Trees

_ID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_HEADER = re.compile(rb"# v3 git bundle\n@object-format=\w+\n(?:-(%b)\n)?(%b) refs/heads/work\n\n" % (_ID, _ID))
# So that the same tree on the same parent is the same commit, whenever it is made.
_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2000-01-01T00:00:00Z")


@dataclass(frozen=True)
class Bundle:
    commit: str
    # What the reader must have already.
    base: str | None
    pack: bytes

    @classmethod
    def of(cls, git: Git, commit: str, base: str | None) -> "Bundle":
        revisions = f"{commit}\n^{base}\n" if base else f"{commit}\n"
        return cls(commit, base, git("pack-objects", "--revs", "--thin", "--stdout", "-q", stdin=revisions.encode()))

    @classmethod
    def parse(cls, text: str) -> "Bundle":
        with contextlib.suppress(binascii.Error, ValueError):
            if header := _HEADER.match(data := base64.b64decode(text)):
                return cls(header[2].decode(), header[1].decode() if header[1] else None, data[header.end() :])
        raise ResolverdError("its bundle cannot be read", "run the same release of resolverd on every machine")

    def as_text(self) -> str:
        kind, needs = "sha1" if len(self.commit) == 40 else "sha256", f"-{self.base}\n" if self.base else ""
        header = f"# v3 git bundle\n@object-format={kind}\n{needs}{self.commit} refs/heads/work\n\n"
        return base64.b64encode(header.encode() + self.pack).decode()

    def unpack(self, git: Git) -> str:
        """Returns its commit's tree. Git refuses a tree that has a .git in it, or leads out of the repo."""
        git("unpack-objects", "--strict", "-q", stdin=self.pack)
        return git.text("rev-parse", "--verify", f"{self.commit}^{{tree}}")


def commit_of(trees: Trees, tree: str, parent: str | None) -> str:
    dated = replace(trees, git=replace(trees.git, env={**trees.git.env, **_DATES}))
    return dated.commit(tree, parent, "Snapshot of the working tree")


def first_commit(git: Git) -> str:
    """Returns what all clones of a repo have in common, whatever their paths, names and remotes."""
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        raise ResolverdError(f"{git.cwd}: a shallow clone cannot be matched to another", "run `git fetch --unshallow`")
    if not git.resolve("HEAD^{commit}"):
        raise ResolverdError(f"{git.cwd}: with no commit it cannot be matched to a clone", "commit and push")
    return git.text("rev-list", "--first-parent", "--max-parents=0", "HEAD", "--")


def last_pushed(git: Git) -> str | None:
    """Returns the newest commit in HEAD's history that a remote is known to have."""
    with contextlib.suppress(GitError):
        listed = git.text("rev-list", "--boundary", "--date-order", "HEAD", "--not", "--remotes", "--").split()
        return next((line[1:] for line in listed if line.startswith("-")), None) if listed else git.resolve("HEAD")
    return None
