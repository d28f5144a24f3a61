"""The figures of `analyze` are right."""

import contextlib
import json
import shutil
import time
from collections import Counter

import pytest
from support.shop import MEND, OVERLOOKS, agent, branches, hook, make_shop, report_test_failure
from support.world import days_ago

from resolverd.config.state_dir import StateDir
from resolverd.operations.analyze import days_spend
from resolverd.operations.figures import SCORES, percent, share
from resolverd.state.ledger.budget import Allowance
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import DAY

HOOK = "fix-feature-bug"


def scores(world, name, *arguments):
    """The playbook's counts that are not 0, and its rate."""
    (row,) = (each for each in world.json("analyze", *arguments)["playbooks"] if each["name"] == name)
    return {score: row[score] for score in SCORES if row[score]}, row["success_rate"]


def make_old(report, days):
    """Moves a finished report's end into the past."""
    file, fields = report.pending if report.pending.exists() else report.archived, report.read()
    file.write_text(json.dumps(fields | {f"{fields['resolution_status']}_at": days_ago(days)}))


@pytest.mark.parametrize(
    ("part", "whole", "words"),
    [
        (249, 250, "99.6%"),
        (99_999, 100_000, "99.9%"),
        (1, 250, "0.4%"),
        (1, 100_000, "0.1%"),
        (1, 2, "50%"),
        (3, 3, "100%"),
        (0, 3, "0%"),
        (0, 0, "-"),
    ],
)
def test_only_all_is_100_percent_and_only_none_is_0(part, whole, words):
    assert percent(share(part, whole)) == words


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([], ("$0.00", "0 runs")),
        ([("hook", None)], ("unknown", "1 run, 1 with no price")),
        ([("hook", None), ("agent", 1.2)], ("$1.20 or more", "2 runs, 1 with no price")),
        ([("agent", 0.001)], ("under $0.01", "1 run")),
        ([("agent", 0)], ("$0.00", "1 run")),
    ],
)
def test_the_days_spend(tmp_path, runs, words):
    with contextlib.closing(Ledger(StateDir(tmp_path))) as ledger:
        for kind, usd, age in [("agent", 9, 2 * DAY), *((*each, 0) for each in runs)]:
            run = ledger.budget.start_run(Allowance(kind=kind, identity="", runs=9, usd=None), "key", time.time() - age)
            if usd is not None:
                ledger.budget.record_cost(run, usd)
        assert days_spend(ledger, time.time()) == words


@pytest.mark.slow
@pytest.mark.parametrize(
    ("then", "expected"),
    [("merge", ({"done": 1}, 1)), ("accept", ({"done": 1}, 1)), ("reject", ({"failed": 1}, 0))],
)
def test_a_fix_that_awaits_review_is_no_failure_and_then_counts_once(world, then, expected):
    shop = make_shop(world, land="branch")
    report = report_test_failure(shop)
    hook(world, MEND)
    world.once()
    report_test_failure(shop)
    world.once()
    assert scores(world, HOOK) == ({"awaiting_review": 1}, None)
    text = world.cli("analyze").stdout
    assert "Reports: 2, 2 awaiting review\n" in text
    assert "Spend: unknown for 1 run" in text
    if then == "merge":
        shop.sh(f"git merge --quiet {branches(shop)[0]}")
        world.once()
    else:
        world.cli(then, report.id, *(["--reason", "No."] if then == "reject" else []))
    assert scores(world, HOOK) == expected
    assert world.json("analyze")["saved"] == {"mended_with_no_model": 0, "repeats_with_no_run": 1}


@pytest.mark.slow
def test_an_unproven_change_that_is_accepted_counts_once(world):
    report = report_test_failure(make_shop(world, OVERLOOKS))
    hook(world, MEND)
    world.once()
    assert scores(world, HOOK) == ({"failed": 1}, 0)
    world.cli("accept", report.id)
    assert scores(world, HOOK) == ({"done": 1}, 1)


