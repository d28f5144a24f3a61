"""Finds a Python project's virtual environments from files alone, since the repo may not be trusted yet."""

import base64
import contextlib
import glob
import hashlib
import os
import sys
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from resolverd.fixes.workspace.projects import has_any, project_folders
from resolverd.recipes.shared.python_env import ENV_NAMES
from resolverd.recipes.shared.python_project import table
from resolverd.util.text import text_of

# Those of tox and nox are left out: they hold an installed copy of the project, which a fix would not reach.
_MARKERS = ("*/pyvenv.cfg", ".direnv/*/pyvenv.cfg", ".venvs/*/pyvenv.cfg")


def environments_in(folder: Path) -> list[Path]:
    """Returns those in the project's folder, with the usual names first."""
    marked = (path for marker in _MARKERS for path in sorted(glob.glob(marker, root_dir=folder, include_hidden=True)))
    names = dict.fromkeys([*ENV_NAMES, *map(os.path.dirname, marked)])
    return [folder / name for name in names if os.path.exists(folder / name / "bin/python")]


def outside_environments(root: Path, variables: Mapping[str, str]) -> dict[str, Path]:
    """Returns the environments that are kept outside their projects, by the place of each one's copy."""
    found = ((folder / ".venv", outside_environment(folder, variables)) for folder in project_folders(root))
    return {os.path.relpath(place, root): environment for place, environment in found if environment}


def outside_environment(folder: Path, variables: Mapping[str, str]) -> Path | None:
    if has_any(folder, ".venv"):
        return None
    if has_any(folder, "uv.lock"):
        named = Path(variables.get("UV_PROJECT_ENVIRONMENT", ""))
        return named if named.is_absolute() and has_any(named, "pyvenv.cfg") else None
    return _poetrys(folder, variables) if _uses_poetry(folder) else None


def _uses_poetry(folder: Path) -> bool:
    return has_any(folder, "poetry.lock") or bool(table(toml_of(folder / "pyproject.toml"), "tool", "poetry"))


def toml_of(file: Path) -> dict[str, Any]:
    """A file that is not valid counts as empty, since that may be the very fault to fix."""
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(text_of(file))
    return {}


def _poetrys(folder: Path, variables: Mapping[str, str]) -> Path | None:
    """Poetry names an environment NAME-HASH-pyVERSION, where the hash is that of the project's path."""
    key = base64.urlsafe_b64encode(hashlib.sha256(os.fsencode(os.path.realpath(folder))).digest()).decode()[:8]
    store = _poetrys_store(folder, variables)
    chosen = toml_of(store / "envs.toml")
    version = next((table(chosen, name).get("minor") for name in chosen if name.endswith(key)), None)
    found = [each.parent for each in store.glob(f"*-{key}-py{version or '*'}/pyvenv.cfg")]
    return max(found, key=os.path.getmtime, default=None)


def _poetrys_store(folder: Path, variables: Mapping[str, str]) -> Path:
    home = variables.get("HOME", "/")
    is_mac = sys.platform == "darwin"
    configs = variables.get("XDG_CONFIG_HOME") or f"{home}/{'Library/Application Support' if is_mac else '.config'}"
    caches = variables.get("XDG_CACHE_HOME") or f"{home}/{'Library/Caches' if is_mac else '.cache'}"
    own = Path(variables.get("POETRY_CONFIG_DIR") or f"{configs}/pypoetry", "config.toml")
    files = [toml_of(folder / "poetry.toml"), toml_of(own)]

    def setting(*keys: str) -> str | None:
        in_files = (table(each, *keys[:-1]).get(keys[-1]) for each in files)
        variable = variables.get("_".join(("poetry", *keys)).upper().replace("-", "_"))
        return next((str(value) for value in (variable, *in_files) if value), None)

    cache = setting("cache-dir") or f"{caches}/pypoetry"
    path = (setting("virtualenvs", "path") or "{cache-dir}/virtualenvs").replace("{cache-dir}", cache)
    return folder / (home + path[1:] if path.startswith("~/") else path)
