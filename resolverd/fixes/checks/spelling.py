"""Reduces the everyday spellings of a command to one, so that `uv run pytest -q` is known for `python -m pytest`."""

import os
import re
from collections.abc import Sequence

# These only start the program that follows.
_STARTERS = re.compile(
    r"(?:uv run(?: --(?:frozen|locked|no-sync|(?:extra|group)[= ][\w.-]+))*|(?:poetry|pdm|pipenv) run"
    r"|python[\d.]*(?: -[Bu])* -m|npx(?: --no-install)?|(?:pnpm|yarn) exec) "
)
_SCRIPT = re.compile(r"(npm|pnpm|yarn) (?:run(?:-script)? )?")
# These change what is printed, or where it stops, but not whether it passes.
_USUAL = r"-[qv]+|-x|-s|-r[a-zA-Z]|--(?:quiet|verbose|silent|no-header|no-color|color=\w+|tb=\w+)"
_COSMETIC = {
    **dict.fromkeys(("pytest", "unittest", "npm", "pnpm", "yarn"), _USUAL),
    "cargo": rf"{_USUAL}|--no-fail-fast|--offline",
    "go": r"-v|-count=1|-failfast",
    "mvn": r"-[Bqe]|-ntp|-fae|--(?:batch-mode|quiet|fail-at-end|no-transfer-progress)",
    "gradle": r"-[qi]|--(?:quiet|info|continue|stacktrace|no-daemon|console=\w+)",
    "manage.py": r"--no-?input",
}
# A virtual environment, which may have any name, or the programs of a package.
_PROGRAMS_FOLDER = re.compile(
    r"^(?:\./)?(?:(?:\.?venv/bin|node_modules/\.bin)/|[\w.-]+/bin/(?=python[\d.]* |pytest\b))"
)
_LAUNCHER = re.compile(r"^(?:\./|sh )(mvn|gradle)w\b|^(?:\./|python[\d.]* )(manage\.py)")


def plainly_spelt(words: Sequence[str]) -> list[str]:
    """The result is only compared, never run."""
    if list(words[:1]) == ["cd"] and list(words[2:3]) == ["&&"]:
        return ["cd", os.path.normpath(words[1]), "&&", *plainly_spelt(words[3:])]
    if not words or any(not word or " " in word for word in words):
        return list(words)
    line = _PROGRAMS_FOLDER.sub("", " ".join(words))
    while starter := _STARTERS.match(line):
        line = line[starter.end() :]
    line = _LAUNCHER.sub(r"\1\2", line)
    program, *rest = _SCRIPT.sub(r"\1 ", line, count=1).split(" ") if _SCRIPT.match(line) else line.split(" ")
    if program in _COSMETIC:
        rest = [word for word in rest if not re.fullmatch(_COSMETIC[program], word)]
    return [program, *(["test"] if rest == ["t"] and program == "npm" else rest)]