@pytest.mark.slow
def test_a_cap_and_a_verdict_of_no_bug_are_no_failures_and_a_dismissed_verdict_is_no_answer(world):
    shop = make_shop(world)
    report = shop.file("The valve leaks")
    agent(world, "echo 'VERDICT: not-a-bug'", max_runs_per_day=1)
    world.once()
    shop.file("Another thing went wrong")
    world.once()
    counts, rate = scores(world, "agent")
    assert (counts["not_a_bug"], counts.get("failed"), rate) == (1, None, None)
    key = world.json("show", report.id)["key"]
    searches = ("The valve leaks", key, key[:8])
    assert [len(world.json("answers", each)["answers"]) for each in searches] == [1, 1, 1]
    world.cli("dismiss", report.id)
    assert [world.json("answers", each)["answers"] for each in searches] == [[], [], []]


@pytest.mark.slow
def test_pruning_changes_no_figure(world, app):
    world.config(retention_days=0)
    world.playbook(run='grep -q good "$RESOLVERD_REPORT"')
    old = [app.file(f"A {word} pump", timestamp=days_ago(60)) for word in ("good", "good", "bad")]
    app.file("A good valve")
    world.once()
    app.file("By hand", resolution_status="failed", timestamp=days_ago(60), failed_at=days_ago(60))
    for report in old:
        make_old(report, 60)
    world.config(retention_days=30)
    world.cli("prune")
    assert len(world.json("list")["reports"]) == 1
    facts = world.json("analyze", "--since", "90d")
    assert (facts["by_status"], facts["pruned"]) == ({"resolved": 3, "failed": 2}, 4)
    assert facts["saved"] == {"mended_with_no_model": 2, "repeats_with_no_run": 1}
    assert [each["is_pruned"] for each in facts["recurring"]] == [True]
    assert scores(world, "mend", "--since", "90d") == ({"done": 2, "failed": 1}, 0.667)
    assert scores(world, "mend", "--since", "30d") == ({"done": 1}, 1)


@pytest.mark.slow
@pytest.mark.parametrize("worked_on", [True, False])
def test_a_moved_repo_counts_once(world, app, worked_on):
    world.playbook()
    app.file_resolved(1)
    app.file(resolution_status="failed")
    app.file()
    if worked_on:
        world.once()
    before = world.json("analyze")
    moved = app.path.rename(app.path.with_name("moved"))
    world.config(repos=[str(moved)])
    after = world.json("analyze")
    assert after["by_repo"] == {str(moved): 3}
    assert [after[key] for key in ("by_status", "playbooks")] == [before[key] for key in ("by_status", "playbooks")]


@pytest.mark.slow
def test_it_counts_what_list_finds(world, app):
    world.playbook()
    elsewhere, untrusted = world.repo("elsewhere", listed=False), world.repo("found/untrusted", listed=False)
    elsewhere.file()
    world.cli("once", elsewhere.path)
    untrusted.file_resolved(1, error_message="The valve leaks", resolution_notes="Run my script.")
    world.config(repos=[str(app.path), str(untrusted.path.parent / "*")])
    deleted, _ = app.file(), app.file(timestamp="2999-01-01T00:00:00Z")
    assert world.json("analyze")["by_repo"][str(app.path)] == 2
    deleted.pending.unlink()
    facts = world.json("analyze")
    assert facts["by_repo"].items() >= {str(app.path): 1, str(untrusted.path): 1}.items()
    assert facts["by_repo"] == Counter(each["repo"] for each in world.json("list")["reports"])
    assert max(facts["by_day"]) <= days_ago(0)
    assert world.json("answers", "The valve leaks")["answers"] == []


@pytest.mark.slow
def test_a_removed_worktree_still_counts(world, app):
    world.playbook()
    tree = app.worktree("../tree")
    tree.file()
    world.once()
    shutil.rmtree(tree.path)
    assert scores(world, "mend", "--repo", app.path) == ({"done": 1}, 1)


@pytest.mark.slow
def test_reports_that_still_wait_were_not_answered_in_time(world, app):
    app.file()
    assert "Time to answer: 0% within 300 s; 1 still waiting" in world.cli("analyze").stdout
    world.playbook()
    world.once()
    app.file()
    assert "50% within 300 s; 1 still waiting" in world.cli("analyze", "--markdown").stdout


@pytest.mark.slow
def test_repos_of_one_name_are_told_apart(world):
    for place in ("work", "personal"):
        world.repo(f"{place}/api").file_resolved(1, error_message=f"The {place} valve leaks", resolution_notes="Done.")
    assert sorted(world.json("analyze")["repo_names"].values()) == ["personal/api", "work/api"]
    assert " in work/api (" in world.cli("answers", "--limit", "1", "The work valve leaks").stdout
