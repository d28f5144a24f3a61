"""A path that is missing because the submodule that holds it was never checked out."""

import os
import posixpath
import re

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.outside import in_repo, must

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


def when(case: RecipeContext) -> None:
    wanted = _wanted(case)
    if not (absent := _absent(case, wanted)):
        raise StepFailed(f"the submodule {', '.join(wanted)} is checked out already, and is left as it is")
    for path in absent:
        folder = case.root / path
        if folder.resolve() != folder or (folder.exists() and any(folder.iterdir())):
            raise StepFailed(f"{path} is not an empty folder, and what is there may be somebody's work")
        if _setting(case, path, "update") == "none":
            raise StepFailed(f"the submodule {path} is set to `update = none`")
        if not _setting(case, path, "url").startswith(("https://", "./", "../", "/", "file://")):
            raise StepFailed(f"the submodule {path} has no https or local URL, so fetching it is left to you")


def run(case: RecipeContext) -> str:
    absent = _absent(case, _wanted(case))
    settings = [word for each in _REFUSED for word in ("-c", each)]
    update = ["submodule", "update", "--init", "--recursive", "--checkout"]
    must(["git", "--literal-pathspecs", *settings, *update, "--", *absent], case.root)
    return f"Checked out the submodule {', '.join(absent)} at the commit that the repo records."


def verify(case: RecipeContext) -> None:
    wanted = _wanted(case)
    if absent := _absent(case, wanted):
        raise StepFailed(f"the submodule {', '.join(absent)} is not checked out")
    for submodule, paths in wanted.items():
        for path in paths:
            if not any(os.path.isfile(f"{case.root / path}{ending}") for ending in _IMPLIED_ENDINGS) and not (
                (case.root / path).is_dir() and any((case.root / path).iterdir())
            ):
                raise StepFailed(f"the submodule {submodule} is checked out, but has no {path}")


def _wanted(case: RecipeContext) -> dict[str, list[str]]:
    """Each submodule that the error misses something in, and what it misses."""
    staged = os.fsdecode(case.git("ls-files", "-z", "--stage").stdout).split("\0")
    submodules = [line.partition("\t")[2] for line in staged if line.startswith("160000 ")]
    mentions = [path for pattern in _MISSING for path in pattern.findall(case.text)]
    mentions += [f"{folder}/CMakeLists.txt" for folder in _NO_CMAKE_LISTS.findall(case.text)]
    mentions += [module.replace(".", "/") for module in _PYTHON_MODULE.findall(case.text)]
    wanted: dict[str, list[str]] = {}
    for mention in dict.fromkeys(mentions):
        if (path := in_repo(case, mention)) is None:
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
            wanted.setdefault(submodule, []).append(path)
    if not wanted:
        raise StepFailed("the missing path is not in a submodule")
    return wanted


def _absent(case: RecipeContext, wanted: dict[str, list[str]]) -> list[str]:
    return [path for path in wanted if not (case.root / path / ".git").exists()]


def _setting(case: RecipeContext, path: str, key: str) -> str:
    """The checkout's own config outranks .gitmodules, as it does for git."""
    listed = os.fsdecode(case.git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$").stdout)
    for name, _, value in (entry.partition("\n") for entry in listed.split("\0")):
        if value == path:
            setting = f"{name.removesuffix('.path')}.{key}"
            found = case.git("config", setting).stdout or case.git("config", "--file", ".gitmodules", setting).stdout
            return os.fsdecode(found).strip()
    raise StepFailed(f"{path} has no entry in .gitmodules")
