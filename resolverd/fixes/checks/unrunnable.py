"""Tells a check that never got as far as checking anything from one that failed."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.workspace.projects import OUTPUT_FOLDERS, project_folders
from resolverd.util.text import one_line, text_of

_NOT_STARTED = (126, 127)
_PROGRAM = re.compile(
    r"(?<!\S)([^\s:]+): (?:(?:command )?not found|Permission denied|No such file or directory)$", re.M
)
_NO_RUNNER = re.compile(
    r"python[\d.]*: No module named ([\w.]+)$|Failed to spawn: `(.+)`|Command not found: (\S+)|no such command: `(.+)`"
    r"""|(?:Command|Couldn't find a script named) "(.+)"(?: not found|\.$)|Couldn't import (Django)"""
    r"|(rustup) could not choose|(JAVA_HOME) (?:environment variable )?is not"
    r"|^(?:/bin/)?sh: (?:\d+: )?(\S+): .*not found$",
    re.M,
)
_NO_NETWORK = re.compile(
    r"^[^\w\n]*(?:error: (?:failed to (?:get|download)|no matching package named)"
    r"|(?:error: )?Failed to (?:download|fetch)"
    r"|ERROR\].*(?:Could not (?:transfer|resolve)|could not be resolved)|Could not (?:resolve all|GET)"
    r"|npm (?:error|ERR!) code (?:ENOTFOUND|EAI_AGAIN)|Exception in thread \"main\" java\.net\.)"
    r"|\.go:\d+:\d+: .*(?:dial tcp|module lookup disabled)|^go: .*(?:dial tcp|module lookup disabled)",
    re.M,
)
_OFFLINE = re.compile(
    r"(?i)offline|resolve (?:host|proxy)|dns error|dial tcp|lookup disabled|unknown ?host|name or service"
    r"|name resolution|connect|network|timed out|ENOTFOUND|EAI_AGAIN|Could not (?:transfer|GET)"
)
_NO_TESTS = re.compile(
    r"^(?:=* ?no tests ran|NO TESTS RAN|No tests? (?:files )?found|Error: No test files found)", re.M
)
_MODULE = re.compile(
    r"""No module named '([\w.]+)'|(?:Cannot find (?:module|package)|to resolve import) ['"](.+?)['"]"""
)
_FILE = re.compile(
    r"(?:No such file or directory:|ENOENT: no such file or directory, \w+) '(.+?)'"
    r"|[\s/](\.env[\w.]*): (?:No such file|not found)"
)
_NAME, _UNSET = (
    r"""['"`]?\b([A-Z][A-Z\d_]{2,})\b['"`]?""",
    r"(?:is )?(?:not set|not defined|missing|required|must be set)",
)
_VARIABLE = re.compile(
    rf"environ\b(?s:.{{0,2000}}?)KeyError: {_NAME}|(?i:environment variable) {_NAME} {_UNSET}"
    rf"|(?i:missing (?:required )?environment variables?|environment variable not found):? {_NAME}"
    rf"|Set the {_NAME} environment variable|{_NAME}(?: environment variable {_UNSET}|:? (?:is|parameter) not set)"
)
# How runners say that a file of tests did not load. They count it as a test.
_NOT_LOADED = re.compile(
    r"^_* ?ERROR collecting (\S+)|^ERROR: (\S+) \(unittest\.loader\._FailedTest"
    r"|^(?:not ok \d+ -|✖) (\S+\.[mc]?[jt]s)\b",
    re.M,
)
_MANIFESTS = ("package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements*.txt", "uv.lock", "poetry.lock")
_COPY = "add it to `workspace.copy`, or make it in `workspace.setup`"


def why_cannot_run(result: CheckResult) -> str | None:
    """Returns "CAUSE; REMEDY". It reads the workspace's files, so it is called while they are still there."""
    run = result.run
    if run.passed or run.code is None or (result.summary.tests or 0) > len(set(_NOT_LOADED.findall(run.output))):
        return None
    output = run.output.replace(f"{run.seen_at}/", f"{run.cwd}/") if run.seen_at else run.output
    return next(_causes(run.code, output, run.cwd, run.seen_at or run.cwd), None)


def _causes(code: int, output: str, root: Path, installed_in: Path) -> Iterator[str]:
    """A confined workspace has its packages only while a command runs, so those are looked for in the checkout."""
    program = _last(_NO_RUNNER, output) or (code in _NOT_STARTED and (_last(_PROGRAM, output) or "its program"))
    if program:
        yield f"{program} is not installed, or cannot be started; install it, or set `checks` to a command that works"
    if _NO_NETWORK.search(output) and _OFFLINE.search(output):
        yield "its dependencies cannot be downloaded; run it once in your checkout while there is a network"
    if module := _last(_MODULE, output):
        if _is_dependency(module, installed_in):
            yield f"the dependency {module} is not installed; install the project's dependencies in your checkout"
        elif _is_left_out(root, *_files_of(module, output)):
            yield f"the ignored module {module} is not in the workspace; {_COPY}"
    if (file := _last(_FILE, output)) and _is_left_out(root, file):
        yield f"the ignored file {file.removeprefix(f'{root}/')} is not in the workspace; {_COPY}"
    for path in re.findall(r"(?m)^\s*path = (.+)$", text_of(root / ".gitmodules")):
        if f"{path}/" in file and not any((root / path).glob("*")):
            yield f"the submodule {path} is empty; run `git submodule update --init` in your checkout"
    if variable := _last(_VARIABLE, output):
        yield f"the variable {variable} is not set; add it to `pass_env`, or its .env file to `workspace.copy`"
    if _NO_TESTS.search(output):
        yield "it found no tests; set `checks` to the command that runs them"


def _last(pattern: re.Pattern[str], output: str) -> str:
    found = list(pattern.finditer(output))
    return one_line("".join(found[-1].groups("")), 300) if found else ""


def _is_dependency(module: str, root: Path) -> bool:
    """Whether a manifest asks for it. Any other module is the repo's own or is misspelt, and a fixer can mend that."""
    package = re.match(r"@[\w.-]+/[\w.-]+|[\w-]+", module)
    if not package:
        return False
    name, folders = package[0], project_folders(root)
    places = (f"{place}{name}{suffix}" for place in ("", "src/", "node_modules/") for suffix in ("", ".py"))
    if any(os.path.exists(folder / place) for place in places for folder in folders):
        return False
    declared = "\n".join(text_of(file) for folder in folders for each in _MANIFESTS for file in folder.glob(each))
    spelt = re.escape(name).replace("_", "[-_]")
    return bool(re.search(rf"""(?im)(?:^|["'])(?:py(?:thon-)?)?{spelt}(?![\w-])""", declared))


def _files_of(module: str, output: str) -> list[str]:
    """Returns the files that the module may be."""
    if not module.startswith((".", "/")):
        return [f"{place}{module.replace('.', '/')}.py" for place in ("", "src/")]
    importer = re.search(r"Require stack:\n- (.+)|(?:imported from|' from) '?([^'\n]+)", output)
    path = os.path.join(os.path.dirname("".join(importer.groups(""))) if importer else "", module)
    return [path + suffix for suffix in ("", ".js", ".ts", ".json")]


def _is_left_out(root: Path, *paths: str) -> bool:
    """Whether one is missing because snapshots leave it out. What a build should have made does not count."""
    ignored = GitIgnoreSpec.from_lines([".env", ".env.*", *text_of(root / ".gitignore").splitlines()])
    relative = (os.path.relpath(os.path.realpath(root / path), os.path.realpath(root)) for path in paths)
    return any(
        ignored.match_file(path) and not os.path.lexists(root / path)
        for path in relative
        if {"..", "node_modules", *OUTPUT_FOLDERS}.isdisjoint(path.split("/"))
    )
