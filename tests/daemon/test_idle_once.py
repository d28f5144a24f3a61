"""`once` skips its run only while a full one would do nothing and say nothing."""

import contextlib
import json
import shutil
import sqlite3
import subprocess
import sys

import pytest
from support.services import GITHUB_TOKEN, GitHub, with_origin
from support.shop import MEND, agent, branches, hook, make_shop, report_test_failure
from support.world import PROJECT, days_ago, wait_for

pytestmark = pytest.mark.slow

# The real command, with its clock set ahead so that files need no time to age. Its last line says what it imported.
AHEAD = """
import atexit, sys, time
seconds, clock = float(sys.argv.pop(1)), time.time
time.time = lambda: clock() + seconds
atexit.register(lambda: print({"click", "pydantic", "yaml"}.isdisjoint(sys.modules)))
from resolverd.cli import main
main()
"""


def skips(world, *arguments, ahead=10, code=0, cwd=None):
    command = [sys.executable, "-c", AHEAD, str(ahead), "once", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd or world.root, env=world.env, capture_output=True, text=True, timeout=120)
    assert done.returncode == code, done.stderr
    was_skipped = done.stdout.splitlines()[-1] == "True"
    assert not was_skipped or (done.stdout, done.stderr) == ("True\n", "")
    return was_skipped


def come_to_rest(world, *arguments, **options):
    assert any(skips(world, *arguments, **options) for _ in range(5))


def never_skips(world, *arguments, **options):
    assert not any(skips(world, *arguments, **options) for _ in range(4))


def records(world):
    return list(world.home.glob(".cache/resolverd/once-*.json"))


@pytest.fixture
def failed(world, app):
    """A report that no playbook matches, in a repo where one would mend any pump."""
    world.playbook(match={"message": "pump"})
    report = app.file("No such file or directory: 'valve'")
    come_to_rest(world)
    assert report.status == "failed"
    return report


def test_the_command_comes_to_skip_by_the_real_clock_and_then_takes_a_report(world, app):
    world.playbook()
    world.env["PYTHONPROFILEIMPORTTIME"] = "1"
    wait_for(lambda: "pydantic" not in world.once().stderr)
    report = app.file()
    world.once()
    assert report.status == "resolved"


def test_every_way_to_file_a_report_is_seen(world, app, failed):
    for place in ("pending", ""):
        report = app.file(place=place, queue=False, markdown=False)
        come_to_rest(world)
        assert report.status == "resolved"
    failed.pending.write_text(json.dumps(failed.read() | {"error_message": "pump", "resolution_status": "pending"}))
    come_to_rest(world)
    assert failed.status == "resolved"


def test_a_half_written_report_is_named_each_time_and_taken_once_whole(world, app, failed):
    report = app.file()
    whole = report.pending.read_text()
    report.pending.write_text(whole[:20])
    never_skips(world, code=1)
    report.pending.write_text(whole)
    assert (skips(world), report.status) == (False, "resolved")


def test_a_retry_is_seen(world, app):
    world.playbook(run=f"test -e {world.gate}")
    report = app.file()
    come_to_rest(world)
    world.gate.touch()
    world.cli("retry", report.id)
    assert (skips(world), report.status) == (False, "resolved")


@pytest.mark.parametrize("where", ["edited", "added", "in the repo"])
def test_a_playbook_is_seen(world, app, failed, where):
    if where == "in the repo":
        app.write({".resolverd/playbooks/valve.yaml": "run: 'true'"})
    else:
        world.playbook("mend" if where == "edited" else "valve")
    assert (skips(world), failed.status) == (False, "resolved")


def test_a_file_that_a_playbook_asks_for_is_seen(world, app):
    world.playbook(match={"exists": ["deep/wanted"]})
    app.write({"deep/other": ""})
    report = app.file()
    come_to_rest(world)
    app.write({"deep/wanted": ""})
    assert (skips(world), report.status) == (False, "resolved")


