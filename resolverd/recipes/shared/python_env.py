"""A Python project's virtual environment: where it is, whether it works, and how to fill it."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared.commands import call, check_call
from resolverd.recipes.shared.python_drift import Installed
from resolverd.recipes.shared.python_project import Declaration, PythonProject, table
from resolverd.util.text import last_lines, text_of

ENV_NAMES = (".venv", "venv", "env")
# A launcher whose interpreter has a long path, or a space in it, starts through sh.
_INTERPRETER = re.compile(rb"#!/bin/sh\n'''exec' (?:['\"](/[^'\"\n]+)['\"]|(/\S+))|#!(/\S+)")
_STALE_LOCK = re.compile(r"needs to be updated|changed significantly")


def find_env(project: PythonProject) -> Path:
    """Where the project's environment is, or would be made."""
    if project.manager == "pip":
        places = [folder / name for folder in project.ctx.folders_up(project.folder) for name in ENV_NAMES]
        return next((place for place in places if (place / "pyvenv.cfg").is_file()), places[0])
    own = project.workspace_root / ".venv"
    if project.manager == "poetry" and (not own.exists() or works(own)):
        return Path(call(project.workspace_root, "poetry", "env", "info", "--path").stdout.strip() or own)
    return own


def require_safe_install(project: PythonProject, env: Path) -> None:
    relative = project.ctx.relative(env)
    if env.is_symlink() or os.path.ismount(env):
        raise StepFailed(f"{relative} is a link or a mount, so something else may be using it")
    if env.exists() and not (env / "pyvenv.cfg").is_file():
        raise StepFailed(f"{relative} is not a virtual environment")
    if any(path.startswith(f"{relative}/") for path in project.ctx.tracked):
        raise StepFailed(f"git tracks files in {relative}")
    named = os.environ.get("UV_PROJECT_ENVIRONMENT")
    if project.manager == "uv" and named and (project.workspace_root / named).resolve() != env.resolve():
        raise StepFailed(f"UV_PROJECT_ENVIRONMENT would have uv install into {named}, and not {relative}")
    if project.manager == "poetry" and not env.exists():
        creates = check_call(project.workspace_root, "poetry", "config", "virtualenvs.create")
        if creates.strip() == "false":
            raise StepFailed("poetry is set to install into the system's Python")
    if project.manager != "pip" and lock_is_stale(project):
        raise StepFailed(f"{project.manager}.lock is out of step with {project}, and must be updated first")


def works(env: Path) -> bool:
    python = env / "bin/python"
    return os.access(python, os.X_OK) and call(env, python, "-I", "-c", "").returncode == 0


def interpreter_of(launcher: Path) -> str | None:
    """The interpreter on a script's #! line."""
    if not os.path.isfile(launcher) or not os.access(launcher, os.R_OK):
        return None
    with launcher.open("rb") as stream:
        found = _INTERPRETER.match(stream.read(4096))
    return os.fsdecode(b"".join(found.groups(b""))) if found else None


def lost_interpreter(launcher: Path) -> str | None:
    """The interpreter that a file in bin/ needs, if that is gone."""
    if not launcher.exists():
        return os.path.realpath(launcher) if launcher.is_symlink() else None
    interpreter = interpreter_of(launcher)
    return None if interpreter is None or os.path.exists(interpreter) else interpreter


def can_start(launcher: Path) -> bool:
    return launcher.is_file() and os.access(launcher, os.X_OK) and not lost_interpreter(launcher)


def lock_is_stale(project: PythonProject) -> bool:
    # Older releases of uv lack `--check`, which means the same.
    check = ["lock", "--locked"] if project.manager == "uv" else ["check", "--lock"]
    done = call(project.workspace_root, project.manager, *check)
    output = done.stdout + done.stderr
    if done.returncode and not _STALE_LOCK.search(output):
        raise StepFailed(f"{project.manager} cannot check its lockfile:\n{last_lines(output, 8)}")
    return done.returncode != 0


def create(env: Path, python: str = "python3", *, with_pip: bool = True) -> None:
    check_call(env.parent, python, "-m", "venv", *([] if with_pip else ["--without-pip"]), env)
    hide_from_git(env)


def hide_from_git(env: Path) -> None:
    if not os.path.lexists(env / ".gitignore"):
        (env / ".gitignore").write_text("*\n")


def install(project: PythonProject, env: Path, wanted: Collection[Declaration]) -> str:
    """Installs the sections that declare these, and removes nothing. Returns the command, for the notes."""
    sections = sorted({(each.kind, each.section) for each in wanted} - {("main", "")})
    python = env / "bin/python"
    if project.manager == "uv":
        words = ["sync", "--locked", "--inexact", *(f"--{kind}={name}" for kind, name in sections)]
        # Left to choose, uv deletes an environment whose Python is not the one that it prefers.
        check_call(project.folder, "uv", *words, env={"UV_PYTHON": str(python)} if env.exists() else {})
    elif project.manager == "poetry":
        words = poetry_install(project, env, sections)
        check_call(project.folder, "poetry", *words)
    else:
        words = ["install", *(word for kind, name in sections if kind == "file" for word in ("-r", name))]
        if "uv" in table(project.pyproject, "tool") and shutil.which("uv"):
            # Only uv reads the indexes and sources that are set there. `uv sync` would write a lockfile.
            words += ["-r", "pyproject.toml", *(f"--{kind}={name}" for kind, name in sections if kind != "file")]
            if not env.exists():
                create(env, with_pip=False)
            check_call(project.folder, "uv", "pip", *words, "--python", python)
            return " ".join(["uv", "pip", *words])
        if any(each.kind != "file" for each in wanted):
            chosen = {("main", ""), *(section for section in sections if section[0] != "file")}
            words += [each.requirement for each in project.declared if (each.kind, each.section) in chosen]
        return pip(project, env, *words)
    return " ".join([project.manager, *words])


def poetry_install(project: PythonProject, env: Path, sections: Collection[tuple[str, str]] = ()) -> list[str]:
    """Returns poetry's arguments. Poetry 1 removes every extra that they leave out, so they name those installed."""
    extras = [each for each in project.direct if each.kind == "extra"]
    if extras and (installed := Installed.from_files(env)) and poetry_major(project) == "1":
        lacking = {each.section for each in extras if each.name not in installed.versions}
        sections = {*sections, *((each.kind, each.section) for each in extras if each.section not in lacking)}
    options = {"extra": "extras", "group": "with"}
    return ["install", "--no-interaction", *(f"--{options[kind]}={name}" for kind, name in sorted(sections))]


def poetry_major(project: PythonProject) -> str:
    version = re.search(r"\d+", check_call(project.workspace_root, "poetry", "--version"))
    return version[0] if version else ""


def pip(project: PythonProject, env: Path, *words: str) -> str:
    """Runs pip in the environment, having made either if need be. Returns the command, for the notes."""
    python = env / "bin/python"
    if not env.exists():
        create(env)
    has_pip = call(env, python, "-IBc", "import pip").returncode == 0
    # uv makes its environments without pip.
    if not has_pip and shutil.which("uv") and "\nuv =" in text_of(env / "pyvenv.cfg"):
        check_call(project.folder, "uv", "pip", *words, "--python", python)
        return " ".join(["uv", "pip", *words])
    if not has_pip:
        check_call(env, python, "-Im", "ensurepip")
    check_call(project.folder, python, "-Im", "pip", "--disable-pip-version-check", "--no-input", *words)
    return " ".join(["pip", *words])
