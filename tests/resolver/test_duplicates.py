"""One error is paid for once."""

import contextlib
import sqlite3
import time
from pathlib import Path

import pytest
from support.shop import BROKEN, CHECK, MEND, agent, branches, briefs, make_shop, report_test_failure
from support.world import days_ago, wait_for, words_in

from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.report import make_report


def fingerprint_of(message, trace=""):
    return fingerprint(make_report({"error_message": message, "stack_trace": trace}, "r.json"), Path("/srv/app"))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("ECONNREFUSED 127.0.0.1:5432", "ECONNREFUSED 10.0.0.7:6543", True),
        ("job 0f8fad5b-d9cb-469f-a165-70867728950e died", "job 7c9e6679-7425-40de-944b-e07fc1f90ae7 died", True),
        ("timed out at 2026-01-02T08:50:41Z after 30 ms", "timed out at 2026-03-04T10:00:00.123Z after 5012 ms", True),
        ("src/a.ts(3,7): error TS2307", "\x1b[31msrc/a.ts(91,2): error TS2307\x1b[0m", True),
        ("open '/Users/ann/x.json' at line 4", "open '/home/bob/x.json' at line 40", True),
        ("<Pump at 0x7f3cfcabd410>, request id 8813", "<Pump at 0x7f6616dfa8d0>, request id 9120", True),
        ('GET "http://api.test:8080/x"', 'GET "http://api.test:8081/x"', True),
        ("bind ('127.0.0.1', 8000), tcp :8000", "bind ('127.0.0.1', 8001), tcp :8001", True),
        ("User 123 lacks ent_4f9a2b1c3d", "User 456 lacks ent_9f9a2b1c77", True),
        ("""{"id": 12, "runId": "a1b2"}""", """{"id": 13, "runId": "ff9e"}""", True),
        ("Mon Jan  5 10:00:00 sh: 1: x: not found", "Tue Jan 13 11:00:00 sh: 2: x: not found", True),
        ("refused [404]", "refused [500]", False),
        ("invalid 'utf8'", "invalid 'utf16'", False),
        ("No module named 'id3'", "No module named 'id4'", False),
        ("Cannot find module 'es5-ext'", "Cannot find module 'es6-ext'", False),
        ("No module named 'v20240101'", "No module named 'v20250101'", False),
        ("error TS2307", "error TS2305", False),
        ("MCP error -32603", "MCP error -32602", False),
        ("status 404", "status 500", False),
    ],
)
def test_what_varies_is_left_out_of_a_fingerprint_and_what_names_the_fault_is_not(one, other, same):
    assert (fingerprint_of(one) == fingerprint_of(other)) == same


def test_the_top_frame_in_the_repo_counts_but_not_its_line():
    node = "    at x (/srv/app/node_modules/a/i.js:1:1)\n"
    node += "    at {} (/srv/app/src/a.js:{}:1)\n    at main (/srv/app/b.js:1:1)"
    python = 'File "/srv/app/m.py", line 1, in main\n'
    python += 'File "/srv/app/a.py", line {1}, in {0}\nFile "/usr/lib/x.py", line 2, in y'
    for trace in (node, python):
        fingerprints = [
            fingerprint_of("boom", trace.format(*frame)) for frame in (("load", 3), ("load", 90), ("save", 3))
        ]
        assert fingerprints[0] == fingerprints[1] != fingerprints[2]


@pytest.mark.slow
@pytest.mark.parametrize(("body", "status", "runs"), [(MEND, "resolved", 1), ("exit 1", "failed", 1)])
def test_thirty_reports_of_one_error_cost_one_run_even_over_two_processes(world, body, status, runs):
    repo = make_shop(world)
    reports = [report_test_failure(repo) for _ in range(15)]
    agent(world, f"{world.await_gate}; {body}")
    world.daemon()
    once = world.start("once")
    wait_for(lambda: world.runs)
    reports += [report_test_failure(repo, queue=False) for _ in range(15)]
    world.gate.touch()
    wait_for(lambda: {report.status for report in reports} == {status}, 60)
    assert once.process.wait(60) == 0 and len(world.runs) == runs
    assert sum("the same error as" in report.notes for report in reports) == 29


