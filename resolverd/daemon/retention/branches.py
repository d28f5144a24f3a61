"""Reads the versions of a file that git holds and the checkout does not show: on other branches, and in stashes."""

import os
from collections.abc import Iterable, Sequence

from resolverd.fixes.workspace.git import Git

_LOCAL, _ORIGIN = "refs/heads/", "refs/remotes/origin/"


def other_versions(git: Git, path: str) -> dict[str, bytes]:
    """Returns the file's content by where it is, such as "on the branch main". An absent file is empty.

    The main branch always counts, and another only if it changed the file: an old branch must not outvote a later
    change on main. The checkout's file, edited or not, stands for the version that HEAD has.
    """
    refs = git.text("for-each-ref", "--format=%(refname) %(symref)", _LOCAL, f"{_ORIGIN}HEAD", "refs/stash")
    targets = {name: target for name, _, target in (line.partition(" ") for line in refs.split("\n"))}
    branches, main = [name for name in targets if name.startswith(_LOCAL)], _main_branch(targets)
    places = {"in HEAD": "HEAD"} | {f"on the branch {_short(name)}": name for name in [main, *branches] if name}
    blobs = dict(zip(places, _blobs(git, places.values(), path), strict=True))
    head = blobs["in HEAD"]
    if main and len(set(blobs.values())) > 1:
        commits = git.text("rev-list", "--full-history", "--no-merges", "--branches", f"^{main}", "--", path).split()
        changed = set(_blobs(git, [main, *commits], path))
        blobs = {place: blob for place, blob in blobs.items() if blob in changed or place == "in HEAD"}
    # A file that is missing from the checkout may only be stashed, or outside a sparse checkout.
    if head is None or os.path.lexists(git.cwd / path):
        blobs = {place: blob for place, blob in blobs.items() if blob != head}
    if "refs/stash" in targets:
        blobs |= _stashed(git, path)
    first_place = {blob: place for place, blob in reversed(blobs.items())}
    return {place: git("cat-file", "blob", blob) if blob else b"" for blob, place in first_place.items()}


def _main_branch(targets: dict[str, str]) -> str | None:
    origins = f"{_ORIGIN}HEAD"
    candidates = (targets.get(origins, "").replace(_ORIGIN, _LOCAL), f"{_LOCAL}main", f"{_LOCAL}master", origins)
    return next((name for name in candidates if name and name in targets), None)


def _stashed(git: Git, path: str) -> dict[str, str]:
    stashes = git.text("rev-list", "--walk-reflogs", "refs/stash", "--").split()
    # A stash's first parent is what it was made on, and its third holds the untracked files.
    blobs = _blobs(git, (stash + parent for stash in stashes for parent in ("", "^1", "^3")), path)
    found = {}
    for number in range(len(stashes)):
        stashed, base, untracked = blobs[3 * number : 3 * number + 3]
        if blob := untracked or (stashed if stashed != base else None):
            found[f"in stash@{{{number}}}"] = blob
    return found


def _blobs(git: Git, revisions: Iterable[str], path: str) -> Sequence[str | None]:
    """Returns the id of the file in each revision, or None where there is no such file or revision."""
    names = os.fsencode("".join(f"{revision}:{path}\n" for revision in revisions))
    lines = git("cat-file", "--batch-check=%(objectname)", stdin=names).splitlines()
    return [None if line.endswith(b" missing") else line.decode() for line in lines]


def _short(ref: str) -> str:
    return ref.removeprefix(_LOCAL).removeprefix("refs/remotes/")
