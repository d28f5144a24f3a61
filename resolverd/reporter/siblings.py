"""The repo that a reporter is in, and the ones beside it."""

import configparser
import contextlib
import os
import re
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.util.gitdir import common_dir, git_dir
from resolverd.util.text import one_line

_NAME = re.compile(r"(?!\.$)(?!.*\.\.)[A-Za-z0-9._-]{1,255}")
_MOST_LISTED = 40


def repo_around(folder: Path) -> Path | None:
    folder = Path(os.path.realpath(folder))
    return next((each for each in (folder, *folder.parents) if _is_repo(each)), None)


def source_of(cwd: Path) -> Path:
    """The reporter's own repo, or its folder if that is in no repo."""
    return repo_around(cwd) or cwd.resolve()


def siblings_of(source: Path) -> dict[str, Path]:
    """The repos beside the source, by name, and the source itself."""
    found: dict[str, Path] = {}
    for parent in _parents(source):
        with contextlib.suppress(OSError):
            for name in sorted(os.listdir(parent)):
                if name not in found and _NAME.fullmatch(name) and _is_repo(parent / name):
                    found[name] = Path(os.path.realpath(parent / name))
    return found


def sibling_named(name: str, source: Path) -> Path:
    if not _NAME.fullmatch(name):
        why = f"{one_line(name, 80)!r} is not a repo's name; use letters, digits, '.', '_' and '-', and no '..'"
        raise target_error(why, source)
    places = [parent / name for parent in _parents(source)]
    if found := next(filter(_is_repo, places), None):
        return Path(os.path.realpath(found))
    if not os.path.exists(places[0]):
        raise target_error(f"{places[0]} does not exist; name a repo beside this one", source)
    raise target_error(f"{places[0]} is not a git repo; name one that is", source)


def target_error(why: str, source: Path) -> UsageError:
    """An error about the target, which lists the repos that could be named."""
    names, error = list(siblings_of(source)), UsageError(why)
    more = f", and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
    error.details = [f"Available siblings: {', '.join(names[:_MOST_LISTED]) or 'none'}{more}"]
    return error


def remote_url(repo: Path) -> str:
    # It is read from the file, since running git in a stranger's repo can run that repo's code.
    config = configparser.ConfigParser(strict=False, allow_no_value=True, interpolation=None)
    with contextlib.suppress(OSError, configparser.Error):
        if own := git_dir(repo):
            lines = (common_dir(own) / "config").read_text("utf-8-sig", "replace").splitlines()
            config.read_string("\n".join(map(str.strip, lines)))
    remotes = sorted((name for name in config if name.startswith("remote ")), key=lambda name: "origin" not in name)
    return (config[remotes[0]].get("url") or "").strip('"') if remotes else ""


def _parents(source: Path) -> list[Path]:
    """The folders that hold siblings. Agents often work in a worktree elsewhere, so its main checkout counts too."""
    own = git_dir(source)
    shared = Path(os.path.realpath(common_dir(own))) if own else source
    return list(dict.fromkeys([source.parent, *([shared.parent.parent] if shared.name == ".git" else [])]))


def _is_repo(folder: Path) -> bool:
    try:
        return git_dir(folder) is not None
    except OSError:
        return False
