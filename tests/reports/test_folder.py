"""The report folder, as reporters really leave it."""

import fcntl
import json
import os
import shutil
import time

import pytest
from support.world import contents, days_ago, wait_for


def test_a_resolved_report_keeps_its_fields_mode_and_markdown_copy(world, app):
    report = app.file(extra={"deep": [{"é": None}]})
    report.pending.write_text(report.pending.read_text()[:-1] + ', "price": 1.10, "huge": 1e400}')
    report.pending.chmod(0o640)
    world.playbook(run='touch oiled; echo "Oiled the pump." > "$RESOLVERD_NOTES"', verify="test -f oiled")
    world.once()
    assert report.notes.startswith("Retry.")
    assert "Oiled the pump." in report.notes
    assert report.block.items() >= {"format": 1, "playbook": "mend", "proof": "reproduced", "attempts": 1}.items()
    assert report.read()["extra"] == {"deep": [{"é": None}]}
    assert report.read()["resolved_by"] == "resolverd"
    assert '"price": 1.10' in report.archived.read_text()
    assert "1e400" in report.archived.read_text()
    assert report.archived.stat().st_mode & 0o777 == 0o640
    page = report.archived.with_suffix(".md").read_text()
    assert "Seen twice." in page
    assert "Oiled the pump." in page
    assert "pending" not in page
    assert app.names("pending") == []
    assert app.queue() == []


def test_a_failed_report_stays_and_gets_an_index_entry(world, app):
    report = app.file(queue=False)
    world.playbook(run="echo no oil left; exit 3")
    world.once()
    assert report.status == "failed"
    assert report.read()["failed_at"]
    assert report.block["reason"] == "not-fixed"
    assert "no oil left" in report.pending.with_suffix(".md").read_text()
    assert [entry["error_id"] for entry in app.queue()] == [report.id]


def test_our_own_files_stay_out_of_git_status_where_the_reports_are_tracked(world, app):
    app.write({".cursor/error_reports/README.md": "Ours to keep.\n"})
    app.sh("git add .cursor; git commit -qm Track")
    report = app.file()
    (app.folder / "pending.json").write_text("[{")
    world.playbook()
    world.cli("once", app.path)
    shown = {line.rpartition("/")[2] for line in app.sh("git status --porcelain -uall").splitlines()}
    assert shown == {"pending.json", report.name, report.archived.with_suffix(".md").name}


def test_no_folder_is_made_in_a_repo_without_one(world, app):
    done = world.once()
    assert done.stdout == done.stderr == ""
    assert not (app.path / ".cursor").exists()


def test_an_older_reporters_file_beside_the_index_counts(world, app):
    report = app.file(place="", queue=False)
    app.set_queue([{"error_id": report.id, "report_path": rf"C:\Users\me\app\{report.name}"}])
    (app.folder / "settings.json").write_text("{}")
    world.playbook()
    world.once()
    assert report.status == "resolved"
    assert app.queue() == []
    assert not (app.folder / report.name).exists()


def test_two_files_with_one_id_are_two_reports(world, app):
    reports = [app.file(error_id="same"), app.file(error_id="same")]
    world.playbook()
    world.once()
    assert world.runs == ["same", "same"]
    assert [report.status for report in reports] == ["resolved"] * 2


@pytest.mark.parametrize("last_step", ["true", "false"])
def test_a_report_overwritten_while_worked_on_ends_under_a_free_name(world, app, last_step):
    app.file("older", name="error_1.json", error_id="old")
    notes = 'echo "for $RESOLVERD_ERROR_ID" > "$RESOLVERD_NOTES"'
    world.playbook(run=f"{world.note_run}; {world.await_gate}; {notes}; [ $RESOLVERD_ERROR_ID = new ] || {last_step}")
    once = world.start("once")
    wait_for(lambda: world.runs)
    newer = app.file("newer", name="error_1.json", error_id="new")
    world.gate.touch()
    assert once.process.wait(60) == 0
    assert newer.read()["error_id"] == "new"
    assert "for new" in newer.notes
    assert "for old" in app.archive()["old"]["resolution_notes"]
    assert sorted(page.read_text().split("\n")[0] for page in app.folder.glob("resolved/*.md")) == [
        "# Report new",
        "# Report old",
    ]
    assert world.json("show", "old")["attempts"]
    assert app.queue() == []


