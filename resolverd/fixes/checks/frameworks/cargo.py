"""`cargo test`, by its own lines: the harness prints JSON only on a nightly compiler."""

import os
import re
from collections.abc import Iterator

from resolverd.fixes.checks.frameworks.base import CUT, Plan, Reading, Request, fits, refusal
from resolverd.fixes.checks.frameworks.calls import Call, Edit
from resolverd.fixes.checks.test_result import Status, TestResult

_TARGET = re.compile(r"^ +(?:Running (?:unittests )?(\S+) \(.*?([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))$", re.MULTILINE)
_TEST = re.compile(r"^test (.+?) \.\.\. (ignored)?", re.MULTILINE)
_MODE = re.compile(r" - (?:should panic|compile(?: fail)?)$")
_DOCTEST = re.compile(r"(\S+) - (.*?) ?\(line (\d+)\)")
_PANIC = re.compile(
    r"^thread '.*?'(?: \(\d+\))? panicked at (\S+:\d+):\d+:\n((?:(?!note: |stack backtrace:).+\n)*)", re.M
)
_COMPILE_ERROR = re.compile(r"^(error(?:\[E\d+\])?: .*)\n +--> (\S+?):(\d+)", re.MULTILINE)
_TAKES_A_VALUE = re.compile(
    r"-[pFjZ]|--(?:package|exclude|features|bin|test|example|bench|jobs|profile|target|target-dir|manifest-path|color"
    r"|config|skip|test-threads|format)"
)


def plan(request: Request) -> Plan | None:
    calls = [call for call in request.calls if _test_call(call)]
    if not calls:
        return None
    only = request.only or ()
    names = sorted({test.selector.removesuffix(CUT) for test in only})
    is_exact = not any(test.selector.endswith(CUT) for test in only)
    edits, is_focused = [], False
    for call in filter(None, map(_test_call, calls)):
        own = call.words[: call.texts.index("--")] if "--" in call.texts else call.words
        if "--no-fail-fast" not in call.texts:
            edits.append(Edit(own[-1], ["--no-fail-fast"]))
        # A quiet run prints a dot for each test.
        edits += [Edit(word, None) for word in call.words if word.text in ("-q", "--quiet")]
        if fits(names) and all(names) and not _has_filter(call):
            flags = [*([] if "--" in call.texts else ["--"]), *names, *(["--exact"] if is_exact else [])]
            edits.append(Edit(call.words[-1], flags))
            is_focused = True
    return Plan(edits=edits, calls=calls, is_focused=is_focused)


def _test_call(call: Call) -> Call | None:
    cargo = call.of("cargo")
    words = [text for text in cargo.texts[1:] if text[:1] not in "+-"] if cargo else []
    return cargo if cargo and words[:1] in (["test"], ["t"]) and "--no-run" not in cargo.texts else None


def _has_filter(call: Call) -> bool:
    """Ours would widen it."""
    pairs = zip(call.texts, call.texts[1:], strict=False)
    free = [text for before, text in pairs if text[:1] not in "+-" and not _TAKES_A_VALUE.fullmatch(before)]
    return len(free) > 1 or "--exact" in call.texts or "--skip" in call.texts


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    before, *parts = _TARGET.split(output)
    folder = plan.calls[0].folder
    if not parts:
        if "error: could not compile" in before and (errors := list(_compile_errors(before, folder))):
            return Reading(errors)
        return refusal(output, plan, "unexpected argument")
    tests = []
    for source, binary, crate, text in zip(*(parts[place::4] for place in range(4)), strict=True):
        # A target with a harness of its own has no such line.
        if not (announced := re.findall(r"^running (\d+) tests?$", text, re.MULTILINE)):
            continue
        found = list(_tests(text, f"{binary} ({source})" if source else f"{crate} (doc)", request, folder, source))
        if "\ntest result: " not in text or len(found) < int(announced[0]):
            return refusal(output, plan, "Unrecognized option") or Reading(None)
        tests += found
    return Reading(tests)


def _tests(text: str, target: str, request: Request, folder: str, source: str | None) -> Iterator[TestResult]:
    # With --nocapture a verdict may be far from its name, so the list at the end says which failed.
    lists = re.findall(r"^failures:\n((?:    .+\n)+)\ntest result", text, re.MULTILINE)
    failed = {_MODE.sub("", line.strip()) for lines in lists for line in lines.splitlines()}
    _, *blocks = re.split(r"^---- (.+) stdout ----$", text.rpartition("\nfailures:\n")[0], flags=re.MULTILINE)
    printed = dict(zip(blocks[::2], blocks[1::2], strict=True))
    listed = {_MODE.sub("", name): ignored for name, ignored in _TEST.findall(text)}
    # Examples in one item's docs are numbered in the order of their lines, which move when the file is edited.
    for full in sorted(listed, key=lambda full: (doc[1], int(doc[3])) if (doc := _DOCTEST.match(full)) else (full, 0)):
        doc = _DOCTEST.match(full)
        error, trace = _failure(printed.get(full) or _uncaptured(text, full)) if full in failed else ("", "")
        file = doc[1] if doc else _file_of(request, folder, source or "", full)
        yield TestResult(
            id=f"{target} {doc[1]} {doc[2]}".strip() if doc else f"{target} {full}",
            name=(doc[2] if doc else full).rpartition("::")[2],
            file=os.path.normpath(os.path.join(folder, file)) if file else "",
            status=Status.FAILED if full in failed else Status.SKIPPED if listed[full] else Status.PASSED,
            error=error,
            trace=trace,
            # rustdoc splits a filter at its spaces.
            selector=f"{(doc[2] or doc[1]).split()[0]}{CUT}" if doc else full,
        )


def _uncaptured(text: str, name: str) -> str:
    return "".join(panic[0] for panic in _PANIC.finditer(text) if panic[0].startswith(f"thread '{name}'"))


def _failure(printed: str) -> tuple[str, str]:
    panics = [(place, message.strip()) for place, message in _PANIC.findall(printed)]
    errors = [f"{'AssertionError' if text.startswith('assertion') else 'panic'}: {text}" for _, text in panics]
    others = re.findall(r"^(?:Error: |error(?:\[E\d+\])?: |note: (?:test did not|panic did not)).*", printed, re.M)
    return "\n".join(errors + others), "\n".join(f"    at {place}" for place, _ in panics)


def _file_of(request: Request, folder: str, source: str, name: str) -> str:
    """Follows the test's modules from the target's first file. Cargo does not say where a workspace's member is."""
    modules, base = name.split("::")[:-1], os.path.dirname(source)
    stems = [os.path.join(base, *modules[:length]) for length in range(len(modules), 0, -1)]
    files = [*(stem + ending for stem in stems for ending in (".rs", "/mod.rs")), source]
    return next((file for file in files if os.path.isfile(os.path.join(request.root, folder, file))), "")


def _compile_errors(text: str, folder: str) -> Iterator[TestResult]:
    errors: dict[str, dict[tuple[str, str], None]] = {}
    for message, file, line in _COMPILE_ERROR.findall(text):
        errors.setdefault(os.path.normpath(os.path.join(folder, file)), {})[message, line] = None
    for file, found in errors.items():
        error, trace = "\n".join(each for each, _ in found), "\n".join(f"    at {file}:{line}" for _, line in found)
        yield TestResult(
            id=file, name=file, file=file, status=Status.FAILED, error=error, trace=trace, is_load_error=True
        )
