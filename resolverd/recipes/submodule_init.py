"""A path that is missing because the submodule that holds it was never checked out."""

import os
import posixpath
import re
from collections.abc import Iterable

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import check_call

_BARE = r"(?<![^\s'\"`])([^\s'\"`:]{1,500})"
_MISSING = (
    re.compile(_BARE + r"'?: (?:\[Errno 2\] )?(?:No such file|not found)"),
    re.compile(r"(?:[Nn]o such file or directory(?::|, \w{1,20})|Cannot find module|Can't resolve) '([^'\n]{1,500})'"),
    re.compile(r"can't open file '([^'\n]{1,500})'"),
    re.compile(r"Cannot find source file:\s{1,20}(\S{1,500})"),
)
_NO_CMAKE_LISTS = re.compile(_BARE + r"\"?\s{1,20}does not (?:appear to )?contain (?:a )?CMakeLists\.txt")
_PYTHON_MODULE = re.compile(r"No module named '(\w[\w.]{0,200})'")
_IMPLIED_ENDINGS = ("", ".py", ".js", ".ts", ".tsx", ".json", "/index.js", "/index.ts", "/package.json")
# These would use the user's keys, or fetch code that anyone on the way could swap. Local paths are git's to allow.
_REFUSED = [f"protocol.{name}.allow=never" for name in ("ssh", "git", "http", "ext")]


def when(ctx: RecipeContext) -> None:
    missing = _missing_paths(ctx)
    if not (absent := absent_among(ctx, missing)):
        raise StepFailed(f"the submodule {', '.join(missing)} is checked out already, and is left as it is")
    require_safe_checkout(ctx, absent)


def require_safe_checkout(ctx: RecipeContext, absent: list[str]) -> None:
    for path in absent:
        folder = ctx.root / path
        if folder.resolve() != folder or (folder.exists() and any(folder.iterdir())):
            raise StepFailed(f"{path} is not an empty folder, and what is there may be somebody's work")
        if _setting(ctx, path, "update") == "none":
            raise StepFailed(f"the submodule {path} is set to `update = none`")
        if not _setting(ctx, path, "url").startswith(("https://", "./", "../", "/", "file://")):
            raise StepFailed(f"the submodule {path} has no https or local URL, so fetching it is left to you")


def run(ctx: RecipeContext) -> str:
    return check_out(ctx, absent_among(ctx, _missing_paths(ctx)))


def check_out(ctx: RecipeContext, absent: list[str]) -> str:
    settings = [word for each in _REFUSED for word in ("-c", each)]
    update = ["submodule", "update", "--init", "--recursive", "--checkout"]
    check_call(ctx.root, "git", "--literal-pathspecs", *settings, *update, "--", *absent)
    return f"Checked out the submodule {', '.join(absent)} at the commit that the repo records."


def verify(ctx: RecipeContext) -> None:
    missing = _missing_paths(ctx)
    if absent := absent_among(ctx, missing):
        raise StepFailed(f"the submodule {', '.join(absent)} is not checked out")
    for submodule, paths in missing.items():
        for path in paths:
            is_filled_folder = (ctx.root / path).is_dir() and any((ctx.root / path).iterdir())
            if not is_filled_folder and not any(os.path.isfile(f"{ctx.root / path}{end}") for end in _IMPLIED_ENDINGS):
                raise StepFailed(f"the submodule {submodule} is checked out, but has no {path}")


def _missing_paths(ctx: RecipeContext) -> dict[str, list[str]]:
    """The error's missing paths, by the submodule that would hold them."""
    submodules = submodules_of(ctx)
    mentions = [path for pattern in _MISSING for path in pattern.findall(ctx.text)]
    mentions += [f"{folder}/CMakeLists.txt" for folder in _NO_CMAKE_LISTS.findall(ctx.text)]
    mentions += [module.replace(".", "/") for module in _PYTHON_MODULE.findall(ctx.text)]
    missing: dict[str, list[str]] = {}
    for mention in dict.fromkeys(mentions):
        if (path := ctx.repo_path(mention)) is None:
            continue
        path = re.sub(r"^(?:\.\./)+", "", path)
        fits = {each: path for each in submodules if f"{path}/".startswith(f"{each}/")}
        if not fits and not mention.startswith("/"):
            # The command may have run in a sub-project.
            starts = [(each, each[: slash.start()]) for each in submodules for slash in re.finditer("/", each)]
            joined = [(each, posixpath.join(start, path)) for each, start in starts]
            fits = {each: full for each, full in joined if full.startswith(f"{each}/")}
        if len(fits) == 1:
            submodule, path = fits.popitem()
            missing.setdefault(submodule, []).append(path)
    if not missing:
        raise OtherFault("the missing path is not in a submodule")
    return missing


def submodules_of(ctx: RecipeContext) -> dict[str, str]:
    """By path, the commit that the repo records for each."""
    staged = ctx.git("ls-files", "-z", "--stage").stdout.split("\0")
    return {line.partition("\t")[2]: line.split()[1] for line in staged if line.startswith("160000 ")}


def absent_among(ctx: RecipeContext, submodules: Iterable[str]) -> list[str]:
    return [path for path in submodules if not (ctx.root / path / ".git").exists()]


def _setting(ctx: RecipeContext, path: str, key: str) -> str:
    """A submodule's setting. The checkout's own config outranks .gitmodules, as it does for git."""
    listed = ctx.git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").stdout
    for name, _, value in (entry.partition("\n") for entry in listed.split("\0")):
        if value == path:
            setting = f"{name.removesuffix('.path')}.{key}"
            found = ctx.git("config", setting).stdout or ctx.git("config", "--file", ".gitmodules", setting).stdout
            return found.strip()
    raise StepFailed(f"{path} has no entry in .gitmodules")
