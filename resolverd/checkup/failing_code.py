"""The code that a failure may have run, as far as names lead from the error and the command."""

import functools
import glob
import os
import re
from collections.abc import Iterable

from resolverd.checkup.context import CheckupContext
from resolverd.util.text import text_of

_CODE = re.compile(r"(?:\.(?:py|[cm]?[jt]sx?|rs|go|java|sh|bats)|/[\w-]+)$")
_IMPORT = re.compile(r"(?m)^.{0,200}\b(?:import|require|use|source)\b.{0,200}")
_LONGEST, _MOST, _DEPTH = 100_000, 12, 3


@functools.cache
def failing_code(ctx: CheckupContext) -> dict[str, str]:
    """By path, the text of the tracked files that they name, and of those that these import or run, nearest first."""
    if not ctx.has_report:
        return {}
    named = [*ctx.files, *ctx.files_in(" ".join(ctx.words[:1]))]
    named += [folder / "conftest.py" for folder in sorted(ctx.folders_in_use)]
    found: dict[str, str] = {}
    paths = list(map(ctx.relative, named))
    for _ in range(_DEPTH):
        new = [path for path in dict.fromkeys(paths) if path in ctx.tracked and path not in found][:_MOST]
        texts = {path: text_of(ctx.root / path)[:_LONGEST] for path in new if ctx.is_plain_file(path)}
        found |= texts
        paths = _named_by(ctx, "\n".join(texts.values()))
    return found


def imports_any(ctx: CheckupContext, names: Iterable[str]) -> bool:
    """Whether the failing code imports one of these packages. With no report, any code might."""
    if not (pattern := "|".join(map(re.escape, names))) or not ctx.has_report:
        return bool(pattern)
    lines = _IMPORT.findall("\n".join(failing_code(ctx).values()))
    return any(re.search(rf"(?i)(?<![\w@./-])(?:{pattern})(?![\w-])", line) for line in lines)


def _named_by(ctx: CheckupContext, text: str) -> list[str]:
    words = (word.removeprefix("./") for word in ctx.words_like_paths(text))
    paths = [path for word in words if ".." not in word and word[0] != "/" for path in _matching(ctx, word)]
    stems = dict.fromkeys(re.findall(r"\w[\w-]{2,}", " ".join(_IMPORT.findall(text))))
    return [path for path in paths if _CODE.search(path)] + [
        path for stem in stems for path in _by_stem(ctx).get(stem, ())[:2]
    ]


def _matching(ctx: CheckupContext, word: str) -> list[str]:
    return sorted(glob.glob(word, root_dir=ctx.root)) if word.count("*") == 1 else [word]


@functools.cache
def _by_stem(ctx: CheckupContext) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in sorted(each for each in ctx.tracked if "." in each and _CODE.search(each)):
        found.setdefault(os.path.splitext(os.path.basename(path))[0], []).append(path)
    return found
