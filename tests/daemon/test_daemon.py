"""run and once as processes: order, signals, kills, and repos that come and go."""

import json
import os
import shutil
import signal
import threading

import pytest
from support.world import as_ordinary_user, days_ago, is_running, wait_for

from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.daemon import repo_monitor
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import ReadyQueue
from resolverd.state.ledger.ledger import Ledger


def test_severity_then_age_over_all_repos(world):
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
    assert set(world.runs) == {first.id, other.id} and (first.status, second.status) == ("in_progress", "pending")


def test_a_no_does_not_wait_behind_a_slow_recipe(world, app):
    world.config(workers=1)
    world.gated_playbook(match={"message": "pump"})
    app.file()
    world.daemon()
    wait_for(lambda: world.runs)
    app.file("Something else").wait("failed")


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
def test_a_daemon_and_cron_runs_share_the_work_and_no_waiter_misses_its_file(world):
    repos = [world.repo(f"repo{number}") for number in range(3)]
    world.playbook(run=f"mkdir busy; {world.note_run}; rmdir busy")
    reports = [repo.file() for repo in repos for _ in range(25)]
    others = [world.start("once") for _ in range(3)]
    world.start("run")
    wait_for(lambda: {report.status for report in reports} == {"resolved"}, 90)
    assert [each.process.wait(60) for each in others] == [0] * 3
    assert sorted(world.runs) == sorted(report.id for report in reports)
    wait_for(lambda: not any(repo.queue() or repo.names("pending") for repo in repos))


def test_lockless_reporters_that_tear_the_queue_lose_no_report(world, app):
    app.file()
    world.playbook()
    world.daemon()
    reports = []

    def report_carelessly():
        for _ in range(15):
            reports.append(app.file(queue=False))
            with open(app.folder / "pending.json", "r+") as queue:
                queue.write(f'[{{"file_path": "{reports[-1].name}"}}]')

    reporters = [threading.Thread(target=report_carelessly) for _ in range(4)]
    for reporter in reporters:
        reporter.start()
    for reporter in reporters:
        reporter.join()
    wait_for(lambda: (app.folder / "pending.json").read_text() == "[]\n" and app.names("pending") == [])
    assert len(app.archive()) == len(world.runs) == 61


@pytest.mark.parametrize(("command", "code"), [("run", 0), ("once", 128 + signal.SIGTERM)])
def test_sigterm_ends_commands_and_returns_reports_without_counting_against_them(world, app, command, code):
    report = app.file(resolution_notes="My own guess.")
    world.config(max_attempts=1)
    world.playbook(run=f"trap '' TERM; echo $$ >> {world.trail}; {world.await_gate}")
    process = world.start(command)
    wait_for(lambda: world.runs)
    assert process.stop() == code
    assert (report.status, report.notes) == ("pending", "My own guess.") and not is_running(world.runs[0])
    world.gate.touch()
    world.once()
    assert report.status == "resolved"


def test_a_successor_ends_the_leftovers_before_any_other_recipe_starts(world, app):
    report = app.file(severity="low")
    world.playbook(run=f"echo $$ > {world.trail}; {world.await_gate}")
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    daemon.kill()
    urgent = app.file(severity="critical")
    world.config(state_dir=str(world.root / "another-state"))
    world.playbook(run=f"! ps -o stat= -p {world.runs[0]} | grep -qv Z")
    world.once()
    assert (urgent.status, report.status, report.block["attempts"]) == ("resolved", "resolved", 2)


@pytest.mark.slow
def test_a_second_daemon_takes_over_from_a_killed_one(world, app):
    report = app.file()
    world.playbook(run=f"[ -s {world.trail} ] || {{ echo $$ > {world.trail}; {world.await_gate}; }}")
    first = world.daemon()
    wait_for(lambda: world.runs)
    world.daemon()
    first.kill()
    report.wait()
    assert not is_running(world.runs[0])
    assert [each["result"] for each in world.json("show", report.id)["attempts"]] == ["interrupted", "done"]


def test_a_fix_that_was_in_before_the_kill_is_still_proven(world, app):
    report = app.file()
    world.playbook(when="! test -f oiled", run=f"touch oiled; {world.note_run}; kill -9 $PPID", verify="test -f oiled")
    world.once(code=-9)
    world.once()
    assert report.block["proof"] == "reproduced" and len(world.runs) == 1


def test_a_report_that_keeps_killing_us_fails_at_max_attempts(world, app):
    report = app.file()
    world.config(max_attempts=2)
    world.playbook(run=f"{world.note_run}; kill -9 $PPID")
    for code in (-9, -9, 0):
        world.once(code=code)
    assert len(world.runs) == 2 and report.block["reason"] == "not-fixed" and "max_attempts" in report.notes


def test_the_leftovers_of_a_report_deleted_meanwhile_are_ended(world, app):
    report = app.file()
    world.playbook(run=f"echo $$ > {world.trail}; kill -9 $PPID; {world.await_gate}")
    world.once(code=-9)
    report.pending.unlink()
    world.once()
    assert not is_running(world.runs[0]) and app.archive() == {} and not app.claims()


def test_time_spent_suspended_is_not_held_against_a_command(world, app):
    report = app.file()
    suspend = "kill -STOP $PPID; sleep 5; kill -CONT $PPID; sleep 0.3"
    world.playbook(run=suspend, timeout=4)
    world.once()
    assert report.status == "resolved"


