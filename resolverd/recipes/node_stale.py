"""A package that is installed at another version than the lockfile's, as after a pull or a change of branch."""

import re

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import NAME, Package, call, owner, packages, projects_of
from resolverd.recipes.node_import import Import, importers, origin
from resolverd.recipes.node_tree import install, locked_version, need_safe_install
from resolverd.util.text import text_of

_INVALID = re.compile(rf"invalid: ({NAME})@")
_NOT_CALLABLE = re.compile(r"([\w$]{1,200})\)? is not a (?:function|constructor)")
_HAS_FUNCTION = """
const [spec, member] = process.argv.slice(1);
const found = await import(spec);
process.exit([found, found.default].some((each) => typeof each?.[member] === 'function') ? 0 : 1);
"""


def when(case: RecipeContext) -> None:
    stale = _stale(case)
    if not stale:
        raise StepFailed(f"{_suspects(case)[0][2]} is installed at the version that the lockfile pins")
    for project in projects_of(declarer for declarer, _ in stale):
        need_safe_install(project)


def run(case: RecipeContext) -> str:
    stale = _stale(case)
    projects = projects_of(declarer for declarer, _ in stale)
    return " ".join([*(f"{fault}." for _, fault in stale), *map(install, projects)])


def verify(case: RecipeContext) -> None:
    if stale := _stale(case):
        raise StepFailed(stale[0][1])
    wanted = Import.of(case)
    if not wanted and (called := _NOT_CALLABLE.search(case.text)):
        if all(importer.node(_HAS_FUNCTION, name, called[1]).returncode for importer, _, name in _suspects(case)):
            raise StepFailed(f"no package that the failing file imports has a function {called[1]}")
        return
    for importer, declarer, name in _suspects(case):
        if wanted:
            wanted.check(importer)
        elif call(declarer.folder, "npm", "ls", "--depth=0", "--", name).returncode:
            raise StepFailed(f"`npm ls` still finds fault with {name}")


def _suspects(case: RecipeContext) -> list[tuple[Package, Package, str]]:
    if wanted := Import.of(case):
        if not wanted.name:
            raise StepFailed(f"{wanted.spec} is a path or an alias, not a package")
        return importers(case, wanted.name, but=wanted.spec)
    if _NOT_CALLABLE.search(case.text):
        return _imported_by_the_caller(case)
    named = dict.fromkeys(_INVALID.findall(case.text))
    found = [(each, each, name) for each in packages(case) for name in named if name in each.declared]
    if not found:
        raise StepFailed("the error names no package that a package.json declares")
    return found


def _imported_by_the_caller(case: RecipeContext) -> list[tuple[Package, Package, str]]:
    """A call to what an old version lacks names no package, but its file does."""
    source = origin(case)
    if not source or not (importer := owner(case, source)):
        raise StepFailed("the error names no file of a Node package")
    imported = set(re.findall(rf"""(?:from |require\(|import\()['"]({NAME})['"]""", text_of(source)))
    above = importer.with_those_above()
    if not (found := [(importer, each, name) for each in above for name in each.declared if name in imported]):
        raise StepFailed(f"{source.relative_to(case.root)} imports no declared package")
    return found


def _stale(case: RecipeContext) -> list[tuple[Package, str]]:
    found = []
    for importer, declarer, name in _suspects(case):
        if not (manifest := importer.installed(name)):
            raise StepFailed(f"{name} is not installed at all")
        if (pinned := locked_version(declarer, name)) and manifest.get("version", pinned) != pinned:
            found.append((declarer, f"Found {name} {manifest.get('version')} where the lockfile has {pinned}"))
    return found
