"""`go test -json`. The events take the place of the usual output, which is put together again from them."""

import json
import os
import re
from collections import defaultdict
from typing import Any

from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request, fits, pattern_for, refusal
from resolverd.fixes.checks.frameworks.calls import Edit
from resolverd.fixes.checks.test_result import Status, TestResult
from resolverd.util.text import text_of

_STATUSES = {"pass": Status.PASSED, "fail": Status.FAILED, "skip": Status.SKIPPED}
_PROGRESS = re.compile(r"\s*(?:=== [A-Z]+ |--- [A-Z]+: |(?:PASS|FAIL|ok)\b|exit status |# )")
_PLACE = re.compile(r"\s*(\S+\.go:\d+)(?::\d+)?: (.*)")
_FRAME = re.compile(r"^(\S+)\(.*\)\n\t(\S+\.go:\d+)", re.MULTILINE)


def plan(request: Request) -> Plan | None:
    found = {call: go for call in request.calls if (go := call.of("go")) and go.texts[1:2] == ["test"]}
    # -C has to be the first flag, and -c only compiles.
    found = {call: go for call, go in found.items() if {"-C", "-c"}.isdisjoint(go.texts)}
    if not found:
        return None
    only = request.only or ()
    patterns = sorted({pattern_for(test.selector) for test in only})
    is_focused = fits(patterns) and all(test.selector for test in only)
    is_focused &= not any(re.match(r"--?(?:test\.)?run\b", text) for go in found.values() for text in go.texts)
    flags = ["-json", *([f"-run={'|'.join(patterns)}"] if is_focused else [])]
    # A result from Go's cache would make a flaky test look steady.
    edits = [Edit(go.words[1], [*flags, *(["-count=1"] if only else [])]) for go in found.values()]
    return Plan(edits=edits, calls=list(found), is_focused=is_focused)


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    events = [_event(line) for line in output.splitlines(keepends=True)]
    printed: dict[tuple[str, str], list[str]] = defaultdict(list)
    ended: dict[tuple[str, str], Status] = {}
    for event in events:
        key = event.get("Package", ""), event.get("Test", "")
        printed[key].append(event.get("Output", ""))
        if event.get("Action") in _STATUSES and ended.get(key) is not Status.FAILED:
            ended[key] = _STATUSES[event["Action"]]
    usual = "".join(
        event.get("Output", "")
        for event in events
        if not event.get("Output", "").startswith("=== ")
        and ("Test" not in event or ended.get((event["Package"], event["Test"]), Status.FAILED) is Status.FAILED)
    )
    # Before Go 1.24 a package that does not build has no events.
    for package in re.findall(r"^FAIL\s+(\S+) \[(?:build|setup) failed\]", usual, re.MULTILINE):
        ended[package, ""] = Status.FAILED
    if not ended:
        return refusal(output, plan, "flag provided but not defined") or (
            Reading(None, usual) if usual != output else None
        )
    if any(test and (package, test) not in ended for package, test in printed):
        return Reading(None, usual)
    failing = {package for (package, test), status in ended.items() if test and status is Status.FAILED}
    tested = {package for package, test in ended if test}
    files = {package: _files_by_test(request, plan, package) for package in tested}
    tests = []
    for (package, test), status in sorted(ended.items()):
        if test or (status is Status.FAILED and package not in failing):
            text = "".join(printed[package, test]) + ("" if test else _build_errors(usual, package))
            error, trace = _failure(text, is_test=bool(test)) if status is Status.FAILED else ("", "")
            function = test.partition("/")[0]
            tests.append(
                TestResult(
                    id=f"{package} {test}".strip(),
                    name=function or package,
                    file=files.get(package, {}).get(function, ""),
                    status=status,
                    error=error,
                    trace=trace,
                    is_load_error=package not in tested,
                    selector=function,
                )
            )
    return Reading(tests, usual)


def _event(line: str) -> dict[str, Any]:
    try:
        return dict(json.loads(line)) if line.startswith("{") and '"Action":' in line else {"Output": line}
    except ValueError:
        return {"Output": line}


def _build_errors(output: str, package: str) -> str:
    return "".join(re.findall(rf"^# {re.escape(package)}(?:_test)?(?: .*)?\n((?:(?:\S+\.go:|\t).+\n)*)", output, re.M))


def _failure(text: str, *, is_test: bool) -> tuple[str, str]:
    text, _, stack = text.partition("\ngoroutine ")
    lines = [line for line in text.splitlines() if line.strip() and not _PROGRESS.match(line)]
    places = [_PLACE.match(line) for line in lines]
    error = "\n".join(place[2] if place else line.strip() for line, place in zip(lines, places, strict=True))
    frames = [f"    at {place[1]}" for place in places if place]
    frames += [
        f"    at {name} ({at})" for name, at in _FRAME.findall(stack) if not re.match(r"testing\.|runtime|panic", name)
    ]
    # Go has no assertions: a test fails by saying so.
    is_assertion = is_test and error and not re.search(r"^panic: ", text, re.MULTILINE)
    return f"AssertionError: {error}" if is_assertion else error, "\n".join(frames)


def _files_by_test(request: Request, plan: Plan, package: str) -> dict[str, str]:
    for call in plan.calls:
        module = re.search(r"^module\s+\"?([^\s\"]+)", text_of(request.root / call.folder / "go.mod"), re.MULTILINE)
        if module and f"{package}/".startswith(f"{module[1]}/"):
            folder = request.root / call.folder / package.removeprefix(module[1]).lstrip("/")
            return {
                name: os.path.relpath(file, request.root)
                for file in folder.glob("*_test.go")
                for name in re.findall(r"^func (\w+)\(", text_of(file), re.MULTILINE)
            }
    return {}
