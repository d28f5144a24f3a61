"""status, logs, pause, list's filters and show."""

import contextlib
import json
import os
import re

import pytest
from support.shop import MEND, agent, hook, make_shop, report_test_failure
from support.world import days_ago, wait_for

from resolverd.cli.status import status_text
from resolverd.config.state_dir import StateDir
from resolverd.operations.logs import event_lines
from resolverd.state import event_log
from resolverd.state.ledger.budget import Allowance
from resolverd.state.ledger.ledger import Ledger

HOSTILE = "\x1b]0;title\x07\x1b[2J[bold]loud[/oops]"


@pytest.mark.slow
def test_status_says_what_runs_waits_and_is_held_up_and_why(world, app):
    world.repo("stranger", listed=False)
    world.config(
        repos=[str(app.path), str(world.root / "code/*"), "gone"], agent={"command": "x", "max_runs_per_day": 0}
    )
    world.gated_playbook()
    running = app.file(HOSTILE, severity="critical")
    app.file(severity="low")
    app.file(severity="low").pending.write_text("[]")
    assert not world.json("status")["daemon_running"]
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    facts = world.json("status")
    repos = {repo["path"].rpartition("/")[2]: repo for repo in facts["repos"]}
    assert [each["pid"] for each in facts["daemons"]] == [daemon.process.pid]
    assert {name: repo["state"] for name, repo in repos.items()} == {
        "app": "watched",
        "stranger": "untrusted",
        "gone": "unreadable",
    }
    assert repos["app"]["waiting"] == {"critical": 0, "high": 0, "medium": 0, "low": 1}
    assert [(each["error_id"], each["playbook"]) for each in repos["app"]["running"]] == [(running.id, "mend")]
    page = world.on_a_terminal("status")
    assert "[bold]loud" in page
    assert "\x1b" not in page
    for part in ("resolverd trust", "not a JSON object", "max_runs_per_day"):
        assert part in " ".join(page.split())
    daemon.kill()
    assert not world.json("status")["daemon_running"]
    assert "not running" in world.cli("status").stdout


@pytest.mark.slow
def test_status_finds_the_repos_that_a_daemon_was_given(world):
    repo = world.repo("named", listed=False)
    assert world.json("status")["repos"] == []
    world.daemon(repo.path)
    assert [each["path"] for each in world.json("status")["repos"]] == [str(repo.path)]


@pytest.mark.parametrize("command", ["status", "list", "analyze", "doctor"])
def test_repos_of_one_name_are_told_apart(world, command):
    long = "a-name-that-is-longer-than-its-column"
    names = ["work/api", "play/api", "web", f"{long}-1", f"{long}-2"]
    for name in names:
        world.repo(name).file()
    world.cli("pause")
    assert set(names) <= set(world.cli(command).stdout.replace(":", " ").split())


@pytest.mark.slow
def test_status_watch_prints_again_when_something_changes(world, app):
    watching = world.start("status", "--watch")
    wait_for(lambda: "Daemon:" in watching.log.read_text())
    world.cli("pause")
    wait_for(lambda: "All work is paused" in watching.log.read_text())
    assert watching.log.read_text().count("Daemon:") == 2


def test_a_fixers_pause_is_a_change_of_status_and_its_countdown_is_not(world, monkeypatch):
    monkeypatch.setattr(os, "environ", world.env)
    facts, allowance = world.json("status"), Allowance(kind="agent", identity="x", runs=1, usd=None)
    with contextlib.closing(Ledger(StateDir(world.state))) as ledger:
        ledger.budget.pause(allowance, "its login failed", 0)
        obstacles = [ledger.budget.obstacle(allowance, now) for now in (1, 30)]
    held = [[{"fixer": "agent", "why": str(each), "cause": each.cause}] for each in obstacles]
    free, early, late = (status_text(facts | {"unavailable": each}, with_times=False) for each in ([], *held))
    assert held[0] != held[1]
    assert free != early == late


@pytest.mark.slow
def test_a_pause_lets_the_running_report_end_and_holds_the_rest(world, app):
    other = world.repo("other")
    world.config(workers=1)
    world.gated_playbook()
    first, second, elsewhere = app.file(severity="critical"), app.file(), other.file()
    world.daemon()
    wait_for(lambda: world.runs)
    world.cli("pause")
    world.gate.touch()
    first.wait()
    assert world.once().stderr == ""
    assert world.runs == [first.id]
    assert "resolverd resume" in world.cli("resume", app.path, code=2).stderr
    world.cli("pause", other.path)
    world.cli("resume")
    second.wait()
    elsewhere.wait()


@pytest.mark.slow
def test_one_repo_can_be_paused(world, app):
    held, free = app.file(), world.repo("other").file()
    world.playbook()
    world.cli("pause", app.path)
    world.once()
    assert (held.status, free.status) == ("pending", "resolved")
    world.cli("resume", app.path)
    world.once()
    assert held.status == "resolved"


