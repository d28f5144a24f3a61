"""What recipes need beyond the report and git: programs to run, the paths that they print, and who else is at work."""

import os
import posixpath
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.util.text import last_lines

Words = Sequence[str | Path]


def call(command: Words, cwd: Path, variables: Mapping[str, str] | None = None) -> subprocess.CompletedProcess[str]:
    if "/" not in str(command[0]):
        program(str(command[0]))
    env = {**os.environ, "NO_COLOR": "1", **(variables or {})}
    return subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, encoding="utf-8", errors="replace", check=False
    )


def must(command: Words, cwd: Path, variables: Mapping[str, str] | None = None) -> str:
    done = call(command, cwd, variables)
    if done.returncode:
        print(done.stdout, done.stderr)
        raise StepFailed(f"{quoted(command)} failed:\n{last_lines(done.stdout + done.stderr, 8)}")
    return done.stdout


def quoted(command: Words) -> str:
    return f"`{' '.join(map(str, [Path(command[0]).name, *command[1:]]))}`"


def program(name: str) -> str:
    if found := shutil.which(name):
        return found
    raise StepFailed(f"{name} is not on resolverd's PATH")


def in_repo(case: RecipeContext, mentioned: str) -> str | None:
    """A printed path without the repo's root, or None if it lies elsewhere. It need not exist."""
    path = posixpath.normpath(mentioned)
    if not path.startswith("/"):
        return path
    # In a private checkout, the report still speaks of the live one.
    roots = filter(None, (str(case.root), os.environ.get("RESOLVERD_REPO"), case.report.reported_root.rstrip("/")))
    beside = posixpath.join(os.path.realpath(posixpath.dirname(path)), posixpath.basename(path))
    forms = [Path(form) for form in (path, beside, os.path.realpath(path))]
    return next((str(form.relative_to(root)) for root in roots for form in forms if form.is_relative_to(root)), None)


def upwards(case: RecipeContext, folder: Path) -> list[Path]:
    """The folder, then each one above it as far as the repo's root."""
    return [each for each in (folder, *folder.parents) if each.is_relative_to(case.root)]


def process_in(folders: Sequence[Path], is_wanted: Callable[[str, list[str]], bool]) -> int | None:
    """The id of a wanted process that works in one of the folders, or that will not say where it works."""
    for process in psutil.process_iter(["name", "cmdline", "cwd", "status"]):
        name, words, cwd = process.info["name"] or "", process.info["cmdline"] or [], process.info["cwd"]
        if process.info["status"] == psutil.STATUS_ZOMBIE or not is_wanted(name, words):
            continue
        places = [Path(word.rpartition("=")[2]) for word in words]
        if not cwd or any(place.is_relative_to(folder) for place in (Path(cwd), *places) for folder in folders):
            return process.pid
    return None