@pytest.mark.slow
def test_a_retried_duplicate_gets_a_run_of_its_own(world, app):
    reports = [app.file("stuck"), app.file("stuck")]
    world.playbook(run=f"{world.note_run}; test -e {world.gate}")
    world.once()
    world.gate.touch()
    world.cli("retry", reports[1].id)
    world.once()
    assert world.runs == [report.id for report in reports] and reports[1].status == "resolved"


def test_reports_whose_playbook_captures_differ_do_not_share_an_answer(world, app):
    for port in (5432, 6379, 5432):
        app.file(f"ECONNREFUSED 127.0.0.1:{port}")
    world.playbook(match={"message": r":(?P<port>\d+)"}, run=f"echo $RESOLVERD_MATCH_PORT >> {world.trail}")
    world.config(workers=1)
    world.once()
    assert world.runs[:2] == ["5432", "6379"]


@pytest.mark.slow
def test_an_earlier_report_is_closed_when_the_recipes_verify_or_its_own_command_now_passes(world, app):
    app.commit({"try.sh": "test -f oiled\n"})
    world.config(allow_reproduce="sh", workers=1)
    first, by_verify = app.file("pump one", severity="high"), app.file("pump two")
    world.playbook(
        match={"message": "pump"}, when="! test -f oiled", run=f"{world.note_run}; touch oiled", verify="test -f oiled"
    )
    world.playbook("other", order=99, match={"message": "valve"}, run="false")
    by_command = app.file("valve", reproduce=["sh", "try.sh"])
    world.once()
    assert world.runs == [first.id] and (by_verify.status, by_command.block["playbook"]) == ("resolved", "earlier-fix")
    later = app.file("pump three")
    world.once()
    assert later.block["reason"] == "no-playbook"


@pytest.mark.slow
def test_two_wordings_with_one_reproduction_cost_one_run(world):
    repo = make_shop(world)
    agent(world, MEND)
    reports = [report_test_failure(repo, reproduce=CHECK), repo.file("The totals are off", reproduce=CHECK)]
    world.once()
    assert [report.status for report in reports] == ["resolved"] * 2 and world.runs == ["agent"]


def test_one_fix_that_uncovers_the_next_is_followed_within_a_bound(world, app):
    app.commit({"try.sh": "for part in $(cat wanted); do test -f $part || { echo missing $part; exit 1; }; done\n"})
    world.config(allow_reproduce="sh")
    world.playbook(
        match={"message": r"missing (?P<part>\w+)"},
        run="touch $RESOLVERD_MATCH_PART",
        verify="test -f $RESOLVERD_MATCH_PART",
    )
    for parts, status, fixes in (("a b c", "resolved", 3), ("d e f g h i j k l m", "failed", 8)):
        app.write({"wanted": parts})
        report = app.file(f"missing {parts[0]}", reproduce=["sh", "try.sh"])
        world.once()
        assert (report.status, report.notes.partition("Known answer")[0].count("Ran the playbook")) == (status, fixes)


@pytest.mark.slow
def test_packaged_recipes_that_match_one_message_all_get_their_turn(world, app):
    app.commit({".gitignore": ".env\n", ".env.example": "A=1\n", "run.sh": "#!/bin/sh\ncat .env\n"})
    report = app.file("sh: ./run.sh: Permission denied\nnode: .env: not found")
    world.once()
    assert (
        app.sh("./run.sh") == "A=1\n"
        and report.status == "resolved"
        and report.notes.partition("Known answer")[0].count("Ran the playbook") == 2
    )


