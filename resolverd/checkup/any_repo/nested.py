"""Finds another checkout at work in this one's failure: one that is nested in it, or that it is nested in."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.util.gitdir import git_dir

# By the words in an error or a command, how that tool is told to pass over the folder.
_EXCLUDES = {
    r"jest": "add it to `modulePathIgnorePatterns` and `testPathIgnorePatterns`",
    r"vitest": "add it to `test.exclude`",
    r"eslint": "add it to ESLint's `ignores`",
    r"pytest": "pass `--ignore={folder}`, or set `testpaths`",
    r"tsc|TS\d{4}": "add it to `exclude` in tsconfig.json",
    r"mypy": "pass `--exclude {folder}`",
}
# By the name of a file in an outer checkout, how to keep a tool from reading it.
_BOUNDS = {
    r"\.eslintrc": "Set `root: true` in this checkout's ESLint config",
    r"Cargo\.toml": "Add an empty `[workspace]` table to this checkout's Cargo.toml",
    r"go\.work": "Run the command with `GOWORK=off`",
    r"conftest\.py|pytest\.ini": "Pass `--confcutdir=.` to pytest",
}


def other_checkouts(ctx: CheckupContext) -> Iterator[Finding]:
    if not ctx.has_report:
        return
    said = " ".join([*ctx.words, ctx.text])
    for inner in _nested_in_this(ctx):
        folder = ctx.relative(inner)
        how = next(
            (step for words, step in _EXCLUDES.items() if re.search(words, said)),
            "name only this checkout's own folders",
        )
        yield Finding(
            kind="nested-checkout",
            message=f"the command also picks up {folder}, which is another worktree or checkout inside this one",
            remedy=(
                f"Keep the command out of {folder}: {how.format(folder=ctx.typed(inner))}. Or move that worktree out"
            ),
            is_cause=True,
            needs_no_fixer=True,
        )
    for outer in (each for each in ctx.other_checkouts if each in ctx.root.parents):
        if file := _named_in_outer(ctx, outer):
            how = next((step for name, step in _BOUNDS.items() if re.search(name, file)), "")
            move = f"`git worktree move {ctx.root} {outer.parent / ctx.root.name}`"
            yield Finding(
                kind="outer-checkout",
                message=f"this worktree lies inside the checkout {outer}, and the command picks up that one's {file}",
                remedy=f"{how}, or move this worktree out: {move}" if how else f"Move this worktree out of it: {move}",
                is_cause=bool(how),
                needs_no_fixer=True,
            )


def _nested_in_this(ctx: CheckupContext) -> list[Path]:
    """The checkouts inside this one, other than submodules, that the error names and the command does not."""
    linked = [each for each in ctx.other_checkouts if ctx.root in each.parents and f"{ctx.relative(each)}/" in ctx.text]
    cloned = [each for each in ctx.folders_in_use if each != ctx.root and git_dir(each)]
    found = sorted(each for each in {*linked, *cloned} if ctx.relative(each) not in ctx.tracked)
    return [each for each in found if not any(ctx.relative(each) in word for word in ctx.words)]


def _named_in_outer(ctx: CheckupContext, outer: Path) -> str:
    """A file of the outer checkout that the error names. What is installed there has examiners of its own."""
    text = ctx.text.replace(str(outer), "/+outer+")
    words = (word.replace("/+outer+", str(outer)) for word in re.findall(r"(?:/\+outer\+|\.\.)/[\w./@+-]+", text))
    for path in (Path(os.path.normpath(ctx.cwd / word.rstrip("."))) for word in words):
        is_installed = {"node_modules", "site-packages", "bin"} & {*path.parts}
        if outer in path.parents and ctx.root not in path.parents and path.is_file() and not is_installed:
            return str(path.relative_to(outer))
    return ""
