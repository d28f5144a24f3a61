"""Real logs give their tools' own diagnostics, however they are wrapped, saved or cut into pieces."""

import io
import itertools
import json
import random
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.log_prefixes import PREFIXES
from support.world import PROJECT

from resolverd.triage import source
from resolverd.triage.advice import ProjectInfo
from resolverd.triage.analyse import analyse
from resolverd.triage.markdown import to_markdown
from resolverd.triage.parse import parse, parse_text

FOLDER = PROJECT / "tests/data/build-logs"
LOGS = sorted(FOLDER.rglob("*.log"))
UNWRAPPED = [log for log in LOGS if "--" not in log.name and log.stem not in ("turbo-monorepo", "pnpm")]
ROOT = "/home/dev/app"
KEYS = ("file", "line", "column", "code", "severity")


def expected(log):
    return Counter(
        tuple(each[key] for key in KEYS)
        for each in json.loads(log.with_suffix(".expected.json").read_text())["diagnostics"]
    )


def found(parsed):
    return Counter(tuple(getattr(each, key) for key in KEYS) for each in parsed.diagnostics)


def from_bytes(data, root=ROOT):
    return found(parse(source.read_pieces(io.BytesIO(data)), root))


def lines_of(name):
    return (FOLDER / f"{name}.log").read_text().splitlines()


@pytest.mark.parametrize("log", LOGS, ids=lambda log: log.stem)
def test_a_real_log_gives_its_diagnostics(log, monkeypatch):
    root = json.loads(log.with_suffix(".expected.json").read_text()).get("root", ROOT)
    assert from_bytes(log.read_bytes(), root) == expected(log)
    monkeypatch.setattr(source, "PIECE", 700)
    assert from_bytes(log.read_bytes(), root) == expected(log)


@pytest.mark.parametrize("wrapper", PREFIXES)
def test_any_prefix_is_ignored(wrapper):
    def wrapped(log):
        return "".join(f"{PREFIXES[wrapper](n)}{line}\n" for n, line in enumerate(log.read_text().splitlines(), 1))

    assert [log.stem for log in UNWRAPPED if found(parse_text(wrapped(log), ROOT)) != expected(log)] == []


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: b"\xff caf\xe9\n" + text.encode(),
        lambda text: text.replace("\x1b", "^[").encode(),
        lambda text: f"10%\r50%\r{text}".encode(),
        lambda text: "".join(json.dumps({"log": f"{line}\n"}) + "\n" for line in text.splitlines()).encode(),
    ],
    ids=["powershell", "stray-bytes", "spelled-colour", "progress", "docker-json"],
)
def test_encodings_and_envelopes_do_not_change_the_diagnostics(save):
    assert [log.stem for log in UNWRAPPED if from_bytes(save(log.read_text())) != expected(log)] == []


def test_tools_that_run_at_once_are_told_apart():
    names = ["eslint-stylish", "pytest-failures", "webpack-ts-loader", "ruff-full", "vite8-syntax-error", "more/jest"]
    streams = [iter([f"[{number}] {line}" for line in lines_of(name)]) for number, name in enumerate(names)]
    turns = [number for number, name in enumerate(names) for _ in lines_of(name)]
    random.Random(1).shuffle(turns)
    text = "\n".join(next(streams[number]) for number in turns)
    assert found(parse_text(text, ROOT)) == sum((expected(FOLDER / f"{name}.log") for name in names), Counter())


def test_one_tool_after_another():
    logs = [log for log in UNWRAPPED if log.stem not in ("npm-ws", "eslint-json")]
    for first, second in itertools.pairwise(random.Random(2).sample(logs * 3, len(logs) * 3)):
        text = f"{first.read_text()}\n{second.read_text()}"
        assert found(parse_text(text, ROOT)) == expected(first) + expected(second), (first.stem, second.stem)


def test_a_monorepos_files_are_placed_under_the_root():
    parsed = parse_text((FOLDER / "turbo-monorepo.log").read_text(), ROOT)
    paths = {"apps/web/src/index.js", "packages/db/src/index.ts", "packages/ui/src/index.ts"}
    assert {each.path for each in parsed.diagnostics} == paths


