"""Which declared package provides a command."""

from resolverd.recipes.context import StepFailed
from resolverd.recipes.shared.node_drift import commands_of
from resolverd.recipes.shared.node_project import NodePackage

# Commands that are not named after their package. Only npm's lockfile is read for which package provides a command.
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


def provides(declarer: NodePackage, name: str, command: str) -> bool:
    source = declarer.source_of(name)
    if manifest := source.manifest if source else not declarer.pnp and declarer.installed(name):
        return command in commands_of(manifest, name)
    if name in (_PROVIDERS.get(command), f"{command}-cli", f"@{command}/cli") or name.rpartition("/")[2] == command:
        return True
    try:
        entries = declarer.project.lock.data.get("packages", {})
    except StepFailed:
        return False
    return command in entries.get(f"node_modules/{name}", {}).get("bin", {})