@pytest.mark.slow
def test_a_report_overwritten_while_its_owner_is_dead_is_not_lost(world, app):
    app.file("older", name="error_1.json", error_id="old")
    world.gated_playbook()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    daemon.kill()
    app.file("newer", name="error_1.json", error_id="new")
    world.playbook()
    world.once()
    assert {key: each["resolution_status"] for key, each in app.archive().items()} == {
        "old": "resolved",
        "new": "resolved",
    }


def test_a_name_taken_in_the_archive_goes_to_the_newer_report(world, app):
    older = app.file("older", name="error_1.json", place="resolved", resolution_status="resolved")
    before = sorted(contents(app.folder / "resolved").values())
    newer = app.file("newer", name="error_1.json")
    world.playbook()
    world.once()
    assert newer.read()["error_id"] == newer.id
    assert app.archive().keys() == {older.id, newer.id}
    assert set(before) < set(contents(app.folder / "resolved").values())


def test_finished_reports_left_in_pending_are_moved_and_not_run(world, app):
    alone = app.file(resolution_status="Resolved", resolution_notes="by hand")
    copied = app.file(resolution_status="resolved", resolution_notes="first")
    stale = app.file()
    copied.archived.parent.mkdir()
    shutil.copy(copied.pending, copied.archived)
    copied.edit(resolution_notes="second")
    stale.archived.write_text(json.dumps(stale.read() | {"resolution_status": "resolved"}))
    world.playbook()
    world.once()
    assert world.runs == []
    assert app.names("pending") == []
    assert app.queue() == []
    assert len(app.archive()) == 3
    assert (alone.status, alone.notes, copied.notes) == ("resolved", "by hand", "first\n\nsecond")


@pytest.mark.slow
def test_the_reporters_own_notes_reach_the_playbook_and_outlast_a_retry(world, app):
    report = app.file(resolution_notes="I suspect the valve.")
    world.playbook(run="false")
    world.once()
    world.cli("retry", report.id)
    world.playbook(run='grep -q "suspect the valve" "$RESOLVERD_REPORT"')
    world.once()
    assert report.status == "resolved"
    assert report.block["reporter_notes"] == "I suspect the valve."
    assert "failed_at" not in report.read()
    assert report.block["attempts"] == 2


@pytest.mark.parametrize("status", ["resolved", "failed"])
def test_somebody_elses_finish_wins(world, app, status):
    report = app.file()
    world.gated_playbook()
    once = world.start("once")
    wait_for(lambda: world.runs)
    report.edit(resolution_status=status, resolution_notes="mine")
    world.gate.touch()
    assert once.process.wait(60) == 0
    assert (report.status, report.notes) == (status, "mine")


def test_a_field_added_during_the_run_survives(world, app):
    report = app.file()
    world.gated_playbook()
    world.daemon()
    wait_for(lambda: world.runs)
    report.edit(issue="OPS-1")
    world.gate.touch()
    report.wait()
    assert report.read()["issue"] == "OPS-1"


def test_somebody_elses_claim_is_left_for_an_hour_from_when_they_made_it(world, app):
    report = app.file(resolution_status="In Progress", timestamp=days_ago(2))
    world.playbook()
    world.once()
    assert world.runs == []
    os.utime(report.pending, (time.time() - 3700,) * 2)
    world.once()
    assert report.status == "resolved"


def test_a_half_written_report_is_read_when_it_settles(world, app):
    report = app.file()
    whole = report.pending.read_text()
    report.pending.write_text(whole[:20])
    world.playbook()
    world.daemon()
    app.file().wait()
    with report.pending.open("a") as file:
        file.write(whole[20:])
    report.wait()


def test_a_late_markdown_copy_joins_its_report(world, app):
    report = app.file(markdown=False)
    world.playbook()
    world.daemon()
    wait_for(lambda: report.archived.with_suffix(".md").exists() and app.names("pending") == [])
    report.pending.with_suffix(".md").write_text("# Late\n\n**Status:** pending\n")
    wait_for(lambda: app.names("pending") == [])
    assert report.archived.with_suffix(".md").read_text().startswith("# Late\n\n**Status:** resolved\n")