@pytest.mark.slow
def test_show_gives_the_timeline_proof_and_diff_and_status_the_spend(world):
    report = report_test_failure(make_shop(world))
    hook(world, "exit 1")
    agent(world, MEND)
    world.once()
    steps = [re.sub(r" after .*", "", each["what"]) for each in world.json("show", report.id)["timeline"]]
    assert steps == ["filed", "fix-feature-bug: failed", "agent: proven", "agent: done", "resolved (resolverd)"]
    page = world.cli("show", report.id).stdout
    assert "+    return price * count" in page
    assert re.search(r"Proof\n.*failed before and passes after", page)
    assert world.json("status")["spend"] == {"hook": {"runs": 1, "usd": 0}, "agent": {"runs": 1, "usd": 0}}


@pytest.mark.slow
def test_following_a_reports_log_ends_with_the_report(world, app):
    report = app.file()
    world.playbook(run=rf"printf 'be\033[2Jfore\n'; {world.await_gate}; printf 'af%s\n' ter")
    following = world.start("logs", report.id, "--follow")
    world.daemon()
    wait_for(lambda: "\nbefore\n" in following.log.read_text())
    world.gate.touch()
    assert following.process.wait(30) == 0
    assert "\nafter\n" in following.log.read_text()
    assert "after" in world.json("logs", report.id)["lines"]


@pytest.mark.slow
def test_events_are_kept_whoever_logged_them_and_can_be_followed(world, app):
    app.file(error_id=HOSTILE)
    assert world.cli("once", "--quiet").stderr == ""
    assert [event["event"] for event in world.json("logs")["events"]] == ["failed"]
    assert "failed repo=" in (page := world.on_a_terminal("logs"))
    assert "\x1b" not in page
    following = world.start("logs", "--follow", "-n", "1")
    wait_for(lambda: following.events("failed"))
    world.daemon()
    wait_for(lambda: following.events("started"))


def test_the_event_log_rotates_without_losing_a_followers_line(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MAX_BYTES", 50)
    state = StateDir(tmp_path)
    event_log.append(state, "line 0")
    following, seen = event_lines(state, 1, follow=True), []
    for start in range(1, 61, 6):
        seen.append(next(following))
        for number in range(start, start + 6):
            event_log.append(state, f"line {number}")
        seen += [next(following) for _ in range(5)]
    following.close()
    assert seen == [f"line {number}" for number in range(60)]
    assert len(list(tmp_path.iterdir())) == 4
    assert list(event_lines(state, 15, follow=False)) == [f"line {number}" for number in range(46, 61)]


@pytest.mark.slow
def test_list_filters(world, app):
    app.file("Pump", error_id="a", severity="high", category="build")
    app.file("Valve", error_id="b", timestamp=days_ago(3), resolution_status="failed", resolver={"reason": "unproven"})
    app.file("Valve", error_id="c", severity="low")
    for flags, expected in [
        ("--status failed", "b"),
        ("--severity HIGH --severity low", "ac"),
        ("--category runtime --since 2d", "c"),
        ("--reason unproven", "b"),
        ("--search valve --limit 1", "c"),
    ]:
        assert "".join(each["error_id"] for each in world.json("list", *flags.split())["reports"]) == expected
    assert "7d" in world.json("list", "--since", "lately", code=2)["error"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "status",
        "list",
        "show e",
        "logs",
        "logs e",
        "doctor",
        "playbooks list",
        "playbooks show agent",
        "service status",
    ],
)
def test_reading_commands_give_one_json_object_and_no_colour_when_asked(world, app, command):
    app.file(HOSTILE, severity="critical")
    assert isinstance(json.loads(world.cli(*command.split(), "--json").stdout), dict)
    assert "\x1b" not in world.cli(*command.split()).stdout
    world.env["NO_COLOR"] = "1"
    assert "\x1b" not in world.on_a_terminal(*command.split())


@pytest.mark.slow
def test_a_broken_edit_leaves_the_stop_switch_working_and_status_names_it(world, app):
    unlisted = world.repo("unlisted", listed=False)
    daemon = world.daemon()
    world.playbook(timeout="soon")
    world.config(workers=2)
    wait_for(lambda: daemon.events("reload-refused"))
    facts = world.json("status", cwd=unlisted.path)
    assert [repo["state"] for repo in facts["repos"]] == ["unwatched", "watched"]
    assert ["mend.yaml" in each for each in facts["problems"]] == [True]
    world.config(wokers=2)
    assert "wokers" in world.cli("pause").stderr
    assert "started" in world.cli("logs").stdout
    assert (world.state / "paused.json").exists()
