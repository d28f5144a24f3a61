"""The checkup's place in a report's life, and the notes of a no."""

import shutil

import pytest
from support.checkups import manifest
from support.shop import briefs, hook
from support.world import wait_for

TABLE = {".gitignore": "out/\n", "Makefile": "generate:\n\tmkdir -p out && cp rates out/table.txt\n", "rates": "1"}
MISSED = "cat: out/table.txt: No such file or directory"


def test_a_finding_that_the_error_names_is_mended_before_any_fixer_runs(world, app):
    app.commit(TABLE)
    hook(world, "exit 1")
    report = app.file(MISSED)
    world.once()
    assert (report.status, report.block["playbook"], world.runs) == ("resolved", "checkup", [])
    assert report.notes == "Retry.\nRan `make generate` to make out/table.txt.\nThe original call was not retried."


def stale_table(app):
    app.commit({".gitignore": "*_pb2.py\n", "Makefile": "proto:\n\tcp a.proto a_pb2.py\n", "a.proto": "new"})
    app.sh("echo old > a_pb2.py; touch -d 2020-01-01 a_pb2.py")


def test_with_no_link_and_no_command_nothing_is_changed_and_the_fixer_is_told(world, app):
    stale_table(app)
    hook(world, "exit 1")
    report = app.file("AssertionError: old")
    world.once()
    assert (report.status, app.sh("cat a_pb2.py")) == ("failed", "old\n")
    for text in (report.notes, briefs(world)):
        assert "a_pb2.py was made before a.proto last changed" in text


@pytest.mark.parametrize(("word", "status"), [("new", "resolved"), ("newer", "failed")])
def test_with_a_command_the_remedy_is_applied_once_and_the_retry_decides(world, app, word, status):
    stale_table(app)
    world.config(checks={"test": f"grep {word} a_pb2.py"})
    report = app.file("AssertionError: old", reproduce=f"grep {word} a_pb2.py")
    world.once()
    assert (report.status, report.notes.count("Ran `make proto`")) == (status, 1)


@pytest.mark.parametrize(
    ("settings", "own", "says"),
    [
        ({"disabled_playbooks": ["generated-client"]}, None, "Next: Run `make generate`"),
        ({}, "generated-client", "Next: Run `make generate`"),
        ({"disabled_playbooks": ["checkup"]}, None, "no playbook matches"),
    ],
)
def test_a_playbook_that_is_turned_off_or_replaced_takes_its_remedies_with_it(world, app, settings, own, says):
    app.commit(TABLE)
    world.config(**settings)
    if own:
        world.playbook(own, match={"message": "something else"})
    report = app.file(MISSED)
    world.once()
    assert (says in report.notes, (app.path / "out").exists()) == (True, False), report.notes


def test_a_slip_costs_no_run_and_is_no_known_answer(world, app):
    app.commit({"package.json": manifest(scripts={"build": "true"})})
    hook(world, "exit 1")
    for _ in range(2):
        report = app.file('npm error Missing script: "biuld"', agent_context={"command": "npm run biuld"})
        world.once()
        assert (report.block["reason"], world.runs) == ("not-a-bug", [])
        assert (
            report.notes
            == "Skip this step, or change the call: package.json has no script biuld.\nNext: Run `npm run build`"
        )


def test_a_no_says_how_to_turn_a_fixer_on_and_lists_no_recipe_that_is_beside_the_point(world, app):
    app.commit({"package.json": manifest(), "a.js": ""})
    report = app.file("a.js: TypeError: cart.total is not a function", affected_files=["a.js"])
    world.once()
    opening, step = report.notes.splitlines()
    assert opening.endswith("If this is a bug in the code (see a.js), no fixer is configured to take it.")
    assert "`agent: claude`" in step
    assert [each["playbook"] for each in world.json("show", report.id)["attempts"]] == ["node-stale"]


def when_the_checkup_calls_git(world, script):
    is_checkup = "ps -o args= -p $PPID | grep -q resolverd.checkup"
    world.tool("git", f'if {is_checkup}; then {script}; fi; exec {shutil.which("git")} "$@"')


def slip(app, script):
    return app.file(f'npm error Missing script: "{script}"', agent_context={"command": f"npm run {script}"})


@pytest.mark.slow
def test_a_backlog_shares_the_checkups_process_and_each_report_gets_its_own_finding(world, app):
    app.commit({"package.json": manifest(scripts={"build": "true"})})
    world.config(disabled_playbooks=["node-stale"])
    when_the_checkup_calls_git(world, f"echo $PPID >> {world.trail}")
    reports = {script: slip(app, script) for script in (f"deploy{number}" for number in range(10))}
    world.once()
    assert all(f"has no script {script}." in report.notes for script, report in reports.items())
    assert 0 < len(set(world.runs)) < len(reports)


@pytest.mark.slow
def test_a_report_that_is_edited_while_it_is_examined_ahead_is_examined_again(world, app):
    app.commit({"package.json": manifest(scripts={"build": "true"})})
    world.config(disabled_playbooks=["node-stale"])
    when_the_checkup_calls_git(world, f"touch {world.trail}; {world.await_gate}")
    _, second = slip(app, "first"), slip(app, "second")
    world.start("once")
    wait_for(world.trail.exists)
    second.edit(agent_context={"command": "npm run build"})
    world.gate.touch()
    second.wait("failed")
    assert "has no script" not in second.notes


@pytest.mark.slow
def test_a_remedy_is_applied_once_for_a_backlog_that_needs_it(world, app):
    app.commit(TABLE | {"Makefile": f"{TABLE['Makefile']}\techo made >> {world.trail}\n"})
    reports = [app.file(), app.file(MISSED), app.file(), app.file(f"{MISSED} (again)")]
    world.once()
    assert (reports[1].status, world.runs) == ("resolved", ["made"])
    assert "make generate" not in reports[3].notes.replace("Ran `make generate`", "")


@pytest.mark.slow
def test_the_checkup_waits_for_no_recipe_in_the_same_checkout(world, app):
    world.gated_playbook(match={"message": "slow"})
    world.daemon()
    app.file("slow")
    wait_for(lambda: world.runs)
    app.file("AssertionError: 1 != 2").wait("failed")


@pytest.mark.parametrize(("module", "is_offered"), [("gauge", True), ("dial", False)])
def test_a_known_answer_is_offered_in_one_line_and_only_for_the_same_thing(world, app, module, is_offered):
    notes = "Retry.\nAdded gauge to the image.\nTo take it back: resolverd undo 1234"
    app.file_resolved(3, error_message="ModuleNotFoundError: No module named 'gauge'", resolution_notes=notes)
    report = app.file(f"ModuleNotFoundError: No module named '{module}'")
    world.once()
    answers = [line for line in report.notes.splitlines() if line.startswith("Known answer")]
    assert [line.partition("): ")[2] for line in answers] == ["Added gauge to the image."] * is_offered


def test_a_remedy_that_waited_for_a_retry_resolves_nothing_if_the_reporter_has_left(world, app):
    stale_table(app)
    app.commit({"Makefile": f"proto:\n\ttouch {world.trail}; {world.await_gate}; cp a.proto a_pb2.py\n"})
    world.daemon()
    reporter = world.start("exec", "--", "false", prefix=["env", "-C", app.path])
    wait_for(world.trail.exists)
    reporter.kill()
    world.gate.touch()
    wait_for(lambda: [each["reason"] for each in world.json("list")["reports"]] == ["unproven"])
