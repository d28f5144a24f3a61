"""What a pip requirements file asks for, with the files that it includes and the wheels that lie in the repo."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path

from resolverd.util.text import text_of

_NAME = re.compile(r"[ \t]*([A-Za-z0-9][\w.-]*)[ \t]*(?:$|[\[<>=!~;@(#\\])")
_INCLUDE = re.compile(r"(?:-r|--requirement)[ =]*(\S+)")
_ARCHIVE = re.compile(r"(?:^|/)([A-Za-z0-9][\w.-]*?)-\d[^/\s]*\.(?:whl|tar\.gz|zip)(?![^\s\[;#])")
_EGG = re.compile(r"[#&]egg=([\w.-]+)")
_FOLDER = re.compile(r"(?:(?:-e|--editable)[ =]*)?(?:file:)?(\.[^\s\[;]*|[\w-]+/[^\s\[;]*)")


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def requirement_name(line: str) -> str:
    """Empty for an option, a comment or a folder."""
    if line.lstrip().startswith("#"):
        return ""
    plain = _NAME.match(line)
    found = plain if plain and not plain[1].endswith((".whl", ".gz", ".zip")) else None
    found = found or _EGG.search(line) or _ARCHIVE.search(line.strip())
    return canonical(found[1]) if found else ""


def local_folder(line: str) -> str | None:
    """The project that a line such as `-e ./lib` installs."""
    return found[1] if not requirement_name(line) and (found := _FOLDER.match(line)) else None


def lines_of(file: Path, seen: set[Path]) -> Iterator[str]:
    seen.add(file.resolve())
    for line in map(str.strip, text_of(file).splitlines()):
        if not (included := _INCLUDE.match(line)):
            yield line
        elif (file.parent / included[1]).resolve() not in seen:
            yield from lines_of(file.parent / included[1], seen)


def wheel_has(wheel: Path, module: str) -> bool:
    stem = module.replace(".", "/")
    try:
        with zipfile.ZipFile(wheel) as archive:
            return any(name.startswith((f"{stem}/", f"{stem}.")) for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False
