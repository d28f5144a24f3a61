"""Shell recipes: which are chosen, what they are given, and what their endings mean."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
from support.world import TOKEN, contents, is_running, wait_for, words_in

from resolverd.config.playbook import load_playbook
from resolverd.config.playbook_loader import packaged, playbook_files


def test_the_climb_goes_by_order_then_name_and_stops_at_the_first_that_holds(world, app):
    report = app.file()
    for name, order, ending in [("d", 1, "false"), ("b", 2, "false"), ("c", 2, "true"), ("a", 3, "true")]:
        world.playbook(name, order=order, run=f"echo {name} >> {world.trail}; {ending}")
    world.once()
    assert world.runs == ["d", "b", "c"] and report.block["playbook"] == "c"
    assert report.block["proof"] == "none" and "unverified" in report.notes and "not retried" in report.notes


def test_a_failures_notes_say_why_each_playbook_declined_or_failed(world, app):
    report = app.file()
    world.playbook("a", when='echo "no docker here" > "$RESOLVERD_NOTES"; false')
    world.playbook("b", verify="true")
    world.playbook("c", run="seq 100; exit 7")
    world.playbook("d", run="true", verify="echo still stuck; false")
    world.once()
    assert report.notes.startswith("Fetch a person") and world.runs == []
    for part in ("a declined: no docker here", "b declined", "c failed: run exited 7", "100", "still stuck"):
        assert part in report.notes


@pytest.mark.parametrize(
    ("match", "taken"),
    [
        ({"category": "Build", "severity": ["high", "critical"]}, True),
        ({"category": "test"}, False),
        ({"severity": "low"}, False),
        ({"message": "^at pump$"}, True),
        ({"message": "valve"}, False),
        ({"exists": "README.md"}, True),
        ({"exists": ["README.md", "compose.yaml"]}, False),
    ],
)
def test_all_of_match_must_hold(world, app, match, taken):
    app.file(category="build", severity=" High ", stack_trace="\x1b[31mat pump\x1b[0m")
    world.playbook(match=match)
    assert world.json("once", "--dry-run")["reports"][0]["playbooks"] == ["mend"] * taken


def test_later_folders_replace_earlier_and_the_config_selects(world, app):
    app.file("./x.sh: Permission denied, bad interpreter")
    world.playbook("script-mode", order=1)
    world.playbook("risky", opt_in=True)
    world.playbook("wanted", opt_in=True)
    world.playbook("shared", order=99)
    app.write({".resolverd/playbooks/shared.yml": "order: 2\nrun: true\n"})
    world.config(disabled_playbooks=["*-crlf", "broken-venv"], enabled_playbooks="want*")
    assert world.json("once", "--dry-run")["reports"][0]["playbooks"] == ["script-mode", "shared", "wanted"]


def test_a_failing_step_ends_the_list(world, app):
    report = app.file()
    world.playbook(run=[f"echo one >> {world.trail}", "false && true", f"echo three >> {world.trail}"])
    world.once()
    assert world.runs == ["one"] and report.status == "failed"


def test_commands_get_an_allow_listed_environment_and_no_input(world, app):
    app.file()
    world.env |= {"CLOUD_KEY": "private", "GIT_DIR": "/elsewhere", "TEAM_NAME": "pumps"}
    world.config(pass_env="TEAM_*")
    world.playbook(run="env > env.txt; cat > input.txt")
    world.once(input="typed")
    seen = dict(line.split("=", 1) for line in (app.path / "env.txt").read_text().splitlines())
    assert not {"CLOUD_KEY", "GIT_DIR"} & seen.keys() and (app.path / "input.txt").read_text() == ""
    assert (seen["TEAM_NAME"], seen["HOME"], seen["RESOLVERD_REPO"]) == ("pumps", str(world.home), str(app.path))


def test_report_text_reaches_commands_only_as_data(world, app):
    text = f"'; touch {world.trail}; $(touch {world.trail}) é"
    report = app.file(f"bad \0{text}", error_id=text, reproduce=["touch", str(world.trail)])
    world.playbook(
        match={"message": "bad (?P<what>.*)(?P<unused>x)?"},
        run='printf %s "$RESOLVERD_MATCH_WHAT$RESOLVERD_MATCH_UNUSED" > got',
    )
    world.once()
    assert report.status == "resolved" and (app.path / "got").read_text() == text and not world.trail.exists()


def test_secrets_are_scrubbed_from_all_we_write_but_stay_in_the_reporters_fields(world, app):
    report = app.file(f"denied {TOKEN}, password=hunter2x", markdown=False, environment={"DB_PASSWORD": "opensesame"})
    world.env["DEPLOY_TOKEN"] = "plainlooking"
    world.config(pass_env=["DEPLOY_TOKEN"])
    world.playbook(
        match={"message": r"password=(?P<pw>\S+)"},
        run=f'cat "$RESOLVERD_REPORT"; echo $RESOLVERD_MATCH_PW $DEPLOY_TOKEN; echo {TOKEN} > "$RESOLVERD_NOTES"',
    )
    logged = world.once().stderr
    ours = [logged, report.notes, report.archived.with_suffix(".md").read_text(), world.cli("show", report.id).stdout]
    written = "".join(ours).encode() + b"".join(contents(world.state).values())
    assert not [secret for secret in (TOKEN, "hunter2x", "opensesame", "plainlooking") if secret.encode() in written]
    assert b"denied [REDACTED]" in written and TOKEN in report.read()["error_message"]
    assert world.state.stat().st_mode & 0o777 == 0o700


@pytest.mark.slow
def test_endless_binary_output_is_capped_with_both_ends_kept(world, app):
    report = app.file()
    world.playbook(run=r"printf 'start \377\n'; head -c 20000000 /dev/zero | tr '\0' x; echo; echo verdict; false")
    world.once()
    log = Path(world.json("show", report.id)["attempts"][0]["log"]).read_text()
    assert len(log) < 2 << 20 and "\nstart" in log and "bytes left out" in log and "\nverdict" in log
    assert "verdict" in report.notes and len(report.notes) < 10_000


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["true", "sleep 600"])
def test_the_whole_tree_ends_with_the_run(world, app, ending):
    report = app.file()
    stubborn = "import os,signal,sys,time; signal.signal(15, signal.SIG_IGN); os.setsid(); print(os.getpid()); "
    stubborn += "sys.stdout.flush(); time.sleep(600)"
    cleared = "env -i" if sys.platform == "linux" else ""
    world.playbook(
        run=f"sleep 600 & echo $! > plain; ({cleared} {sys.executable} -c '{stubborn}' > detached 2>&1 &); "
        f"until [ -s detached ]; do sleep 0.01; done; {ending}",
        timeout=60 if ending == "true" else 3,
    )
    world.once()
    assert not any(map(is_running, words_in(app.path / "plain") + words_in(app.path / "detached")))
    assert report.status == "resolved" if ending == "true" else "timed out after 3 s" in report.notes


@pytest.mark.parametrize("healthy", [True, False])
def test_leave_running_keeps_a_server_that_verifies(world, app, healthy):
    report = app.file()
    server = f"{world.await_gate}; seq 100000; touch served; exec sleep 600"
    world.playbook(run=f"({server}) & echo $! > pid", verify=f"test -s pid; {str(healthy).lower()}", leave_running=True)
    world.once()
    (pid,) = words_in(app.path / "pid")
    assert is_running(pid) == healthy == (report.status == "resolved")
    if healthy:
        world.gate.touch()
        wait_for((app.path / "served").exists)
        os.kill(int(pid), signal.SIGKILL)


@pytest.mark.slow
def test_exit_75_is_tried_again_later_by_another_process(world, app):
    report = app.file()
    world.playbook("a", run=f"echo a >> {world.trail}; false")
    world.playbook("b", run=f"test -e {world.gate} || {{ echo warming up; exit 75; }}; touch up", verify="test -f up")
    world.once()
    assert report.status == "pending" and "warming up" in report.notes
    world.gate.touch()
    world.daemon()
    report.wait()
    assert world.runs == ["a"] and report.block["attempts"] == 1 and "reporter_notes" not in report.block


def test_a_playbook_that_is_never_ready_answers_unavailable_within_the_wait(world, app):
    report = app.file()
    world.playbook(run="echo warming up; exit 75")
    world.once()
    (journal,) = app.claims()
    progress = json.loads(journal.read_text().splitlines()[-1])
    with journal.open("a") as file:  # As if four minutes had passed.
        file.write("\n" + json.dumps(progress | {"since": progress["since"] - 245, "not_before": 1}))
    world.once()
    assert report.block["reason"] == "unavailable" and "warming up" in report.notes


@pytest.mark.slow
def test_a_declined_report_is_looked_at_again_only_when_its_playbooks_change(world, app):
    report = app.file()
    world.playbook(when=f"{world.note_run}; false")
    world.once()
    world.playbook("unrelated", match={"message": "valve"})
    world.once()
    assert len(world.runs) == 1 and report.block["reason"] == "no-playbook"
    world.playbook()
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
def test_two_configs_do_not_take_turns_at_a_report_that_neither_can_fix(world, app):
    app.file()
    world.playbook(when=f"{world.note_run}; false")
    for pass_env in (["A"], ["B"], ["A"], ["B"]):
        world.config(pass_env=pass_env)
        world.once()
    assert len(world.runs) == 2


@pytest.mark.parametrize(("run", "status"), [("touch oiled", "resolved"), ("true", "failed")])
def test_a_permitted_reproduction_has_the_last_word(world, app, run, status):
    app.commit({"check.sh": "test -f oiled\n"})
    report = app.file(reproduce=["sh", "check.sh"])
    world.config(allow_reproduce=["sh"])
    world.playbook(run=run)
    world.once()
    assert report.status == status and report.block.get("proof") == {"resolved": "reproduced"}.get(status)


def test_a_reproduction_may_be_one_of_the_checks(world, app):
    report = app.file(reproduce="test -f oiled && true")
    world.config(checks={"test": "test -f oiled && true"})
    world.playbook(run="touch oiled")
    world.once()
    assert report.block["proof"] == "reproduced"


def test_a_reproduction_cannot_go_beyond_its_prefix(world, app):
    (world.root / "outside.sh").write_text(f"touch {world.trail}")
    (app.path / "link.sh").symlink_to(world.root / "outside.sh")
    app.write({"-c": "", ".cursor/error_reports/mine.sh": f"touch {world.trail}"})
    tails = (
        ["-c", f"touch {world.trail}"],
        ["../../outside.sh"],
        ["link.sh"],
        [".cursor/error_reports/mine.sh"],
        ["\0"],
    )
    reports = [app.file(reproduce=["sh", *tail]) for tail in tails]
    world.config(allow_reproduce=["sh"])
    world.playbook(run="true")
    world.once()
    assert not world.trail.exists() and all("not retried" in report.notes for report in reports)


def test_a_forged_block_neither_holds_a_report_back_nor_picks_a_process(world, app):
    block = {"format": 1, "attempts": 99, "owner": os.getpid(), "not_before": 9e9, "handle": {"seen_failing": True}}
    report = app.file(resolution_status="in_progress", resolver=block)
    world.playbook("a", verify="true")
    world.playbook("b")
    world.once()
    assert (report.block["playbook"], report.block["proof"]) == ("b", "none")


def test_an_ascii_locale_garbles_nothing(world):
    repo = world.repo("café")
    report = repo.file("bad thé")
    world.env |= {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    world.playbook(match={"message": "bad (?P<what>.*)"}, run='echo "é $RESOLVERD_MATCH_WHAT" > "$RESOLVERD_NOTES"')
    world.once()
    assert "é thé" in report.notes


def test_a_packaged_playbook_means_the_same_when_a_user_copies_it():
    files = playbook_files(packaged("playbooks"))
    assert files
    assert [load_playbook(each, is_packaged=True).model_dump() for each in files] == [
        load_playbook(each).model_dump() for each in files
    ]
