"""When in doubt, nothing is pruned."""

import contextlib
import os
import threading
import time

import pytest
import yaml
from support.world import days_ago

from resolverd.config.file import load_config
from resolverd.config.repos import Setup
from resolverd.config.yamlfile import scalar_values
from resolverd.daemon.prune import prune
from resolverd.daemon.retention.spelling import ignored_retention
from resolverd.state.ledger.ledger import Ledger

FILE = "foundation-config.yaml"


def keeping(days):
    return {FILE: f"development:\n  error_reporting:\n    retention_days: {days}\n"}


def pruned(world, *options):
    return {each["error_id"] for each in world.json("prune", *options)["reports"]}


def test_a_report_that_was_finished_by_hand_today_is_kept(world, app):
    old = days_ago(40)
    ours = {"format": 1, "notes_digest": "0" * 16}
    moved = app.file(timestamp=old, resolution_status="failed", failed_at=old, queue=False)
    kept = [
        moved,
        app.file(timestamp=old, resolution_status="failed"),
        app.file(timestamp=old, resolution_status="resolved", failed_at=old),
        app.file(timestamp=old, resolution_status="resolved", resolved_at=old),
        app.file(timestamp=old, resolution_status="failed", failed_at=old, resolution_notes="Mine.", resolver=ours),
        app.file_resolved(40, resolved_at=None),
        app.file_resolved(50, failed_at=old),
        app.file_resolved(40, timestamp="last Tuesday"),
    ]
    os.utime(moved.pending, (1e9, 1e9))
    moved.pending.rename(moved.archived)
    app.file_resolved(40)
    assert world.json("once")["pruned"] == 1
    assert [each.read()["error_id"] for each in kept] == [each.id for each in kept]


def test_a_finishing_time_that_cannot_be_read_keeps_the_report_and_is_named(world, app):
    report = app.file_resolved(40, resolved_at="03/04/2026")
    os.utime(report.archived, (1e9, 1e9))
    assert f"{report.archived}: kept, since its resolved_at cannot be read" in world.cli("prune").stdout
    assert report.archived.exists()


@pytest.mark.slow
def test_the_logs_of_a_report_that_cannot_be_read_are_kept(world, app):
    report = app.file()
    world.playbook(run="false")
    world.once()
    report.pending.write_text("{")
    world.config(retention_days=1e-9)
    world.cli("prune")
    assert len(list(world.state.glob("logs/*"))) == 1


@pytest.mark.parametrize(
    ("text", "is_read", "is_wrong"),
    [
        ("development: {error_reporting: {retension_days: 0}}", False, True),
        ("development: {error_reporting: {retentionDays: 0, retention_days: 5}}", True, True),
        ("development: {error_reporting: {retention: {days: 0}}}", False, True),
        ("development: {error_reporting: {keep_days: 0}}", False, True),
        ("development: {eror_reporting: {retention_days: 0}}", False, True),
        ("developement: {error_reporting: {retention_days: 0}}", False, True),
        ("development: {retention_days: 0}", False, True),
        ("retention_days: 0", False, True),
        ("development: {error_reporting: {retention_days: 0, retention_days: 5}}", True, True),
        ("development: {error_reporting: {retention_days: 0}}\ndevelopment: {}", False, True),
        ("development: {error_reporting: {retention_days: 5, max_stack_trace_length: 9}}", True, False),
        ("development: {error_reporting: {retention_days: null}}", False, False),
        ("backups: {retention_days: 7}\ndevelopment: {logging: {retention_days: 7}}", False, False),
        ("a: &a {retention_days: 7}\ndevelopment: {error_reporting: {<<: *a}}", True, False),
    ],
)
def test_a_retention_that_would_be_ignored_is_found(text, is_read, is_wrong):
    assert bool(ignored_retention(list(scalar_values(text.encode())), is_read=is_read)) == is_wrong


@pytest.mark.slow
def test_a_misspelt_retention_holds_pruning_and_says_so(world, app):
    report = app.file_resolved(40)
    app.write({FILE: keeping(365)[FILE].replace("retention", "retension")})
    assert "retension_days" in world.json("once")["held"][0]
    assert "retension_days" in world.cli("status").stdout
    world.config(repos=[{"path": str(app.path), "retention_days": 30}])
    assert pruned(world) == {report.id}


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("git add .; git commit -qm Keep; git checkout -q old", "on the branch main"),
        ("git add .; git commit -qm Keep; git checkout -q --detach old", "on the branch main"),
        ("git checkout -q old; git add .; git commit -qm Keep; git checkout -q main", "on the branch old"),
        (f"git add .; git commit -qm Keep; git checkout -qb less; sed -i.x s/365/1/ {FILE}; git commit -qam 1", "main"),
        (f"git add .; git commit -qm Keep; rm {FILE}", "in HEAD"),
        ("git stash -qu", "in stash@{0}"),
        ("git add .; git stash -q", "in stash@{0}"),
        (f"mv {FILE} foundation-config.yml", "rename it"),
    ],
)
def test_a_retention_that_is_out_of_sight_still_holds(world, app, script, why):
    app.write(keeping(365))
    app.sh(f"git branch old; {script}")
    report = app.file_resolved(40)
    assert why in world.cli("prune").stdout
    assert report.archived.exists()


