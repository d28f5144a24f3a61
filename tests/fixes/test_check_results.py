"""Comparing a check's results before and after a change, and finding the failures that a report is about."""

from contextlib import closing
from pathlib import Path
from threading import Event

import pytest

from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.results import CheckSummary, how_worse, is_no_worse, summarize
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.matching import find_reported
from resolverd.reports.report import make_report
from resolverd.shell import CommandResult, Shell
from resolverd.state.ledger.attempt_log import HEAD_BYTES, AttemptLog
from resolverd.util.process.run import Command
from resolverd.util.process.tree import new_owner

WRONG_TYPE = "a.ts(1,14): error TS2322: Type 'string' is not assignable to type 'number'.\n"
WRONG_TYPE_BELOW = WRONG_TYPE.replace("(1,", "(9,")
NO_MEMBER = "b.ts(2,20): error TS2339: Property 'zz' does not exist on type '{ a: number; }'.\n"
SEMICOLON = "cart.js:1:10: Missing semicolon. [Error/semi]\n"
BOTH = WRONG_TYPE + NO_MEMBER
PASSES = None


def pytest_log(*names, passed=1):
    failures = "".join(f"FAILED tests/test_till.py::{name} - assert 7 == 12\n" for name in names)
    return f"===== short test summary info =====\n{failures}{len(names)} failed, {passed} passed in 0.01s\n"


def ended(output, code=1, *, is_truncated=False):
    return CommandResult(code, f"exited {code}", output, is_truncated, notes="", tree=None, cwd=Path("/repo"))


def result(output, kind=kinds.REPO_CHECK):
    run = ended("", 0) if output is PASSES else ended(output)
    return CheckResult(Check("check test", kind, Command("make"), 1), run, summarize(run))


def report(message, **fields):
    return make_report({"error_message": message, **fields}, "r.json")


def summary(*failures, passed=False, unexplained=(), tests=None, stopped_early=False):
    counts = {name: failures.count(name) for name in failures}
    return CheckSummary(
        passed=passed, failures=counts, unexplained=unexplained, tests=tests, stopped_early=stopped_early
    )


@pytest.mark.parametrize(
    ("run", "counts"),
    [
        pytest.param(ended(BOTH), [1, 1], id="two errors"),
        pytest.param(ended(WRONG_TYPE + WRONG_TYPE_BELOW), [2], id="one error on two lines"),
        pytest.param(ended("it broke\n"), [], id="unknown format"),
        pytest.param(ended(BOTH, 0), [], id="passed"),
        pytest.param(ended(BOTH, 137), [], id="killed"),
        pytest.param(ended(BOTH, None), [], id="timed out"),
        pytest.param(ended(BOTH, is_truncated=True), [], id="truncated"),
        pytest.param(ended(f"{BOTH}[1,000 bytes left out]\n"), [1, 1], id="only says that it is truncated"),
    ],
)
def test_failures_are_listed_only_if_the_output_has_them_all(run, counts):
    assert list(summarize(run).failures.values()) == counts


@pytest.mark.parametrize(("size", "expected"), [(10, False), (3 * HEAD_BYTES, True)])
def test_a_commands_result_says_whether_its_output_was_truncated(tmp_path, size, expected):
    with closing(AttemptLog(tmp_path / "log", ())) as log:
        shell = Shell(cwd=tmp_path, env={}, owner=new_owner(), log=log, stop=Event(), notes_file=tmp_path / "notes")
        assert shell.run("long", Command(f"printf '%{size}s' x"), 30).is_truncated == expected
        assert not shell.run("next", Command("echo x"), 30).is_truncated


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        pytest.param(WRONG_TYPE, WRONG_TYPE_BELOW, True, id="moved"),
        pytest.param(WRONG_TYPE, f"/repo/{WRONG_TYPE}", True, id="absolute path"),
        pytest.param(NO_MEMBER, NO_MEMBER.replace("{ ", "{ b: string; "), True, id="unnamed type grew"),
        pytest.param(pytest_log("test_a"), pytest_log("test_a").replace("7 == 12", "None"), True, id="same test"),
        pytest.param(WRONG_TYPE, WRONG_TYPE.replace("a.ts", "c.ts"), False, id="another file"),
        pytest.param(NO_MEMBER, NO_MEMBER.replace("zz", "yy"), False, id="another name"),
        pytest.param(pytest_log("test_a[1]"), pytest_log("test_a[2]"), False, id="another case"),
    ],
)
def test_which_failures_count_as_the_same(first, second, is_same):
    (one,), (other,) = (summarize(ended(output)).failures for output in (first, second))
    assert (one == other) == is_same


