"""A package of the repo's own workspace that is imported before it has been built."""

from collections.abc import Iterator
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.shared.commands import check_call, with_backup
from resolverd.recipes.shared.node_import import Import, failing_package, file_for
from resolverd.recipes.shared.node_project import NodePackage, package_of, packages


def when(ctx: RecipeContext) -> None:
    failed, importer, member = _diagnose(ctx)
    if not importer.installed(member.manifest["name"]):
        raise StepFailed(f"{member.manifest['name']} is not linked for {importer}; the install comes first")
    if "build" not in member.table("scripts"):
        raise StepFailed(f"{member} has no build script")
    if not is_unbuilt(member):
        raise StepFailed(f"{member} names no entry that is both absent and ignored, so a build won't add {failed.spec}")
    member.require_installed()
    member.project.require_tool()


def run(ctx: RecipeContext) -> str:
    return build(_diagnose(ctx)[2])


def verify(ctx: RecipeContext) -> None:
    failed, importer, member = _diagnose(ctx)
    if not importer.installed(member.manifest["name"]):
        raise StepFailed(f"{member.manifest['name']} is not linked for {importer}")
    failed.verify(importer)


def is_unbuilt(member: NodePackage) -> bool:
    named = _strings([member.manifest.get(key) for key in ("main", "module", "types", "typings", "exports")])
    entries = [member.folder / entry for entry in named if "*" not in entry]
    missing = [entry for entry in entries if not file_for(entry) and ".." not in entry.parts]
    return "build" in member.table("scripts") and any(member.ctx.is_ignored(entry) for entry in missing)


def build(member: NodePackage) -> str:
    ctx, program = member.ctx, member.project.program

    def build_in_order() -> str:
        built = []
        for package in filter(is_unbuilt, _dependencies_first(member, set())):
            # With these left over, tsc believes that its output is there, and writes nothing.
            for record in [*package.folder.glob("*.tsbuildinfo"), *package.folder.glob("*/*.tsbuildinfo")]:
                if ctx.is_plain_file(ctx.relative(record)) and ctx.is_ignored(record):
                    record.unlink()
            print(check_call(package.folder, program, "run", "build"))
            built.append(package.manifest["name"])
        return f"Built {', '.join(built)} with `{program} run build`."

    return with_backup(ctx, build_in_order)


def _dependencies_first(package: NodePackage, seen: set[Path]) -> Iterator[NodePackage]:
    seen.add(package.folder)
    for member in filter(None, map(package.project.member, package.declared)):
        if member.folder not in seen:
            yield from _dependencies_first(member, seen)
    yield package


def _diagnose(ctx: RecipeContext) -> tuple[Import, NodePackage, NodePackage]:
    """The import, the package that makes it, and the workspace member that it names."""
    if not (failed := Import.from_report(ctx)):
        raise StepFailed("the error names no import")
    name = failed.name
    if not name and failed.spec.startswith("/") and (path := ctx.checkout_path(failed.spec)):
        name = holder.manifest.get("name") if (holder := package_of(ctx, path)) else None
    named = [each for each in packages(ctx) if name and each.manifest.get("name") == name]
    importer = failing_package(ctx, ignoring=failed.spec)
    users = [each for each in packages(ctx) if name in each.declared and each.source_of(str(name)) in named]
    sources = [user.source_of(str(name)) for user in users]
    members = [each for each in named if each.project.member(str(name)) or each in sources]
    if len(members) != 1:
        raise StepFailed(f"{name or failed.spec} is not a package of this repo's workspace")
    member = members[0]
    # Node's "imported from" and `main` advice may point into the member itself.
    if not importer or importer.folder == member.folder:
        importer = users[0] if users else member.project.root_package
    return failed, importer, member


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