def test_sighup_reloads_and_a_bad_reload_keeps_the_last_good_playbooks(world, app):
    report = app.file()
    daemon = world.daemon()
    report.wait("failed")
    world.playbook()
    daemon.process.send_signal(signal.SIGHUP)
    report.wait()
    (world.playbooks / "mend.yaml").write_text("run: [")
    daemon.process.send_signal(signal.SIGHUP)
    assert "mend.yaml" in wait_for(lambda: daemon.events("reload-refused"))[0]["error"]
    app.file().wait()


def test_repos_and_folders_may_appear_vanish_and_return(world):
    world.config(repos=[{"path": str(world.root / "code/*"), "trust": True}])
    world.playbook()
    daemon = world.daemon()
    for vanish in (lambda repo: shutil.rmtree(repo.path), lambda repo: repo.path.rename(world.root / "moved")):
        repo = world.repo("late", listed=False)
        for _ in range(2):
            repo.file().wait()
            wait_for(lambda repo=repo: repo.queue() == [] and not repo.claims())
            shutil.rmtree(repo.folder)
        vanish(repo)
    world.repo("last", listed=False).file().wait()
    assert daemon.stop() == 0 and os.listdir(world.root / "code") == ["last"]


def test_an_unreadable_repo_is_named_once_and_taken_up_when_it_is_readable(world, app):
    other, report = world.repo("other"), app.file()
    world.playbook()
    app.folder.chmod(0)
    daemon = world.daemon(prefix=as_ordinary_user())
    other.file().wait()
    app.folder.chmod(0o755)
    report.wait()
    (problem,) = daemon.events("problem")
    assert str(app.folder) in problem["error"] and "Permission denied" in problem["error"]


def test_trust_takes_effect_in_a_running_daemon(world):
    repo = world.repo("cloned", listed=False)
    repo.write({".resolverd/playbooks/own.yaml": f"when: touch {world.trail}\nrun: true\n"})
    world.config(repos=[str(world.root / "code/*")])
    report = repo.file()
    world.daemon()
    report.wait("failed")
    assert f"resolverd trust {repo.path}" in report.notes and not world.trail.exists()
    world.cli("trust", cwd=repo.path)
    report.wait()


def test_the_daemon_prunes(world, app):
    old = app.file(place="resolved", resolution_status="resolved", timestamp=days_ago(31))
    daemon = world.daemon()
    assert wait_for(lambda: daemon.events("pruned"))[0]["error_id"] == old.id and app.names("resolved") == []


def test_git_clean_during_a_run_frees_no_lock(world, app):
    report = app.file()
    world.playbook(run=f"git clean -fdXq; {world.note_run}; {world.await_gate}")
    world.daemon()
    wait_for(lambda: world.runs)
    world.once()
    world.gate.touch()
    report.wait()
    assert len(world.runs) == 1


def test_a_pattern_that_would_take_forever_is_no_match(world, app):
    report = app.file("a" * 60 + "!")
    world.playbook(match={"message": "^(a|aa)+$"})
    assert "pattern-too-slow" in world.once().stderr and report.block["reason"] == "no-playbook"


def test_a_report_edited_while_it_waits_is_matched_as_it_now_reads(world, app):
    world.gated_playbook(match={"message": "pump"})
    world.playbook("valves", match={"message": "valve"}, order=10, run="true")
    app.file(severity="high")
    edited = app.file("The other pump")
    running = world.start("once")
    wait_for(lambda: world.runs)
    # In place, so that its folder shows no change, and `once` has no events.
    edited.pending.write_text(json.dumps(edited.read() | {"stack_trace": "at valve"}))
    world.gate.touch()
    assert running.process.wait(30) == 0 and edited.block["playbook"] == "valves"


def test_a_file_that_an_earlier_recipe_made_counts_for_exists(world, app):
    world.playbook("make", match={"message": "first"}, run="touch made")
    world.playbook("use", match={"exists": "made"}, order=10)
    world.playbook("otherwise", order=55)
    app.file("first", severity="high")
    second = app.file("second")
    world.once()
    assert second.block["playbook"] == "use"


@pytest.mark.parametrize("trouble", ["queue", "claim", "playbook"])
def test_a_quiet_repo_is_looked_at_on_its_turn_if_anything_has_changed(world, app, monkeypatch, trouble):
    (app.folder / "pending").mkdir(parents=True)
    app.set_queue([])
    world.config(state_dir=str(world.state), playbook_dirs=[], env_file=str(world.root / "env"))
    monkeypatch.setattr(repo_monitor, "is_recent", lambda sign: False)
    setup, ready_queue = Setup(load_config(str(world.config_file))), ReadyQueue()
    watched = repo_monitor.RepoMonitor(
        setup.listings()[app.path], setup, Ledger(setup.state), ready_queue, ProblemLog()
    )

    def is_noticed():
        watched.sweep(thorough=False, its_turn=True, watch=lambda *_: True)
        noticed = watched.has_pending_work
        watched.tend(at_once=True)
        watched.sweep(thorough=False, its_turn=False, watch=lambda *_: True)
        return noticed

    assert [is_noticed(), is_noticed()] == [True, False]
    files = {
        "queue": ".cursor/error_reports/pending.json",
        "claim": f".git/resolverd/claim-{'a' * 16}",
        "playbook": ".resolverd/playbooks/new.yaml",
    }
    app.write({files[trouble]: "[ ]\n\n"})
    assert is_noticed() and bool(ready_queue) == (trouble == "claim")