def test_a_summary_counts_tests_and_keeps_lines_that_no_parser_knows():
    found = summarize(ended(pytest_log("test_a", "test_b", passed=3) + "FAIL: the smoke test, after 12 s\n"))
    assert (found.tests, found.unexplained) == (5, ["FAIL: the smoke test, after N s"])


NEW, ABORTS = "has a failure that it did not have before: ", "now aborts early, so its failures cannot be compared"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (summary(passed=True), summary(passed=True), None),
        (summary(passed=True), summary("a"), "passed before, and now fails"),
        (summary("a"), summary(passed=True), None),
        (summary("a", "b"), summary("b"), None),
        (summary("a"), summary("b"), f"{NEW}b"),
        (summary("a"), summary("a", "a"), f"{NEW}a"),
        (summary("a"), summary("a", unexplained=["FAIL x"]), f"{NEW}FAIL x"),
        (summary("a", unexplained=["FAIL x"]), summary("a", unexplained=["FAIL x"]), None),
        (summary(), summary("a"), None),
        (summary("a"), summary(), ABORTS),
        (summary("a", "b"), summary("a", stopped_early=True), ABORTS),
        (summary("a", stopped_early=True), summary("a", stopped_early=True), None),
        (summary("a", tests=3), summary(passed=True, tests=2), "runs fewer tests than before: 2, not 3"),
        (summary("a", tests=3), summary(passed=True), "runs fewer tests than before: 0, not 3"),
        (summary("a", tests=3), summary(passed=True, tests=4), None),
    ],
)
def test_how_a_result_is_worse(before, after, expected):
    assert how_worse(before, after) == expected


def test_fewer_tests_are_no_worse_where_the_config_lets_tests_go():
    assert how_worse(summary("a", tests=3), summary(passed=True, tests=2), tests_may_go=True) is None


@pytest.mark.parametrize(
    ("known", "now", "expected"),
    [
        (None, summary(passed=True), True),
        (None, summary("a"), False),
        (summary("a", "b"), summary("a"), True),
        (summary("a"), summary("a", "b"), False),
        (summary(), summary("a"), False),
        (summary(), summary(), False),
        (summary("a", stopped_early=True), summary("a", stopped_early=True), False),
    ],
)
def test_a_failing_check_is_no_worse_only_if_both_runs_list_every_failure(known, now, expected):
    assert is_no_worse(known, now) == expected


@pytest.mark.parametrize(
    ("message", "before", "after", "objection", "is_fixed"),
    [
        pytest.param(WRONG_TYPE, WRONG_TYPE, PASSES, None, True, id="passes now"),
        pytest.param(WRONG_TYPE, BOTH, NO_MEMBER, None, True, id="only another is left"),
        pytest.param(WRONG_TYPE, BOTH, WRONG_TYPE, "with the reported", False, id="another went"),
        pytest.param(WRONG_TYPE, WRONG_TYPE, WRONG_TYPE_BELOW, "with the reported", False, id="only moved"),
        pytest.param(WRONG_TYPE, WRONG_TYPE + WRONG_TYPE_BELOW, WRONG_TYPE_BELOW, None, True, id="its line went"),
        pytest.param(
            WRONG_TYPE, WRONG_TYPE + WRONG_TYPE_BELOW, WRONG_TYPE, "with the reported", False, id="its line stayed"
        ),
        pytest.param(WRONG_TYPE, WRONG_TYPE, NO_MEMBER, "did not have before", True, id="traded for another"),
        pytest.param(WRONG_TYPE, PASSES, NO_MEMBER, "breaks a check", False, id="broken"),
        pytest.param(WRONG_TYPE, PASSES, PASSES, None, False, id="never failed"),
        pytest.param("the pump is stuck", NO_MEMBER, PASSES, None, False, id="unrelated, and passes now"),
        pytest.param("the pump is stuck", NO_MEMBER, NO_MEMBER, None, False, id="unrelated, and still fails"),
        pytest.param("stops with TS2322", BOTH, BOTH, None, False, id="only the likeliest, and still there"),
        pytest.param("the pump is stuck", *["the pump is stuck"] * 2, "as it did before", False, id="unknown format"),
    ],
)
def test_a_repos_check_against_its_baseline(message, before, after, objection, is_fixed):
    baseline = Baseline(report(message), {"check test": result(before)}, tests_may_go=False)
    found = baseline.objection_to(result(after))
    assert bool(found) == bool(objection)
    assert (objection or "") in (found or "")
    assert baseline.is_fixed_in(result(after)) == is_fixed


