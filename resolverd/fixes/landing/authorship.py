"""Whose names are on a fix's commits: the user is the author, and resolverd the committer.

Hosts such as Vercel refuse to build a commit whose author has no account. The committer tells our commits from a
person's, since git replaces it on an amend or a rebase.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from resolverd.fixes.workspace.git import EMAIL, Git, GitError


def commit_for_user(git: Git, tree: str, parents: Sequence[str], message: str) -> str:
    """Makes a commit, whose author is resolverd too if git's config names nobody."""
    # Not signed: the user's key would vouch for a change that they have not seen, and may ask for a passphrase.
    arguments = ("commit-tree", "--no-gpg-sign", *(word for parent in parents for word in ("-p", parent)), tree)
    text = message.encode("utf-8", "replace")
    env = {name: value for name, value in git.env.items() if not name.startswith("GIT_AUTHOR_")}
    # Otherwise git would make an address up from the machine's name.
    env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "user.useConfigOnly", "GIT_CONFIG_VALUE_0": "true"}
    with contextlib.suppress(GitError):
        return replace(git, env=env).text(*arguments, stdin=text)
    return git.text(*arguments, stdin=text)


def are_all_ours(git: Git, commits: str) -> bool:
    return set(git.text("log", "--format=%ce", commits).splitlines()) == {EMAIL}
