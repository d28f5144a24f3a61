"""The folders of a repo that may each hold a project, as `backend/` and `frontend/` do."""

import os
import re
from pathlib import Path

# What a build writes. A copy of it would be tested in place of the source that a fix edits.
OUTPUT_FOLDERS = {"dist", "build", "out", "output", "target", "obj", "lib", "es", "esm", "cjs", "umd", "bin", "site"}
_NO_PROJECT = re.compile(
    r"[._].*|docs?|website|examples?|samples?|demos?|templates?|playground|bench\w*|fuzz|tests?|e2e|fixtures|scripts"
    r"|tools|android|ios|node_modules|vendor|third.party|external|tmp"
)
_MANIFESTS = (
    *("package.json", "pyproject.toml", "setup.py", "requirements.txt", "manage.py"),
    *("Cargo.toml", "go.mod", "pom.xml", "build.gradle", "build.gradle.kts"),
)


def project_folders(root: Path) -> list[Path]:
    """Returns the root, then the folders directly in it that have a manifest and are neither examples nor repos."""
    names = sorted(name for name in os.listdir(root) if name not in OUTPUT_FOLDERS and not _NO_PROJECT.fullmatch(name))
    folders = (root / name for name in names if os.path.isdir(root / name) and not os.path.islink(root / name))
    return [root, *(each for each in folders if has_any(each, *_MANIFESTS) and not has_any(each, ".git"))]


def has_any(folder: Path, *names: str) -> bool:
    return any(os.path.exists(folder / name) for name in names)
