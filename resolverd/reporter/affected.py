"""The files and modules that an error's text names."""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from resolverd.reporter.detect import MCP_TOOL

_EXTENSIONS = r"py|[cm]?[jt]sx?|vue|svelte|go|rs|rb|java|kt|cs|php|swift|c|cc|cpp|h|sh|sql|json|ya?ml|toml|s?css|prisma"
_PATH = re.compile(
    rf"(?<![\w./@~+\[\]:-])(?:file://)?((?:[A-Za-z]:)?[\w./@~+\[\]-]{{1,300}}\.(?:{_EXTENSIONS}))(?![\w/-])"
)
_NOT_THE_PROJECTS = re.compile(r"node_modules/|-packages/|/lib/python|^internal/|^/usr/|^(?:Node|Next|Vue)\.js$")
_MISSING = re.compile(
    r"""(?:find module|find package|resolve(?: import)?|module named) ['"]([\w@][\w@./-]{0,200})['"]"""
)
_PLAIN = {"index", "main", "__init__", "__main__"}
_MOST = 30


def files_in(text: str, given: Iterable[str], repo: Path, cwd: Path) -> list[str]:
    """Relative to the repo, where they lie in it."""
    # The root is set aside first, since it may hold spaces and other characters that end a path.
    text = text[:100_000].replace("\\", "/").replace(f"{repo}/", "/+root+/")
    named = [path.replace("/+root+/", f"{repo}/") for path in _PATH.findall(text)[:500]]
    paths = (_in_repo(path, repo, cwd) for path in (*given, *named) if not _NOT_THE_PROJECTS.search(path))
    return list(dict.fromkeys(paths))[:_MOST]


def modules_in(text: str, given: Iterable[str], files: Sequence[str]) -> list[str]:
    stems = (posixpath.splitext(path)[0].split("/")[-2:] for path in files[:10])
    own = (parts[0] if parts[-1] in _PLAIN else parts[-1] for parts in stems)
    text = text[:100_000]
    return list(dict.fromkeys([*given, *MCP_TOOL.findall(text), *_MISSING.findall(text), *own]))[:_MOST]


def _in_repo(path: str, repo: Path, cwd: Path) -> str:
    full = Path(os.path.normpath(cwd / os.path.expanduser(path)))
    is_ours = full.is_relative_to(repo) and (os.path.isabs(path) or path.startswith(("~", ".")) or os.path.exists(full))
    return str(full.relative_to(repo)) if is_ours else posixpath.normpath(path)
