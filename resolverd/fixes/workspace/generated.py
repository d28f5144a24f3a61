"""Finds the small ignored files that the code needs: a `_version.py`, a generated client, a compiled extension."""

import contextlib
import functools
import itertools
import os
import re
import stat
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from resolverd.fixes.workspace.checkout import Checkout, is_source
from resolverd.fixes.workspace.dependencies import is_under, outermost
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.private_files import is_private, says_generated
from resolverd.fixes.workspace.projects import OUTPUT_FOLDERS, has_any

MOST_FILES, MOST_BYTES, LARGEST_TEXT = 500, 64 << 20, 2 << 20
_MOST_CANDIDATES = 2000
_JAVASCRIPT = (".js", ".mjs", ".cjs")
_COMPILED_TO_JAVASCRIPT = (".ts", ".tsx", ".mts", ".cts", ".jsx", ".coffee")
_CODE = (
    *(*_JAVASCRIPT, *_COMPILED_TO_JAVASCRIPT, ".vue", ".svelte", ".py", ".pyi", ".pyx"),
    *(".rs", ".go", ".java", ".kt", ".c", ".h", ".cc", ".cpp", ".hpp", ".rb", ".php"),
)
_EXTENSIONS = (".so", ".dylib", ".node", ".wasm")
# Code names these with their suffix.
_DATA = (".json", ".graphql", ".proto", ".prisma", ".css")
# Tools read these without being told to.
_IMPLIED = ("Cargo.lock", "go.sum", "go.work", "uv.lock", "poetry.lock", "gradle-wrapper.jar", "maven-wrapper.jar")
_NOT_SOURCE = re.compile(
    r"\..*|.*cache.*|logs?|te?mp|.*coverage|htmlcov|.*[-_.](?:build|dist|out)|(?:build|dist)[-_].*"
)


def find_generated(checkout: Checkout, ignored: Sequence[str], provided: Collection[str]) -> list[str]:
    """Returns the files to bring, from the `ignored` files and folders. Those `provided` are there anyway."""
    root, elsewhere = checkout.path, {*provided, checkout.report_folder}
    tracked_stems = functools.cache(lambda: _stems_of_scripts(checkout))
    candidates: dict[str, list[str]] = {}
    # Git lists a folder of nothing but ignored files as well as those files, so one that is too large loses none.
    for path in itertools.islice(filter(functools.partial(_may_hold_source, root), ignored), _MOST_CANDIDATES):
        files = [] if is_under(path, elsewhere) else _files_at(root, path, elsewhere)
        scripts = [_stem(file) for file in files if file.endswith(_JAVASCRIPT) and file != path]
        # A folder of scripts that are mostly named as the repo's own was compiled from them.
        if files and sum(stem in tracked_stems() for stem in scripts) * 2 <= len(scripts):
            candidates[path] = files
    candidates = {path: candidates[path] for path in outermost(candidates)}
    mentioned = _mentioned(checkout, {name for path, files in candidates.items() for name in _names(path, files)})
    needed = [
        files
        for path, files in candidates.items()
        if path.endswith(_IMPLIED) or mentioned & _names(path, files) or says_generated(_text(root, files[0]))
    ]
    return _within_limits(root, needed)


def _may_hold_source(root: Path, path: str) -> bool:
    if not is_source(path) or any(part.startswith(".") for part in path.split("/")):
        return False
    if not os.path.isdir(root / path):
        return path.endswith((*_CODE, *_EXTENSIONS, *_DATA, *_IMPLIED))
    name = os.path.basename(path)
    is_output = name.lstrip("_") in OUTPUT_FOLDERS or _NOT_SOURCE.fullmatch(name)
    return not (is_output or os.path.islink(root / path) or has_any(root / path, ".git"))


def _files_at(root: Path, path: str, elsewhere: Collection[str]) -> list[str]:
    """Returns the file, or the folder's files if they are few enough and are not only data."""
    if not os.path.isdir(root / path):
        return [path] if _is_small_source(root, path) else []
    entries = list(itertools.islice(_walk(root, path), MOST_FILES + 1))
    files = [each for each in entries if _may_hold_source(root, each) and not is_under(each, elsewhere)]
    if len(entries) > MOST_FILES or all(file.endswith(_DATA) for file in files):
        return []
    return [file for file in files if _is_small_source(root, file)]


def _walk(root: Path, folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(root / folder):
        here = os.path.relpath(parent, root)
        folders[:] = sorted(name for name in folders if _may_hold_source(root, f"{here}/{name}"))
        yield from (f"{here}/{name}" for name in sorted(names))


def _is_small_source(root: Path, path: str) -> bool:
    # What was compiled from the file beside it would be loaded in its place.
    sources = (".py",) if path.endswith(".so") else _COMPILED_TO_JAVASCRIPT
    stem = re.sub(r"\.(?:[mc]?js|d\.[mc]?ts|(?:[\w-]+\.)?so)$", "", os.path.basename(path))
    if has_any((root / path).parent, *(stem + suffix for suffix in sources)):
        return False
    with contextlib.suppress(OSError):
        status = os.lstat(root / path)
        largest = MOST_BYTES if path.endswith(_EXTENSIONS) else LARGEST_TEXT
        return stat.S_ISREG(status.st_mode) and status.st_size <= largest
    return False


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _stems_of_scripts(checkout: Checkout) -> set[str]:
    tracked = checkout.trees.git.paths("ls-files", "-z")
    return {_stem(path) for path in tracked if path.endswith((*_JAVASCRIPT, *_COMPILED_TO_JAVASCRIPT))}


def _names(path: str, files: Sequence[str]) -> set[str]:
    """Returns the words by which code would refer to the file or the folder."""
    if path.endswith(_DATA):
        return {os.path.basename(path)}
    return {_stem(path), *(_stem(file).removeprefix("lib") for file in files if file.endswith(_EXTENSIONS))} - {""}


def _mentioned(checkout: Checkout, names: Collection[str]) -> set[str]:
    """Returns those that are a word in tracked code, from one search for them all."""
    if not (patterns := "".join(f"{name}\n" for name in names if name.isprintable())):
        return set()
    words = ("grep", "-IFwoz", "--no-color", "--no-line-number", "--no-column", "-f", "-")
    try:
        lines = os.fsdecode(checkout.trees.git(*words, stdin=os.fsencode(patterns))).split("\n")
    except GitError:  # Also when nothing matches.
        return set()
    found = (line.rpartition("\0") for line in lines)
    return {name for file, _, name in found if file.endswith(_CODE) or _stem(file) == "tsconfig"}


def _text(root: Path, path: str) -> str:
    with contextlib.suppress(OSError):
        return "" if path.endswith((*_EXTENSIONS, ".jar")) else (root / path).read_text("utf-8", "replace")
    return ""


def _within_limits(root: Path, groups: Sequence[Sequence[str]]) -> list[str]:
    """Takes the smallest first, and a folder whole or not at all."""
    sizes = {}
    for group in groups:
        with contextlib.suppress(OSError):
            sizes[tuple(group)] = sum(os.path.getsize(root / file) for file in group)
    taken, room = list[str](), MOST_BYTES
    for files, size in sorted(sizes.items(), key=lambda each: each[1]):
        if size <= room and len(taken) + len(files) <= MOST_FILES:
            taken += [file for file in files if not is_private(file, _text(root, file))]
            room -= size
    return taken
