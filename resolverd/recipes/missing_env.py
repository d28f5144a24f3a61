"""A missing .env, made from the template beside it. Values never reach the notes: keys are listed by name."""

import os
import posixpath
import re

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.redact import is_secret_name
from resolverd.util.files import create_atomically
from resolverd.util.text import text_of

_TEMPLATES = {".env.example", ".env.sample", ".env.template", ".env.dist", "env.example", "example.env", "sample.env"}
_FILE_IS_MISSING = re.compile(r"not found|find env file|No environment file|No such file|ENOENT", re.IGNORECASE)
_ENV_FILE = re.compile(r"(?<![^\s'\"`:=])((?:[^\s'\"`:=]{0,500}/)?\.env(?:\.[\w-]{1,40})*)(?![\w-])")
_KEY_ERROR = re.compile(r"(?:KeyError|Environment variable not found): ['\"]?([A-Z][A-Z0-9_]*)")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export[ \t]+)?(\w+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|(?!#)(.*?)(?:[ \t]#.*)?$|#.*)""", re.MULTILINE
)
_PLACEHOLDER = re.compile(
    r"change[-_ ]?(?:me|this|it)|replace|(?<![a-z])your|x{3}|todo|placeholder|fill[-_ ]|[-_ ]here$|<.*>|\.\.\.|\*{3}",
    re.IGNORECASE,
)
_HOST = re.compile(r"(?:://(?:[^/\s]*@)?|(?i:host|server)=|(?<![\w.:/-])(?=[\w.-]+:\d+(?:[,/]|$)))([\w.-]+)")
_LOCAL_HOST = re.compile(r"[^.]*|127\.[\d.]+|0\.0\.0\.0|.*\.(?:localhost|test|docker\.internal)", re.IGNORECASE)
# Signs that something in the repo reads a .env: a loader, or a framework that has one built in.
_LOADERS = (
    r'dotenv|env[-_]file|decouple|environs|django-environ|[^a-z]\.env([^.a-z]|$)|"(next|vite|nuxt|astro|prisma|bun)"'
)


def when(ctx: RecipeContext) -> None:
    env, template = _diagnose(ctx)
    if os.path.lexists(ctx.root / env):
        raise StepFailed(f"{env} exists already, and is never overwritten")
    if not ctx.is_ignored(env):
        raise StepFailed(f"git does not ignore {env}, so one made here could get committed")
    values, wanted = _read_values(ctx, template), _wanted_keys(ctx, template)
    for key in wanted:
        if not values.get(key) or _PLACEHOLDER.search(values[key]):
            raise StepFailed(f"{template} has no usable value for {key}")
    for key, value in values.items():
        if not wanted and is_secret_name(key) and _PLACEHOLDER.search(value):
            raise StepFailed(f"{key} is only a placeholder in {template}; a person must supply it")
        if _is_remote(key, value):
            raise StepFailed(f"{key} in {template} points at another machine, which may be a shared service")
    if not _names_the_file(ctx):
        if not wanted:
            raise StepFailed(f"the error names neither {env} nor a key of {template}")
        if not _has_loader(ctx):
            raise StepFailed(f"nothing in the repo seems to load {env}, so making one would not help")


def run(ctx: RecipeContext) -> str:
    env, template = _diagnose(ctx)
    create_atomically(ctx.root / env, (ctx.root / template).read_bytes())
    unset = [key for key, value in _read_values(ctx, env).items() if not value or _PLACEHOLDER.search(value)]
    return f"Created {env} from {template}." + (f" Still to be filled in: {', '.join(unset)}." if unset else "")


def verify(ctx: RecipeContext) -> None:
    env, template = _diagnose(ctx)
    if not (ctx.root / env).is_file():
        raise StepFailed(f"{env} is missing")
    values = _read_values(ctx, env)
    if blank := [key for key in _wanted_keys(ctx, template) if not values.get(key)]:
        raise StepFailed(f"{env} does not set {', '.join(blank)}")


def _diagnose(ctx: RecipeContext) -> tuple[str, str]:
    """The .env that the error is about, and its template."""
    templates: dict[str, list[str]] = {}
    for path in sorted(ctx.tracked):
        if posixpath.basename(path) in _TEMPLATES and ctx.is_plain_file(path):
            templates.setdefault(posixpath.join(posixpath.dirname(path), ".env"), []).append(path)
    mentioned = _ENV_FILE.search(ctx.text) if _names_the_file(ctx) else None
    name = mentioned[1] if mentioned else ".env"
    if (env := ctx.locate(name, templates)) is None:
        raise StepFailed(f"no one tracked template, such as .env.example, stands for {name}")
    if len(templates[env]) > 1:
        raise StepFailed(f"there are several templates to choose from: {', '.join(templates[env])}")
    return env, templates[env][0]


def _names_the_file(ctx: RecipeContext) -> bool:
    return any(_FILE_IS_MISSING.search(line) and _ENV_FILE.search(line) for line in ctx.text.splitlines())


def _wanted_keys(ctx: RecipeContext, template: str) -> list[str]:
    words = set(re.findall(r"\b[A-Z][A-Z0-9_]*\b", ctx.text))
    named = [key for key in _read_values(ctx, template) if key in words]
    return list(dict.fromkeys([*_KEY_ERROR.findall(ctx.text), *named]))


def _read_values(ctx: RecipeContext, path: str) -> dict[str, str]:
    text = text_of(ctx.root / path).replace("\r\n", "\n")
    return {key: "".join(forms).strip() for key, *forms in _ASSIGNMENT.findall(text)}


def _is_remote(key: str, value: str) -> bool:
    hosts = _HOST.findall(value)
    if not hosts and key.upper().endswith(("HOST", "HOSTNAME", "SERVER", "ENDPOINT", "ADDR")):
        hosts = [value.partition(":")[0]]
    return not all(_LOCAL_HOST.fullmatch(host) for host in hosts)


def _has_loader(ctx: RecipeContext) -> bool:
    not_code = [f":!*{name}" for name in (*_TEMPLATES, "ignore", ".md")]
    return ctx.git("grep", "-qiIE", "-e", _LOADERS, "--", ".", *not_code).returncode == 0