@pytest.mark.parametrize("name", ["config.yaml", "env", "brief.md"])
def test_a_broken_edit_is_refused_each_time(world, app, name):
    (world.config_file.parent / "brief.md").write_text("Mend $report")
    hook(world, "true", brief="brief.md")
    come_to_rest(world)
    (world.config_file.parent / name).write_text("[ $nonsense")
    never_skips(world, code=2)


def test_a_foundation_config_that_is_edited_in_place_is_seen(world, app):
    world.playbook()
    app.write({"foundation-config.yaml": "development: {error_debugging: {enabled: false}}"})
    report = app.file()
    come_to_rest(world)
    app.write({"foundation-config.yaml": "development: {error_debugging: {enabled: true }}"})
    assert (skips(world), report.status) == (False, "resolved")


def test_new_repos_and_worktrees_are_seen(world, app):
    world.playbook()
    world.config(repos=[{"path": f"{world.root}/code/**/*pp", "trust": True}])
    (world.root / "code/deep/er").mkdir(parents=True)
    for make in (lambda: world.repo("deep/er/new-app", listed=False), lambda: app.worktree("../../elsewhere")):
        come_to_rest(world)
        report = make().file()
        assert (skips(world), report.status) == (False, "resolved")


def test_trust_is_seen(world):
    world.playbook()
    app = world.repo("app", trust=False)
    report = app.file()
    come_to_rest(world)
    world.cli("trust", app.path)
    assert (skips(world), report.status) == (False, "resolved")


def test_a_resume_is_seen(world, app, failed):
    world.cli("pause")
    world.playbook()
    come_to_rest(world)
    world.cli("resume")
    assert (skips(world), failed.status) == (False, "resolved")


def test_other_arguments_folders_and_variables_have_their_own_record(world):
    world.playbook()
    quiet, *others = (world.repo(name, listed=False) for name in "abcd")
    reports = [repo.file() for repo in others]
    (world.root / "other.yaml").write_text(f"repos: [{others[2].path}]")
    come_to_rest(world, cwd=quiet.path)
    world.env["INVOCATION_ID"] = "new for each run"
    assert skips(world, cwd=quiet.path)
    assert not skips(world, others[0].path, cwd=quiet.path)
    come_to_rest(world, cwd=quiet.path)
    assert not skips(world, cwd=others[1].path)
    come_to_rest(world, cwd=quiet.path)
    world.env["RESOLVERD_CONFIG"] = str(world.root / "other.yaml")
    assert not skips(world, cwd=quiet.path)
    assert [report.status for report in reports] == ["resolved"] * 3


def test_an_upgrade_is_seen(world, app):
    for name in ("resolverd", "playbooks"):
        shutil.copytree(PROJECT / name, world.root / "site" / name)
    world.env["PYTHONPATH"] = str(world.root / "site")
    come_to_rest(world)
    (world.root / "site/resolverd/__init__.py").touch()
    assert not skips(world)


def test_json_a_dry_run_and_a_terminal_always_get_their_answer(world, app):
    come_to_rest(world)
    never_skips(world, "--json")
    never_skips(world, "--dry-run")
    assert "Nothing to do now." in world.on_a_terminal("once")


def test_files_too_new_for_a_coarse_clock_are_not_trusted(world, app):
    for _ in range(4):
        world.config()
        # However slow the start, the file is new when it is looked at.
        stopped = f"import time; time.time = lambda: {world.config_file.stat().st_ctime + 1}\n{AHEAD}"
        subprocess.run([sys.executable, "-c", stopped, "0", "once"], cwd=world.root, env=world.env, check=True)
        assert [json.loads(record.read_text())["seen"] for record in records(world)] == [None]


def test_a_report_that_comes_as_a_run_ends_is_not_taken_for_seen(world, app, failed):
    report = app.file(queue=False, markdown=False)
    aside = report.pending.rename(world.root / "aside")
    come_to_rest(world)
    late = f"""
import os
from resolverd.daemon.engine import Engine
close = Engine.close
Engine.close = lambda self: (close(self), os.rename({str(aside)!r}, {str(report.pending)!r}))
{AHEAD}"""
    subprocess.run([sys.executable, "-c", late, "300", "once"], cwd=world.root, env=world.env, check=True)
    assert (skips(world, ahead=300), report.status) == (False, "resolved")


