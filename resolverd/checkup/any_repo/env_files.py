"""Examines .env files against their templates and the main checkout. Values never reach the notes."""

import os
import re
from collections.abc import Iterator

from resolverd.checkup.context import CheckupContext, name_some
from resolverd.checkup.finding import Finding, Fix, Mendable, Stage
from resolverd.checkup.missing import missing_files
from resolverd.recipes.shared.env_files import copy_template, has_loader, read_values, require_usable, templates_in

_KEY = r"\b([A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)\b"
_IS_LACKING = re.compile(
    r"(?i)KeyError|not (?:set|defined|found|configured|provided)|required|missing|must"
    r"|undefined|empty|unset|unbound|\bset the\b"
)
_UNSET = (
    r"KeyError: '([A-Z][A-Z0-9_]+)'"
    rf"|{_KEY}['\"`]? (?:env(?:ironment)? var\w* )?(?:is )?(?:not (?:set|defined|found)|required|missing|must be set)"
    rf"|(?i:missing|set the|required)[\w ]{{0,30}}(?i:env(?:ironment)?(?: var\w*)?)\W{{1,4}}{_KEY}"
    rf"|variable not found: {_KEY}"
    rf"|{_KEY}: (?:unbound variable|parameter not set)|environment variable `{_KEY}` not defined"
)


def env_files(ctx: CheckupContext) -> Iterator[Finding]:
    templates = templates_in(ctx)
    in_main = _only_in_main(ctx)
    for env, (template, *others) in templates.items():
        folder = (ctx.root / env).parent
        is_concerned = folder in ctx.folders_in_use or _named_keys(ctx, template)
        if not (is_concerned or (not ctx.has_report and ctx.concerns(folder, ""))):
            continue
        if os.path.lexists(ctx.root / env):
            yield from _lacks_keys(ctx, env, template)
        # Next.js and Vite read .env.local, and whoever has that needs no other.
        elif not os.path.lexists(ctx.root / f"{env}.local") and ctx.is_ignored(env):
            finding = _absent(ctx, env, template, is_mendable=not others)
            may_help = _is_missed(ctx, env) or not ctx.has_report or has_loader(ctx)
            if may_help and env not in in_main and (finding.is_cause or _may_need_settings(ctx)):
                yield finding
    for env in in_main:
        assert ctx.main_checkout
        original = ctx.main_checkout / env
        keys = _named_keys(ctx, str(original))
        if keys or _may_need_settings(ctx):
            yield Finding(
                kind="main-checkout-file",
                message=f"this worktree has no {env}, and the main checkout has one"
                + (f" that sets {name_some(keys)}" if keys else ""),
                remedy=(
                    f"Run `cp {ctx.typed(original)} {ctx.typed(env)}`; with {env} in "
                    ".worktreeinclude, resolverd would copy it"
                ),
                is_cause=bool(keys) or _is_missed(ctx, env),
                is_own_words=True,
                needs_no_fixer=True,
            )


def _absent(ctx: CheckupContext, env: str, template: str, *, is_mendable: bool) -> Finding:
    keys = _named_keys(ctx, template)
    finding = Finding(
        kind="env-file",
        message=f"there is no {env}, and {template} is its template"
        + (f", which has {name_some(keys)}" if keys else ""),
        remedy=f"Run `cp {ctx.typed(template)} {ctx.typed(env)}`, and fill in what is blank",
        is_cause=bool(keys) or _is_missed(ctx, env),
        is_own_words=True,
        needs_no_fixer=True,
    )
    fix = Fix(
        playbook="missing-env",
        stage=Stage.FILES,
        apply=lambda: copy_template(ctx, template, env),
        require_safe=lambda: require_usable(ctx, template, env),
    )
    return Mendable(**vars(finding), fix=fix) if is_mendable else finding


def _is_missed(ctx: CheckupContext, env: str) -> bool:
    return any(env in each.places for each in missing_files(ctx))


def _lacks_keys(ctx: CheckupContext, env: str, template: str) -> Iterator[Finding]:
    values = read_values(ctx, env) | read_values(ctx, f"{env}.local")
    if lacking := [key for key in _named_keys(ctx, template) if not values.get(key)]:
        yield Finding(
            kind="env-file",
            message=f"{env} does not set {name_some(lacking)}, which {template} lists",
            remedy=f"Set {name_some(lacking)} in {env}, going by {template}",
            is_cause=True,
            is_own_words=True,
            needs_no_fixer=True,
        )


def _named_keys(ctx: CheckupContext, file: str) -> list[str]:
    """The file's keys that the error says are lacking. Settings libraries print them in lower case."""
    if ctx.says(r"validation errors? for|Invalid environment variables"):
        return [key for key in read_values(ctx, file) if ctx.names(key) or ctx.names(key.lower())]
    # A key in a line of source that the error quotes may have no part in it.
    words = {word for line in ctx.text.splitlines() if _IS_LACKING.search(line) for word in re.findall(r"\w+", line)}
    return [key for key in read_values(ctx, file) if key in words] if words else []


def _may_need_settings(ctx: CheckupContext) -> bool:
    """Whether an absent .env could be behind the error. A compiler's, or a missing import's, needs none."""
    return not ctx.says(r"error TS\d|SyntaxError|Cannot find (?:module|package)|No module named|error\[E\d|not found$")


def _only_in_main(ctx: CheckupContext) -> list[str]:
    if not (main := ctx.main_checkout):
        return []
    folders = sorted(ctx.folders_in_use | {(ctx.root / env).parent for env in templates_in(ctx)})
    there = (file for folder in folders for file in (main / ctx.relative(folder)).glob(".env*") if file.is_file())
    absent = (str(file.relative_to(main)) for file in there)
    return sorted(ctx.ignored_among(path for path in absent if not os.path.lexists(ctx.root / path)))


def unset_variable(ctx: CheckupContext) -> Iterator[Finding]:
    found = ctx.says(_UNSET)
    if (
        not found
        or ("KeyError" in found[0] and not ctx.says(r"environ|frozen os|/os\.py"))
        or "ReferenceError" in ctx.text
    ):
        return
    key = found[found.lastindex or 0]
    files = (file for folder in ctx.folders_up(ctx.cwd) for file in sorted(folder.glob(".env*")))
    has_it = [each for each in files if ctx.relative(each) not in ctx.tracked and read_values(ctx, str(each)).get(key)]
    if has_it:
        message = f"{key} is set in {ctx.relative(has_it[0])}, and the command did not load that"
        remedy = f"Run `set -a; . {re.sub(r'^(?=[.]env)', './', ctx.typed(has_it[0]))}; set +a` before the command"
    else:
        message, remedy = f"the command needs the variable {key}, which it did not get", f"Set {key}"
    yield Finding(kind="unset-variable", message=message, remedy=remedy, is_cause=True)
