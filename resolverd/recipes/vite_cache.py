"""Vite's pre-bundled dependencies, when a file that their index lists has gone."""

import re
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.outside import in_repo, must, process_in, upwards
from resolverd.util.text import text_of

_MISSING = re.compile(r'does not exist at "([^"\n]{0,500}?)node_modules/\.vite/deps/([\w@.-]{1,200})')
_CACHE = "node_modules/.vite/deps"


def when(case: RecipeContext) -> None:
    app, name = _diagnose(case)
    cache = app / _CACHE
    if (cache / name).exists():
        raise StepFailed(f"Vite's cache has {name} now")
    if name not in re.findall(r'"file": ?"([^"]+)"', text_of(cache / "_metadata.json")):
        raise StepFailed(f"Vite's cache never held {name}; reload the page, or add its package to optimizeDeps.exclude")
    if cache.resolve() != cache or not case.is_ignored(str(cache.relative_to(case.root))):
        raise StepFailed(f"{_CACHE} is linked or not ignored, so it is not treated as a cache")
    if pid := process_in([app], lambda _, words: any(Path(word).name in ("vite", "vite.js") for word in words[:2])):
        raise StepFailed(f"Vite (process {pid}) is using the cache; restart it with --force")
    _vite(case, app)


def run(case: RecipeContext) -> str:
    app, _ = _diagnose(case)
    must([_vite(case, app), "optimize", "--force"], app)
    return f"Rebuilt {(app / _CACHE).relative_to(case.root)}."


def verify(case: RecipeContext) -> None:
    app, name = _diagnose(case)
    if not (app / _CACHE / name).is_file():
        raise StepFailed(f"Vite's cache has no {name}")


def _diagnose(case: RecipeContext) -> tuple[Path, str]:
    missing = _MISSING.search(case.text)
    manifest = missing and in_repo(case, f"{missing[1]}package.json")
    if not missing or not manifest or manifest not in case.tracked:
        raise StepFailed("the error names no file in the Vite cache of a package in this repo")
    return (case.root / manifest).parent, missing[2]


def _vite(case: RecipeContext, app: Path) -> Path:
    for folder in upwards(case, app):
        if (program := folder / "node_modules/.bin/vite").is_file():
            return program
    raise StepFailed("Vite is not installed in the repo")
