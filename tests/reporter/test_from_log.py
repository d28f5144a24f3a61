"""What is filed from a command's output."""

import io
from pathlib import Path

import pytest
from support.world import PROJECT

from resolverd.errors import UsageError
from resolverd.reporter.from_log import draft_from_log


def draft(text, if_silent=None):
    return draft_from_log(io.BytesIO(text.encode()), Path("/home/dev/app"), if_silent)


@pytest.mark.parametrize(
    "text",
    [
        "\n> app@1.0.0 build\n> tsc\n\n",
        "> app@1.0.0 build\n> tsc || echo failed\n",
        "npm warn deprecated a@1: This module is not supported\nadded 200 packages in 3s\n",
        "a.c:3:5: warning: unused\na.c:1:1: note: expected 'int'\n",
        "-- Could NOT find Doxygen (missing: X)\n[100%] Built target error\n",
        "Error: logged\n    at x (/home/dev/app/a.js:1:1)\n  2 passing (3ms)\n",
        "[INFO] Tests run: 3, Failures: 0, Errors: 0\n[INFO] BUILD SUCCESS\n",
        "[main 1a2b3c4] Fix the error on missing config\n",
        "2026/01/01 10:00:00 main.go:12: listening\n",
    ],
)
def test_a_log_without_a_sign_of_failure_is_not_filed(text):
    with pytest.raises(UsageError, match="shows no sign of failure"):
        draft(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.c:3:5: warning: unused\n", "It exited 1."),
        ("> app@1.0.0 build\n> tsc\n", "It exited 1."),
        ("usage: x [-a]\n         [-b]\n", "It exited 1."),
        ("The shelf is full.\nRun `shelf clear` to go on.\n", "The shelf is full."),
        ("building\nmake: *** [all] Error 2\n", "make: *** [all] Error 2"),
        ("fatal: no remote\nDone in 2s\n", "fatal: no remote"),
        ((PROJECT / "tests/data/other-logs/py-warn.log").read_text(), "DATABASE_URL is not set"),
    ],
)
def test_a_failed_commands_message_is_no_warning_usage_or_hint(text, message):
    assert draft(text, "It exited 1.").message == message


@pytest.mark.parametrize("error", ["sh: 1: tsc: not found", "a.ts(1,2): error TS2304: Cannot find name 'x'."])
def test_the_trace_keeps_the_errors_own_line_and_the_end(error):
    noise = "copied a file\n" * 4000
    trace = draft(f"{noise}{error}\n{noise}the end\n").trace
    assert trace.startswith(f"{error}\n")
    assert trace.endswith("copied a file\nthe end\n")
    assert len(trace) < 5000


def test_pnpms_stray_word_is_not_the_message():
    printed = 'undefined\n\u2009ERR_PNPM_RECURSIVE_EXEC_FIRST_FAIL\u2009 Command "vitest" not found\n'
    assert 'Command "vitest" not found' in draft(printed, "it failed").message
