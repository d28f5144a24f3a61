"""A tracked script that lost its executable bit."""

import os
import re
import stat

from resolverd.recipes import scripts
from resolverd.recipes.context import RecipeContext, StepFailed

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


def when(case: RecipeContext) -> None:
    for path in _targets(case):
        if os.statvfs(case.root / path).f_flag & getattr(os, "ST_NOEXEC", 0):
            raise StepFailed(f"{path} is on a disk mounted noexec, where no mode would help")
        scripts.require_mendable(case, path)


def run(case: RecipeContext) -> str:
    notes = []
    for path in _targets(case):
        mode = stat.S_IMODE((case.root / path).stat().st_mode)
        if not mode & stat.S_IXUSR:
            # Whoever may read it may run it, as git would have it.
            (case.root / path).chmod(mode | (mode & 0o044) >> 2 | stat.S_IXUSR)
            notes.append(f"Made {path} executable; the change is not staged.")
        if scripts.has_crlf_shebang(case, path):
            notes.append(scripts.convert_to_lf(case, path))
    return " ".join(notes)


def verify(case: RecipeContext) -> str:
    targets = _targets(case)
    for path in targets:
        if not (case.root / path).stat().st_mode & stat.S_IXUSR or not os.access(case.root / path, os.X_OK):
            raise StepFailed(f"{path} is not executable")
        scripts.require_mendable(case, path)
    return f"{', '.join(targets)} is executable already"


def _targets(case: RecipeContext) -> list[str]:
    named = scripts.tracked_among(case, ["".join(forms).strip() for forms in _DENIED.findall(case.text)])
    targets = [path for path in named if scripts.first_line(case, path).startswith(b"#!")]
    if not targets:
        raise StepFailed(
            f"{named[0]} does not start with #!" if named else "what was denied is no script that git tracks here"
        )
    return targets
