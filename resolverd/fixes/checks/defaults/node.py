"""A package's checks. The linters that its `test` chains are checks of their own, so that a red one hides no test."""

import os
import re
import shlex
from pathlib import Path

from resolverd.fixes.checks.defaults.found import BUILD, TEST, Found, Project
from resolverd.fixes.checks.defaults.package_scripts import ASSIGNMENTS, Step, package_json, read_script, scripts_in
from resolverd.fixes.workspace.projects import has_any
from resolverd.recipes.shared.node_scripts import expanded_script
from resolverd.util.text import text_of

_LINTERS = ("typecheck", "type-check", "lint")
_LOCKFILES = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
# How each manager starts a program that is installed, without fetching anything.
_STARTERS = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
# What `npm init` writes is no test, a lint that fixes would edit the checkout, and a watch never ends.
_NO_CHECK = re.compile(
    r"no test specified|--(?:fix|write|apply|watch|watchAll)(?![\w=-])|prettier[^&\n]* -w\b|dprint fmt"
)


def besides_tests(project: Project) -> dict[str, str]:
    scripts, manager = scripts_in(project.folder), _manager(project)
    steps = (read_script(scripts, name) for name in (BUILD, *_LINTERS) if name in scripts)
    return {step.script: _call(manager, step.script) for step in steps if _is_check(step, scripts)}


def find(project: Project) -> Found:
    scripts, manager, checks = scripts_in(project.folder), _manager(project), besides_tests(project)
    if TEST not in scripts:
        return Found(checks)
    whole = read_script(scripts, TEST)
    parts = whole.parts()
    rest = [part for part in parts if not part.is_linter]
    if not rest or parts == [whole]:
        is_check = _is_check(whole, scripts)
        return Found(checks | ({TEST: _call(manager, TEST)} if is_check else {}))
    ran = {name: read_script(scripts, name).commands for name in checks if name != BUILD}
    for part in parts:
        if part is rest[0] and all(_is_check(each, scripts) for each in rest):
            # What is not a linter stays one chain, since a step may build what the next one needs.
            checks[TEST] = " && ".join(_command(each, project.folder, manager, scripts) for each in rest)
        elif part.is_linter:
            for step in _not_yet_run(part, set[str]().union(*ran.values())):
                if _is_check(step, scripts):
                    name = _free_name(step.script or os.path.basename(_program(step)), checks)
                    checks[name], ran[name] = _command(step, project.folder, manager, scripts), step.commands
    if TEST not in checks or _NO_CHECK.search(scripts[TEST]):
        return Found(checks)
    steps = [name for name, commands in ran.items() if commands <= whole.commands]
    return Found(checks, {_call(manager, TEST): [TEST, *steps]})


def _not_yet_run(step: Step, ran: set[str]) -> list[Step]:
    if step.commands.isdisjoint(ran):
        return [step]
    return [each for inner in step.steps or () for each in _not_yet_run(inner, ran)]


def _is_check(step: Step, scripts: dict[str, str]) -> bool:
    if not step.script or not step.is_linter:
        return not _NO_CHECK.search(scripts.get(step.script, step.text))
    # Where a script is no plain chain, any script that it names may be one that it runs.
    texts = (
        each.text if each.steps or not each.script else expanded_script(scripts, each.script) for each in step.walk()
    )
    return not any(map(_NO_CHECK.search, texts))


def _manager(project: Project) -> str:
    for folder in (project.folder, project.root):
        pinned = str(package_json(text_of(folder / "package.json")).get("packageManager")).partition("@")[0]
        by_lockfile = next((name for lockfile, name in _LOCKFILES.items() if has_any(folder, lockfile)), None)
        if manager := pinned if pinned in _STARTERS else by_lockfile:
            return manager
    return "npm"


def _call(manager: str, script: str) -> str:
    return f"{manager} test" if script == TEST and manager != "bun" else f"{manager} run {shlex.quote(script)}"


def _command(step: Step, folder: Path, manager: str, scripts: dict[str, str]) -> str:
    """Returns a command that runs the step as its script would: with the package's programs on PATH."""
    if step.script:
        return _call(manager, step.script)
    program, words = _program(step), ASSIGNMENTS.sub("", step.text, count=1)
    assignments = step.text.removesuffix(words)
    if has_any(folder, ".pnp.cjs"):
        return f"{assignments}yarn exec {words}"
    if not has_any(folder, "node_modules/.bin"):
        return step.text
    # `yarn run` and `bun run` would take a script of the same name for the program.
    is_shadowed = program in scripts and manager in ("yarn", "bun")
    if "/" not in program and has_any(folder / "node_modules/.bin", program) and not is_shadowed:
        return f"{assignments}{_STARTERS[manager]} {words}"
    return f"PATH=$PWD/node_modules/.bin:$PATH {step.text}"


def _program(step: Step) -> str:
    return ASSIGNMENTS.sub("", step.text, count=1).split()[0]


def _free_name(wanted: str, checks: dict[str, str]) -> str:
    names = (wanted if number == 1 else f"{wanted}-{number}" for number in range(1, len(checks) + 3))
    return next(name for name in names if name not in (*checks, BUILD, TEST))
