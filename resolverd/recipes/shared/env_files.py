"""Files such as .env that each checkout makes from a tracked template. Values never reach the notes."""

import os
import posixpath
import re

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.redact import is_secret_name
from resolverd.util.files import create_atomically
from resolverd.util.text import text_of

TEMPLATES = {".env.example", ".env.sample", ".env.template", ".env.dist", "env.example", "example.env", "sample.env"}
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


def templates_in(ctx: RecipeContext) -> dict[str, list[str]]:
    """The tracked templates, by the .env that each stands for."""
    templates: dict[str, list[str]] = {}
    for path in sorted(each for each in ctx.tracked if each.rpartition("/")[2] in TEMPLATES):
        if ctx.is_plain_file(path):
            templates.setdefault(posixpath.join(posixpath.dirname(path), ".env"), []).append(path)
    return templates


def require_usable(ctx: RecipeContext, template: str, env: str) -> None:
    """Fails unless a copy would be safe to make, and would have the values that the error asks for."""
    if os.path.lexists(ctx.root / env):
        raise StepFailed(f"{env} exists already, and is never overwritten")
    if not ctx.is_ignored(env):
        raise StepFailed(f"git does not ignore {env}, so one made here could get committed")
    values, wanted = read_values(ctx, template), wanted_keys(ctx, template)
    for key in wanted:
        if not values.get(key) or _PLACEHOLDER.search(values[key]):
            raise StepFailed(f"{template} has no usable value for {key}")
    for key, value in values.items():
        if not wanted and is_secret_name(key) and _PLACEHOLDER.search(value):
            raise StepFailed(f"{key} is only a placeholder in {template}; a person must supply it")
        if _is_remote(key, value):
            raise StepFailed(f"{key} in {template} points at another machine, which may be a shared service")


def copy_template(ctx: RecipeContext, template: str, env: str) -> str:
    create_atomically(ctx.root / env, (ctx.root / template).read_bytes())
    unset = [key for key, value in read_values(ctx, env).items() if not value or _PLACEHOLDER.search(value)]
    return f"Created {env} from {template}." + (f" Still to be filled in: {', '.join(unset)}." if unset else "")


def wanted_keys(ctx: RecipeContext, template: str) -> list[str]:
    words = set(re.findall(r"\b[A-Z][A-Z0-9_]*\b", ctx.text))
    named = [key for key in read_values(ctx, template) if key in words]
    return list(dict.fromkeys([*_KEY_ERROR.findall(ctx.text), *named]))


def read_values(ctx: RecipeContext, path: str) -> dict[str, str]:
    text = text_of(ctx.root / path).replace("\r\n", "\n")
    return {key: "".join(forms).strip() for key, *forms in _ASSIGNMENT.findall(text)}


def _is_remote(key: str, value: str) -> bool:
    hosts = _HOST.findall(value)
    if not hosts and key.upper().endswith(("HOST", "HOSTNAME", "SERVER", "ENDPOINT", "ADDR")):
        hosts = [value.partition(":")[0]]
    return not all(_LOCAL_HOST.fullmatch(host) for host in hosts)


def has_loader(ctx: RecipeContext) -> bool:
    not_code = [f":!*{name}" for name in (*TEMPLATES, "ignore", ".md")]
    return ctx.git("grep", "-qiIE", "-e", _LOADERS, "--", ".", *not_code).returncode == 0
