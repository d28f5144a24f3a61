"""Reduces the everyday spellings of a command to one, so that `uv run pytest -q` is known for `python -m pytest`."""

import os
import re
from collections.abc import Sequence

# These only start the program that follows.
_STARTERS = re.compile(
    r"(?:uv run(?: --(?:frozen|locked|no-sync))*|(?:poetry|pdm|pipenv) run"
    r"|python[\d.]*(?: -[Bu])* -m|npx|(?:pnpm|yarn) exec) "
)
_SCRIPT = re.compile(r"(npm|pnpm|yarn) (?:run(?:-script)? )?")
# These change what is printed, or where it stops, but not whether it passes.
_COSMETIC = re.compile(r"-[qv]+|-x|-s|-r[a-zA-Z]|--(?:quiet|verbose|silent|no-header|no-color|color=\w+|tb=\w+)")
_HAVE_COSMETIC_FLAGS = ("pytest", "unittest", "npm", "pnpm", "yarn", "cargo")


def plainly_spelt(words: Sequence[str]) -> list[str]:
    """The result is only compared, never run."""
    if list(words[:1]) == ["cd"] and list(words[2:3]) == ["&&"]:
        return ["cd", os.path.normpath(words[1]), "&&", *plainly_spelt(words[3:])]
    if not words or any(not word or " " in word for word in words):
        return list(words)
    line = re.sub(r"^(?:\./)?(?:\.?venv/bin|node_modules/\.bin)/", "", " ".join(words))
    while starter := _STARTERS.match(line):
        line = line[starter.end() :]
    program, *rest = _SCRIPT.sub(r"\1 ", line, count=1).split(" ") if _SCRIPT.match(line) else line.split(" ")
    if program in _HAVE_COSMETIC_FLAGS:
        rest = [word for word in rest if not _COSMETIC.fullmatch(word)]
    return [program, *(["test"] if rest == ["t"] and program == "npm" else rest)]
