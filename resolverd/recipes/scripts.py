"""What the two recipes for scripts that will not start have in common."""

import os
import re
import shutil
import stat

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.util.files import write_atomically

_MOST_LINES = 200


def named_scripts(case: RecipeContext, sign: re.Pattern[str]) -> list[str]:
    """Tracked files that are named on a line showing the sign."""
    lines = [line[:2000] for line in case.text.splitlines() if sign.search(line)][:_MOST_LINES]
    return tracked_among(case, [word for line in lines for word in _candidates(line)])


def tracked_among(case: RecipeContext, words: list[str]) -> list[str]:
    names = {os.path.basename(path) for path in case.tracked}
    found = (case.locate(word, case.tracked) for word in dict.fromkeys(words) if os.path.basename(word) in names)
    return [path for path in dict.fromkeys(found) if path and case.is_plain_file(path)]


def first_line(case: RecipeContext, path: str) -> bytes:
    with open(case.root / path, "rb") as file:
        return file.readline(512).removesuffix(b"\n")


def has_crlf_shebang(case: RecipeContext, path: str) -> bool:
    line = first_line(case, path)
    return line.startswith(b"#!") and line.endswith(b"\r")


def require_mendable(case: RecipeContext, path: str) -> None:
    """Refuse a script that would still not start after our fix, or that the fix would corrupt."""
    words = os.fsdecode(first_line(case, path)[2:]).split() or [""]
    needed = words[:1]
    if os.path.basename(words[0]) == "env":
        needed += [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    search = os.pathsep.join([os.environ["PATH"], "node_modules/.bin", ".venv/bin"])
    for program in needed:
        if not shutil.which(program, path=search):
            raise StepFailed(f"{path} needs {program or 'an interpreter on its #! line'}, which is not installed")
    if has_crlf_shebang(case, path):
        if path.lower().endswith((".bat", ".cmd")):
            raise StepFailed(f"{path} is a Windows batch file, which needs its CRLF")
        if b"\0" in (case.root / path).read_bytes():
            raise StepFailed(f"{path} carries binary data, which changing its line endings would corrupt")


def convert_to_lf(case: RecipeContext, path: str) -> str:
    file = case.root / path
    before = file.read_bytes()
    try:
        write_atomically(file, re.sub(rb"\r+\n", b"\n", before), stat.S_IMODE(file.stat().st_mode), replacing=before)
    except FileExistsError:
        raise StepFailed(f"somebody is editing {path}") from None
    return f"Converted {path} from CRLF to LF; `{path} text eol=lf` in .gitattributes would keep it so."


def _candidates(line: str) -> list[str]:
    """Shells part a message with colons, so a whole part may be a path that has spaces in it."""
    parts = [part.strip(" \t'\"`") for part in re.split(r": |['\"`]", line)]
    return [*parts, *re.findall(r"[^\s:'\"`,()]+", line)]