@pytest.mark.parametrize("kind", [kinds.REPORTED_REPO_CHECK, kinds.REPRODUCE, kinds.VERIFY, kinds.PACKAGED_VERIFY])
def test_a_check_that_must_pass_need_not_resemble_the_report_but_may_not_fail_at_all(kind):
    unrelated = Baseline(report("the pump is stuck"), {"check test": result(BOTH, kind)}, tests_may_go=False)
    assert unrelated.is_fixed_in(result(PASSES, kind))
    related = Baseline(report(WRONG_TYPE), {"check test": result(BOTH, kind)}, tests_may_go=False)
    assert related.objection_to(result(NO_MEMBER, kind)).endswith("as it did before")
    assert not related.is_fixed_in(result(NO_MEMBER, kind))


@pytest.mark.parametrize(
    ("message", "now", "expected"),
    [
        (WRONG_TYPE, PASSES, False),
        (WRONG_TYPE, WRONG_TYPE, True),
        (WRONG_TYPE, NO_MEMBER, False),
        (WRONG_TYPE, "it broke", True),
        ("the pump is stuck", NO_MEMBER, True),
        ("the pump is stuck", SEMICOLON, False),
    ],
)
def test_whether_a_fixed_error_is_back(message, now, expected):
    baseline = Baseline(report(message), {"check test": result(BOTH)}, tests_may_go=False)
    assert baseline.is_back_in(result(now)) == expected


TESTS = pytest_log("test_total[1]", "test_total[2]", "test_total_due")


@pytest.mark.parametrize(
    ("reported", "output", "positions", "is_certain"),
    [
        pytest.param(report(NO_MEMBER), BOTH, [1], True, id="quoted"),
        pytest.param(report("the build fails", stack_trace=BOTH), BOTH, [0, 1], True, id="in the trace"),
        pytest.param(report(WRONG_TYPE, stack_trace=BOTH), BOTH, [0], True, id="the message comes first"),
        pytest.param(report(WRONG_TYPE_BELOW), WRONG_TYPE + WRONG_TYPE_BELOW, [1], True, id="by line"),
        pytest.param(report(WRONG_TYPE.partition(": ")[2]), WRONG_TYPE + WRONG_TYPE_BELOW, [0, 1], True, id="no line"),
        pytest.param(report(WRONG_TYPE), WRONG_TYPE.replace("a.ts", "c.ts") + WRONG_TYPE, [1], True, id="by file"),
        pytest.param(report("test_total is red"), TESTS, [0, 1], True, id="every case of a test"),
        pytest.param(report("test_total[2] is red"), TESTS, [1], True, id="one case"),
        pytest.param(report("stops with TS2339"), BOTH, [1], False, id="code alone"),
        pytest.param(report("wrong", affected_files=["dist/b.js"]), BOTH, [1], False, id="file alone"),
        pytest.param(report("TS2322 in lib/z.ts"), BOTH, [], False, id="code in another file"),
        pytest.param(report("price is undefined at cart.js:40"), SEMICOLON, [], False, id="a crash is not lint"),
        pytest.param(report("lint fails in cart.js"), SEMICOLON, [0], False, id="lint"),
        pytest.param(report("the pump is stuck"), BOTH, [], False, id="unrelated"),
        pytest.param(report(WRONG_TYPE), "", [], False, id="no failures"),
    ],
)
def test_which_failures_a_report_is_about(reported, output, positions, is_certain):
    failures = ended(output).parsed.errors
    found = find_reported(reported, failures)
    assert (found.failures, found.is_certain) == ([failures[each] for each in positions], is_certain)
