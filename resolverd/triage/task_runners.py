"""What task runners and Docker add to a tool's output, beyond a prefix."""

import functools
import re
from collections.abc import Iterable, Iterator

from resolverd.triage.tools.base import Found, Hit, MonorepoPackage, Tool, ToolKind, Trigger

_NAME = r"(?:@[\w.-]{1,99}/)?[\w.-]{1,99}"
_TURBO = re.compile(rf"(?:^| )(?!\d)({_NAME}):[\w:.-]{{1,99}}:$")
_PNPM = re.compile(r"(?:^| )([\w.-]{1,99}/[\w@./-]{1,199}) [\w:.-]{1,99}:$")
_LERNA_OR_YARN = re.compile(r"(?:^| )\[?(@[\w.-]{1,99}/[\w.-]{1,99})\]?:$")
_SCRIPT = rf"(?<!\S)> (?P<name>{_NAME})@\S* \S+(?: (?P<dir>(?:/|\w:).*))?$"
_FAILED_TASK = rf"(?<!\S)(?P<name>{_NAME})[#:]\S+: .{{0,80}}command \((?P<dir>.+?)\) \S"
_LOCATION = r"npm (?:error|ERR!) +(?:at )?location:? (?P<dir>.+)"
_STEP_OUTPUT = re.compile(r"#\d{1,4} \d{1,6}\.\d{1,3} ")
_REPEAT_BEGINS = re.compile(r"> \[[^\]\n]{1,200}\] RUN [^\n]{0,2000}:\n")
_REPEAT_ENDS = re.compile(r"(?m)(?:^|(?<!\d\.\d\d\d) )------$")


@functools.lru_cache(maxsize=256)
def package_in(prefix: str) -> MonorepoPackage | None:
    if not prefix.endswith(":"):
        return None
    if found := _PNPM.search(prefix):
        return MonorepoPackage(found[1], found[1])
    found = _TURBO.search(prefix) or _LERNA_OR_YARN.search(prefix)
    return MonorepoPackage(found[1]) if found else None


def usual_folder(package: str | None, path: str) -> str:
    """Guesses a package's folder from a path. The log gives the folder only of a package that failed."""
    parts = path.split("/")
    is_its = package and len(parts) > 2 and parts[1] == package.rpartition("/")[2]
    return "/".join(parts[:2]) if is_its and parts[0] in ("apps", "packages", "libs", "services") else ""


def without_repeats(pieces: Iterable[str]) -> Iterator[str]:
    """Drops BuildKit's second copy of the end of a failed step, unless it is the only one, as on a terminal."""
    has_steps = is_repeating = False
    for piece in pieces:
        has_steps = has_steps or bool(_STEP_OUTPUT.search(piece))
        at, kept = 0, []
        while has_steps and (found := (_REPEAT_ENDS if is_repeating else _REPEAT_BEGINS).search(piece, at)):
            kept += [] if is_repeating else [piece[at : found.end()]]
            at, is_repeating = found.end(), not is_repeating
        yield "".join(kept) + ("" if is_repeating else piece[at:])
        # The copy is some ten lines. One that was cut short must not hide the rest of the log.
        is_repeating = is_repeating and bool(at)


def _script(hit: Hit) -> Found:
    return [MonorepoPackage(hit.match["name"], hit.match["dir"], begins=True)]


def _failed_task(hit: Hit) -> Found:
    return [MonorepoPackage(hit.match["name"], hit.match["dir"])]


def _failed_workspace(hit: Hit) -> Found:
    named = re.search(rf"workspace:? ({_NAME})", hit.text_above)
    return [MonorepoPackage(named[1], hit.match["dir"])] if named else []


RUNNERS = Tool(
    name="runner",
    kind=ToolKind.COMPILER,
    triggers=(
        Trigger([r"> [@\w][\w./-]{0,200}@"], _SCRIPT, _script),
        Trigger([r"command \("], _FAILED_TASK, _failed_task),
        Trigger([r"npm (?:error|ERR!) +(?:at )?location"], _LOCATION, _failed_workspace),
    ),
)
