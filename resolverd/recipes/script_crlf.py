"""A tracked script with Windows line endings."""

import os
import re

from resolverd.recipes import scripts
from resolverd.recipes.context import RecipeContext, StepFailed

_SIGN = re.compile(
    r"\^M|\\r|bad interpreter|required file not found|: not found|[Nn]o such file or directory"
    r"|[Ii]nvalid option|Illegal option|: set: "
)
# env names the interpreter, but not the script that asked for it.
_FROM_ENV = re.compile(r"env: \W{0,3}([\w.+-]{1,40})(?:\^M|\\r|'\$'\\r)")


def when(case: RecipeContext) -> None:
    broken = _broken(case)
    if not broken:
        raise StepFailed("no script that the error points to has CRLF on its #! line")
    if len(broken) > 1 and not _named(case):
        raise StepFailed(f"the error does not say which script failed, and several have CRLF: {', '.join(broken[:10])}")
    for path in broken:
        scripts.require_mendable(case, path)


def run(case: RecipeContext) -> str:
    return " ".join(scripts.convert_to_lf(case, path) for path in _broken(case))


def verify(case: RecipeContext) -> None:
    if broken := _broken(case):
        raise StepFailed(f"{', '.join(broken)} has CRLF line endings")
    named = _named(case)
    if not named and not _FROM_ENV.search(case.text):
        raise StepFailed("the error names no script of this repo")
    for path in named:
        scripts.require_mendable(case, path)


def _broken(case: RecipeContext) -> list[str]:
    """A script that the report points to settles which is meant. Only without one is the repo searched."""
    named, interpreter = _named(case), _FROM_ENV.search(case.text)
    suspects = named or (_all_asking_for(case, interpreter[1]) if interpreter else [])
    return [path for path in suspects if scripts.has_crlf_shebang(case, path)]


def _named(case: RecipeContext) -> list[str]:
    named, report = scripts.named_scripts(case, _SIGN), case.report
    if _FROM_ENV.search(case.text):
        named += scripts.tracked_among(case, [*report.affected_files, *report.command.split(), *report.reproduce])
    return [path for path in dict.fromkeys(named) if scripts.first_line(case, path).startswith(b"#!")]


def _all_asking_for(case: RecipeContext, interpreter: str) -> list[str]:
    listed = case.git("grep", "-lzF", "-e", f"env {interpreter}\r").stdout
    paths = [path for path in os.fsdecode(listed).split("\0") if path and case.is_plain_file(path)]
    return [path for path in paths if os.access(case.root / path, os.X_OK)]
