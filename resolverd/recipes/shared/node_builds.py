"""Finds the Node packages whose output was never built, or is older than its source, and builds them."""

import bisect
import functools
import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from resolverd.recipes.context import RecipeContext
from resolverd.recipes.shared.backup import with_backup
from resolverd.recipes.shared.commands import check_call
from resolverd.recipes.shared.node_import import file_for
from resolverd.recipes.shared.node_project import NodePackage
from resolverd.recipes.shared.node_scripts import require_local_script
from resolverd.util.files import stamp_of

_SOURCE = re.compile(r"\.(?:[cm]?[jt]sx?|vue|svelte|s?css|html|json)$")
_NOT_BUILT = re.compile(r"(?:^|/)(?:tests?|__tests__|e2e|docs?|examples?|scripts)/|\.(?:test|spec)\.|^[^/]*\.json$")


def entries_of(package: NodePackage) -> list[str]:
    """The files that the manifest offers, as paths from the repo's root."""
    named = _strings([package.manifest.get(key) for key in ("main", "module", "types", "typings", "exports", "bin")])
    folder = package.ctx.relative(package.folder)
    paths = (posixpath.normpath(f"{folder}/{entry.partition('*')[0]}") for entry in named if ".." not in entry)
    return [path for path in dict.fromkeys(paths) if path != folder]


def build_script(package: NodePackage) -> str | None:
    """The script called build. Failing that, the only one of a like name."""
    scripts = package.table("scripts")
    alike = [name for name in scripts if re.fullmatch(r"build:(?!watch|docs|dev)[\w-]+|compile|bundle", name)]
    return "build" if "build" in scripts else alike[0] if len(alike) == 1 else None


def outputs_of(some: Iterable[NodePackage]) -> dict[Path, list[str]]:
    """By each package's folder, its entries that git ignores, and that a build must therefore make."""
    entries = {each: entries_of(each) for each in some}
    untracked = [(each, path) for each, paths in entries.items() for path in paths if path not in each.ctx.tracked]
    if not untracked:
        return {}
    # An absent path may be a folder, which a rule such as `dist/` matches only with something in it.
    ignored = untracked[0][0].ctx.ignored_among(
        path if posixpath.splitext(path)[1] else f"{path}/x" for _, path in untracked
    )
    outputs: dict[Path, list[str]] = {}
    for package, path in untracked:
        if path in ignored or f"{path}/x" in ignored:
            outputs.setdefault(package.folder, []).append(path)
    return outputs


def absent_among(ctx: RecipeContext, outputs: Iterable[str]) -> list[str]:
    return [path for path in outputs if not os.path.exists(f"{ctx.root}/{path}") and not file_for(ctx.root / path)]


def is_unbuilt(package: NodePackage) -> bool:
    outputs = outputs_of([package]).get(package.folder, ())
    return bool(build_script(package) and absent_among(package.ctx, outputs))


def newer_source(package: NodePackage, outputs: Iterable[str]) -> str | None:
    """A tracked source file that was changed after the build last wrote anything."""
    ctx, folders = package.ctx, {_output_folder(package, path) for path in outputs}
    changed_at, source = max(((modified_at(f"{ctx.root}/{path}"), path) for path in _sources(package)), default=(0, ""))
    records = map(str, package.folder.glob("*.tsbuildinfo"))
    is_current = any(modified_at(path) >= changed_at for each in folders for path in everything_in(each))
    return None if is_current or any(modified_at(each) >= changed_at for each in records) else source or None


def build(member: NodePackage, script: str | None = None) -> str:
    """Builds the package, after those of its workspace that it depends on and that are unbuilt."""
    program = member.project.program

    def build_in_order() -> str:
        notes = []
        for package in dependencies_first([member]):
            if package is member or is_unbuilt(package):
                chosen = (script if package is member else None) or build_script(package) or "build"
                require_local_script(package, chosen)
                _build_one(package, program, chosen)
                notes.append((package.name, chosen))
        by_script = {chosen: ", ".join(name for name, each in notes if each == chosen) for _, chosen in notes}
        return " ".join(f"Built {names} with `{program} run {chosen}`." for chosen, names in by_script.items())

    return with_backup(member.ctx, build_in_order)


def dependencies_first(some: Iterable[NodePackage]) -> list[NodePackage]:
    """The packages, and those of the repo that they depend on, each after its own dependencies."""
    ordered, seen = [], set()
    # A stack of our own, since a chain of members can be longer than Python's.
    stack = [(each, False) for each in some][::-1]
    while stack:
        package, is_ready = stack.pop()
        if is_ready:
            ordered.append(package)
        elif package.folder not in seen:
            seen.add(package.folder)
            stack.append((package, True))
            stack += [(each, False) for each in map(package.source_of, package.declared) if each][::-1]
    return ordered


def modified_at(path: str) -> int:
    return stamp[2] if (stamp := stamp_of(path)) else 0


def everything_in(path: str) -> Iterator[str]:
    yield path
    for folder, _, files in os.walk(path):
        yield from (f"{folder}/{name}" for name in files)


def _build_one(package: NodePackage, program: str, script: str) -> None:
    ctx = package.ctx
    # With these left over, tsc believes that its output is there, and writes nothing.
    for record in [*package.folder.glob("*.tsbuildinfo"), *package.folder.glob("*/*.tsbuildinfo")]:
        if ctx.is_plain_file(ctx.relative(record)) and ctx.is_ignored(record):
            record.unlink()
    print(check_call(package.folder, program, "run", script))
    # A build may leave alone what has not changed, and its output would then look out of date for good.
    for path in outputs_of([package]).get(package.folder, ()):
        if ctx.is_plain_file(path):
            os.utime(ctx.root / path)


def _output_folder(package: NodePackage, path: str) -> str:
    inside = f"{package.ctx.root}/{path}".removeprefix(f"{package.folder}/")
    top = inside.partition("/")[0]
    return f"{package.folder}/{inside if _tracked_in(package, f'{top}/') else top}"


def _sources(package: NodePackage) -> list[str]:
    start = len(f"{package.folder}/".removeprefix(f"{package.ctx.root}/"))
    # The root of a workspace holds its members' sources too.
    files = _tracked_in(package, "src/") or ([] if package.project.members[1:2] and not start else _tracked_in(package))
    return [path for path in files if _SOURCE.search(path) and not _NOT_BUILT.search(path[start:])]


def _tracked_in(package: NodePackage, folder: str = "") -> list[str]:
    prefix, paths = f"{package.folder}/{folder}".removeprefix(f"{package.ctx.root}/"), _sorted_tracked(package.ctx)
    return paths[bisect.bisect_left(paths, prefix) : bisect.bisect_left(paths, f"{prefix}\U0010ffff")]


@functools.cache
def _sorted_tracked(ctx: RecipeContext) -> list[str]:
    return sorted(ctx.tracked)


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
