"""Finds a recipe's step by name."""

import importlib
import os
import pkgutil

from resolverd.errors import UsageError
from resolverd.recipes.context import Recipe, Step


def find_step(name: str, step: str) -> Step:
    modules = [each.name for each in pkgutil.iter_modules([os.path.dirname(__file__)])]
    recipe = importlib.import_module(f"resolverd.recipes.{name}") if name in modules else None
    if not isinstance(recipe, Recipe):
        raise UsageError(f"there is no recipe {name!r}; name a module of resolverd.recipes with when, run and verify")
    steps: dict[str, Step] = {"when": recipe.when, "run": recipe.run, "verify": recipe.verify}
    if step not in steps:
        raise UsageError(f"the recipe {name} has no step {step!r}; use when, run or verify")
    return steps[step]
