"""Explains a program that was not found or would not start, once no missing install accounts for it."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.checkup.missing import missing_command
from resolverd.recipes.shared.python_env import ENV_NAMES, lost_interpreter

_COMMON = ("npm", "npx", "pnpm", "yarn", "node", "python3", "pytest", "pip3", "git", "make", "cargo", "docker", "grep")


def missing_program(ctx: CheckupContext) -> Iterator[Finding]:
    if not (name := missing_command(ctx)):
        return
    is_the_call = ctx.words[:1] == [name]
    folders = ("node_modules/.bin", *(f"{each}/bin" for each in ENV_NAMES))
    local = next(
        (file for up in ctx.folders_up(ctx.cwd) for each in folders if (file := up / each / name).exists()), None
    )
    spellings = [f"{name}3", f"{name}js", *(each for each in _COMMON if sorted(each) == sorted(name) and each != name)]
    alike = [each for each in spellings if shutil.which(each)]
    if local:
        message, right = (
            f"{name} is in {ctx.relative(local.parent)}, which is not on the command's PATH",
            ctx.typed(local),
        )
        other = f'Put that on it: `export PATH={shlex.quote(str(local.parent))}:"$PATH"`'
    elif alike:
        message, right = f"there is no {name} on the PATH, but there is {alike[0]}", alike[0]
        other = f"Have what calls {name} use {alike[0]}, or activate an environment that has it"
    elif is_the_call and os.access(ctx.cwd / name, os.X_OK) and (ctx.cwd / name).is_file():
        message, right, other = f"{name} is in the working folder, where a shell does not look", f"./{name}", ""
    else:
        message, right = f"the program {name} is not installed, or is not on the command's PATH", ""
        other = f"Install {name}, or add its folder to PATH"
    remedy = f"Run `{' '.join([right, *map(shlex.quote, ctx.words[1:])])}`" if is_the_call and right else other
    yield Finding(
        kind="missing-program",
        message=message,
        remedy=remedy,
        is_cause=True,
        needs_no_fixer=is_the_call,
        is_slip=is_the_call and bool(right),
    )


def unstartable_script(ctx: CheckupContext) -> Iterator[Finding]:
    for line in re.findall(r"(?m)^.*(?:Permission denied|bad interpreter|cannot execute|not found).*", ctx.text)[:5]:
        for file in (each for each in ctx.files_in(line)[-1:] if each.is_file()):
            path, lost = ctx.relative(file), lost_interpreter(file)
            is_started = re.search(rf"(?:^|sh: (?:\d+: )?|line \d+: )\S*{re.escape(file.name)}: ", line)
            if is_started and lost:
                message, remedy = (
                    f"{path} starts with #!{lost}, which does not exist",
                    "Correct that line, or install that",
                )
            elif is_started and "denied" in line and not os.access(file, os.X_OK):
                message, remedy = f"{path} is not executable", f"Run `chmod +x {ctx.typed(file)}`"
            else:
                continue
            yield Finding(kind="not-executable", message=message, remedy=remedy, is_cause=True)