@pytest.mark.slow
def test_nothing_is_pruned_during_a_rebase(world, app):
    app.sh("GIT_SEQUENCE_EDITOR='sed -i.x s/pick/edit/' git rebase -qi --root")
    report = app.file_resolved(40)
    assert pruned(world) == set()
    assert "a rebase is under way" in world.cli("doctor").stdout
    app.sh("git rebase --abort")
    assert pruned(world) == {report.id}


@pytest.mark.slow
def test_a_retention_that_was_lowered_on_purpose_applies(world, app):
    app.commit(keeping(365))
    app.sh("git branch old; echo more >> README.md; git stash -q")
    app.commit(keeping(20))
    older, newer = app.file_resolved(21), app.file_resolved(11)
    assert pruned(world) == {older.id}
    app.write(keeping(10))
    assert pruned(world) == {newer.id}


def test_on_another_branch_what_every_branch_would_prune_goes(world, app):
    app.sh("git branch old")
    app.commit(keeping(100))
    app.sh("git checkout -q old")
    app.file_resolved(99)
    report = app.file_resolved(101)
    assert pruned(world) == {report.id}


@pytest.mark.parametrize("keys", [{"retention_days": 0}, {"retension_days": 0}])
def test_a_daemon_does_not_prune_by_a_config_that_has_since_been_edited(world, app, keys):
    setup = Setup(load_config(str(world.config_file)))
    setup = Setup(setup.config.model_copy(update={"state_dir": world.state}))
    world.config(**keys)
    report = app.file_resolved(40)
    with contextlib.closing(Ledger(setup.state)) as ledger:
        result = prune(setup, setup.listings().values(), ledger, threading.Event())
    assert str(world.config_file) in result.held[0]
    assert report.archived.exists()


@pytest.mark.parametrize(("minutes", "dry_run", "is_left"), [(59, False, True), (61, True, True), (61, False, False)])
def test_what_a_killed_writer_staged_in_git_goes_after_an_hour(world, app, monkeypatch, minutes, dry_run, is_left):
    world.config(state_dir=str(world.state), retention_days=0)
    app.file()
    world.once()
    record = app.path / ".git/resolverd/paths.json"
    (staged := record.with_name(".resolverd-5p22rq4m")).touch()
    later = time.time() + minutes * 60
    monkeypatch.setattr(time, "time", lambda: later)
    setup = Setup(load_config(str(world.config_file)))
    with contextlib.closing(Ledger(setup.state)) as ledger:
        result = prune(setup, setup.listings().values(), ledger, threading.Event(), dry_run=dry_run)
    assert (staged.exists(), record.exists(), result.problems) == (is_left, True, [])


def other_config(world, **keys):
    file = world.root / "other.yaml"
    file.write_text(yaml.safe_dump(world.settings | {"state_dir": "other-state", "retention_days": 100} | keys))
    return file


@pytest.mark.slow
def test_two_configs_know_of_each_other_and_the_longer_retention_holds(world, app):
    other = other_config(world)
    world.cli("once", "--config", other)
    kept, _ = app.file_resolved(99), app.file_resolved(101)
    world.once()
    assert list(app.archive()) == [kept.id]
    assert str(other) in world.cli("doctor").stdout
    assert str(world.config_file) in world.cli("status", "--config", other).stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "is_pruned"),
    [
        (lambda world, app: (world.root / "other.yaml").unlink(), True),
        (lambda world, app: other_config(world, repos=[]), True),
        (lambda world, app: other_config(world, retention_days=35), True),
        (lambda world, app: app.sh("touch -t 202001010000 .git/resolverd/config-*"), True),
        (lambda world, app: other_config(world, retension_days=1), False),
        (lambda world, app: app.sh("for each in .git/resolverd/config-*; do echo > $each; done"), False),
        (lambda world, app: world.cli("pause", "--config", other_config(world, retention_days=1)), False),
    ],
    ids=["removed", "unlisted", "lowered", "lapsed", "broken", "damaged", "paused"],
)
def test_another_config_is_taken_as_it_is_now(world, app, change, is_pruned):
    world.cli("once", "--config", other_config(world))
    change(world, app)
    app.file_resolved(40)
    assert bool(pruned(world)) == is_pruned


@pytest.mark.slow
def test_a_config_whose_file_is_gone_holds_for_as_long_as_its_daemon_runs(world, app):
    daemon = world.daemon("--config", other := other_config(world))
    other.unlink()
    report = app.file_resolved(40)
    assert pruned(world) == set()
    daemon.stop()
    assert pruned(world) == {report.id}