def test_a_full_run_comes_every_few_minutes_and_prunes_and_when_the_clock_goes_back(world, app):
    app.file_resolved(30 - 200 / 86400)
    world.config(retention_days=30)
    come_to_rest(world)
    assert (skips(world, ahead=250), app.archive()) == (False, {})
    come_to_rest(world, ahead=250)
    assert not skips(world)


def test_a_damaged_record_or_a_cache_that_cannot_be_written_costs_only_time(world, app):
    come_to_rest(world)
    (record,) = records(world)
    whole = json.loads(record.read_text())
    fewer = whole | {"inputs": whole["inputs"] | {"folders": []}}
    for damage in ("", "[]", '{"inputs": {"repos": 1}}', json.dumps(fewer), json.dumps(whole | {"began": None})):
        record.write_text(damage)
        assert not skips(world)
    come_to_rest(world)
    world.env["XDG_CACHE_HOME"] = str(world.config_file)
    never_skips(world)


def test_a_claim_by_somebody_else_lapses(world, app):
    world.playbook()
    report = app.file(resolution_status="in_progress")
    never_skips(world, ahead=3500)
    assert (skips(world, ahead=3650), report.status) == (False, "resolved")


def test_a_claim_whose_owner_dies_is_taken_up(world, app):
    world.gated_playbook()
    report, owner = app.file(), world.start("once")
    wait_for(lambda: world.runs)
    never_skips(world)
    owner.kill()
    world.gate.touch()
    assert (skips(world), report.status) == (False, "resolved")


def test_a_postponed_report_is_tried_again(world, app):
    world.playbook(run=f"test -e {world.gate} || exit 75")
    report = app.file()
    never_skips(world)
    world.gate.touch()
    assert (skips(world, ahead=100), report.status) == (False, "resolved")


def test_no_run_is_skipped_while_an_entry_awaits_its_report(world, app, failed):
    app.set_queue([*app.queue(), {"error_id": "ghost", "file_path": "error_ghost.json", "timestamp": days_ago(0)}])
    never_skips(world)


def test_a_paused_fixer_is_waited_for(world):
    make_shop(world).file()
    agent(world, "echo 'Credit balance is too low'; exit 1")
    never_skips(world, ahead=3)
    assert not skips(world, ahead=100)
    assert len(world.runs) == 2


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_merged_review_branch_is_seen(world, is_deleted):
    hook(world, MEND)
    shop = make_shop(world, land="branch")
    report = report_test_failure(shop)
    world.once()
    if is_deleted:
        report.pending.unlink()
        report.pending.with_suffix(".md").unlink()
        shop.set_queue([])
    never_skips(world)
    shop.sh(f"git merge --quiet {branches(shop)[0]}")
    assert (skips(world), report.status) == (False, "resolved")


def test_no_run_is_skipped_while_there_is_something_to_poll(world, app):
    hook(world, MEND)
    shop = make_shop(world, land="pr")
    with contextlib.closing(GitHub(with_origin(world, shop))) as github:
        world.env["GITHUB_TOKEN"] = GITHUB_TOKEN
        world.config(github={"api_url": github.url})
        report_test_failure(shop)
        world.once()
        assert github.pulls
        never_skips(world, app.path)


def test_an_unsent_notification_is_sent_when_it_is_due(world, app):
    world.config(notify={"command": f"test -e {world.gate} && {world.note_run}"})
    report = app.file()
    world.once()
    with contextlib.closing(sqlite3.connect(world.state / "ledger.sqlite3")) as ledger, ledger:
        ledger.execute("UPDATE outbox SET not_before = not_before + 100")
    never_skips(world)
    world.gate.touch()
    assert (skips(world, ahead=150), world.runs) == (False, [report.id])
    come_to_rest(world, ahead=150)
