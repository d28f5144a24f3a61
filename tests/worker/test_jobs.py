"""Fixes made by real worker processes, through a real Temporal server."""

import base64
import fcntl
import os
import subprocess
import sys

import pytest
from support.shop import (
    BROKEN,
    CHECK,
    MEND,
    MENDED,
    NOTICES,
    OVERLOOKS,
    make_shop,
    put,
    report_test_failure,
    script,
    source,
)
from support.team import closed_port, eventually
from support.web_server import WebServer
from support.world import Repo, contents, is_running

slow = pytest.mark.slow


def fixer(world, then=MEND):
    return f"{world.note_run}; {then}"


def gated(world):
    return f"echo $$ >> {world.trail}; {world.await_gate}; {MEND}"


def await_doctor(world, words):
    """A ping has a few seconds, which a loaded machine may miss."""
    command = [sys.executable, "-m", "resolverd", "doctor"]

    def run():
        done = subprocess.run(command, cwd=world.root, env=world.env, capture_output=True, text=True, check=False)
        return words in done.stdout and done

    return eventually(run).returncode


def notes(report):
    return report.read().get("resolution_notes", "")


def noise(size):
    return base64.b64encode(os.urandom(size))


def test_a_fix_to_uncommitted_work_is_made_on_a_worker_and_proven_at_home(world, team):
    shop = make_shop(world, OVERLOOKS)
    shop.commit({"large.bin": noise(2 << 20)})
    machine = team.machine("bench-one", team.share(shop), fix_feature_bug=fixer(world))
    # The clone has yet to fetch the first of these, and nobody but home has the rest.
    shop.commit({"pushed.txt": "1\n"})
    shop.sh("git push --quiet origin main")
    shop.commit({"unpushed.txt": "2\n"})
    shop.write({"tests/test_till.py": NOTICES, ".env": "NAME=private\n"})
    machine.config(fix_feature_bug=fixer(world, f"test -s pushed.txt; test -s unpushed.txt; test ! -e .env; {MEND}"))
    clone, origin = machine.clones[0], world.root / "origins"
    untouched = contents(clone.path), contents(origin)
    team.start(machine)
    report = report_test_failure(shop)
    world.once()
    assert (report.status, source(shop), world.runs) == ("resolved", MENDED, [report.id]), report.notes
    assert "on the worker bench-one" in report.notes
    assert (contents(clone.path), contents(origin)) == untouched
    assert "worker    bench-one" in world.cli("show", report.id).stdout
    assert "\n--- check test, after the change exited 0" in world.cli("logs", report.id).stdout
    assert world.json("status")["spend"]["hook"]["runs"] == 1
    eventually(lambda: not list(world.state.glob("remote/*.job*")) or not world.once())


def test_without_the_key_the_sdk_is_not_imported(world):
    report = report_test_failure(make_shop(world))
    world.config(fix_feature_bug=MEND)
    world.env["PYTHONPROFILEIMPORTTIME"] = "1"
    imported = "".join(world.cli(*words).stderr for words in (["once"], ["status"], ["doctor"], ["show", report.id]))
    assert report.status == "resolved"
    assert " resolverd.fixes.make_fix" in imported
    assert " temporalio" not in imported


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"fix_on": "workers"}, "set `temporal` to its address"),
        ({"temporal": "https://example.com"}, "write a host and a port"),
        ({"temporal": {"address": "here", "cert_file": "a.pem"}}, "give both"),
        ({"temporal": {"address": "here", "tls": False, "ca_file": "a.pem"}}, "remove one or the other"),
        ({"agent": {"max_usd_per_day": 1}}, "name the agent to use"),
        ({}, "there is no `temporal` key"),
        ({"temporal": "127.0.0.1:1"}, "no clone has a hook or an agent"),
    ],
)
def test_a_wrong_config_is_refused_with_the_remedy(world, keys, says):
    world.config(**keys)
    assert says in world.cli("worker", code=2).stderr


@slow
def test_a_workers_own_proof_counts_for_nothing(world, team):
    shop = team.share(make_shop(world))
    lax = {"test": "grep -q Mended till.py || { echo 'AssertionError: 7 != 12'; exit 1; }"}
    team.worker("lax", shop, checks=lax, fix_feature_bug=fixer(world, "echo '# Mended' >> till.py"))
    report = report_test_failure(shop)
    world.once()
    assert (report.status, source(shop), len(world.runs)) == ("failed", BROKEN, 1)
    assert "as it did before" in report.notes


