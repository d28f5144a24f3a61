"""Examines what git has left out of the checkout, or left unfinished in it."""

import os
import re
import shlex
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_files
from resolverd.recipes import submodule_init
from resolverd.recipes.context import RecipeContext
from resolverd.recipes.shared.node_lock import has_conflict_markers
from resolverd.util.gitdir import common_dir, git_dir, operation_under_way
from resolverd.util.text import text_of

_NEEDS_HISTORY = (
    r"no merge base|No names found|No tags can describe|unknown revision|bad (?:object"
    r"|revision)|[Nn]ot a valid (?:object|commit)"
    r"|Invalid (?:revision|symmetric difference)|(?i:shallow (?:clone|repo|update|checkout)"
    r"|is shallow)|setuptools.scm was unable|unrelated histories"
)
_LFS_POINTER, _LONGEST_POINTER = b"version https://git-lfs", 300
_LONGEST_SOURCE = 1 << 20


def unfinished_work(ctx: CheckupContext) -> Iterator[Finding]:
    operation = operation_under_way(own) if (own := git_dir(ctx.root)) else None
    unmerged = ctx.git("diff", "--name-only", "--diff-filter=U", "-z").stdout.split("\0")[:-1] if operation else []
    small = (each for each in ctx.files[:20] if each.is_file() and each.stat().st_size < _LONGEST_SOURCE)
    named = [ctx.relative(each) for each in small if has_conflict_markers(text_of(each))]
    if marked := named or unmerged:
        yield Finding(
            kind="merge-conflict",
            message=f"{name_some(marked)} has an unsettled conflict" + (f", from a {operation}" if operation else ""),
            remedy="Settle it, and remove the conflict markers"
            + (f"; then finish the {operation}" if operation else ""),
            is_cause=bool(named),
            needs_no_fixer=bool(operation),
        )


def submodules(ctx: CheckupContext, holder: RecipeContext | None = None) -> Iterator[Finding]:
    """`holder` is a submodule whose own submodules are examined."""
    holder = holder or ctx
    recorded = submodule_init.submodules_of(holder) if (holder.root / ".gitmodules").is_file() else {}
    if absent := submodule_init.absent_among(holder, recorded):
        paths = [ctx.relative(holder.root / path) for path in absent]
        yield Mendable(
            kind="submodule",
            message=f"the submodule {name_some(paths)} is not checked out",
            remedy="Run `git submodule update --init --recursive`",
            is_cause=any(_is_missed(ctx, path) for path in paths),
            is_own_words=True,
            needs_no_fixer=True,
            fix=Fix(
                playbook="submodule-init",
                stage=Stage.FILES,
                apply=lambda: submodule_init.check_out(holder, absent),
                require_safe=lambda: submodule_init.require_safe_checkout(holder, absent),
            ),
        )
    present = {ctx.relative(holder.root / each): commit for each, commit in recorded.items() if each not in absent}
    for path, commit in present.items():
        yield from submodules(ctx, RecipeContext(ctx.root / path, ctx.report))
        # Somebody may be at work on a commit of their own, so only one that is behind counts.
        behind = ("merge-base", "--is-ancestor", commit, "HEAD")
        if ctx.git("-C", path, *behind).returncode:
            yield Finding(
                kind="submodule",
                message=f"the submodule {path} is not at the commit that the repo records, {commit[:8]}",
                remedy=f"Run `git submodule update --init --recursive {ctx.typed(path)}`",
                is_cause=_is_missed(ctx, path),
                is_own_words=True,
                needs_no_fixer=True,
            )


def _is_missed(ctx: CheckupContext, submodule: str) -> bool:
    is_imported = ctx.says(rf"(?:module|named|from) ['\"]{re.escape(os.path.basename(submodule))}\b")
    return bool(is_imported) or any(
        f"{place}/".startswith(f"{submodule}/") for each in missing_files(ctx) for place in each.places
    )


def incomplete_clone(ctx: CheckupContext) -> Iterator[Finding]:
    if (own := git_dir(ctx.root)) and ctx.says(_NEEDS_HISTORY):
        yield from _missing_history(ctx, is_shallow=(common_dir(own) / "shallow").exists())
    attributes = (path for path in ctx.tracked if path.endswith(".gitattributes"))
    if any("filter=lfs" in text_of(ctx.root / path) for path in attributes):
        stored = ctx.git("ls-files", "-z", "--", ":(attr:filter=lfs)").stdout.split("\0")[:-1]
        if pointers := [path for path in stored if _is_pointer(f"{ctx.root}/{path}")]:
            named = [path for path in pointers if os.path.basename(path) in ctx.text]
            yield Finding(
                kind="lfs-pointers",
                message=f"{name_some(named or pointers)} is only a Git LFS pointer, not the file itself",
                remedy="Run `git lfs install && git lfs pull`",
                is_cause=bool(named or ctx.says(r"git-lfs|version ht|invalid load key, 'v'")),
                needs_no_fixer=True,
            )


def _missing_history(ctx: CheckupContext, *, is_shallow: bool) -> Iterator[Finding]:
    branch = ctx.says(r"\borigin/(\w[\w/-]*)")
    is_unknown = branch and ctx.git("rev-parse", "--verify", "-q", f"refs/remotes/{branch[0]}").returncode
    if branch and is_unknown:
        message = f"this {'shallow ' * is_shallow}clone has no {branch[0]}"
        fetch = f"{'--unshallow ' * is_shallow}origin {shlex.quote(f'{branch[1]}:refs/remotes/{branch[0]}')}"
    elif is_shallow:
        message, fetch = "this is a shallow clone, which lacks the history that the command needs", "--unshallow --tags"
    elif ctx.says(r"No names found|No tags|setuptools.scm") and not ctx.git("tag").stdout:
        message, fetch = "this clone has no tags", "--tags"
    else:
        return
    remedy = f"Run `git fetch {fetch}`"
    yield Finding(kind="incomplete-clone", message=message, remedy=remedy, is_cause=True, needs_no_fixer=True)


def _is_pointer(path: str) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) > _LONGEST_POINTER:
        return False
    with open(path, "rb") as file:
        return file.read().startswith(_LFS_POINTER)
