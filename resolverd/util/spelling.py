"""Spells paths as the disk does. One that ignores case, as a Mac's does, takes many spellings of a path for one."""

import contextlib
import functools
import os
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from resolverd.util.files import Stamp, is_recent, stamp


def real_path(path: Path | str) -> Path:
    """Returns the one path that identifies a file: with no links, and spelt as on disk. It need not exist."""
    return as_on_disk(os.path.realpath(path))


def as_on_disk(path: Path | str) -> Path:
    """Returns an absolute path with each name spelt as on disk. It keeps the links, and a relative path as it is."""
    if not os.path.isabs(path):
        return Path(path)
    spelt = ""
    for name in filter(None, os.fspath(path).split("/")):
        spelt += f"/{_name_on_disk(spelt, name)}"
    return Path(spelt or "/")


def has_other_case(file: Path) -> bool:
    """Whether the file that this path finds has a name in another case, so that none has this very name."""
    return not are_same_letters(_name_on_disk(str(file.parent), file.name), file.name)


def are_same_letters(one: str, other: str) -> bool:
    """Whether they differ only in how accents are composed, which git on macOS hides."""
    return one == other or unicodedata.normalize("NFD", one) == unicodedata.normalize("NFD", other)


def ignores_case(folder: Path) -> bool:
    """Whether the disk does, as far as the names in that folder show."""
    names = set(os.listdir(folder))
    other = next((name.swapcase() for name in names if name.isascii() and name.swapcase() not in names), None)
    return other is not None and os.path.lexists(f"{folder}/{other}")


def folded(name: str) -> str:
    """Returns what all the spellings of a name have in common."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFD", name.casefold())


def _name_on_disk(folder: str, name: str) -> str:
    # Only a listing tells, on every system. Where case counts, one lookup spares it.
    if name.isascii() and (name == name.swapcase() or not os.path.lexists(f"{folder}/{name.swapcase()}")):
        return name
    with contextlib.suppress(OSError, ValueError):
        now = stamp(os.stat(f"{folder}/"))
        spellings = (_spellings if is_recent(now) else _known_spellings)(folder, now).get(folded(name), [])
        if spellings and name not in spellings and os.path.lexists(f"{folder}/{name}"):
            return spellings[0]
    return name


def _spellings(folder: str, _stamp: Stamp) -> Mapping[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name in os.listdir(f"{folder}/"):
        found.setdefault(folded(name), []).append(name)
    return found


# A thousand repos in one folder would otherwise list it a thousand times.
_known_spellings = functools.lru_cache(32)(_spellings)
