"""Examines what Node packages build and generate: output that is absent, or older than its source."""

import functools
import os
import re
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.failing_code import failing_code
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_files
from resolverd.checkup.node.installs import concerned_projects, confirm_imports, ensure_installed, require_installable
from resolverd.recipes.generated_client import GENERATED, SCHEMA, SCRIPT
from resolverd.recipes.shared import node_builds
from resolverd.recipes.shared.node_builds import build_script, dependencies_first, everything_in, modified_at
from resolverd.recipes.shared.node_import import Import
from resolverd.recipes.shared.node_project import NodePackage, package_of
from resolverd.recipes.shared.node_scripts import expanded_script, require_local_script
from resolverd.util.text import text_of

_OUTPUT_FOLDER = "(?:dist|build|lib|out)"


def outputs(ctx: CheckupContext) -> Iterator[Finding]:
    packages = _concerned_packages(ctx)
    made = node_builds.outputs_of(packages)
    for package, path in _outputs_in_use(ctx, packages):
        made.setdefault(package.folder, []).append(path)
    for package in (each for each in packages if each.folder in made):
        builder = package if build_script(package) else package.project.root_package
        if not (script := build_script(builder)) or _is_being_built(ctx, builder, script):
            continue
        if absent := node_builds.absent_among(ctx, made[package.folder]):
            message = f"{package.name} was never built: there is no {absent[0]}"
            yield run_script(ctx, builder, script, "unbuilt", message, is_cause=_is_missed(ctx, package, absent))
        elif source := node_builds.newer_source(package, made[package.folder]):
            message = f"the build of {package.name} is older than its source: {source} has changed since"
            yield run_script(ctx, builder, script, "stale-build", message, is_cause=False)


def _is_being_built(ctx: CheckupContext, package: NodePackage, script: str) -> bool:
    """Whether it is the package's own build that failed, which running it again would not mend."""
    is_own = ctx.is_running(script) or (
        ctx.program != "node" and package.table("scripts")[script].startswith(ctx.program or "?")
    )
    return is_own and package == package_of(ctx, next(iter(ctx.files), ctx.cwd))


def _outputs_in_use(ctx: CheckupContext, packages: list[NodePackage]) -> Iterator[tuple[NodePackage, str]]:
    """Yields output that no manifest offers, but that the command ran, or that the failing code looks for."""
    ran = (ctx.relative(each) for each in ctx.files if re.search(rf"/{_OUTPUT_FOLDER}/", str(each)))
    wanted = set(re.findall(rf"""['"/]({_OUTPUT_FOLDER})['"/]""", "".join(failing_code(ctx).values())))
    near = [each for each in packages if each.folder in ctx.folders_in_use and build_script(each)]
    looked_for = (f"{ctx.relative(each.folder / name)}/x" for each in near for name in wanted)
    for path in ctx.ignored_among([*ran, *looked_for]):
        if "node_modules" not in path and (package := package_of(ctx, ctx.root / path)):
            yield package, path.removesuffix("/x")


def run_script(
    ctx: CheckupContext, package: NodePackage, script: str, kind: str, message: str, *, is_cause: bool
) -> Mendable:
    """Returns a finding whose remedy is one of the package's scripts."""
    project, is_build = package.project, script == build_script(package)

    def require_safe() -> None:
        require_local_script(package, script)
        require_installable(ctx, project)

    def apply() -> str:
        installed = ensure_installed(project)
        ran = node_builds.build(package) if is_build else package.run_with_backup(project.program, "run", script)
        return " ".join(filter(None, [f"Found that {message}.", installed, ran]))

    return Mendable(
        kind=kind,
        message=message,
        remedy=f"Run {ctx.run_in(package.folder, f'{project.program} run {script}')}",
        is_cause=is_cause,
        fix=Fix(
            playbook="workspace-build" if is_build else "generated-client",
            stage=Stage.BUILD if is_build else Stage.GENERATE,
            apply=apply,
            require_safe=require_safe,
            confirm=(lambda: confirm_imports(ctx)) if Import.from_report(ctx) else None,
        ),
    )


@functools.cache
def _concerned_packages(ctx: CheckupContext) -> list[NodePackage]:
    """The packages that the command may have loaded, each after those that it depends on."""
    members = [member for project in concerned_projects(ctx) for member in project.members]
    if not ctx.has_report:
        return dependencies_first(members)
    inner = [each for each in members if each.folder in ctx.folders_in_use and each.folder != each.project.folder]
    named = [each for each in members if ctx.names(each.name) or each.name in ctx.words]
    # A command at the root, with no sign of where it went on to, may have loaded any.
    return dependencies_first([*inner, *named] if inner else members)


def _is_missed(ctx: CheckupContext, package: NodePackage, absent: list[str]) -> bool:
    folders = tuple(f"{os.path.dirname(path) if os.path.splitext(path)[1] else path}/" for path in absent)
    places = (f"{place}/" for each in missing_files(ctx) for place in each.places)
    is_imported = any(each.name == package.name for each in Import.all_in_report(ctx))
    return is_imported or any(place.startswith(folders) for place in places)


def generated_code(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds generated code that is older than the schema that it was made from."""
    for package in _concerned_packages(ctx):
        scripts = package.table("scripts")
        names = sorted(filter(SCRIPT.fullmatch, scripts), key=len)
        if not names:
            continue
        listed = ctx.git("ls-files", "-oiz", "--exclude-standard", "--directory", "--", f":(literal){package.folder}")
        made = [path for path in listed.stdout.split("\0") if GENERATED.search(path) and "node_modules" not in path]
        made += [ctx.relative(each) for each in package.folder.glob("node_modules/.prisma/client/schema.prisma")]
        made_at = max((modified_at(each) for path in made for each in everything_in(f"{ctx.root}/{path}")), default=0)
        changed = (path for path in _inputs(ctx, package, names[0]) if modified_at(f"{ctx.root}/{path}") > made_at)
        if made and (source := next(changed, None)):
            message = f"{made[0].rstrip('/')} was generated before {source} last changed"
            yield run_script(ctx, package, names[0], "stale-generated", message, is_cause=False)


def _inputs(ctx: CheckupContext, package: NodePackage, script: str) -> list[str]:
    """The package's schemas, and the tracked files that the script names, itself or in a file that it runs."""
    prefix = f"{package.folder}/".removeprefix(f"{ctx.root}/")
    own = [path for path in sorted(ctx.tracked) if path.startswith(prefix)]
    text = expanded_script(package.table("scripts"), script)
    text += "".join(text_of(ctx.root / path) for path in own if path.removeprefix(prefix) in text)
    named = [path for path in own if os.path.basename(path) in text and not path.endswith("package.json")]
    return [*filter(SCHEMA.search, own), *named]
