"""What a pip requirements file asks for, with the files that it includes and the wheels that lie in the repo."""

import contextlib
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from resolverd.util.text import text_of

# Where a requirement's name ends. The rest is cut off before parsing, since pip also takes comments, --hash options,
# ${VARIABLES} and old forms of version, all of which `Requirement` refuses.
_AFTER_NAME = re.compile(r"[\[<>=!~;@(#\\]")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_ARCHIVE = re.compile(r"(?:^|/)(([A-Za-z0-9][\w.-]*?)-\d[^/\s]*\.(?:whl|tar\.gz|zip))(?![^\s\[;#])")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
_FOLDER = re.compile(r"(?:(?:-e|--editable)[ =]*)?(?:file:)?(\.[^\s\[;]*|[\w-]+/[^\s\[;]*)")


def requirement_name(line: str) -> str:
    """The canonical name of the distribution that a line asks for. Empty for an option, a comment or a folder."""
    if (line := line.strip()).startswith("#"):
        return ""
    with contextlib.suppress(InvalidRequirement):
        name = Requirement(_AFTER_NAME.split(line)[0]).name
        if not name.endswith((".whl", ".gz", ".zip")):
            return canonicalize_name(name)
    if egg := _EGG.search(line):
        return canonicalize_name(egg[1])
    if not (archive := _ARCHIVE.search(line)):
        return ""
    try:
        return parse_wheel_filename(archive[1])[0]
    except InvalidWheelFilename:  # A source archive, or a wheel whose name only pip can read.
        return canonicalize_name(archive[2])


def local_folder(line: str) -> str | None:
    """The project that a line such as `-e ./lib` installs."""
    return found[1] if not requirement_name(line) and (found := _FOLDER.match(line)) else None


def requirement_lines(file: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(file.resolve())
    for line in map(str.strip, text_of(file).splitlines()):
        if not (included := _INCLUDE.match(line)):
            yield line
        elif (file.parent / included[1]).resolve() not in seen:
            yield from requirement_lines(file.parent / included[1], seen)


def wheel_has_module(wheel: Path, module: str) -> bool:
    stem = module.replace(".", "/")
    try:
        with zipfile.ZipFile(wheel) as archive:
            return any(name.startswith((f"{stem}/", f"{stem}.")) for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False
