"""A package of the repo's own workspace that is imported before it has been built."""

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.node_builds import build, build_script, is_unbuilt
from resolverd.recipes.shared.node_import import Import, failing_package
from resolverd.recipes.shared.node_project import NodePackage, package_of, packages


def when(ctx: RecipeContext) -> None:
    failed, importer, member = _diagnose(ctx)
    if not importer.installed(member.manifest["name"]):
        raise OtherFault(f"{member.manifest['name']} is not linked for {importer}; the install comes first")
    if not build_script(member):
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


def _diagnose(ctx: RecipeContext) -> tuple[Import, NodePackage, NodePackage]:
    """The import, the package that makes it, and the workspace member that it names."""
    if not (failed := Import.from_report(ctx)):
        raise OtherFault("the error names no import")
    name = failed.name
    if not name and failed.spec.startswith("/") and (path := ctx.checkout_path(failed.spec)):
        name = holder.manifest.get("name") if (holder := package_of(ctx, path)) else None
    named = [each for each in packages(ctx) if name and each.manifest.get("name") == name]
    importer = failing_package(ctx, ignoring=failed.spec)
    users = [each for each in packages(ctx) if name in each.declared and each.source_of(str(name)) in named]
    sources = [user.source_of(str(name)) for user in users]
    members = [each for each in named if each.project.member(str(name)) or each in sources]
    if len(members) != 1:
        raise OtherFault(f"{name or failed.spec} is not a package of this repo's workspace")
    member = members[0]
    # Node's "imported from" and `main` advice may point into the member itself.
    if not importer or importer.folder == member.folder:
        importer = users[0] if users else member.project.root_package
    return failed, importer, member
