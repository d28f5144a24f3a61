"""Vite's pre-bundled dependencies, when a file that their index lists has gone."""

import re
from pathlib import Path

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import check_call, find_process
from resolverd.recipes.shared.node_project import NodePackage
from resolverd.util.text import text_of

_MISSING = re.compile(r'does not exist at "([^"\n]{0,500}?)node_modules/\.vite/deps/([\w@.-]{1,200})')
_CACHE = "node_modules/.vite/deps"


def when(ctx: RecipeContext) -> None:
    app, name = _diagnose(ctx)
    cache = app / _CACHE
    if (cache / name).exists():
        raise StepFailed(f"Vite's cache has {name} now")
    if name not in re.findall(r'"file": ?"([^"]+)"', text_of(cache / "_metadata.json")):
        raise StepFailed(f"Vite's cache never held {name}; reload the page, or add its package to optimizeDeps.exclude")
    if cache.resolve() != cache or not ctx.is_ignored(cache):
        raise StepFailed(f"{_CACHE} is linked or not ignored, so it is not treated as a cache")
    if pid := find_process([app], lambda _, words: any(Path(word).name in ("vite", "vite.js") for word in words[:2])):
        raise StepFailed(f"Vite (process {pid}) is using the cache; restart it with --force")
    _vite(ctx, app)


def run(ctx: RecipeContext) -> str:
    app, _ = _diagnose(ctx)
    check_call(app, _vite(ctx, app), "optimize", "--force")
    return f"Rebuilt {ctx.relative(app / _CACHE)}."


def verify(ctx: RecipeContext) -> None:
    app, name = _diagnose(ctx)
    if not (app / _CACHE / name).is_file():
        raise StepFailed(f"Vite's cache has no {name}")


def _diagnose(ctx: RecipeContext) -> tuple[Path, str]:
    missing = _MISSING.search(ctx.text)
    manifest = missing and ctx.repo_path(f"{missing[1]}package.json")
    if not missing or not manifest or manifest not in ctx.tracked:
        raise OtherFault("the error names no file in the Vite cache of a package in this repo")
    return (ctx.root / manifest).parent, missing[2]


def _vite(ctx: RecipeContext, app: Path) -> Path:
    if program := NodePackage(ctx, app).binary("vite"):
        return program
    raise StepFailed("Vite is not installed in the repo")
