"""A missing .env, made from the template beside it. Values never reach the notes: keys are listed by name."""

import re

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.env_files import (
    copy_template,
    has_loader,
    read_values,
    require_usable,
    templates_in,
    wanted_keys,
)

_FILE_IS_MISSING = re.compile(r"not found|find env file|No environment file|No such file|ENOENT", re.IGNORECASE)
_ENV_FILE = re.compile(r"(?<![^\s'\"`:=])((?:[^\s'\"`:=]{0,500}/)?\.env(?:\.[\w-]{1,40})*)(?![\w-])")


def when(ctx: RecipeContext) -> None:
    env, template = _diagnose(ctx)
    require_usable(ctx, template, env)
    if not _names_the_file(ctx):
        if not wanted_keys(ctx, template):
            raise OtherFault(f"the error names neither {env} nor a key of {template}")
        if not has_loader(ctx):
            raise StepFailed(f"nothing in the repo seems to load {env}, so making one would not help")


def run(ctx: RecipeContext) -> str:
    env, template = _diagnose(ctx)
    return copy_template(ctx, template, env)


def verify(ctx: RecipeContext) -> None:
    env, template = _diagnose(ctx)
    if not (ctx.root / env).is_file():
        raise StepFailed(f"{env} is missing")
    values = read_values(ctx, env)
    if blank := [key for key in wanted_keys(ctx, template) if not values.get(key)]:
        raise StepFailed(f"{env} does not set {', '.join(blank)}")


def _diagnose(ctx: RecipeContext) -> tuple[str, str]:
    """The .env that the error is about, and its template."""
    templates = templates_in(ctx)
    mentioned = _ENV_FILE.search(ctx.text) if _names_the_file(ctx) else None
    name = mentioned[1] if mentioned else ".env"
    if (env := ctx.locate(name, templates)) is None:
        raise OtherFault(f"no one tracked template, such as .env.example, stands for {name}")
    if len(templates[env]) > 1:
        raise StepFailed(f"there are several templates to choose from: {', '.join(templates[env])}")
    return env, templates[env][0]


def _names_the_file(ctx: RecipeContext) -> bool:
    return any(_FILE_IS_MISSING.search(line) and _ENV_FILE.search(line) for line in ctx.text.splitlines())
