"""A package of the repo's own workspace that is imported before it has been built."""

from collections.abc import Iterator
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.node import Package, inside, is_ignored, must, owner, packages
from resolverd.recipes.node_import import Import, file_for, origin_package
from resolverd.recipes.tracked import watched


def when(case: RecipeContext) -> None:
    wanted, importer, member = _choose(case)
    if not importer.installed(member.manifest["name"]):
        raise StepFailed(f"{member.manifest['name']} is not linked for {importer}; the install comes first")
    if "build" not in member.table("scripts"):
        raise StepFailed(f"{member} has no build script")
    if not unbuilt(member):
        raise StepFailed(f"{member} names no entry that is both absent and ignored, so a build won't add {wanted.spec}")
    member.need_install()
    member.project.need_tool()


def run(case: RecipeContext) -> str:
    return build(_choose(case)[2])


def verify(case: RecipeContext) -> None:
    wanted, importer, member = _choose(case)
    if not importer.installed(member.manifest["name"]):
        raise StepFailed(f"{member.manifest['name']} is not linked for {importer}")
    wanted.check(importer)


def unbuilt(member: Package) -> bool:
    named = _strings([member.manifest.get(key) for key in ("main", "module", "types", "typings", "exports")])
    entries = [member.folder / entry for entry in named if "*" not in entry]
    missing = [entry for entry in entries if not file_for(entry) and ".." not in entry.parts]
    return "build" in member.table("scripts") and any(is_ignored(member.case, entry) for entry in missing)


def build(member: Package) -> str:
    program = member.project.program

    def each_in_turn() -> str:
        built = []
        for package in filter(unbuilt, _dependencies_first(member, set())):
            # With these left over, tsc believes that its output is there, and writes nothing.
            for record in [*package.folder.glob("*.tsbuildinfo"), *package.folder.glob("*/*.tsbuildinfo")]:
                if _is_disposable(package.case, record):
                    record.unlink()
            must(package.folder, program, "run", "build")
            built.append(package.manifest["name"])
        return f"Built {', '.join(built)} with `{program} run build`."

    return watched(member.case, each_in_turn)


def _is_disposable(case: RecipeContext, file: Path) -> bool:
    return case.is_plain_file(str(file.relative_to(case.root))) and is_ignored(case, file)


def _dependencies_first(package: Package, seen: set[Path]) -> Iterator[Package]:
    seen.add(package.folder)
    for member in filter(None, map(package.project.member, package.declared)):
        if member.folder not in seen:
            yield from _dependencies_first(member, seen)
    yield package


def _choose(case: RecipeContext) -> tuple[Import, Package, Package]:
    """The import, the package that makes it, and the workspace member that it is of."""
    if not (wanted := Import.of(case)):
        raise StepFailed("the error names no import")
    name = wanted.name
    if not name and wanted.spec.startswith("/") and (path := inside(case, wanted.spec)):
        name = holder.manifest.get("name") if (holder := owner(case, path)) else None
    named = [each for each in packages(case) if name and each.manifest.get("name") == name]
    known = origin_package(case, but=wanted.spec)
    users = [each for each in packages(case) if name in each.declared and each.source_of(str(name)) in named]
    members = [
        each
        for each in named
        if each.project.member(str(name)) or any(user.source_of(str(name)) == each for user in users)
    ]
    if len(members) != 1:
        raise StepFailed(f"{name or wanted.spec} is not a package of this repo's workspace")
    member = members[0]
    # Node's "imported from" and `main` advice may point into the member itself.
    if not known or known.folder == member.folder:
        known = users[0] if users else member.project.top
    return wanted, known, member


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
