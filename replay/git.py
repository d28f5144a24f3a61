import os
import subprocess
from pathlib import Path

# The user's own settings could sign a commit, run a hook or change the form of a diff.
_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class SetupError(Exception):
    """A case could not be set up, which says nothing about resolverd."""


def git(folder: Path, *args: str | Path) -> bytes:
    author = ("-c", "user.name=Replay", "-c", "user.email=replay@example.com")
    done = subprocess.run(["git", "-C", folder, *author, *args], env=_ENV, capture_output=True, check=False)
    if done.returncode:
        raise SetupError(f"git {args[0]} failed in {folder}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def paths(folder: Path, command: str, *args: str) -> list[str]:
    return [os.fsdecode(name) for name in git(folder, command, "-z", *args).split(b"\0") if name]