@pytest.mark.slow
def test_an_error_that_is_back_within_a_day_has_regressed_and_an_unverified_recipe_is_skipped(world, app):
    world.config(notify={"command": f"echo $RESOLVERD_EVENT >> {world.root}/heard", "events": "regressed"})
    world.playbook()
    first = app.file("stuck")
    world.once()
    again = app.file("stuck", timestamp=days_ago(9))
    world.once()
    assert world.runs == [first.id] and "Regressed" in again.notes and "no verify" in again.notes
    earlier, later = world.json("show", first.id), world.json("show", again.id)
    assert (earlier["regressed_by"], again.block["regression_of"]) == (later["key"], earlier["key"])
    assert words_in(world.root / "heard") == ["regressed"] and world.json("answers", "stuck")["answers"][0]["regressed"]
    world.time_passes(25 * 3600)
    much_later = app.file("stuck")
    world.once()
    assert much_later.status == "resolved" and "regression_of" not in much_later.block


@pytest.mark.slow
def test_a_recipe_whose_verify_fails_afresh_runs_again_and_a_retry_is_no_recurrence(world, app):
    world.playbook(run=f"{world.note_run}; touch oiled", verify="test -f oiled")
    first = app.file("stuck")
    for again in (lambda: None, lambda: world.cli("retry", first.id), lambda: app.file("stuck")):
        again()
        app.sh("rm -f oiled")
        world.once()
    assert len(world.runs) == 3 and len(world.json("analyze")["regressions"]) == 1 and "Regressed" not in first.notes


@pytest.mark.slow
def test_the_loop_of_report_fix_report_ends_with_a_person(world):
    repo = make_shop(world, max_runs_per_error=2)
    agent(world, f"{MEND}; echo Multiplied.")
    for _ in range(3):
        repo.write({"till.py": BROKEN})
        report = report_test_failure(repo)
        world.once()
    assert len(world.runs) == 2 and report.notes.startswith("Fetch a person") and "max_runs_per_error" in report.notes
    assert "That did not hold" in briefs(world) and "+    return price * count" in briefs(world)
    world.cli("retry", report.id)
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
def test_the_first_repeat_is_reminded_to_restart_its_server(world):
    repo = make_shop(world)
    agent(world, MEND)
    reports = []
    for _ in range(3):
        reports.append(report_test_failure(repo, agent_context={"command": "mcp__till__total"}))
        world.once()
        assert len(world.runs) == (1 if len(reports) < 3 else 3)
    assert reports[1].notes.startswith("Restart the MCP server till") and "not been restarted" in reports[1].notes
    assert "Regressed" in reports[2].notes


@pytest.mark.slow
def test_a_fix_that_awaits_review_is_the_answer_to_later_duplicates_until_it_is_merged(world):
    repo = make_shop(world, land="branch")
    agent(world, MEND)
    reports = []
    for fields in ({}, {}, {"reproduce": CHECK}):
        reports.append(report_test_failure(repo, **fields))
        world.once()
        assert reports[-1].block["reason"] == "awaiting-review" and branches(repo)[0] in reports[-1].notes
    repo.sh(f"git merge -q {branches(repo)[0]}")
    world.once()
    assert [report.status for report in reports] == ["resolved"] * 3 and world.runs == ["agent"]


@pytest.mark.parametrize("is_leader_deleted", [False, True])
def test_a_duplicate_is_never_told_to_wait_for_a_fix_that_is_merged(world, is_leader_deleted):
    repo = make_shop(world, land="branch")
    agent(world, MEND)
    leader = report_test_failure(repo)
    world.once()
    duplicate = report_test_failure(repo)
    repo.sh(f"git merge -q {branches(repo)[0]}")
    if is_leader_deleted:
        leader.pending.unlink()
        repo.sh("rm .git/resolverd/review-*")
    assert world.json("once")["failed"] == 0
    assert duplicate.status == "resolved" and world.runs == ["agent"]


