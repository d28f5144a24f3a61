"""Disks that are full or read-only, and a ledger that is lost, damaged or too new."""

import contextlib
import resource
import shutil
import sqlite3
import subprocess

import pytest
from support.world import as_ordinary_user, contents, need, wait_for


def reports_in(repo):
    return contents(repo.folder / "pending"), contents(repo.folder / "resolved"), repo.queue()


@pytest.mark.parametrize("place", ["", "pending", "resolved"])
@pytest.mark.slow
def test_a_read_only_folder_is_left_as_it_was_and_other_repos_carry_on(world, app, place):
    report, elsewhere = app.file(), world.repo("other").file()
    (app.folder / "resolved").mkdir()
    before = reports_in(app)
    world.playbook()
    (app.folder / place).chmod(0o555)
    assert "Permission denied" in world.once(code=1, prefix=as_ordinary_user()).stderr
    assert reports_in(app) == before
    assert world.runs == [elsewhere.id]
    (app.folder / place).chmod(0o755)
    world.once()
    assert report.status == "resolved"


@pytest.mark.parametrize("room", [0, 100, 2000])
@pytest.mark.slow
def test_writes_that_run_out_of_room_leave_the_report_as_it_was(world, app, room):
    report = app.file()
    before = reports_in(app)
    world.playbook()
    world.once(code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
    assert reports_in(app) == before
    world.once()
    assert report.status == "resolved"


def test_a_disk_that_fills_during_the_run_loses_nothing(world, app):
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    need(shutil.which("unshare"), "unshare")
    if subprocess.run([*private_mounts, "true"]).returncode:
        pytest.skip("this system forbids mount namespaces")
    report = app.file()
    before = report.pending.read_bytes()
    world.playbook(run="cat /dev/zero > .cursor/filler || true")
    on_a_small_disk = f"""cd {app.path}; mv .cursor kept; mkdir .cursor; mount -t tmpfs -o size=256k none .cursor
        cp -a kept/. .cursor; code=0; "$@" || code=$?
        rm -r .cursor/filler kept; cp -a .cursor kept; umount .cursor; rmdir .cursor; mv kept .cursor; exit $code"""
    done = world.once(code=1, prefix=[*private_mounts, "sh", "-ec", on_a_small_disk, "sh"])
    assert "No space left on device; free some disk space" in done.stderr
    assert report.pending.read_bytes() == before
    assert app.archive() == {}
    world.playbook()
    world.once()
    assert report.status == "resolved"


def test_a_damaged_ledger_is_set_aside(world, app):
    report = app.file()
    world.state.mkdir(parents=True)
    (world.state / "ledger.sqlite3").write_text("not a database" * 100)
    world.playbook()
    assert "ledger-replaced" in world.once().stderr
    assert report.status == "resolved"
    assert len(list(world.state.glob("*.damaged-*"))) == 1


@pytest.mark.slow
def test_state_deleted_under_the_daemon_is_made_again(world, app):
    world.playbook()
    first = app.file()
    daemon = world.daemon()
    first.wait()
    wait_for(lambda: daemon.events("resolved"))
    shutil.rmtree(world.state)
    report = app.file()
    report.wait()
    assert world.json("show", report.id)["attempts"][0]["result"] == "done"


def test_a_newer_ledger_is_refused_untouched(world, app):
    report = app.file()
    world.state.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(world.state / "ledger.sqlite3")) as ledger:
        ledger.execute("PRAGMA user_version = 999")
    before = contents(world.state)
    assert "upgrade" in world.once(code=2).stderr
    assert contents(world.state) == before
    assert report.status == "pending"
