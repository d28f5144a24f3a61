"""pending.json is an index, repaired to agree with the report files."""

import fcntl
import os

import pytest
from support.world import contents, days_ago, wait_for

from resolverd.reports.folder.index import GRACE_SECONDS, plan_repair

NOW = 2e9


def repaired(entries, known=(), unreadable=(), archived=(), written_at=NOW):
    known = {name: {"error_id": name[0], "file_path": name} for name in known}
    return plan_repair(
        entries,
        present={*known, *unreadable},
        known=known,
        is_archived=archived.__contains__,
        written_at=written_at,
        now=NOW,
    )


def test_entries_of_open_reports_stay_as_written_and_once():
    entry = {"error_id": "a", "file_path": r"D:\x\a.json", "note": 1}
    assert repaired([entry, entry], known=["a.json"]).entries == [entry]
    assert repaired([entry], unreadable=["a.json"]).entries == [entry]
    assert repaired([{"error_id": "a"}], known=["a.json"]).entries == [{"error_id": "a"}]


def test_the_entry_of_an_overwritten_report_gives_way_to_the_newer():
    assert repaired([{"error_id": "z", "file_path": "a.json"}], known=["a.json"]).entries == [
        {"error_id": "a", "file_path": "a.json"}
    ]


def test_an_entry_with_no_report_has_a_grace_period_and_an_archived_one_has_none():
    entries = [{"file_path": "a.json"}, None]
    assert repaired(entries).entries == entries
    assert repaired(entries).look_again_at == NOW + GRACE_SECONDS
    assert repaired(entries, written_at=NOW - GRACE_SECONDS).entries == []
    assert repaired(entries, archived=["a.json"]).entries == [None]


@pytest.mark.parametrize("damage", ['[{"error_id": "e', '{"errors": []}', ""])
def test_an_index_that_stays_unreadable_is_copied_aside_and_rebuilt(world, app, damage):
    report = app.file()
    (app.folder / "pending.json").write_text(damage)
    (app.folder / "pending.json.tmp").write_text("a reporter's")
    assert "queue-rebuilt" in world.once().stderr
    assert [entry["error_id"] for entry in app.queue()] == [report.id]
    assert [copy.read_text() for copy in app.folder.glob("pending.json.unreadable-*")] == [damage] * bool(damage)
    assert (app.folder / "pending.json.tmp").read_text() == "a reporter's"


def test_an_index_past_the_limit_is_left_while_reports_go_on(world, app):
    report = app.file()
    os.truncate(app.folder / "pending.json", 65 << 20)
    world.playbook()
    assert "64 MiB" in world.once(code=1).stderr
    assert report.status == "resolved"
    assert (app.folder / "pending.json").stat().st_size == 65 << 20


def test_a_reporter_holding_the_lock_holds_up_the_index_but_not_its_report(world, app):
    report = app.file()
    world.playbook()
    with open(app.folder / "pending.json.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        world.daemon()
        report.wait()
        app.file(queue=False).wait()
        assert len(app.queue()) == 1
        inode = os.fstat(lock.fileno()).st_ino
    wait_for(lambda: app.queue() == [])
    assert (app.folder / "pending.json.lock").stat().st_ino == inode


def test_a_correct_index_is_not_rewritten(world, app):
    app.file()
    app.set_queue([*app.queue(), {"error_id": "gone", "timestamp": days_ago(1), "file_path": "gone.json"}])
    world.once()
    before = contents(app.folder), (app.folder / "pending.json").stat().st_ino
    assert len(app.queue()) == 1
    assert world.once().stderr == ""
    assert (contents(app.folder), (app.folder / "pending.json").stat().st_ino) == before
