"""Finds ignored files that have outlived what they were made from, as after a pull or a change of branch."""

import functools
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from resolverd.checkup.any_repo.producers import producer_of
from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_files
from resolverd.recipes.shared.backup import set_aside_folder
from resolverd.recipes.shared.node_builds import everything_in, modified_at

_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|\.?venv|env|site-packages|__pycache__|\.cursor|\.git)(?:/|$)")
_MADE = re.compile(r"\.(?:[cm]?js|ts|py|so|go|class|o)$")
_SOURCES = (".ts", ".tsx", ".mts", ".proto", ".pyx", ".c", ".cpp", ".rs", ".java", ".graphql", ".json", ".yaml", ".in")
_MANIFEST = re.compile(r"/(?:package\.json|Cargo\.toml|pyproject\.toml|pom\.xml|go\.mod)$")
_OUTPUT = re.compile(r"(?:^|/)(?:dist|build|out|target|lib|\.next|generated)/$")
_MOST, _MOST_WALKED = 50, 20_000


def leftovers(ctx: CheckupContext) -> Iterator[Finding]:
    if not ctx.has_report:
        return
    named = [ctx.relative(each) for each in ctx.files if each.is_file()]
    ignored = [*ctx.ignored_among(named), *_ignored(ctx)]
    made = [path for path in dict.fromkeys(ignored) if _MADE.search(path) and not _INSTALLED.search(path)][:_MOST]
    sources = _sources_by_stem(ctx) if made else {}
    for path in made:
        source = next(iter(sources.get(_stem(path), ())), None)
        if source and modified_at(f"{ctx.root}/{source}") > modified_at(f"{ctx.root}/{path}"):
            message = f"{path} was made before {source} last changed"
            if producer := producer_of(ctx, path, message):
                yield producer
            elif os.path.dirname(source) == os.path.dirname(path) and source.endswith((".ts", ".tsx")):
                yield _remove(ctx, path, f"{message}, and an import finds it first", is_cause=path in named)


def _remove(ctx: CheckupContext, path: str, message: str, *, is_cause: bool) -> Finding:
    remedy = f"Git ignores it; if it is only output, run `rm {ctx.typed(path)}`"
    return Finding(kind="stale-build", message=message, remedy=remedy, is_cause=is_cause, needs_no_fixer=True)


def _stem(path: str) -> str:
    return re.sub(r"(?:_pb2?(?:_grpc)?|\.pb|\.d|\.cpython-[\w-]+|\.abi3)?\.\w+$", "", os.path.basename(path)).lstrip(
        "_"
    )


def _sources_by_stem(ctx: CheckupContext) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for path in ctx.tracked:
        if path.endswith(_SOURCES):
            found.setdefault(_stem(path), []).append(path)
    # A name such as index says nothing of which file was made from which.
    return {stem: paths for stem, paths in found.items() if len(paths) == 1}


def orphans(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds output that the error names, and whose source this branch does not have."""
    if not ctx.has_report:
        return
    outputs = [path for path in _ignored(ctx) if not _INSTALLED.search(path) and _OUTPUT.search(path)]
    every = (each for path in outputs for each in everything_in(f"{ctx.root}/{path}".rstrip("/")))
    words = set(re.findall(r"[\w-]{3,}", ctx.text))
    named = [
        each for each in itertools.islice(every, _MOST_WALKED) if _first_word(each) in words and os.path.isfile(each)
    ]
    tracked = {_first_word(path) for path in ctx.tracked} if named else set()
    for name in list(dict.fromkeys(word for each in named if (word := _first_word(each)) not in tracked))[:3]:
        listed = ctx.git("log", "--all", "-1", "--format=", "--name-only", "--", f":(glob)**/{name}.*")
        if source := listed.stdout.strip().partition("\n")[0]:
            paths = [ctx.relative(Path(each)) for each in named if _first_word(each) == name]
            # A file that git once tracked, or that was made from a template, is somebody's own and no output.
            is_template = re.search(r"example|sample|template|\.dist$", os.path.basename(source))
            if source not in paths and not is_template and not os.path.exists(ctx.root / source):
                yield _set_aside(ctx, paths, source)


def abandoned_folders(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds the folder of another branch's package, which its ignored files have kept in being."""
    for path in (place for each in missing_files(ctx) for place in each.places[:1]):
        folder = os.path.dirname(path)
        if not folder or not os.path.isdir(ctx.root / folder) or not _MANIFEST.search(path):
            continue
        has_own_files = ctx.git("ls-files", "-co", "--exclude-standard", "--", f":(literal){folder}").stdout
        if not has_own_files and ctx.git("log", "--all", "-1", "--format=%h", "--", f":(literal){path}").stdout:
            yield replace(_set_aside(ctx, [folder], path), is_cause=True)


def _set_aside(ctx: CheckupContext, paths: list[str], source: str) -> Mendable:
    def move() -> str:
        folder = set_aside_folder(ctx)
        for path in paths:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(ctx.root / path, folder / path)
        return f"Moved {name_some(paths)}, left over from {source}, to {ctx.relative(folder)}."

    return Mendable(
        kind="stale-build",
        message=f"{name_some(paths)} is left over from {source}, which this branch does not have",
        remedy=f"Run `rm -r {' '.join(map(ctx.typed, paths))}`, or clean and build again",
        is_cause=any(os.path.basename(path) in ctx.text for path in paths),
        fix=Fix(playbook="stale-cache", stage=Stage.FILES, apply=move),
    )


def _first_word(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


@functools.cache
def _ignored(ctx: CheckupContext) -> list[str]:
    # Without --directory this would list all of node_modules.
    return ctx.git("ls-files", "-oiz", "--exclude-standard", "--directory").stdout.split("\0")[:-1]
