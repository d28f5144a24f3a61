"""Generated files that outlived their source. Only the stale ones go, since the rest of a cache may be in use."""

import os
import posixpath
import re
import sys
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import find_process
from resolverd.util.text import plural, text_of

_NEXT_ERROR = re.compile(
    r"(?<![^\s'\"])([^\s'\"]{0,500}?)(\.next/(?:dev/)?types)/(\S{1,500}?\.ts)[(:]\d{1,9}[,:]\d{1,9}\)?[\s:-]{1,9}"
    r"(?:error TS2307|Type error): Cannot find module '(\.[^'\n]{1,500})'"
)
_RELATIVE_IMPORT = re.compile(r"""(?:from |import\()['"](\.\./[^'"\n]+)['"]""")
_SOURCE_ENDINGS = ("", ".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".md", ".mdx")
_MISMATCH = re.compile(r"__file__ attribute:\s+(.{1,1000})\n.{0,20}which is not the same as .{1,100}\s+(.{1,1000})")
_BAD_MAGIC = re.compile(r"bad magic number in '([\w.]{1,200})'")


def when(ctx: RecipeContext) -> None:
    if not (stale := _stale(ctx)):
        raise OtherFault("no cached file refers to a source that is gone")
    for file in stale:
        path = ctx.relative(file)
        if path in ctx.tracked or not ctx.is_plain_file(path) or not ctx.is_ignored(path):
            raise StepFailed(f"{path} is tracked, linked or not ignored, so it is not treated as a cache")
    apps = {ctx.root / ctx.relative(file).partition(".next/")[0] for file in stale}
    if stale[0].suffix == ".ts" and (pid := find_process(list(apps), _is_next)):
        raise StepFailed(f"Next.js (process {pid}) is using the cache; restart it")


def run(ctx: RecipeContext) -> str:
    when(ctx)
    stale = _stale(ctx)
    for file in stale:
        if _BAD_MAGIC.search(ctx.text):
            # With its source gone, this may be the last copy of the code. The ending keeps it ignored.
            file.rename(file.with_suffix(f".stale-{file.stat().st_mtime_ns}.pyc"))
        else:
            file.unlink()
    names = ", ".join(ctx.relative(file) for file in stale[:10])
    return f"Cleared {plural(len(stale), 'stale file')}: {names}."


def verify(ctx: RecipeContext) -> None:
    if stale := _stale(ctx):
        raise StepFailed(f"{ctx.relative(stale[0])} is stale")


def _stale(ctx: RecipeContext) -> list[Path]:
    """The stale files: none once they are cleared. Fails unless a cache alone explains the error."""
    if errors := _NEXT_ERROR.findall(ctx.text):
        return _next_types(ctx, errors)
    if mismatch := _MISMATCH.search(ctx.text):
        return _moved_tests(ctx, mismatch[1].strip(), mismatch[2].strip())
    if magic := _BAD_MAGIC.search(ctx.text):
        return _foreign_bytecode(ctx, magic[1])
    raise OtherFault("the error does not lie in a cache")


def _next_types(ctx: RecipeContext, errors: list[tuple[str, str, str, str]]) -> list[Path]:
    if len(re.findall(r"error TS\d|Type error:", ctx.text)) > len(errors):
        raise StepFailed("there are other type errors too, which no cache explains")
    manifests = [path for path in ctx.tracked if posixpath.basename(path) == "package.json"]
    apps = [path for path in manifests if ctx.is_plain_file(path) and b'"next"' in (ctx.root / path).read_bytes()]
    folders = set()
    for prefix, types, name, module in errors:
        app = ctx.locate(f"{prefix}package.json", apps)
        if app is None:
            raise StepFailed(f"{prefix}{types} belongs to no one Next.js app in the repo")
        folder = (ctx.root / app).parent / types
        if (folder / name).is_file() and module in _imports(folder / name) and _exists(folder / name, module):
            raise StepFailed(f"{module} exists, so {types}/{name} is not stale")
        folders.add(folder)
    # A build stops at the first stale file, so the others are looked for too.
    files = sorted(file for folder in folders for file in folder.rglob("*.ts") if file.is_file())
    return [file for file in files if not all(_exists(file, module) for module in _imports(file))]


def _imports(file: Path) -> list[str]:
    return _RELATIVE_IMPORT.findall(text_of(file))


def _exists(importer: Path, module: str) -> bool:
    stem = os.path.normpath(importer.parent / module.removesuffix(".js"))
    return any(os.path.exists(stem + ending) for ending in _SOURCE_ENDINGS)


def _moved_tests(ctx: RecipeContext, old: str, new: str) -> list[Path]:
    path = ctx.locate(new, ctx.tracked)
    if path is None:
        raise OtherFault("the test file in the error is not one that git tracks")
    other = ctx.repo_path(old)
    if other != path and os.path.exists(ctx.root / (other or old)):
        raise StepFailed(f"{other or old} and {path} share a name; rename one, or add __init__.py files")
    file = ctx.root / path
    cached = [each for each in file.parent.glob("__pycache__/*.pyc") if each.name.startswith(f"{file.stem}.")]
    return [each for each in cached if os.fsencode(old) in each.read_bytes()]


def _foreign_bytecode(ctx: RecipeContext, module: str) -> list[Path]:
    """The module's .pyc files outside __pycache__. Python imports one even without its source, over the real module."""
    stem = module.replace(".", "/")
    sources, compiled = ((f"/{stem}{ending}", f"/{stem}/__init__{ending}") for ending in (".py", ".pyc"))
    if module not in sys.stdlib_module_names and not any(f"/{path}".endswith(sources) for path in ctx.tracked):
        raise StepFailed(f"the repo has no source for `{module}`, so clearing its bytecode would not make it import")
    # Folders that are ignored whole, such as environments, are not ours to clear.
    folders = {parent for path in ctx.tracked for parent in Path(path).parents}
    files = {ctx.root / folder / name.lstrip("/") for folder in folders for name in compiled}
    stale = sorted(file for file in files if file.is_file() and not file.with_suffix(".py").exists())
    # Finding nothing is no proof of health, since the file may lie anywhere on the import path.
    if not stale and not any(any(file.parent.glob(f"{file.stem}.stale-*.pyc")) for file in files):
        raise StepFailed(f"the bytecode of `{module}` is not among the repo's sources")
    return stale


def _is_next(name: str, words: list[str]) -> bool:
    return any(word.startswith("next-server") or posixpath.basename(word) == "next" for word in (name, *words[:2]))
