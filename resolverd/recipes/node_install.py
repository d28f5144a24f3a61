"""A Node dependency that is declared and locked, but not installed."""

import re

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared import node_import
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_builds import build, is_unbuilt
from resolverd.recipes.shared.node_commands import provides
from resolverd.recipes.shared.node_import import Dependency, Import
from resolverd.recipes.shared.node_modules import install, locked_version, require_safe_install
from resolverd.recipes.shared.node_project import NAME, package_of, packages, projects_of

_LISTED = re.compile(rf"missing: ({NAME})@.{{1,200}}, required by")
_COMMAND = re.compile(
    r"""(?:sh: (?:line )?(?:\d+: )?([\w.-]{1,100}): (?:command )?not found"""
    r"""|command not found: ([\w.-]{1,100})|Command "([\w.-]{1,100})" not found)"""
)
_NOTHING_INSTALLED = re.compile(r"node_modules missing|find the node_modules state file|doesn't seem to have been inst")


def when(ctx: RecipeContext) -> None:
    dependencies, command = _diagnose(ctx)
    missing = [each for each in dependencies if not _is_installed(each, command)]
    if not missing:
        raise OtherFault(f"{dependencies[0].name} is installed already")
    for importer, declarer, name in missing:
        if name in declarer.declared:
            locked_version(declarer, name)
        elif not (lock := declarer.project.lock).lists(name):
            raise StepFailed(f"{name}, which {importer} declares, is not in {lock.file.name}")
    for project in projects_of(each.declarer for each in missing):
        require_safe_install(project)


def run(ctx: RecipeContext) -> str:
    dependencies, command = _diagnose(ctx)
    missing = [each for each in dependencies if not _is_installed(each, command)]
    notes = [install(project) for project in projects_of(each.declarer for each in missing)]
    if Import.from_report(ctx):
        # Linking a workspace package is not enough for the import to work.
        members = filter(None, (each.declarer.source_of(each.name) for each in missing))
        notes += [build(each) for each in members if is_unbuilt(each)]
    return " ".join(notes)


def verify(ctx: RecipeContext) -> None:
    dependencies, command = _diagnose(ctx)
    for each in dependencies:
        if not _is_installed(each, command):
            raise StepFailed(f"{command or each.name} is not installed for {each.importer}")
        if failed := Import.from_report(ctx):
            failed.verify(each.importer)


def _is_installed(dependency: Dependency, command: str) -> bool:
    importer, declarer, name = dependency
    if not importer.installed(name):
        return False
    if command and importer.pnp:
        return call(declarer.folder, "yarn", "bin", command).returncode == 0
    return not command or bool(importer.binary(command))


def _diagnose(ctx: RecipeContext) -> tuple[list[Dependency], str]:
    """The dependencies that the error is about, and the command that was not found, if any."""
    if failed := Import.from_report(ctx):
        name = failed.require_name()
        if (importer := node_import.installed_importer(ctx, name)) and (holder := package_of(ctx, importer.folder)):
            return [Dependency(importer, holder, name)], ""
        types = ["@types/" + name.lstrip("@").replace("/", "__")] if failed.is_from_tsc else []
        return node_import.find_dependencies(ctx, name, *types, ignoring=failed.spec), ""
    if listed := _LISTED.findall(ctx.text):
        declared = node_import.declared_anywhere(ctx, listed)
        if unknown := set(listed) - {each.name for each in declared}:
            raise StepFailed(f"{min(unknown)} is not declared in any package.json")
        return declared, ""
    importer = node_import.failing_package(ctx)
    declarers = importer.with_parents if importer else packages(ctx)
    if found := _COMMAND.search(ctx.text):
        command = found[found.lastindex or 0]
        declared = [Dependency(importer or each, each, name) for each in declarers for name in each.declared]
        if providers := [each for each in declared if provides(each.declarer, each.name, command)]:
            return providers, command
        raise OtherFault(f"no package that is declared here is known to provide the command {command}")
    required = [Dependency(each, each, name) for each in declarers for name in each.required]
    if required and _NOTHING_INSTALLED.search(ctx.text):
        return required, ""
    raise OtherFault("the error names no package or command that a package.json declares")