@slow
def test_homes_guard_judges_the_change(world, team):
    shop = team.share(make_shop(world, protected_paths=["till.py"]))
    team.worker("one", shop, fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert (report.status, source(shop)) == ("failed", BROKEN)
    assert "the change was refused" in report.notes


@slow
def test_an_agent_gets_both_rounds_there_and_home_pays_for_them(world, team):
    shop = team.share(make_shop(world, OVERLOOKS, agent={"max_runs_per_day": 2}))
    second = f"if grep -q 'not accepted' $RESOLVERD_BRIEF; then\n{put('tests/test_new.py', NOTICES)}else {MEND}; fi"
    team.worker("one", shop, agent={"command": fixer(world, second)}, sandbox="off")
    report = shop.file("the total is wrong")
    world.once()
    assert report.block.get("proof") == "regression-test", report.notes
    assert "hook" not in report.notes
    assert world.json("status")["spend"] == {"hook": {"runs": 0, "usd": 0}, "agent": {"runs": 2, "usd": 0}}
    later = shop.file("the label is wrong")
    world.once()
    assert (later.block["reason"], len(world.runs)) == ("unavailable", 2)


@slow
def test_a_job_goes_to_the_worker_with_the_same_history_whatever_the_names(world, team):
    shop, other = team.share(make_shop(world)), world.repo("other", listed=False)
    other.sh("git checkout --quiet --orphan new; git commit --quiet --message Another; git branch -M main")
    stranger = team.machine("stranger", other, fix_feature_bug=f"echo stranger >> {world.trail}")
    stranger.clones[0].path.rename(stranger.root / "shop")
    stranger.config(repos=[str(stranger.root / "shop")])
    team.start(stranger)
    assert await_doctor(world, "no worker is listening") == 1
    team.worker("owner", shop, fix_feature_bug=fixer(world))
    assert await_doctor(world, "one is listening") == 0
    report = report_test_failure(shop)
    world.once()
    assert (report.status, world.runs) == ("resolved", [report.id]), report.notes


@slow
def test_a_job_carries_no_command(world, team):
    planted = f"touch {world.root}/ran-in-$(basename $PWD)"
    shop = team.share(make_shop(world, allow_reproduce=["sh show.sh"], workspace={"setup": planted}))
    shop.write({"show.sh": f"{planted}; python -c 'import till; assert till.total(3, 4) == 12'\n"})
    world.playbook("routed", run=None, hook={}, order=10, verify="sh show.sh")
    team.worker("one", shop, fix_feature_bug=MEND)
    report = report_test_failure(shop, reproduce=["sh", "show.sh"])
    world.once()
    assert report.status == "resolved", report.notes
    assert [each.name for each in world.root.glob("ran-in-*")] == ["ran-in-shop"]


@slow
def test_progress_is_shown_and_cancel_reaches_the_worker(world, team):
    shop = team.share(make_shop(world))
    team.worker("bench-one", shop, fix_feature_bug=gated(world))
    report = report_test_failure(shop)
    web = WebServer(world)
    eventually(lambda: "on the worker bench-one, making a fix, round 1" in notes(report))
    (running,) = world.json("status")["repos"][0]["running"]
    assert (running["worker"], running["progress"]) == ("bench-one", "making a fix, round 1 of up to 2")
    assert "bench-one" in world.cli("status").stdout
    assert "making a fix" in world.cli("show", report.id).stdout
    page = web.get(f"/r/{world.json('show', report.id)['key']}").text
    assert "worker: bench-one" in page
    assert "making a fix, round 1" in page
    (process,) = eventually(lambda: world.runs)
    world.cli("cancel", report.id)
    eventually(lambda: not is_running(process))
    assert (report.block["reason"], source(shop)) == ("cancelled", BROKEN)


@slow
def test_cancel_reaches_the_worker_with_no_daemon(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, fix_feature_bug=gated(world))
    report = report_test_failure(shop)
    daemon = world.daemon()
    (process,) = eventually(lambda: world.runs)
    daemon.stop()
    world.cli("cancel", report.id)
    eventually(lambda: not is_running(process))


@slow
def test_critical_reports_go_first(world, team):
    shops = [team.share(make_shop(world, name=f"shop{number}")) for number in range(4)]
    team.worker("one", *shops, agent_workers=1, fix_feature_bug=fixer(world, f"{world.await_gate}; {MEND}"))
    world.daemon()
    reports = [report_test_failure(shops[0])]
    eventually(lambda: world.runs)
    for shop, severity in zip(shops[1:], ("low", "medium", "critical"), strict=True):
        reports.append(report_test_failure(shop, severity=severity))
        eventually(lambda: "waiting for a free worker" in notes(reports[-1]))
    eventually(lambda: all(map(team.server.has_queued, team.jobs())))
    world.gate.touch()
    eventually(lambda: all(each.status == "resolved" for each in reports))
    assert world.runs == [reports[number].id for number in (0, 3, 2, 1)]


@slow
def test_an_edit_made_meanwhile_is_kept(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, fix_feature_bug=gated(world))
    report = report_test_failure(shop)
    world.daemon()
    eventually(lambda: world.runs)
    shop.write({"till.py": BROKEN.replace("EUR", "USD")})
    world.gate.touch()
    eventually(lambda: report.status == "resolved")
    assert source(shop) == MENDED.replace("EUR", "USD")


@slow
@pytest.mark.parametrize("has_own_hook", [True, False])
@pytest.mark.parametrize("missing", ["server", "worker"])
def test_with_nobody_there_the_fix_is_made_at_home_or_is_unavailable(world, team, missing, has_own_hook):
    shop = team.share(make_shop(world))
    with closed_port() as port:
        address = team.server.address if missing == "worker" else f"127.0.0.1:{port}"
        world.config(
            temporal=team.temporal | {"address": address, "wait": 1}, fix_feature_bug=MEND if has_own_hook else None
        )
        report = report_test_failure(shop)
        world.once()
        code = await_doctor(world, "no worker is listening" if missing == "worker" else "does not answer")
    assert ("no worker with a clone" if missing == "worker" else "does not answer") in report.notes
    assert report.block.get("reason") == (None if has_own_hook else "unavailable")
    assert sum(each["runs"] for each in world.json("status")["spend"].values()) == has_own_hook
    assert code == int(missing == "server" or not has_own_hook)


@slow
def test_too_much_unpushed_work_stays_at_home(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, fix_feature_bug=fixer(world))
    shop.write({"large.bin": noise(2 << 20)})
    world.config(fix_feature_bug=MEND)
    report = report_test_failure(shop)
    world.once()
    assert (report.status, world.runs) == ("resolved", [])
    assert "over the 1 MiB" in report.notes


@slow
def test_a_change_too_large_to_send_back_is_kept_on_the_worker(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, fix_feature_bug=fixer(world, f"{MEND}; head -c 2000000 /dev/urandom > large.bin"))
    report = report_test_failure(shop)
    world.once()
    (patch,) = world.root.glob("one/home/.local/state/resolverd/remote/*.patch")
    assert (report.status, len(world.runs)) == ("failed", 1)
    assert str(patch) in report.notes
    shop.sh(f"git apply {patch}")
    assert source(shop) == MENDED


@slow
def test_a_commit_that_the_worker_cannot_fetch_costs_no_run(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, fix_feature_bug=fixer(world))
    shop.commit({"private.txt": "1\n"})
    shop.sh("git update-ref refs/remotes/fork/main HEAD")
    report = report_test_failure(shop)
    world.once()
    assert (report.block["reason"], world.runs) == ("unavailable", [])
    assert "lacks the commit" in report.notes


def test_a_bundle_is_one_that_git_reads(world):
    make = "from resolverd.fixes.workers.bundle import *; import pathlib, sys, threading; here = pathlib.Path.cwd()"
    make += "; git = Git.at(here, here / '.git', threading.Event())"
    make += "; print(Bundle.of(git, git.resolve('HEAD'), git.resolve('HEAD^')).as_text())"
    shop = make_shop(world)
    shop.sh("git clone --quiet . ../clone")
    shop.commit({"till.py": MENDED})
    text = subprocess.run([sys.executable, "-c", make], cwd=shop.path, env=world.env, capture_output=True, check=True)
    (file := world.root / "fix.bundle").write_bytes(base64.b64decode(text.stdout))
    assert (
        Repo(world, shop.path.with_name("clone")).sh(f"git fetch -q {file} work; git show FETCH_HEAD:till.py") == MENDED
    )


@slow
def test_a_workers_secret_does_not_travel(world, team):
    shop = team.share(make_shop(world))
    machine = team.machine(
        "one", shop, pass_env=["SHOP_TOKEN"], fix_feature_bug=f'{MEND}; echo "# $SHOP_TOKEN" >> till.py'
    )
    machine.env["SHOP_TOKEN"] = "madeupvalue8841xyzq"
    team.start(machine)
    report = report_test_failure(shop)
    world.once()
    assert (report.status, source(shop)) == ("failed", BROKEN)
    assert "one of the worker's secrets" in report.notes


@slow
def test_agent_false_keeps_a_repo_from_the_workers_agents(world, team):
    shop = team.share(make_shop(world, agent=False))
    team.worker("one", shop, agent={"command": fixer(world)})
    report = report_test_failure(shop)
    world.once()
    assert (report.status, world.runs) == ("failed", [])


@slow
def test_a_job_waits_for_a_busy_worker_that_can_do_it_and_a_pause_takes_it_back(world, team):
    shops = [team.share(make_shop(world, name=name)) for name in ("first", "second")]
    team.worker("good", *shops, agent_workers=1, fix_feature_bug=fixer(world, f"{world.await_gate}; {MEND}"))
    world.daemon()
    first = report_test_failure(shops[0])
    eventually(lambda: world.runs)
    broken = team.worker("broken", *shops, fix_feature_bug="no-such-program")
    second = report_test_failure(shops[1])
    eventually(lambda: broken.events("job-refused"))
    world.cli("pause", shops[1].path)
    eventually(lambda: "taken back from the workers" in notes(second))
    world.gate.touch()
    eventually(lambda: first.status == "resolved")
    assert world.runs == [first.id]
    world.cli("resume", shops[1].path)
    eventually(lambda: second.status in ("resolved", "failed"))
    assert (second.status, world.runs) == ("resolved", [first.id, second.id]), second.notes
    assert world.json("status")["spend"]["hook"]["runs"] == 2


@slow
def test_a_job_is_sent_anew_if_home_stopped_halfway_through_taking_it_back(world, team):
    shop = team.share(make_shop(world))
    team.worker("one", shop, checks={"test": f"{world.await_gate}; {CHECK}"}, fix_feature_bug=fixer(world))
    report = report_test_failure(shop)
    world.daemon()
    eventually(lambda: "on the worker one" in notes(report))
    (job,) = team.jobs()
    eventually(lambda: team.server.ask("workflow", "update", "execute", f"--workflow-id={job}", "--name=withdraw"))
    world.gate.touch()
    eventually(lambda: report.status in ("resolved", "failed"))
    assert (report.status, len(world.runs), world.json("status")["spend"]["hook"]["runs"]) == ("resolved", 1, 1)


@slow
def test_progress_that_comes_while_the_claim_is_held_reaches_the_notes_afterwards(world, team):
    shop = team.share(make_shop(world))
    checked = world.root / "checked"
    check = f"until [ -e {checked} ] || [ -e {world.gate} ]; do sleep 0.02; done; {CHECK}"
    team.worker("one", shop, checks={"test": check}, fix_feature_bug=gated(world))
    report = report_test_failure(shop)
    world.daemon()
    eventually(lambda: "on the worker one, running the checks" in notes(report))
    with shop.claims()[0].open() as claim:
        fcntl.flock(claim, fcntl.LOCK_EX)
        checked.touch()
        eventually(lambda: "making a fix" in world.cli("status").stdout)
    eventually(lambda: "making a fix" in notes(report))


@slow
def test_jobs_under_way_count_against_homes_cap_on_runs(world, team):
    world.config(fix_feature_bug={"max_runs_per_day": 2}, agent=False)
    shops = [team.share(make_shop(world, name=f"shop{number}")) for number in range(3)]
    team.worker("one", *shops, agent_workers=1, fix_feature_bug=gated(world))
    reports = [report_test_failure(shop) for shop in shops]
    world.daemon()
    (refused,) = eventually(lambda: [each for each in reports if each.status == "failed"])
    assert "its 2 runs for the day" in refused.notes
    world.gate.touch()
    eventually(lambda: sum(each.status == "resolved" for each in reports) == 2)
    assert len(world.runs) == 2


@slow
def test_reaching_homes_cap_in_dollars_takes_back_a_job_that_has_not_paid(world, team):
    world.config(agent={"max_usd_per_day": 1})
    first, held = (team.share(make_shop(world, name=name)) for name in ("first", "held"))
    held.write({"hold": ""})
    price = """echo '{"type": "result", "result": "Mended.", "total_cost_usd": 2}'"""
    agent = {"preset": "claude", "executable": script(world, "agent", f"{MEND}; {price}")}
    check = f"if [ -e hold ]; then {world.await_gate}; fi; {CHECK}"
    team.worker("one", first, held, agent=agent, checks={"test": check}, isolated_checks=True, sandbox="off")
    world.daemon()
    waiting = report_test_failure(held)
    eventually(lambda: "on the worker one, running the checks" in notes(waiting))
    paid = report_test_failure(first)
    eventually(lambda: {paid.status, waiting.status} <= {"resolved", "failed"})
    assert (paid.status, world.runs) == ("resolved", ["agent"]), paid.notes
    assert "$2.00 of its $1.00" in waiting.notes
    assert world.json("status")["spend"]["agent"] == {"runs": 1, "usd": 2}
