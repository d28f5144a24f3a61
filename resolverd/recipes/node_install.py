"""A Node dependency that is declared and locked, but not installed."""

import re
from dataclasses import dataclass

from resolverd.recipes import workspace_build
from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import NAME, Package, call, owner, packages, projects_of
from resolverd.recipes.node_import import Import, asking_dependency, importers, origin_package
from resolverd.recipes.node_tree import install, locked_version, need_safe_install

_LISTED = re.compile(rf"missing: ({NAME})@.{{1,200}}, required by")
_COMMAND = re.compile(
    r"""(?:sh: (?:line )?(?:\d+: )?([\w.-]{1,100}): (?:command )?not found"""
    r"""|command not found: ([\w.-]{1,100})|Command "([\w.-]{1,100})" not found)"""
)
_NOTHING_INSTALLED = re.compile(r"node_modules missing|find the node_modules state file|doesn't seem to have been inst")
# Of the lockfiles we read only npm's for the commands that a package brings; these are not named after theirs.
_PROVIDERS = {
    "tsc": "typescript",
    "ng": "@angular/cli",
    "nest": "@nestjs/cli",
    "playwright": "@playwright/test",
    "biome": "@biomejs/biome",
    "svelte-kit": "@sveltejs/kit",
    "vue-cli-service": "@vue/cli-service",
    "changeset": "@changesets/cli",
    "run-p": "npm-run-all",
    "run-s": "npm-run-all",
}


@dataclass(frozen=True)
class Need:
    importer: Package
    declarer: Package
    name: str
    command: str = ""

    @property
    def is_met(self) -> bool:
        if not self.importer.installed(self.name):
            return False
        if self.command and self.importer.pnp:
            return call(self.declarer.folder, "yarn", "bin", self.command).returncode == 0
        return not self.command or bool(self.importer.binary(self.command))


def when(case: RecipeContext) -> None:
    needs = _needs(case)
    unmet = [need for need in needs if not need.is_met]
    if not unmet:
        raise StepFailed(f"{needs[0].name} is installed already")
    for need in unmet:
        if need.name in need.declarer.declared:
            locked_version(need.declarer, need.name)
        elif not (lock := need.declarer.project.lock).lists(need.name):
            raise StepFailed(f"{need.name}, which {need.importer} declares, is not in {lock.file.name}")
    for project in projects_of(need.declarer for need in unmet):
        need_safe_install(project)


def run(case: RecipeContext) -> str:
    unmet = [need for need in _needs(case) if not need.is_met]
    notes = [install(project) for project in projects_of(need.declarer for need in unmet)]
    if Import.of(case):
        # Linking a workspace package is not enough for the import to work.
        members = filter(None, (need.declarer.source_of(need.name) for need in unmet))
        notes += [workspace_build.build(each) for each in members if workspace_build.unbuilt(each)]
    return " ".join(notes)


def verify(case: RecipeContext) -> None:
    wanted = Import.of(case)
    for need in _needs(case):
        if not need.is_met:
            raise StepFailed(f"{need.command or need.name} is not installed for {need.importer}")
        if wanted:
            wanted.check(need.importer)


def _needs(case: RecipeContext) -> list[Need]:
    if wanted := Import.of(case):
        if not wanted.name:
            raise StepFailed(f"{wanted.spec} is a path or an alias, not a package")
        if (asker := asking_dependency(case, wanted.name)) and (holder := owner(case, asker.folder)):
            return [Need(asker, holder, wanted.name)]
        names = [wanted.name]
        if wanted.is_typed:
            names.append("@types/" + wanted.name.lstrip("@").replace("/", "__"))
        return [Need(*each) for each in importers(case, *names, but=wanted.spec)]
    if listed := _LISTED.findall(case.text):
        declared = [Need(each, each, name) for each in packages(case) for name in listed if name in each.declared]
        if unknown := set(listed) - {need.name for need in declared}:
            raise StepFailed(f"{min(unknown)} is not declared in any package.json")
        return declared
    known = origin_package(case)
    around = known.with_those_above() if known else packages(case)
    if found := _COMMAND.search(case.text):
        command = found[found.lastindex or 0]
        needs = [
            Need(known or each, each, name, command)
            for each in around
            for name in each.declared
            if _provides(each, name, command)
        ]
        if not needs:
            raise StepFailed(f"no package that is declared here is known to provide the command {command}")
        return needs
    needs = [Need(each, each, name) for each in around for name in each.required]
    if needs and _NOTHING_INSTALLED.search(case.text):
        return needs
    raise StepFailed("the error names no package or command that a package.json declares")


def _provides(declarer: Package, name: str, command: str) -> bool:
    source = declarer.source_of(name)
    if manifest := source.manifest if source else not declarer.pnp and declarer.installed(name):
        commands = manifest.get("bin") or {}
        return command in commands if isinstance(commands, dict) else command == name.rpartition("/")[2]
    if name in (_PROVIDERS.get(command), f"{command}-cli", f"@{command}/cli") or name.rpartition("/")[2] == command:
        return True
    try:
        entries = declarer.project.lock.data.get("packages", {})
    except StepFailed:
        return False
    return command in entries.get(f"node_modules/{name}", {}).get("bin", {})
