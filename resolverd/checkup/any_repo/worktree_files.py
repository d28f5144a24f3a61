"""Examines a linked worktree for the ignored files that .worktreeinclude says it needs from the main checkout."""

import os
from collections.abc import Iterator
from pathlib import Path

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import is_the_error, missing_files
from resolverd.recipes.context import StepFailed
from resolverd.util.files import create_atomically

_LIST = ".worktreeinclude"
_MOST_FILES, _MOST_BYTES = 2000, 200 << 20


def included_files(ctx: CheckupContext) -> Iterator[Finding]:
    main = ctx.main_checkout
    listing = next((each / _LIST for each in (ctx.root, main) if each and (each / _LIST).is_file()), None)
    if not main or not listing:
        return
    listed = ctx.git("-C", str(main), "ls-files", "-oiz", f"--exclude-from={listing}").stdout.split("\0")[:-1]
    # A nested worktree is listed as a folder, and a link could lead anywhere.
    files = [path for path in listed if (main / path).is_file() and not (main / path).is_symlink()]
    absent = sorted(ctx.ignored_among(path for path in files if not os.path.lexists(ctx.root / path)))
    if not absent:
        return
    missed = {form for each in missing_files(ctx) for form in each.forms} & {*absent}
    yield Mendable(
        kind="worktree-files",
        message=f"this worktree lacks {name_some(absent)}, which {_LIST} lists and the main checkout has",
        remedy=f"Copy {name_some(absent)} from {main}",
        is_cause=bool(missed),
        needs_no_fixer=True,
        fix=Fix(
            playbook="missing-env",
            stage=Stage.FILES,
            apply=lambda: _copy(ctx, main, absent),
            require_safe=lambda: _require_small(main, absent),
            confirm=(lambda: None) if any(is_the_error(ctx, path) for path in missed) else None,
        ),
    )


def _require_small(main: Path, paths: list[str]) -> None:
    if len(paths) > _MOST_FILES or sum((main / path).stat().st_size for path in paths) > _MOST_BYTES:
        raise StepFailed(f"it is over {_MOST_FILES} files or {_MOST_BYTES >> 20} MiB")


def _copy(ctx: CheckupContext, main: Path, paths: list[str]) -> str:
    for path in paths:
        (ctx.root / path).parent.mkdir(parents=True, exist_ok=True)
        create_atomically(ctx.root / path, (main / path).read_bytes(), (main / path).stat().st_mode & 0o777)
    return f"Copied {name_some(paths)} from the main checkout, as {_LIST} asks."
