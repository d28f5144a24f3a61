"""Noticing changes: repos and reports that come, go or are edited, with and without file events."""

import json
import os
import shutil
import threading

import pytest
from support.world import as_ordinary_user, wait_for

from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.daemon import open_reports, repo_monitor
from resolverd.daemon.problem_log import ProblemLog
from resolverd.daemon.ready_queue import ReadyQueue
from resolverd.state.ledger.ledger import Ledger


@pytest.mark.slow
def test_lockless_reporters_that_tear_the_index_lose_no_report(world, app):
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


@pytest.mark.slow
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
    assert daemon.stop() == 0
    assert os.listdir(world.root / "code") == ["last"]


@pytest.mark.slow
def test_an_unreadable_repo_is_named_once_and_taken_up_when_it_is_readable(world, app):
    other, report = world.repo("other"), app.file()
    world.playbook()
    app.folder.chmod(0)
    daemon = world.daemon(prefix=as_ordinary_user())
    other.file().wait()
    app.folder.chmod(0o755)
    report.wait()
    (problem,) = daemon.events("problem")
    assert str(app.folder) in problem["error"]
    assert "Permission denied" in problem["error"]


@pytest.mark.slow
def test_trust_takes_effect_in_a_running_daemon(world):
    repo = world.repo("cloned", listed=False)
    repo.write({".resolverd/playbooks/own.yaml": f"when: touch {world.trail}\nrun: true\n"})
    world.config(repos=[str(world.root / "code/*")])
    report = repo.file()
    world.daemon()
    report.wait("failed")
    assert f"resolverd trust {repo.path}" in report.notes
    assert not world.trail.exists()
    world.cli("trust", cwd=repo.path)
    report.wait()


def test_the_daemon_prunes(world, app):
    old = app.file_resolved(31)
    daemon = world.daemon()
    assert wait_for(lambda: daemon.events("pruned"))[0]["error_id"] == old.id
    assert app.names("resolved") == []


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
    assert running.process.wait(30) == 0
    assert edited.block["playbook"] == "valves"


def monitor_of(world, repo, monkeypatch):
    """A monitor that trusts every stamp, however recent, and never rests."""
    world.config(state_dir=str(world.state), playbook_dirs=[], env_file=str(world.root / "env"))
    monkeypatch.setattr(repo_monitor, "is_recent", lambda stamp: False)
    monkeypatch.setattr(repo_monitor, "_REST_FACTOR", 0)
    setup, ready_queue = Setup(load_config(str(world.config_file))), ReadyQueue()
    listing = setup.listings()[repo.path]
    return repo_monitor.RepoMonitor(listing, setup, Ledger(setup.state), ready_queue, ProblemLog()), ready_queue


@pytest.mark.parametrize(
    ("has_folder", "watched", "place"), [(True, True, "pending"), (True, False, ""), (False, False, "pending")]
)
def test_the_next_sweep_finds_a_report_that_raised_no_event(world, app, monkeypatch, has_folder, watched, place):
    if has_folder:
        (app.folder / "pending").mkdir(parents=True)
    monitor, ready_queue = monitor_of(world, app, monkeypatch)
    monitor.sweep(lambda *_: watched, force=False, full_check=False)
    assert monitor.is_idle(lambda *_: watched)
    app.file(place=place, queue=False)
    assert not monitor.is_idle(lambda *_: watched)
    monitor.sweep(lambda *_: watched, force=False, full_check=False)
    assert len(ready_queue) == 1


def test_a_queued_report_with_a_recent_stamp_is_decided_again_only_if_its_bytes_differ(world, app, monkeypatch):
    report = app.file(severity="high")
    monitor, ready_queue = monitor_of(world, app, monkeypatch)
    monkeypatch.setattr(open_reports, "is_recent", lambda stamp: True)
    monitor.sweep(lambda *_: True, force=True, full_check=False)
    (first,) = ready_queue.waiting()
    monitor.scan()
    assert ready_queue.waiting()[0] is first
    report.edit(severity="low")
    monitor.scan()
    assert ready_queue.waiting()[0] > first


def test_an_idle_repo_has_its_watch_renewed_after_the_event_that_ends_it(world, app, monkeypatch):
    (app.folder / "pending").mkdir(parents=True)
    monitor, _ = monitor_of(world, app, monkeypatch)
    monitor.sweep(lambda *_: True, force=False, full_check=False)
    assert monitor.is_idle(lambda *_: True)
    monitor.scan()
    renewed = []
    monitor.is_idle(lambda repo, *_: renewed.append(repo))
    assert renewed == [app.path]


def test_what_a_monitor_writes_among_the_locks_as_it_starts_costs_no_second_scan(world, app, monkeypatch):
    (app.folder / "pending").mkdir(parents=True)
    monitor, _ = monitor_of(world, app, monkeypatch)
    locks = app.path / ".git/resolverd"
    monkeypatch.setattr(repo_monitor, "is_recent", lambda stamp: stamp[0] == locks.stat().st_ino)
    monitor.sweep(lambda *_: True, force=False, full_check=False)
    monitor.flush(at_once=True)
    monitor.sweep(lambda *_: True, force=False, full_check=True)
    assert any(locks.iterdir()) and not monitor.has_pending_work


@pytest.mark.parametrize("change", ["queue", "claim", "playbook"])
def test_a_full_check_scans_an_idle_repo_only_if_something_has_changed(world, app, monkeypatch, change):
    (app.folder / "pending").mkdir(parents=True)
    app.set_queue([])
    monitor, ready_queue = monitor_of(world, app, monkeypatch)

    def is_noticed():
        monitor.sweep(lambda *_: True, force=False, full_check=True)
        noticed = monitor.has_pending_work
        monitor.flush(at_once=True)
        monitor.sweep(lambda *_: True, force=False, full_check=False)
        return noticed

    assert [is_noticed(), is_noticed()] == [True, False]
    files = {
        "queue": ".cursor/error_reports/pending.json",
        "claim": f".git/resolverd/claim-{'a' * 16}",
        "playbook": ".resolverd/playbooks/new.yaml",
    }
    app.write({files[change]: "" if change == "claim" else "[ ]\n\n"})
    assert is_noticed()
    assert bool(ready_queue) == (change == "claim")
