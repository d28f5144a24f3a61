"""What a signal, a kill or a suspension leaves behind, and how the next run carries on."""

import signal

import pytest
from support.world import is_running, wait_for


@pytest.mark.slow
@pytest.mark.parametrize(("command", "code"), [("run", 0), ("once", 128 + signal.SIGTERM)])
def test_sigterm_ends_commands_and_returns_reports_without_counting_against_them(world, app, command, code):
    report = app.file(resolution_notes="My own guess.")
    world.config(max_attempts=1)
    world.playbook(run=f"trap '' TERM; echo $$ >> {world.trail}; {world.await_gate}")
    process = world.start(command)
    wait_for(lambda: world.runs)
    assert process.stop() == code
    assert (report.status, report.notes) == ("pending", "My own guess.")
    assert not is_running(world.runs[0])
    world.gate.touch()
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_fix_that_was_in_before_the_kill_is_still_proven(world, app):
    report = app.file()
    world.playbook(when="! test -f oiled", run=f"touch oiled; {world.note_run}; kill -9 $PPID", verify="test -f oiled")
    world.once(code=-9)
    world.once()
    assert report.block["proof"] == "reproduced"
    assert len(world.runs) == 1


@pytest.mark.slow
def test_a_report_that_keeps_killing_us_fails_at_max_attempts(world, app):
    report = app.file()
    world.config(max_attempts=2)
    world.playbook(run=f"{world.note_run}; kill -9 $PPID")
    for code in (-9, -9, 0):
        world.once(code=code)
    assert len(world.runs) == 2
    assert report.block["reason"] == "not-fixed"
    assert "max_attempts" in report.notes


def test_the_leftovers_of_a_report_deleted_meanwhile_are_ended(world, app):
    report = app.file()
    world.playbook(run=f"echo $$ > {world.trail}; kill -9 $PPID; {world.await_gate}")
    world.once(code=-9)
    report.pending.unlink()
    world.once()
    assert not is_running(world.runs[0])
    assert app.archive() == {}
    assert not app.claims()


@pytest.mark.slow
def test_time_spent_suspended_is_not_held_against_a_command(world, app):
    report = app.file()
    suspend = "kill -STOP $PPID; sleep 5; kill -CONT $PPID; sleep 0.3"
    world.playbook(run=suspend, timeout=4)
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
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
