"""Examines the Node and the package manager in use against those that the repo pins."""

import re
import shlex
import shutil
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.finding import Finding
from resolverd.checkup.missing import missing_command
from resolverd.checkup.node.installs import concerned_projects
from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.node_project import LOCKFILES, NodeProject, package_of
from resolverd.recipes.shared.node_versions import allows, unmet_pin

_ENGINE = r"""EBADENGINE|UNSUPPORTED_ENGINE|engine "node" is incompatible|(?i:requires? node|node(?:\.js)? version)"""
# What an older or a newer Node says of code that was written for another.
_OF_ANOTHER_NODE = (
    r"ERR_UNKNOWN_BUILTIN_MODULE|bad option: --|ERR_OSSL_EVP_UNSUPPORTED|NODE_MODULE_VERSION|ERR_REQUIRE_ESM"
    r"|Unknown file extension \"\.ts\"|module 'node:|is not allowed in NODE_OPTIONS"
)
_WRONG_TOOL = (
    r"EUNSUPPORTEDPROTOCOL|only-allow|Use \"?(?:pnpm|yarn|bun)|configured to use|can only install with an existing"
    r"|packageManager|ERR_PNPM_NO_LOCKFILE|reading 'matches'"
)
_WRONG_VERSION = r"BAD_PM_VERSION|packageManager|LOCKFILE_BREAKING_CHANGE|not compatible lockfile|UNSUPPORTED_ENGINE"


def node_version(ctx: CheckupContext) -> Iterator[Finding]:
    projects = concerned_projects(ctx)
    nearest = package_of(ctx, ctx.cwd) if projects else None
    packages = [*filter(None, [nearest]), *(each.root_package for each in projects)]
    # No version meets every pin, so this spares starting Node where there is none.
    pinned = [each for each in packages if unmet_pin(each, "0.0.0") or unmet_pin(each, "9999.0.0")]
    if not pinned or not (active := _active_node(ctx)):
        return
    if pin := next(filter(None, (unmet_pin(each, active) for each in pinned)), None):
        major = re.search(r"\d+", pin.versions)
        yield Finding(
            kind="node-version",
            message=f"Node {active} is in use, and {pin.where} asks for {pin.versions}",
            remedy=f"Switch to that Node, as with `nvm install {major[0] if major else ''}`",
            is_cause=bool(ctx.says(f"{_ENGINE}|{_OF_ANOTHER_NODE}")),
            is_own_words=True,
            needs_no_fixer=True,
        )


def _active_node(ctx: CheckupContext) -> str:
    """The Node that the command had, which need not be the daemon's."""
    footer = ctx.says(r"(?m)^Node\.js v(\d+\.\d+\.\d+)")
    known = footer[1] if footer else ctx.reported("node_version")
    version = known or (call(ctx.cwd, "node", "--version").stdout if shutil.which("node") else "")
    return found[0] if (found := re.search(r"\d+\.\d+\.\d+", version)) else ""


def package_manager(ctx: CheckupContext) -> Iterator[Finding]:
    for project in concerned_projects(ctx):
        kinds = {LOCKFILES[name] for name in project.lockfiles}
        wanted = project.pinned_tool or (kinds.pop() if len(kinds) == 1 else "")
        if wanted in LOCKFILES.values():
            yield from _compare(ctx, project, wanted)


def _compare(ctx: CheckupContext, project: NodeProject, wanted: str) -> Iterator[Finding]:
    pinned = str(project.root_package.manifest.get("packageManager", "")).partition("@")[2].partition("+")[0]
    where = f"packageManager in {project.root_package}" if project.pinned_tool else ctx.relative(project.lockfile)
    get_it = f"`npm install --global {shlex.quote(f'{wanted}@{pinned}' if pinned else wanted)}`"
    get_it = f"`corepack enable`, or {get_it}" if pinned and wanted != "bun" else get_it
    is_uninstalled = not (project.folder / "node_modules").exists()
    if ctx.program in set(LOCKFILES.values()) - {wanted} and ctx.says(_WRONG_TOOL):
        arguments = ["install"] if ctx.words[1:2] in (["ci"], ["i"]) else ctx.words[1:]
        yield Finding(
            kind="package-manager",
            message=f"the command uses {ctx.program}, and {where} shows that this repo uses {wanted}",
            remedy=f"Run `{shlex.join([wanted, *arguments])}`",
            is_cause=True,
            is_slip=True,
        )
    elif missing_command(ctx) == wanted or (not ctx.has_report and not shutil.which(wanted)):
        message = f"{wanted} is not on the PATH, and {where} shows that this repo uses it"
        yield Finding(
            kind="package-manager",
            message=message,
            remedy=f"Run {get_it}",
            is_cause=True,
            needs_no_fixer=True,
            is_own_words=True,
        )
    elif ctx.says(_WRONG_VERSION) or (pinned and shutil.which(wanted) and (not ctx.has_report or is_uninstalled)):
        versions = pinned.partition(".")[0] or project.root_package.table("engines").get(wanted, "")
        stated = ctx.says(rf"current (?:{wanted}|global version of Yarn) is v?(\d+\.\d+\.\d+)")
        active = stated[1] if stated else call(project.folder, wanted, "--version").stdout.strip()
        if versions and (not allows(versions, active) or (stated and active != pinned)):
            yield Finding(
                kind="package-manager",
                message=f"{wanted} {active} is in use, and {project.root_package} asks for {pinned or versions}",
                remedy=f"Run {get_it}" if pinned else f"Install {wanted} {versions}",
                is_cause=bool(ctx.says(_WRONG_VERSION) or (is_uninstalled and ctx.program == wanted)),
                is_own_words=bool(re.fullmatch(r"[\w.+-]{1,60}", active)),
                needs_no_fixer=True,
            )
