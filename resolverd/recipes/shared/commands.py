"""Running programs, and finding those that are running already."""

import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from resolverd.recipes.context import StepFailed
from resolverd.util.process.table import if_known
from resolverd.util.spelling import as_on_disk
from resolverd.util.text import last_lines

# Corepack would otherwise wait for an answer, and write its choice into package.json.
_UNATTENDED = {"NO_COLOR": "1", "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0", "COREPACK_ENABLE_AUTO_PIN": "0"}
# A recent pnpm would install before it runs a script, which could rewrite the lockfile or undo a person's link.
_UNATTENDED["pnpm_config_verify_deps_before_run"] = "false"


def call(cwd: Path, *command: str | Path, env: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    if "/" not in str(command[0]):
        require_program(str(command[0]))
    env = {**os.environ, **_UNATTENDED, **(env or {})}
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", errors="replace")


def check_call(cwd: Path, *command: str | Path, env: Mapping[str, str] | None = None) -> str:
    """Returns the command's output. The step fails if the command does."""
    return checked(call(cwd, *command, env=env)).stdout


def checked(done: subprocess.CompletedProcess[str]) -> subprocess.CompletedProcess[str]:
    if done.returncode:
        print(done.stdout, done.stderr)
        raise StepFailed(f"{quoted(done.args)} failed:\n{last_lines(done.stdout + done.stderr, 8)}")
    return done


def quoted(command: Sequence[str | Path]) -> str:
    return f"`{' '.join(map(str, [Path(command[0]).name, *command[1:]]))}`"


def require_program(name: str) -> None:
    if not shutil.which(name):
        raise StepFailed(f"{name} is not on resolverd's PATH")


def find_process(folders: Sequence[Path], matches: Callable[[str, list[str]], bool]) -> int | None:
    """The id of a matching process that works in one of the folders, or whose working folder cannot be read."""
    import psutil

    for process in psutil.process_iter():
        name, words = if_known(process.name) or "", if_known(process.cmdline) or []
        if not matches(name, words) or if_known(process.status) == psutil.STATUS_ZOMBIE:
            continue
        cwd = if_known(process.cwd)
        places = map(as_on_disk, (cwd or "", *(word.rpartition("=")[2] for word in words)))
        if any(place.is_relative_to(folder) for place in places for folder in folders) or (
            not cwd and process.is_running()
        ):
            return process.pid
    return None
