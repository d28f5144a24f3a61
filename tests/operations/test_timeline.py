"""A report's timeline only grows, and says what happened."""

import contextlib
import re
import shutil
import sqlite3
import time
from pathlib import Path

import pytest
from support.shop import BROKEN, MEND, branches, hook, make_shop, report_test_failure
from support.world import wait_for

from resolverd.config.state_dir import StateDir
from resolverd.operations.timeline import timeline
from resolverd.reports.notes import Notes
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.report import parse_report
from resolverd.state.ledger.ledger import Ledger

RELEASED = Path(__file__).parents[1] / "data/release-ace0dd3/ledger.sqlite3"
HOOK = "fix-feature-bug"


def steps(moments):
    return [re.sub(r" (after|for) \d.*", "", each["what"]) for each in moments]


def shown(world, report):
    details = world.json("show", report.id)
    return steps(details["timeline"]), details["is_taken_back"]


def recorded(ledger, key):
    return steps(timeline(0, ledger.attempts.of(key), ledger.events.of(key), None))


@pytest.fixture
def ledger(tmp_path):
    with contextlib.closing(Ledger(StateDir(tmp_path))) as opened:
        yield opened


def see(ledger, status="pending", **options):
    text = f'{{"error_id": "e", "error_message": "Stuck", "resolution_status": "{status}"}}'
    return ledger.history.record_seen(Path("/app"), parse_report(text.encode(), "e.json", "e"), None, 0, **options)


@pytest.mark.slow
def test_an_undo_and_a_failed_retry_add_to_it(world):
    report = report_test_failure(make_shop(world))
    hook(world, MEND)
    world.once()
    landed = ["filed", f"{HOOK}: proven", f"{HOOK}: done", "resolved (resolverd)"]
    assert shown(world, report) == (landed, False)
    world.cli("undo", report.id)
    undone = [*landed, "taken back", "rebuild without the fix: done"]
    assert shown(world, report) == (undone, True)
    hook(world, "exit 1")
    world.cli("retry", report.id)
    world.once()
    now, is_taken_back = shown(world, report)
    assert (now[: len(undone) + 1], now[-1], is_taken_back) == ([*undone, "retried"], "failed (not-fixed)", True)
    hook(world, MEND)
    world.cli("retry", report.id)
    world.once()
    last, is_taken_back = shown(world, report)
    assert (last[: len(now)], last[-1], is_taken_back) == (now, "resolved (resolverd)", False)


@pytest.mark.slow
def test_a_fix_is_kept_for_review_merged_and_then_reverted_by_hand(world):
    shop = make_shop(world, land="branch")
    report = report_test_failure(shop)
    hook(world, MEND)
    world.once()
    kept = ["filed", f"{HOOK}: proven", f"{HOOK}: kept for review", "kept for review"]
    assert shown(world, report) == (kept, False)
    shop.sh(f"git merge --quiet {branches(shop)[0]}")
    world.once()
    assert shown(world, report) == ([*kept, f"{HOOK}: done", "resolved (resolverd)"], False)
    shop.commit({"till.py": BROKEN})
    hook(world, "exit 1")
    world.cli("retry", report.id)
    world.once()
    assert shown(world, report)[1]


@pytest.mark.slow
def test_outcomes_that_others_wrote_stay_after_a_retry(world, app):
    report = app.file(resolution_status="failed", resolver={"doubts": ["it edits a test", 7]})
    assert world.json("show", report.id)["doubts"] == ["it edits a test"]
    assert shown(world, report)[0] == ["filed", "failed"]
    world.cli("retry", report.id)
    report.edit(resolution_status="resolved", resolved_by="ann", resolved_at="2001-01-01T00:00:00Z")
    by_hand = ["filed", "failed", "retried", "resolved by hand (ann)"]
    assert shown(world, report)[0] == by_hand
    world.once()
    world.cli("retry", report.id)
    assert shown(world, report)[0] == [*by_hand, "retried"]


@pytest.mark.slow
def test_an_attempt_whose_daemon_was_killed_is_not_running(world, app):
    report = app.file()
    world.gated_playbook()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    assert shown(world, report)[0] == ["filed", "mend: running"]
    daemon.kill()
    assert shown(world, report)[0] == ["filed", "mend: interrupted"]
    world.gate.touch()


@pytest.mark.parametrize(
    ("decision", "reason", "words"),
    [
        ("accepted", None, "accepted, and resolved"),
        ("rejected", Reason.CANCELLED, "rejected"),
        ("cancelled", Reason.CANCELLED, "cancelled"),
        ("undone", Reason.CANCELLED, "taken back"),
        ("dismissed", Reason.DISMISSED, "dismissed"),
    ],
)
def test_a_decision_is_named_once_however_often_it_is_recorded(ledger, decision, reason, words):
    key = see(ledger)
    for _ in range(2):
        ledger.history.finish(key, Outcome(notes=Notes(None), reason=reason, decision=decision), time.time())
    for _ in range(2):
        ledger.history.reopen(key)
    assert recorded(ledger, key) == ["filed", words, "retried"]


def test_a_file_that_was_read_before_a_retry_adds_nothing(ledger):
    key = see(ledger, "failed", written_at=1000)
    ledger.history.reopen(key)
    see(ledger, "failed", written_at=1000)
    assert recorded(ledger, key) == ["filed", "failed", "retried"]


def test_events_and_results_go_with_their_reports_row(ledger):
    key = see(ledger, "failed", written_at=1000)
    ledger.attempts.begin(key, Path("/app"), "e", "mend")
    ledger.attempts.end(key, "failed", "")
    ledger.attempts.forget([key])
    ledger.history.move(Path("/app"), Path("/moved"))
    ledger.history.prune(999)
    assert (len(ledger.events.of(key)), len(ledger.attempts.results_with_pruned())) == (1, 1)
    ledger.history.prune(1001)
    assert (ledger.events.of(key), ledger.attempts.results_with_pruned()) == ([], [])


def test_the_released_ledger_gives_its_timelines(tmp_path):
    state = StateDir(tmp_path)
    shutil.copy(RELEASED, state.ledger_file)
    reopened = "status = NULL, reason = NULL, finished_at = NULL"
    undo = "notes = 'Fetch a person: the fix was taken back with `resolverd undo`.', finished_at = finished_at + 60"
    with contextlib.closing(sqlite3.connect(state.ledger_file)) as database, database:
        database.execute(f"UPDATE reports SET status = 'failed', reason = 'cancelled', {undo} WHERE error_id = 'e3'")
        database.execute(f"UPDATE reports SET retried = 1, {reopened} WHERE error_id = 'e2'")
    with contextlib.closing(Ledger(state)) as ledger:
        told = {each.error_id: recorded(ledger, each.key) for each in ledger.history.select("1")}
    assert told["e1"][-2:] == ["d-valve: done", "resolved (resolverd)"]
    assert told["e2"][-3:] == ["d-valve: failed", "failed", "retried"]
    assert told["e3"][-3:] == [f"{HOOK}: done", "resolved (resolverd)", "taken back"]
    assert told["e4"] == ["filed", f"{HOOK}: proven", f"{HOOK}: kept for review", "kept for review"]
    assert told["e6"][-3:] == [f"{HOOK}: kept for review", f"{HOOK}: done", "resolved (resolverd)"]
    assert "failed" not in " ".join(told["e6"])
    assert told["e8"] == ["filed", f"{HOOK}: failed", "agent: unavailable", "failed (unavailable)"]
