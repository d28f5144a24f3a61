"""A tool whose binary for this platform is missing, as when node_modules was installed on another."""

import re
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_modules import install, require_safe_install
from resolverd.recipes.shared.node_project import NAME, NodeProject, locked_projects, manifest_in
from resolverd.util.text import one_line

_MISSING = re.compile(rf"""(?:Cannot find module|needs the|The package|Unable to resolve)\s{{1,5}}['"]?({NAME})""")
_PLATFORM = re.compile(r"(?:linux|darwin|win32|freebsd|android)(?:musl)?-(?:x64|arm64|arm|ia32|ppc64|s390x|riscv64)\b")
_MOUNTS_THE_REPO = r"""^\s*(-\s*["']?|source:\s*)(\.{1,2}/?|\$\{?PWD\}?)(:|\s*$)"""
# Some of these tools are only a command or only an ES module, and some look for their binary only when first used.
_PROBE = """
const [host, binary] = process.argv.slice(1);
const own = require('node:module').createRequire(host + '/');
if (!own.resolve.paths(binary).some((each) => fs.existsSync(path.join(each, binary, 'package.json')))) {
  console.error(binary + ' is not installed'); process.exit(1);
}
let entry;
try { entry = own.resolve(host); } catch { process.exit(0); }
import(url.pathToFileURL(entry)).then(() => process.exit(0), (error) => {
  console.error(error.message); process.exit(1);
});
"""


def when(ctx: RecipeContext) -> None:
    name, users = _diagnose(ctx)
    for project, hosts in users:
        if not project.lock.lists(name):
            raise StepFailed(f"{project.lock.file.name} lacks {name}; it must be added there, not the lockfile deleted")
        siblings = {each for host in hosts for each in manifest_in(host)["optionalDependencies"] if each != name}
        is_foreign = any(manifest_in(folder).get("name") in siblings for folder in project.installed_folders())
        mounts = ctx.git("grep", "-qE", "-e", _MOUNTS_THE_REPO, "--", "*compose*.yml", "*compose*.yaml")
        if is_foreign and mounts.returncode == 0:
            raise StepFailed("a container mounts this checkout and seems to have installed node_modules for itself")
        require_safe_install(project)


def run(ctx: RecipeContext) -> str:
    name, users = _diagnose(ctx)
    notes = []
    for project, hosts in users:
        notes.append(install(project))
        # pnpm and yarn remember that they skipped the package, and skip it again unless forced.
        if project.lock.tool in ("pnpm", "yarn") and any(_load_error(host, name) for host in hosts):
            notes.append(install(project, "--force"))
    return " ".join(notes)


def verify(ctx: RecipeContext) -> None:
    name, users = _diagnose(ctx)
    for host in (host for _, hosts in users for host in hosts):
        if error := _load_error(host, name):
            raise StepFailed(f"{manifest_in(host).get('name')} does not start: {error}")


def _load_error(host: Path, name: str) -> str:
    done = call(host, "node", "-e", _PROBE, "--", host, name)
    return one_line(done.stderr, 300) or "it fails" if done.returncode else ""


def _diagnose(ctx: RecipeContext) -> tuple[str, list[tuple[NodeProject, list[Path]]]]:
    """The binary's package, and the installed tools that want it."""
    name = next((each.rstrip(".") for each in _MISSING.findall(ctx.text) if _PLATFORM.search(each)), None)
    if not name:
        raise OtherFault("the error names no package for a platform")
    ours = call(ctx.root, "node", "-p", "process.platform + '-' + process.arch").stdout.strip()
    if ours not in (each.replace("musl", "") for each in _PLATFORM.findall(name)):
        raise StepFailed(f"{name} is not for this machine ({ours}), so the error came from a container or another host")
    users = []
    for project in locked_projects(ctx):
        hosts = [
            each
            for each in project.installed_folders()
            if name in (manifest_in(each).get("optionalDependencies") or {})
        ]
        users += [(project, hosts)] if hosts else []
    if not users:
        raise OtherFault(f"nothing that is installed here has {name} as an optional dependency")
    return name, users
