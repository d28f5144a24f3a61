"""Finding and checking scripts that will not start, for script_mode and script_crlf."""

import os
import re
import shutil
import stat

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.util.files import write_atomically


def tracked_among(ctx: RecipeContext, words: list[str]) -> list[str]:
    names = {os.path.basename(path) for path in ctx.tracked}
    found = (ctx.locate(word, ctx.tracked) for word in dict.fromkeys(words) if os.path.basename(word) in names)
    return [path for path in dict.fromkeys(found) if path and ctx.is_plain_file(path)]


def first_line(ctx: RecipeContext, path: str) -> bytes:
    with open(ctx.root / path, "rb") as file:
        return file.readline(512).removesuffix(b"\n")


def has_crlf_shebang(ctx: RecipeContext, path: str) -> bool:
    line = first_line(ctx, path)
    return line.startswith(b"#!") and line.endswith(b"\r")


def require_fixable(ctx: RecipeContext, path: str) -> None:
    """Fails if the script would still not start after the fix, or the fix would corrupt it."""
    words = os.fsdecode(first_line(ctx, path)[2:]).split() or [""]
    needed = words[:1]
    if os.path.basename(words[0]) == "env":
        needed += [word for word in words[1:] if not word.startswith("-") and "=" not in word][:1]
    search = os.pathsep.join([os.environ["PATH"], "node_modules/.bin", ".venv/bin"])
    for program in needed:
        if not shutil.which(program, path=search):
            raise StepFailed(f"{path} needs {program or 'an interpreter on its #! line'}, which is not installed")
    if has_crlf_shebang(ctx, path):
        if path.lower().endswith((".bat", ".cmd")):
            raise StepFailed(f"{path} is a Windows batch file, which needs its CRLF")
        if b"\0" in (ctx.root / path).read_bytes():
            raise StepFailed(f"{path} carries binary data, which changing its line endings would corrupt")


def convert_to_lf(ctx: RecipeContext, path: str) -> str:
    file = ctx.root / path
    before = file.read_bytes()
    try:
        write_atomically(file, re.sub(rb"\r+\n", b"\n", before), stat.S_IMODE(file.stat().st_mode), replacing=before)
    except FileExistsError:
        raise StepFailed(f"somebody is editing {path}") from None
    return f"Converted {path} from CRLF to LF; `{path} text eol=lf` in .gitattributes would keep it so."
