"""What checks need in a workspace besides the snapshot, and the variables that make them test its code."""

import glob
import os
from collections.abc import Container, Iterable, Mapping
from pathlib import Path

from resolverd.fixes.workspace.checkout import DEPENDENCY_FOLDERS, Checkout
from resolverd.fixes.workspace.environments import environments_in
from resolverd.fixes.workspace.projects import project_folders
from resolverd.fixes.workspace.trees import SUBMODULE
from resolverd.util.spelling import as_on_disk
from resolverd.util.text import text_of
from resolverd.util.worktrees import main_checkout, worktrees_of

# .resolverd is here for repos that keep their hook out of git.
_NAMES = DEPENDENCY_FOLDERS | {"vendor", ".yarn", ".pnp.cjs", ".pnp.loader.mjs", ".resolverd"}


def list_ignored(checkout: Checkout) -> list[str]:
    """Returns the ignored files and folders. Git does not go into such a folder, so its size costs nothing."""
    listed = checkout.trees.git.paths("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return [path.rstrip("/") for path in listed]


def find_dependencies(checkout: Checkout, ignored: Iterable[str]) -> list[str]:
    """Returns the folders of installed packages, wherever they are, and the submodules."""
    git, root = checkout.trees.git, checkout.path
    found = [path for path in ignored if _is_dependency(root, path)]
    # These may not be ignored, or only by a .gitignore inside them.
    environments = (os.path.relpath(each, root) for folder in project_folders(root) for each in environments_in(folder))
    unlisted = {*DEPENDENCY_FOLDERS, *environments}.difference(found)
    found += [path for path in unlisted if (root / path).is_dir() and not git("ls-files", "--", path)]
    if (root / ".gitmodules").exists():
        staged = git.paths("ls-files", "-z", "--stage")
        found += [line.split("\t", 1)[1] for line in staged if line.startswith(f"{SUBMODULE:o} ")]
    return outermost(found)


def expand(root: Path, patterns: Iterable[str]) -> list[str]:
    """Returns the checkout's paths that match. Those in a worktree nested in it are not its own."""
    matches = (glob.glob(pattern, root_dir=root, recursive=True, include_hidden=True) for pattern in patterns)
    paths = {os.path.normpath(path) for found in matches for path in found}
    nested = [tree for tree in worktrees_of(main_checkout(root) or root) if root in tree.parents] if paths else []
    own = (path for path in paths if not any(map((root / path).is_relative_to, nested)))
    return outermost(path for path in own if path.split("/")[0] not in (".", ".git"))


def outermost(paths: Iterable[str]) -> list[str]:
    kept: dict[str, None] = {}
    for path in sorted(set(paths), key=len):
        if not is_under(path, kept):
            kept[path] = None
    return list(kept)


def is_under(path: str, places: Container[str]) -> bool:
    """Whether the path is one of those, or inside one."""
    return path in places or any(str(parent) in places for parent in Path(path).parents)


def variables_for(workspace: Path, seen_at: Path, root: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that keep an activated .venv, or an editable install, from leading back to the checkout."""

    def moved(name: str) -> list[str]:
        entries = [as_on_disk(entry) for entry in given.get(name, "").split(os.pathsep) if entry]
        copies = [workspace / entry.relative_to(root) if entry.is_relative_to(root) else entry for entry in entries]
        return [
            str(copy if seen_at != root and copy.exists() else entry)
            for copy, entry in zip(copies, entries, strict=True)
        ]

    imports = moved("PYTHONPATH")
    if any((workspace / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        is_in_src = (workspace / "src").is_dir() and not (workspace / "src/__init__.py").exists()
        imports.insert(0, str(seen_at / "src" if is_in_src else seen_at))
    variables = {"PATH": os.pathsep.join(moved("PATH")), "PYTHONPATH": os.pathsep.join(imports)}
    return {name: value for name, value in variables.items() if value} | _own_folders(workspace, seen_at, given)


def _own_folders(workspace: Path, seen_at: Path, given: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that keep tools from installing or building in a folder that the checkout uses too."""
    variables = {"PWD": str(seen_at), "POETRY_VIRTUALENVS_IN_PROJECT": "true"}
    if os.path.isabs(given.get("UV_PROJECT_ENVIRONMENT", "")):
        variables["UV_PROJECT_ENVIRONMENT"] = ".venv"
    # In a target folder that both share, cargo takes what it built from one for a build of the other.
    if (workspace / "Cargo.toml").exists() and "target-dir" not in text_of(workspace / ".cargo/config.toml"):
        variables["CARGO_TARGET_DIR"] = str(seen_at / "target")
    return variables


def _is_dependency(root: Path, path: str) -> bool:
    named = not _NAMES.isdisjoint(path.split("/")) or path.endswith(".egg-info")
    return named or (root / path / "pyvenv.cfg").exists()
