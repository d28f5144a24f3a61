"""A package that is installed at another version than the lockfile's, as after a pull or a change of branch."""

import re

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_drift import dependency_drift
from resolverd.recipes.shared.node_import import Dependency, Import, declared_anywhere, failing_path, find_dependencies
from resolverd.recipes.shared.node_modules import install, locked_version, require_safe_install
from resolverd.recipes.shared.node_project import NAME, NodePackage, package_of, projects_of
from resolverd.util.text import text_of

_INVALID = re.compile(rf"invalid: ({NAME})@")
_NOT_CALLABLE = re.compile(r"([\w$]{1,200})\)? is not a (?:function|constructor)")
_HAS_FUNCTION = """
const [spec, member] = process.argv.slice(1);
const found = await import(spec);
process.exit([found, found.default].some((each) => typeof each?.[member] === 'function') ? 0 : 1);
"""


def when(ctx: RecipeContext) -> None:
    stale = _stale(ctx)
    if not stale:
        raise OtherFault(f"{_candidates(ctx)[0].name} is installed at the version that the lockfile pins")
    for project in projects_of(declarer for declarer, _ in stale):
        require_safe_install(project)


def run(ctx: RecipeContext) -> str:
    stale = _stale(ctx)
    projects = projects_of(declarer for declarer, _ in stale)
    return " ".join([*(f"{mismatch}." for _, mismatch in stale), *map(install, projects)])


def verify(ctx: RecipeContext) -> None:
    if stale := _stale(ctx):
        raise StepFailed(stale[0][1])
    failed = Import.from_report(ctx)
    if not failed and (called := _NOT_CALLABLE.search(ctx.text)):
        if all(importer.run_node(_HAS_FUNCTION, name, called[1]).returncode for importer, _, name in _candidates(ctx)):
            raise StepFailed(f"no package that the failing file imports has a function {called[1]}")
        return
    for importer, declarer, name in _candidates(ctx):
        if failed:
            failed.verify(importer)
        elif call(declarer.folder, "npm", "ls", "--depth=0", "--", name).returncode:
            raise StepFailed(f"`npm ls` still finds fault with {name}")


def _candidates(ctx: RecipeContext) -> list[Dependency]:
    if failed := Import.from_report(ctx):
        return find_dependencies(ctx, failed.require_name(), ignoring=failed.spec)
    if _NOT_CALLABLE.search(ctx.text):
        return _imported_by_the_caller(ctx)
    if found := declared_anywhere(ctx, dict.fromkeys(_INVALID.findall(ctx.text))):
        return found
    raise OtherFault("the error names no package that a package.json declares")


def _imported_by_the_caller(ctx: RecipeContext) -> list[Dependency]:
    """The packages that the failing file imports, since a call to a missing function names no package."""
    source = failing_path(ctx)
    if not source or not (importer := package_of(ctx, source)):
        raise OtherFault("the error names no file of a Node package")
    imported = set(re.findall(rf"""(?:from |require\(|import\()['"]({NAME})['"]""", text_of(source)))
    declared = [Dependency(importer, each, name) for each in importer.with_parents for name in each.declared]
    if not (found := [each for each in declared if each.name in imported]):
        raise OtherFault(f"{ctx.relative(source)} imports no declared package")
    return found


def _stale(ctx: RecipeContext) -> list[tuple[NodePackage, str]]:
    found = []
    for importer, declarer, name in _candidates(ctx):
        drift = dependency_drift(importer, declarer, name)
        if drift and not drift.installed:
            raise OtherFault(f"{name} is not installed at all")
        if locked_version(declarer, name) and drift:
            found.append((declarer, str(drift)))
    return found
