"""A tracked script that lost its executable bit."""

import os
import re
import stat

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared import scripts

# The path must be the thing that could not be started: not a file that cp or cat was denied, nor the script that ran.
_STARTER = r"(?:\S*sh|\S*env|make(?:\[\d+\])?|line \d+|\d+|exec|Error)"
_DENIED = re.compile(
    rf"^(?:(?:.{{0,500}}\s)??{_STARTER}: )?\s*[\u2018']?([^:\n\u2018']{{1,500}})[\u2019']?: Permission denied"
    r"|sh:(?:\d+:)? permission denied: (.{1,500})"
    r"|exec(?:ute)?:? \"?([^:\"\n]{1,500})\"?: [Pp]ermission denied"
    r"|\[Errno 13\] Permission denied: '([^'\n]{1,500})'"
    r"|spawn(?:Sync)? (.{1,500}) EACCES",
    re.MULTILINE,
)


def when(ctx: RecipeContext) -> None:
    for path in _targets(ctx):
        if os.statvfs(ctx.root / path).f_flag & getattr(os, "ST_NOEXEC", 0):
            raise StepFailed(f"{path} is on a disk mounted noexec, where no mode would help")
        scripts.require_fixable(ctx, path)


def run(ctx: RecipeContext) -> str:
    notes = []
    for path in _targets(ctx):
        mode = stat.S_IMODE((ctx.root / path).stat().st_mode)
        if not mode & stat.S_IXUSR:
            # Whoever may read it may run it, as git would have it.
            (ctx.root / path).chmod(mode | (mode & 0o044) >> 2 | stat.S_IXUSR)
            notes.append(f"Made {path} executable; the change is not staged.")
        if scripts.has_crlf_shebang(ctx, path):
            notes.append(scripts.convert_to_lf(ctx, path))
    return " ".join(notes)


def verify(ctx: RecipeContext) -> str:
    targets = _targets(ctx)
    for path in targets:
        if not (ctx.root / path).stat().st_mode & stat.S_IXUSR or not os.access(ctx.root / path, os.X_OK):
            raise StepFailed(f"{path} is not executable")
        scripts.require_fixable(ctx, path)
    return f"{', '.join(targets)} is executable already"


def _targets(ctx: RecipeContext) -> list[str]:
    named = scripts.tracked_among(ctx, ["".join(forms).strip() for forms in _DENIED.findall(ctx.text)])
    targets = [path for path in named if scripts.first_line(ctx, path).startswith(b"#!")]
    if not named:
        raise OtherFault("what was denied is no script that git tracks here")
    if not targets:
        raise StepFailed(f"{named[0]} does not start with #!")
    return targets
