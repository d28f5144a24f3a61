"""A tracked script with Windows line endings."""

import os
import re

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared import scripts

_MOST_LINES = 200
_ERROR = re.compile(
    r"\^M|\\r|bad interpreter|required file not found|: not found|[Nn]o such file or directory"
    r"|[Ii]nvalid option|Illegal option|: set: "
)
# env names the interpreter, but not the script that asked for it.
_FROM_ENV = re.compile(r"env: \W{0,3}([\w.+-]{1,40})(?:\^M|\\r|'\$'\\r)")


def when(ctx: RecipeContext) -> None:
    broken = _broken(ctx)
    if not broken:
        raise OtherFault("no script that the error points to has CRLF on its #! line")
    if len(broken) > 1 and not _named(ctx):
        raise StepFailed(f"the error does not say which script failed, and several have CRLF: {', '.join(broken[:10])}")
    for path in broken:
        scripts.require_fixable(ctx, path)


def run(ctx: RecipeContext) -> str:
    return " ".join(scripts.convert_to_lf(ctx, path) for path in _broken(ctx))


def verify(ctx: RecipeContext) -> None:
    if broken := _broken(ctx):
        raise StepFailed(f"{', '.join(broken)} has CRLF line endings")
    named = _named(ctx)
    if not named and not _FROM_ENV.search(ctx.text):
        raise OtherFault("the error names no script of this repo")
    for path in named:
        scripts.require_fixable(ctx, path)


def _broken(ctx: RecipeContext) -> list[str]:
    """The CRLF scripts that the report names. Only if it names no script is the repo searched."""
    named, interpreter = _named(ctx), _FROM_ENV.search(ctx.text)
    candidates = named or (_scripts_using(ctx, interpreter[1]) if interpreter else [])
    return [path for path in candidates if scripts.has_crlf_shebang(ctx, path)]


def _named(ctx: RecipeContext) -> list[str]:
    lines = [line[:2000] for line in ctx.text.splitlines() if _ERROR.search(line)][:_MOST_LINES]
    words = [word for line in lines for word in _possible_paths(line)]
    if _FROM_ENV.search(ctx.text):
        words += [*ctx.report.affected_files, *ctx.report.command.split(), *ctx.report.reproduce]
    return [path for path in scripts.tracked_among(ctx, words) if scripts.first_line(ctx, path).startswith(b"#!")]


def _scripts_using(ctx: RecipeContext, interpreter: str) -> list[str]:
    listed = ctx.git("grep", "-lzF", "-e", f"env {interpreter}\r").stdout
    paths = [path for path in listed.split("\0") if path and ctx.is_plain_file(path)]
    return [path for path in paths if os.access(ctx.root / path, os.X_OK)]


def _possible_paths(line: str) -> list[str]:
    # Shells divide a message with colons, so a whole part may be a path that has spaces in it.
    parts = [part.strip(" \t'\"`") for part in re.split(r": |['\"`]", line)]
    return [*parts, *re.findall(r"[^\s:'\"`,()]+", line)]
