"""The operator's commands."""

import os
import subprocess
import sys

import pytest
from support.world import contents, days_ago, wait_for

from resolverd import __version__


def test_version(world):
    assert world.cli("--version").stdout == f"resolverd {__version__}\n"


@pytest.mark.parametrize(
    ("command", "code", "messages"),
    [("list", 141, 0), ("--help", 141, 0), ("triage /dev/null --json", 141, 0), ("show nothing --json", 2, 1)],
)
def test_a_closed_pipe_ends_a_command_quietly(world, app, command, code, messages):
    reader, writer = os.pipe()
    os.close(reader)
    argv = [sys.executable, "-m", "resolverd", *command.split()]
    done = subprocess.run(argv, cwd=world.root, env=world.env, stdout=writer, stderr=subprocess.PIPE, timeout=60)
    os.close(writer)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, messages)


def test_once_on_a_terminal_shows_readable_events_and_a_summary(world, app):
    app.file()
    app.file("unmatched")
    world.playbook(match={"message": "pump"})
    shown = world.on_a_terminal("once")
    assert "1 resolved, 1 failed." in shown
    assert "Resolving" in shown
    assert '"event"' not in shown


@pytest.mark.slow
def test_a_dry_run_writes_nothing(world, app):
    app.file()
    app.file("unmatched")
    app.file(resolution_status="resolved")
    app.file(resolution_status="in_progress")
    world.playbook(match={"message": "pump"}, when=world.note_run)
    before = contents(world.root)
    assert [each["action"] for each in world.json("once", "--dry-run")["reports"]] == [
        "run",
        "no-playbook",
        "archive",
        "wait",
    ]
    assert "try mend" in world.cli("once", "--dry-run").stdout
    assert contents(world.root) == before


@pytest.mark.slow
def test_a_report_is_found_by_id_key_prefix_or_file_name(world, app):
    report = app.file(error_id="abc")
    app.file(error_id="abcd")
    key = world.json("show", "abc")["key"]
    for wanted in (key, key[:8], report.name, report.name[:-5], report.pending):
        assert world.json("show", wanted)["error_id"] == "abc"
    refusal = world.cli("show", "ab", code=2).stderr
    assert key in refusal
    assert "abcd" in refusal
    assert "resolverd list" in world.json("show", "zzz", code=2)["error"]


@pytest.mark.slow
def test_list_puts_open_reports_first_and_text_cannot_steer_the_terminal(world, app):
    app.file(error_id="done", place="resolved", resolution_status="resolved")
    app.file(error_id="low", severity="low")
    app.file("\x1b]0;title\x07\x1b[2J[bold]wiped\ud800", error_id="critical", severity="critical")
    assert [each["error_id"] for each in world.json("list")["reports"]] == ["critical", "low", "done"]
    for shown in (world.on_a_terminal("list"), world.on_a_terminal("show", "critical")):
        assert "[bold]wiped" in shown
        assert "\x1b[2J" not in shown
        assert "\x1b]" not in shown


@pytest.mark.slow
def test_retry_wakes_a_daemon_and_reopens_an_archived_report(world, app):
    report = app.file()
    world.playbook(run=f"{world.note_run}; test -e {world.gate}")
    daemon = world.daemon()
    report.wait("failed")
    world.gate.touch()
    world.cli("retry", report.id)
    report.wait()
    daemon.stop()
    world.cli("retry", report.id)
    assert report.status == "pending"
    assert len(app.queue()) == 1
    assert app.names("resolved") == []
    assert "**Status:** pending" in report.pending.with_suffix(".md").read_text()
    world.once()
    assert len(world.runs) == 3
    assert report.status == "resolved"


@pytest.mark.slow
def test_a_running_report_can_be_closed_by_hand_but_not_retried(world, app):
    report = app.file()
    world.gated_playbook()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    assert "working on it" in world.cli("retry", report.id, code=1).stderr
    world.cli("resolve", report.id, "--notes", "Swapped the pump.")
    world.gate.touch()
    wait_for(lambda: daemon.events("superseded"))
    assert (report.status, report.notes) == ("resolved", "Swapped the pump.")
    assert app.names("pending") == []
    assert "proof" not in report.block
    assert "already" in world.cli("resolve", report.id, "--notes", "x", code=2).stderr


@pytest.mark.slow
def test_pruning_takes_only_what_is_finished_and_past_retention(world, app):
    app.file()
    world.playbook(run="false")
    world.once()
    old = {"timestamp": days_ago(50), "resolution_status": "failed"}
    gone = [
        app.file(**old, failed_at=days_ago(31)),
        app.file(place="resolved", timestamp=None, resolution_status="resolved"),
    ]
    os.utime(gone[1].archived, (1e9, 1e9))
    kept = [
        app.file(timestamp=days_ago(50)),
        app.file(**old, failed_at=days_ago(29)),
        app.file(**old, resolver={"format": 1, "reason": "awaiting-review"}),
        app.file(place="resolved", timestamp=days_ago(50)),
    ]
    app.write({".cursor/error_reports/resolved/index.json": '{"timestamp": 5}'})
    before = contents(app.folder)
    assert {each["error_id"] for each in world.json("prune", "--dry-run")["reports"]} == {each.id for each in gone}
    assert contents(app.folder) == before
    assert gone[0].name in world.cli("prune").stdout
    assert {name.rpartition("/")[2][:12] for name in before.keys() - contents(app.folder).keys()} == {
        each.name[:12] for each in gone
    }
    assert len(before.keys() - contents(app.folder).keys()) == 4
    assert len(app.queue()) == 4
    assert [each.read()["error_id"] for each in kept] == [each.id for each in kept]


@pytest.mark.slow
def test_logs_go_with_their_report_and_untrusted_repos_are_never_pruned(world, app):
    report = app.file()
    world.playbook()
    world.once()
    stranger = world.repo("stranger", listed=False)
    stranger.file_resolved(99)
    world.config(repos=[str(app.path), str(world.root / "code/*")], retention_days=1e-9)
    assert len(contents(world.state / "logs")) == 1
    assert report.id in world.once().stderr
    assert contents(world.state / "logs") == {}
    assert len(stranger.archive()) == 1


@pytest.mark.slow
def test_trust_can_be_revoked(world):
    repo = world.repo("cloned", listed=False)
    world.config(repos=[str(world.root / "code/*")])
    repo.file()
    for flags, action in (((), "no-playbook"), (("--revoke",), "untrusted")):
        world.cli("trust", *flags, repo.path)
        assert world.json("once", "--dry-run")["reports"][0]["action"] == action
