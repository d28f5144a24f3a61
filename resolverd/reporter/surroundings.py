"""Describes how a command was run. The daemon has another folder, PATH and variables, and the checkup needs these."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolverd.redact import without_homes

# They choose a tool or where it looks, and hold no secret.
_VARIABLES = (
    *("NODE_ENV", "NODE_OPTIONS", "NODE_PATH", "HUSKY", "HOST", "ELECTRON_RUN_AS_NODE"),
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "UV_PROJECT_ENVIRONMENT"),
    *("CARGO_TARGET_DIR", "RUSTC_WRAPPER", "GOROOT", "GOFLAGS", "JAVA_HOME", "GIT_DIR"),
)
_LONGEST = 4000


def surroundings_of(argv: Sequence[str], code: int, cwd: Path, repo: Path) -> dict[str, Any]:
    variables = {name: without_homes(os.environ[name][:_LONGEST]) for name in _VARIABLES if os.environ.get(name)}
    program = shutil.which(argv[0])
    facts = {
        "cwd": str(cwd.relative_to(repo)),
        "exit_code": code,
        "program": program and without_homes(os.path.abspath(program)),
        "node_version": _node_version() if any((each / "package.json").exists() for each in (cwd, repo)) else "",
        "python": (python := shutil.which("python") or shutil.which("python3")) and without_homes(python),
        "is_root": os.geteuid() == 0,
        "variables": variables,
        "variable_names": " ".join(sorted(os.environ))[:_LONGEST],
    }
    return {key: value for key, value in facts.items() if value}


def _node_version() -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(["node", "--version"], capture_output=True, text=True, errors="replace", timeout=5)
        return done.stdout.strip()[:40]
    return ""
