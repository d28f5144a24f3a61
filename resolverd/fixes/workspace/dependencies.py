"""What checks need in a workspace besides the snapshot, and the variables that make them test its code."""

import glob
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from resolverd.fixes.workspace.checkout import DEPENDENCY_FOLDERS, Checkout
from resolverd.fixes.workspace.trees import SUBMODULE

# .resolverd is here for repos that keep their hook out of git.
_NAMES = DEPENDENCY_FOLDERS | {"vendor", ".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".resolverd"}


def find_dependencies(checkout: Checkout) -> list[str]:
    """Installed packages wherever they lie, and the submodules as the user has them."""
    git, live = checkout.trees.git, checkout.path
    ignored = git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    found = [path.rstrip("/") for path in ignored if _is_dependency(live, path.rstrip("/"))]
    found += [name for name in DEPENDENCY_FOLDERS if (live / name).is_dir() and not git("ls-files", "--", name)]
    if (live / ".gitmodules").exists():
        staged = git.paths("ls-files", "-z", "--stage")
        found += [line.split("\t", 1)[1] for line in staged if line.startswith(f"{SUBMODULE:o} ")]
    return outermost(found)


def expand(live: Path, patterns: Iterable[str]) -> list[str]:
    matches = (glob.glob(pattern, root_dir=live, recursive=True, include_hidden=True) for pattern in patterns)
    paths = {os.path.normpath(path) for found in matches for path in found}
    return outermost(path for path in paths if path.split("/")[0] not in (".", ".git"))


def outermost(paths: Iterable[str]) -> list[str]:
    kept: dict[str, None] = {}
    for path in sorted(set(paths), key=len):
        if not any(str(parent) in kept for parent in Path(path).parents):
            kept[path] = None
    return list(kept)


def variables_for(workspace: Path, live: Path, given: Mapping[str, str]) -> dict[str, str]:
    """An activated .venv on PATH, or an editable install in an environment elsewhere, leads back to the live code."""

    def moved(name: str) -> list[str]:
        entries = [Path(entry) for entry in given.get(name, "").split(os.pathsep) if entry]
        ours = [workspace / entry.relative_to(live) if entry.is_relative_to(live) else entry for entry in entries]
        return [str(our if our.exists() else theirs) for our, theirs in zip(ours, entries, strict=True)]

    imports = moved("PYTHONPATH")
    if any((workspace / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        source = workspace / "src"
        imports.insert(0, str(source if source.is_dir() and not (source / "__init__.py").exists() else workspace))
    variables = {"PATH": os.pathsep.join(moved("PATH")), "PYTHONPATH": os.pathsep.join(imports)}
    return {name: value for name, value in variables.items() if value} | {"PWD": str(workspace)}


def _is_dependency(live: Path, path: str) -> bool:
    named = not _NAMES.isdisjoint(path.split("/")) or path.endswith(".egg-info")
    return named or (live / path / "pyvenv.cfg").exists()
