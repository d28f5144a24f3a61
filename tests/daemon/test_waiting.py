"""A no waits for no worker, and a report that does wait says for what."""

import json
import os

import pytest
from support.shop import MEND, hook, make_shop, report_test_failure
from support.world import wait_for, words_in

from resolverd.daemon.obstacles import IN_LINE


def wait_until_it_says(report, words):
    wait_for(lambda: words in report.read().get("resolution_notes", ""))


@pytest.fixture
def busy(world):
    """A report in a repo of its own, which takes the only recipe worker until the gate opens."""
    world.config(workers=1)
    world.gated_playbook(name="slow", match={"message": "slow"})
    return world.repo("busy").file("slow", severity="critical")


@pytest.mark.slow
def test_a_cap_that_is_reached_while_a_report_is_queued_answers_it(world):
    check = f"touch {world.root}/checking; until [ -e {world.root}/go ]; do sleep 0.02; done"
    first = world.repo("first", checks={"test": check})
    other = world.repo("other")
    world.config(agent_workers=1)
    hook(world, world.await_gate, max_runs_per_day=1)
    first.file()
    world.daemon()
    wait_for((world.root / "checking").exists)
    queued = other.file()
    wait_until_it_says(queued, "`agent_workers`")
    (world.root / "go").touch()
    queued.wait("failed")
    assert "max_runs_per_day" in queued.notes
    assert "Wait" not in queued.notes


@pytest.mark.slow
def test_a_missing_fixer_is_found_without_a_worker(world):
    first, other = world.repo("first"), world.repo("other", fix_feature_bug=str(world.root / "absent"))
    world.config(agent_workers=1)
    hook(world, world.await_gate)
    first.file()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    report = other.file()
    report.wait("failed")
    assert "absent was not found" in report.notes
    assert len(daemon.events("hook-paused")) == 1


@pytest.mark.slow
@pytest.mark.parametrize("condition", [{"when": "false"}, {"verify": "true"}])
def test_a_recipe_declines_without_a_worker(world, app, busy, condition):
    world.playbook(match={"message": "pump"}, **condition)
    world.daemon()
    wait_for(lambda: world.runs)
    report = app.file()
    report.wait("failed")
    assert report.block["reason"] == "no-playbook"


@pytest.mark.slow
def test_a_recipe_that_does_not_decline_waits_for_a_worker_and_is_asked_again(world, app, busy):
    asked = world.root / "asked"
    world.playbook(match={"message": "pump"}, when=f"echo yes >> {asked}")
    world.daemon()
    wait_for(lambda: world.runs)
    report = app.file()
    wait_for(asked.exists)
    wait_until_it_says(report, "`workers`")
    assert world.runs == [busy.id]
    world.gate.touch()
    report.wait()
    assert len(words_in(asked)) == 2
    assert report.block["attempts"] == 1


@pytest.mark.slow
def test_no_when_sees_a_checkout_that_a_recipe_is_changing(world, busy):
    world.playbook(match={"message": "pump"}, when=f"test -e {world.gate}")
    report = busy.repo.file()
    world.daemon()
    wait_until_it_says(report, f"the report {busy.id} holds the checkout's lock")
    wait_until_it_says(busy, "slow: its `run` is running")
    world.gate.touch()
    report.wait()


@pytest.mark.slow
def test_a_slow_landing_takes_no_worker_from_another_repo(world, app):
    shop = make_shop(world, after_land=f"touch {world.root}/landing; {world.await_gate}")
    world.config(workers=1)
    hook(world, MEND)
    world.playbook(match={"message": "pump"})
    report_test_failure(shop)
    world.daemon()
    wait_for((world.root / "landing").exists)
    app.file().wait()


@pytest.mark.slow
def test_slow_patterns_hold_up_no_other_repo(world, app):
    slow = world.repo("slow")
    world.playbook(match={"message": "^(a|aa)+$"})
    backlog = [slow.file("a" * (60 + number) + "!", severity="critical") for number in range(30)]
    report = app.file(severity="low")
    daemon = world.daemon()
    report.wait("failed")
    assert len(daemon.events("pattern-too-slow")) < len(backlog)
    wait_until_it_says(backlog[-1], "patterns are slow")


def test_a_report_too_long_to_match_at_once_is_still_matched(world, app):
    world.playbook(match={"message": "needle$"})
    report = app.file("hay " * 20_000 + "needle")
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
def test_a_duplicate_says_that_it_waits_for_its_leader_and_still_shares_its_outcome(world, app):
    hook(world, f"{world.await_gate}; exit 1")
    app.file("It broke")
    world.daemon()
    wait_for(lambda: world.runs)
    duplicate = app.file("It broke")
    wait_until_it_says(duplicate, "a fixer is at work on an earlier report")
    world.gate.touch()
    duplicate.wait("failed")
    assert len(world.runs) == 1


@pytest.mark.slow
def test_the_notes_follow_a_pause_a_resume_and_a_stop(world, app, busy):
    world.playbook(match={"message": "pump"})
    world.cli("pause", app.path)
    report = app.file()
    daemon = world.daemon()
    wait_until_it_says(report, "resolverd is paused in this repo")
    world.cli("resume", app.path)
    wait_until_it_says(report, "queued for a free worker")
    daemon.stop()
    assert report.notes == "Wait: resolverd was stopped, and takes this up when it next runs."


@pytest.mark.slow
def test_other_peoples_notes_are_kept_and_ours_are_not(world, app):
    world.playbook()
    world.cli("pause")
    report = app.file(resolution_notes="From the reporter.")
    world.once()
    assert report.notes.startswith("Wait: resolverd is paused")
    assert report.notes.endswith("\n\nFrom the reporter.")
    report.edit(resolution_notes=f"{report.notes}\nFrom a person.")
    world.cli("resume")
    world.once()
    assert report.block["reporter_notes"] == "From the reporter.\nFrom a person."
    assert "Wait" not in json.dumps(report.read())


@pytest.mark.slow
@pytest.mark.parametrize("status", ["resolved", "failed", "in_progress"])
def test_waiting_notes_go_when_somebody_else_sets_the_status(world, app, status):
    world.cli("pause")
    report = app.file(resolution_notes="Mine.")
    world.once()
    report.edit(resolution_status=status)
    world.cli("resume")
    world.once()
    assert (report.status, report.notes) == (status, "Mine.")


@pytest.mark.slow
def test_waiting_notes_change_nobodys_place_in_the_queue(world, app):
    world.playbook()
    world.cli("pause")
    older = app.file(timestamp=None, name="z.json")
    os.utime(older.pending, (1e9, 1e9))
    world.once()
    newer = app.file(timestamp=1.5e9, name="a.json")
    world.cli("resume")
    world.once()
    assert world.runs == [older.id, newer.id]


@pytest.mark.slow
def test_only_the_front_of_a_backlog_names_what_is_in_its_way(world, busy):
    backlog = [busy.repo.file("slow", markdown=False, queue=False) for _ in range(11)]
    world.daemon()
    wait_until_it_says(backlog[-1], IN_LINE)
    wait_until_it_says(backlog[-2], busy.id)