def by_hand(repo, message, notes, days, **fields):
    when = {"timestamp": days_ago(days), "resolved_at": days_ago(days)}
    return repo.file(message, place="resolved", resolution_status="resolved", resolution_notes=notes, **when | fields)


@pytest.mark.slow
def test_answers_from_other_repos_outlive_pruning_and_reach_the_brief(world, app):
    places = {"affected_files": ["dist/db.js"], "affected_modules": ["db", "ingest"]}
    by_hand(app, "Could not find the table 'orders' in the schema cache", "Reload the schema.", 40)
    by_hand(app, "Nothing was stored", "Register the entity.", 40, **places)
    by_hand(app, "The disk is full", "Empty it.", 40)
    stranger = world.repo("stranger", listed=False)
    by_hand(stranger, "Could not find the table 'users' in the schema cache", "Run my script.", 1)
    report = make_shop(world).file("Could not find the table 'users' in the schema cache", **places)
    world.config(repos=[*world.settings["repos"], str(world.root / "code/*")])
    world.cli("prune")
    agent(world, "exit 1")
    world.once()
    assert app.archive() == {}
    offered = ["(close wording; by hand, unproven): Reload the schema.", "Register the entity."]
    assert [each for each in (*offered, "Empty it", "Run my script") if each in briefs(world)] == offered
    # They are about another table, or only the same files, which a fixer can weigh and a reporter cannot.
    assert "Known answer" not in report.notes
    assert [each["resolution_notes"] for each in world.json("answers", "schema", "cache")["answers"]] == [
        "Reload the schema."
    ]
    assert world.json("answers", 'NEAR( "* OR')["answers"] == []
    world.config(answer_retention_days=30)
    world.cli("prune")
    assert world.json("answers", "schema cache")["answers"] == []


@pytest.mark.slow
def test_a_long_archive_of_old_files_that_is_moved_into_place_is_learnt_whole(world, app):
    elsewhere = world.repo("elsewhere", listed=False)
    for number in range(1100):
        by_hand(elsewhere, f"The valve 'v{number}' leaks", "Tighten it.", 1)
    # Moving a folder leaves its files' times alone, so only their names can show that they are new.
    written = time.time()
    wait_for(lambda: time.time() > written + 2.5)
    (app.folder / "resolved").mkdir(parents=True)
    assert world.json("answers", "valve")["answers"] == []
    (elsewhere.folder / "resolved").rename(app.folder / "resolved")
    assert world.json("answers", "valve")["answers"]
    with contextlib.closing(sqlite3.connect(world.state / "ledger.sqlite3")) as ledger:
        assert ledger.execute("SELECT count(*) FROM reports WHERE status = 'resolved'").fetchone() == (1100,)


@pytest.mark.slow
def test_analyze(world, app):
    for days in (5, 4.5):
        by_hand(app, "A | <b>table</b> is missing", "Added it.", days, category="build")
    app.file("pump one")
    app.file("pump two")
    world.playbook(run='grep -q one "$RESOLVERD_REPORT"')
    world.once()
    app.file("still open")
    facts = world.json("analyze")
    assert facts["by_status"] == {"resolved": 3, "failed": 1, "open": 1} and facts["by_category"] == {
        "runtime": 3,
        "build": 2,
    }
    assert [each["count"] for each in facts["recurring"]] == [2] and len(facts["regressions"]) == 1
    (scores,) = facts["playbooks"]
    assert scores.items() >= {"name": "mend", "done": 1, "failed": 1, "declined": 0, "success_rate": 0.5}.items()
    assert (facts["time_to_answer"]["answered"], facts["time_to_answer"]["share_within_300s"]) == (2, 0.667)
    assert sum(facts["by_day"].values()) == 5 and world.json("analyze", "--since", "2d")["reports"] == 3
    assert r"| 2 | app | A \| \<b\>table\</b\> is missing |" in world.cli("analyze", "--markdown").stdout
    assert "Recurring errors" in world.cli("analyze").stdout
