"""The repo that a reporter is in, and the ones beside it."""

import configparser
import contextlib
import os
import re
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.util.gitdir import common_dir, git_dir
from resolverd.util.spelling import real_path
from resolverd.util.text import one_line
from resolverd.util.worktrees import main_checkout, repo_name

_NAME = re.compile(r"(?!\.$)(?!.*\.\.)[A-Za-z0-9._-]{1,255}")
_MOST_LISTED = 40


def repo_around(folder: Path) -> Path | None:
    folder = real_path(folder)
    return next((each for each in (folder, *folder.parents) if _is_repo(each)), None)


def source_of(cwd: Path) -> Path:
    """The reporter's own repo, or its folder if that is in no repo."""
    return repo_around(cwd) or real_path(cwd)


def siblings_of(source: Path) -> dict[str, Path]:
    """The repos beside the source, by name, and the source itself."""
    names = {repo_name(source)}
    for parent in _parents(source):
        with contextlib.suppress(OSError):
            names.update(os.listdir(parent))
    main = main_checkout(source)
    return {name: found for name in sorted(names) if _NAME.fullmatch(name) and (found := _find(name, source, main))}


def sibling_named(name: str, source: Path) -> Path:
    if not _NAME.fullmatch(name):
        why = f"{one_line(name, 80)!r} is not a repo's name; use letters, digits, '.', '_' and '-', and no '..'"
        raise target_error(why, source)
    if found := _find(name, source, main_checkout(source)):
        return found
    if not os.path.exists(place := source.parent / name):
        raise target_error(f"{place} does not exist; name a repo beside this one", source)
    raise target_error(f"{place} is not a git repo; name one that is", source)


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


def _find(name: str, source: Path, main: Path | None) -> Path | None:
    """The checkout that a name stands for. In a worktree of `main`, the repo's own name means that worktree."""
    places = (source.parent / name, *([main.parent / name] if main else []))
    found = [real_path(place) for place in places if _is_repo(place)]
    if main is None:
        return next(iter(found), None)
    if main in found or name == repo_name(source):
        return source
    # A worktree is often named after its task, which may well be the name of another repo.
    return min(found, key=lambda each: main_checkout(each) == main, default=None)


def _parents(source: Path) -> set[Path]:
    """The folders that hold siblings. Agents often work in a worktree elsewhere, so its main checkout counts too."""
    return {source.parent, (main_checkout(source) or source).parent}


def _is_repo(folder: Path) -> bool:
    try:
        return git_dir(folder) is not None
    except OSError:
        return False
