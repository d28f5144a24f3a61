"""Finds variables that undo an install, or make a tool use another checkout's files."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from resolverd.checkup.context import CheckupContext
from resolverd.checkup.failing_code import failing_code
from resolverd.checkup.finding import Finding
from resolverd.checkup.missing import missing_command
from resolverd.checkup.node.installs import concerned_projects
from resolverd.recipes.shared.node_import import Import
from resolverd.recipes.shared.node_project import package_of
from resolverd.recipes.shared.node_scripts import expanded_script

# By variable, the words in an error that it can cause.
_SUSPECTS = {
    "NODE_OPTIONS": r"NODE_OPTIONS|internal/preload",
    "PYTHONHOME": r"No module named 'encodings'|PYTHONHOME",
    "JAVA_HOME": r"JAVA_HOME",
    "GOROOT": r"cannot find GOROOT|does not match go tool version",
    "HOST": r"ENOTFOUND {value}|EADDRNOTAVAIL",
    "GOFLAGS": r"-mod may only be set|go: parsing \$GOFLAGS",
    "RUSTC_WRAPPER": r"sccache: error|could not execute process",
    "GIT_DIR": r"not a git repository|must be run in a work tree",
    "ELECTRON_RUN_AS_NODE": r"module 'electron'|reading '(?:whenReady|getPath|isPackaged)'",
}
_SEARCH_PATHS = {"PYTHONPATH": "python", "NODE_PATH": "node", "UV_PROJECT_ENVIRONMENT": "python"}
# These change what tools print or compute. By variable, the signs of that in an error.
_SIDE_EFFECTS = {
    "FORCE_COLOR|CLICOLOR_FORCE|PY_COLORS": r"(?i)\\(?:x1b|u001b|033|e)\[",
    "TZ": r"\d\d:\d\d|\d{4}-\d\d-\d\d|(?i:date|time ?zone)",
    "LC_ALL|LANGUAGE": r"(?i)ascii|locale|encoding|unicode",
    "(?i:(?:https?|all)_proxy)": r"(?i)proxy|ECONN|connect|\b50[23]\b",
    "GIT_(?:DIR|WORK_TREE|INDEX_FILE|CONFIG.*)": r"\bgit\b",
    "PYTHONWARNINGS|PYTHONSAFEPATH": r"Warning|No module named",
    "CI": r"process\.env\.CI|frozen.lockfile",
}
# Every shell has these, so their being set explains nothing.
_USUAL = {"PATH", "HOME", "USER", "PWD", "LANG", "SHELL", "TERM", "TMPDIR", "VIRTUAL_ENV", "PYTHONPATH"}
_PRODUCTION_BUILD = r"production (?:builds?|mode)|act is not a function|jsxDEV is not a function"


def variables(ctx: CheckupContext) -> Iterator[Finding]:
    for name, words in _SUSPECTS.items():
        if ctx.variable(name) and ctx.says(words.replace("{value}", re.escape(ctx.variable(name)))):
            yield _unset(ctx, name, "which causes such an error", is_cause=True)
    if ctx.variable("NODE_ENV") == "production" and (projects := concerned_projects(ctx)):
        development = {name for each in projects for member in each.members for name in member.table("devDependencies")}
        is_missed = missing_command(ctx) or any(each.name in development for each in Import.all_in_report(ctx))
        why = "so an install leaves out the devDependencies, and libraries leave out their support for tests"
        yield _unset(ctx, "NODE_ENV", why, is_cause=bool(is_missed or ctx.says(_PRODUCTION_BUILD)))
    for name, language in _SEARCH_PATHS.items():
        paths = [Path(os.path.expanduser(each)) for each in ctx.variable(name).split(os.pathsep) if each]
        others = [
            each
            for path in paths
            if not ctx.folders_up(path)
            for each in ctx.other_checkouts
            if path.is_relative_to(each)
        ]
        if others and language in (ctx.languages or {language}):
            yield _unset(ctx, name, f"which leads into another checkout, {others[0]}", is_cause=ctx.has_report)
    target = ctx.variable("CARGO_TARGET_DIR")
    if target.startswith("/") and not ctx.folders_up(Path(target)) and ctx.other_checkouts and "rust" in ctx.languages:
        yield _unset(
            ctx, "CARGO_TARGET_DIR", "where cargo may take another checkout's build for this one's", is_cause=False
        )


def inherited_variables(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a variable of the caller's shell that the failing code reads, or whose effect the error shows."""
    for name in sorted(set(ctx.reported("variable_names").split()) - _USUAL):
        reads = rf"(?i:env)\w*\W{{1,3}}(?:get\W+|var\W+)?{re.escape(name)}\b"
        reader = next((path for path, text in failing_code(ctx).items() if re.search(reads, text)), None)
        shows = any(re.fullmatch(names, name) and ctx.says(signs) for names, signs in _SIDE_EFFECTS.items())
        if reader or shows:
            yield Finding(
                kind="variable",
                message=(
                    f"{name} is set in the shell, and {f'{reader} reads it' if reader else 'can cause such an error'}"
                ),
                remedy=f"Run `{shlex.join(['env', '-u', name, *ctx.words])}`",
            )


def absent_variables(ctx: CheckupContext) -> Iterator[Finding]:
    """Finds a variable that the package's script uses with no default, and that the caller's shell does not have."""
    package, known = package_of(ctx, ctx.cwd), {*ctx.reported("variable_names").split()}
    scripts = package.table("scripts") if package and known else {}
    for script in (expanded_script(scripts, name) for name in scripts if ctx.is_running(name)):
        for name in re.findall(r"\$\{?([A-Z][A-Z0-9_]+)(?![\w:-])", script):
            if name not in known | _USUAL | {"INIT_CWD"} and f"{name}=" not in script:
                message = f"the script in {package} uses {name}, which is not set in the shell"
                yield Finding(kind="unset-variable", message=message, remedy=f"Set {name}, as the repo's CI may do")


def _unset(ctx: CheckupContext, name: str, why: str, *, is_cause: bool) -> Finding:
    return Finding(
        kind="variable",
        message=f"{name} is set to {ctx.variable(name)}, {why}",
        remedy=f"Run `unset {name}`, and then the command again",
        is_cause=is_cause,
        needs_no_fixer=True,
    )