def test_buildkits_repeat_counts_only_when_it_is_the_only_copy():
    error = "0.412 src/a.ts(1,2): error TS2304: Cannot find name 'x'.\n"
    repeat = f"------\n > [build 6/6] RUN tsc:\n{error}------\n"
    assert len(parse_text(f"#9 {error}{repeat}b.c:1:1: error: after\n").diagnostics) == 2
    assert len(parse_text(repeat).diagnostics) == 1


@pytest.mark.parametrize(
    ("text", "root", "file"),
    [
        (r"c:\users\Jo Doe\app\src\a.ts(1,2): error TS1005: x", "C:/Users/Jo Doe/app/", "src/a.ts"),
        ("web | app/(shop)/[id]/page.tsx(1,2): error TS1005: x", ROOT, "app/(shop)/[id]/page.tsx"),
        ("[web]src/my file.ts:1:2 - error TS1005: x", ROOT, "src/my file.ts"),
        ("/home/dev/app2/a.ts(1,2): error TS1005: x", ROOT, "/home/dev/app2/a.ts"),
        ("./main.go:5:2: undefined: x", ROOT, "main.go"),
        ("notes.txt:3: something is wrong", ROOT, "notes.txt"),
        ("./app/page.tsx:4:7\nType error: Type 'x' is wrong.", ROOT, "app/page.tsx"),
        ("/home/dev/app/a.js:1:2: Missing semicolon. [Warning/semi]", ROOT, "a.js"),
        ("/home/dev/app/a.js: line 1, col 2, Error - 'x' is not defined. (no-undef)", ROOT, "a.js"),
    ],
)
def test_a_path_is_split_from_its_prefix_and_made_relative(text, root, file):
    assert [each.file for each in parse_text(text, root).diagnostics] == [file]


def test_noise_is_not_a_diagnostic():
    noise = """12:30  error  rate is 0%
    ERROR in connection pool: retrying
    connect to db.example.com:5432: connection refused
    GET http://localhost:3000/a.js:1: 200
    make: *** [Makefile:3: all] Error 1
        at run (/app/src/a.js:1:2)
    npm warn deprecated left-pad@1.0.0: use padStart
    """
    assert parse_text(noise).diagnostics == []


def test_a_very_long_line_keeps_its_code():
    parsed = parse_text(f"/home/dev/app/a.js\n  1:2  error  {'x ' * 600_000} no-undef\n", ROOT)
    assert [(each.file, each.code, len(each.message) <= 1000) for each in parsed.diagnostics] == [
        ("a.js", "no-undef", True)
    ]


ALL_LINES = sorted({line for log in UNWRAPPED for line in log.read_text().splitlines()})


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from(ALL_LINES), st.integers(0, 200), st.text(max_size=3)), max_size=40))
def test_any_jumble_of_real_lines_is_reported_whole(rows):
    analysis = analyse(parse_text("\n".join(line[:cut] + extra for line, cut, extra in rows), ROOT))
    assert sum(len(group.members) for group in analysis.groups) == len(analysis.diagnostics)
    assert to_markdown(analysis, ProjectInfo()).startswith("# Triage")


def test_a_test_that_runs_pytest_does_not_end_the_outer_run():
    outer, inner = lines_of("pytest-failures"), lines_of("more/pytest-short")
    at = [n for n, line in enumerate(outer) if line.startswith("___")][-1]
    text = "\n".join([*outer[:at], "--- Captured stdout call ---", "=== test session starts ===", *inner, *outer[at:]])
    assert found(parse_text(text, ROOT)) == expected(FOLDER / "pytest-failures.log")


def test_a_vite_log_that_ends_after_its_count_of_errors_still_reports_one():
    analysis = analyse(parse_text("error during build:\nBuild failed with 2 errors:\n", ROOT))
    assert len(analysis.diagnostics) == 1