@pytest.mark.skipif(not hasattr(fcntl, "F_SETLEASE"), reason="only Linux tells whether a file is open for writing")
def test_a_markdown_copy_still_being_written_loses_no_line(world, app):
    report = app.file(markdown=False)
    world.playbook()
    with report.pending.with_suffix(".md").open("w") as page:
        print("first half", file=page, flush=True)
        world.daemon()
        wait_for(lambda: not report.pending.exists())
        print("second half", file=page)
    wait_for(lambda: app.names("pending") == [])
    assert "first half\nsecond half" in report.archived.with_suffix(".md").read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"error_message": "cut', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ('{"severity": "high"}', "no error_message"),
        ('{"error_message": "x", "resolution_status": "wontfix"}', "wontfix"),
        ('{"error_message": "x", "resolver": {"format": 2}}', "upgrade resolverd"),
        (json.dumps({"error_message": "x" * (1 << 20)}), "1 MiB"),
        ('{"error_message": "x", "a": ' + "[" * 100_000 + "]" * 100_000 + "}", "64 levels"),
    ],
    ids=lambda value: value[:20],
)
@pytest.mark.slow
def test_an_unreadable_report_is_named_once_and_left_while_others_go_on(world, app, text, cause):
    bad, good = app.file(), app.file()
    bad.pending.write_text(text)
    os.utime(bad.pending, (1e9, 1e9))
    world.playbook()
    (line,) = [line for line in world.once(code=1).stderr.splitlines() if bad.name in line]
    assert cause in line
    assert bad.pending.read_text() == text
    assert good.status == "resolved"
    assert [entry["error_id"] for entry in app.queue()] == [bad.id]


@pytest.mark.slow
def test_a_report_just_under_the_limit_can_still_be_read_after_our_notes(world, app):
    report = app.file(stack_trace="x" * ((1 << 20) - 200))
    world.once()
    world.playbook()
    world.once()
    assert report.status == "resolved"


def test_links_and_pipes_are_not_reports(world, app):
    outside = world.root / "outside.json"
    outside.write_text('{"error_message": "not yours"}')
    report = app.file(markdown=False)
    (app.folder / "pending/link.json").symlink_to(outside)
    report.pending.with_suffix(".md").symlink_to(outside)
    os.mkfifo(app.folder / "pending/pipe.json")
    app.set_queue([{"error_id": "x", "file_path": str(outside)}, {"file_path": "../../../../../outside.json"}])
    world.playbook()
    world.once()
    assert world.runs == [report.id]
    assert outside.read_text() == '{"error_message": "not yours"}'
    assert "not yours" not in report.archived.with_suffix(".md").read_text()


@pytest.mark.parametrize("link", ["pending", "resolved", ".resolverd-work", ""])
def test_a_folder_that_links_out_of_the_repo_is_refused(world, app, link):
    report = app.file()
    outside, place = world.root / "outside", app.folder / link
    place.mkdir(exist_ok=True)
    place.rename(outside)
    place.symlink_to(outside)
    before = contents(outside)
    world.playbook()
    assert str(app.folder) in world.once(code=1).stderr
    assert contents(outside) == before
    assert report.status == "pending"
    assert world.runs == []


def test_a_folder_outside_git_works_too(world, app):
    shutil.rmtree(app.path / ".git")
    report = app.file(name=f"{'x' * 250}.json")
    (app.folder / "resolved").mkdir()
    world.playbook()
    world.once()
    assert report.status == "resolved"


def test_a_report_with_no_id_or_time_that_is_filed_again_is_new_work(world, app):
    world.playbook()
    for _ in range(2):
        app.file(name="error.json", error_id=None, timestamp=None)
        world.once()
    assert len(world.runs) == len(list(app.folder.glob("resolved/*.json"))) == 2


def test_one_report_in_both_places_is_run_once_and_leaves_neither(world, app):
    report = app.file(markdown=False)
    shutil.copy(report.pending, app.folder)
    world.playbook()
    world.daemon()
    wait_for(lambda: app.names("pending") == [] and not (app.folder / report.name).exists())
    assert len(world.runs) == 1


def test_resolved_by_hand_overrules_an_archived_failure(world, app):
    same = {"message": "Stuck", "name": "error.json", "error_id": "x", "timestamp": days_ago(0)}
    app.file(**same, place="resolved", resolution_status="failed", resolution_notes="No.")
    report = app.file(**same, resolution_status="resolved", resolution_notes="Yes.")
    world.once()
    assert (report.status, report.notes) == ("resolved", "Yes.\n\nNo.")


@pytest.mark.parametrize(("edit", "code"), [("rm $f", 0), ("sed -i.bak s/in_progress/closed/ $f; rm $f.bak", 1)])
def test_a_report_withdrawn_during_the_run_is_not_brought_back(world, app, edit, code):
    older = app.file("older", name="error.json", place="resolved", resolution_status="resolved")
    report = app.file(name="error.json")
    world.playbook(run=f"f={report.pending}; {edit}")
    world.once(code=code)
    assert app.archive().keys() == {older.id}
