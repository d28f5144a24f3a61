"""Which report runs when: its order, its lane, its checkout, and other resolverd processes."""

import pytest
from support.world import days_ago, wait_for


@pytest.mark.slow
def test_reports_are_taken_by_severity_then_age_over_all_repos(world):
    left, right = world.repo("left"), world.repo("right")
    world.config(workers=1)
    world.playbook()
    left.file(error_id="5", severity="low", timestamp=days_ago(9))
    right.file(error_id="4", severity="odd")
    left.file(error_id="3", severity="HIGH", timestamp=days_ago(1))
    right.file(error_id="2", severity="high", timestamp=1_600_000_000)
    left.file(error_id="1", severity="critical")
    world.once()
    assert world.runs == list("12345")


def test_a_critical_report_overtakes_the_backlog(world, app):
    world.gated_playbook()
    backlog = [app.file(severity="low") for _ in range(3)]
    world.daemon()
    wait_for(lambda: world.runs)
    urgent = app.file(severity="critical", queue=False)
    wait_for(lambda: any(entry["error_id"] == urgent.id for entry in app.queue()))
    world.gate.touch()
    backlog[-1].wait()
    assert world.runs[1] == urgent.id


def test_repos_run_side_by_side_but_one_checkout_takes_one_recipe(world):
    left, right = world.repo("left"), world.repo("right")
    world.config(workers=2)
    world.gated_playbook()
    first, second, other = left.file(severity="critical"), left.file(severity="high"), right.file(severity="low")
    world.daemon()
    wait_for(lambda: len(world.runs) == 2)
    assert set(world.runs) == {first.id, other.id}
    assert (first.status, second.status) == ("in_progress", "pending")


@pytest.mark.slow
def test_a_report_that_no_playbook_matches_does_not_wait_behind_a_slow_recipe(world, app):
    world.config(workers=1)
    world.gated_playbook(match={"message": "pump"})
    app.file()
    world.daemon()
    wait_for(lambda: world.runs)
    app.file("Something else").wait("failed")


@pytest.mark.slow
def test_once_leaves_a_busy_checkout_to_the_resolverd_that_has_it(world, app):
    other = world.repo("other", listed=False)
    world.gated_playbook(match={"message": "pump"})
    world.playbook("quick", match={"message": "valve"})
    app.file()
    world.daemon()
    wait_for(lambda: world.runs)
    behind, elsewhere = app.file("valve"), other.file("valve")
    world.config(state_dir=str(world.root / "another-state"))
    assert world.json("once", app.path, other.path)["skipped"] == [str(app.path)]
    assert (behind.status, elsewhere.status) == ("pending", "resolved")


@pytest.mark.slow
def test_a_daemon_and_cron_runs_share_the_work_and_no_reporter_misses_its_file(world):
    repos = [world.repo(f"repo{number}") for number in range(3)]
    world.playbook(run=f"mkdir busy; {world.note_run}; rmdir busy")
    reports = [repo.file() for repo in repos for _ in range(25)]
    others = [world.start("once") for _ in range(3)]
    world.start("run")
    wait_for(lambda: {report.status for report in reports} == {"resolved"}, 90)
    assert [each.process.wait(60) for each in others] == [0] * 3
    assert sorted(world.runs) == sorted(report.id for report in reports)
    wait_for(lambda: not any(repo.queue() or repo.names("pending") for repo in repos))


@pytest.mark.slow
def test_git_clean_during_a_run_frees_no_lock(world, app):
    app.commit({".gitignore": "!/.cursor/error_reports/\n"})
    report = app.file()
    world.playbook(run=f"git clean -fdXq; {world.note_run}; {world.await_gate}")
    world.daemon()
    wait_for(lambda: world.runs)
    world.once()
    world.gate.touch()
    report.wait()
    assert len(world.runs) == 1


@pytest.mark.slow
def test_a_pattern_that_would_take_forever_is_no_match(world, app):
    report = app.file("a" * 60 + "!")
    world.playbook(match={"message": "^(a|aa)+$"})
    assert "pattern-too-slow" in world.once().stderr
    assert report.block["reason"] == "no-playbook"


def test_a_file_that_an_earlier_recipe_made_counts_for_exists(world, app):
    world.playbook("make", match={"message": "first"}, run="touch made")
    world.playbook("use", match={"exists": "made"}, order=10)
    world.playbook("otherwise", order=55)
    app.file("first", severity="high")
    second = app.file("second")
    world.once()
    assert second.block["playbook"] == "use"
