"""agent: {preset: cursor-cloud}."""

import contextlib
import os
import shutil
import socket
import threading
import time

import pytest
from support.services import KEY, CursorCloud, error_reply, unseen_branch, with_origin
from support.shop import BROKEN, MEND, MENDED, make_shop, replace, report_test_failure, source
from support.world import contents, patched, wait_for

from resolverd.config.state_dir import StateDir
from resolverd.fixes.remote.api import Api, ApiError
from resolverd.state.rate_limit import RateLimit, hold_seconds

LAUNCH, POLL, FOLLOW_UP = "POST /v1/agents$", "GET .*/runs/run", "POST .*/runs$"
AGENT_LIMIT = "Upgrade to Ultra for more Cloud Agents: You've reached the limit for your current plan."
WRONG = replace("till.py", "price + count", "price - count")
RIGHT = replace("till.py", "price - count", "price * count")


@pytest.fixture
def shop(world):
    return make_shop(world)


@pytest.fixture
def cloud(world, shop):
    service = CursorCloud(with_origin(world, shop))
    service.scripts, world.env["CURSOR_API_KEY"] = [MEND], KEY
    use(world, service)
    yield service
    world.stop_all()
    service.close()


def use(world, service, **keys):
    world.config(agent={"preset": "cursor-cloud", "api_url": service.url, "poll_interval": 0.02} | keys)


def states(cloud):
    return [(agent["status"], *(run["status"] for run in agent["runs"])) for agent in cloud.agents.values()]


@pytest.mark.slow
def test_its_branch_is_proven_and_landed_beside_unpushed_work(world, shop, cloud):
    use(world, cloud, model="composer-2")
    shop.commit({"notes.txt": "not pushed"})
    shop.write({"till.py": BROKEN.replace("EUR", "GBP")})
    refs, report = shop.sh("git for-each-ref"), report_test_failure(shop)
    world.once()
    assert (report.block["proof"], source(shop)) == ("reproduced", MENDED.replace("EUR", "GBP"))
    assert "did not see your unpushed" in report.notes
    assert states(cloud) == [("ARCHIVED", "FINISHED")]
    (asked,) = (agent["asked"] for agent in cloud.agents.values())
    assert asked["repos"] == [{"url": "https://github.com/acme/shop", "startingRef": "main"}]
    assert asked["model"] == {"id": "composer-2"}
    assert "7 != 12" in asked["prompt"]["text"]
    assert shop.sh("git for-each-ref") == refs
    assert "notes.txt" not in cloud.bare.sh("git log --all --name-only")
    assert not [name for name, data in contents(world.state).items() if KEY.encode() in data or "errand" in name]


@pytest.mark.slow
def test_unpushed_work_goes_up_only_by_choice_and_is_removed_after(world, shop, cloud):
    use(world, cloud, push_unpushed=True)
    shop.write({"notes.txt": "uncommitted"})
    cloud.scripts, report = [f"test -e notes.txt; {MEND}"], report_test_failure(shop)
    world.once()
    assert report.status == "resolved"
    assert "resolverd/" not in cloud.bare.sh("git branch")
    assert cloud.bare.sh("git rev-parse main") == shop.sh("git rev-parse HEAD")


@pytest.mark.slow
def test_the_guard_applies(world, shop, cloud):
    cloud.scripts, report = ["git rm -q tests/test_till.py"], report_test_failure(shop)
    world.once()
    assert report.status == "failed"
    assert "refused" in report.notes
    assert "12" in shop.sh("cat tests/test_till.py")


@pytest.mark.parametrize(
    "faults",
    [
        [(LAUNCH, None, None, {}, 1, True)],
        [(LAUNCH, None, None, {}, 1, False), ("GET /v1/agents/[^/]*$", 502, b"<html>")],
        [(LAUNCH, 500, error_reply(500, "internal_error")[1], {}, 1, True), ("GET /v1/agents/[^/]*$", 404, {})],
        [(LAUNCH, 429, {"error": "Too Many Requests"}, {"Retry-After": "0.2"}), (POLL, 503, {}, {}, 3)],
        [(LAUNCH, None, None, {}, 1, True), ("GET /v1/agents/[^/]*$", 200, {}, {}, 999)],
        [(POLL, 200, {"status": "RUNNING", "git": 1}), ("archive", *error_reply(409, "agent_busy"))],
        [(POLL, 200, b"<html>"), (POLL, 200, {"status": "DREAMING"}), (POLL, 404, {}), ("archive", 500, {})],
        [(LAUNCH, *unseen_branch(), {}, 3)],
        [("usage", 200, {"runs": [1, {"id": "run", "cost": {"chargedCents": "many"}}]})],
    ],
    ids=[
        "lost-reply",
        "lost-request",
        "conflict",
        "limited",
        "no-latest-run",
        "slow-to-stop",
        "odd-answers",
        "unseen",
        "usage",
    ],
)
@pytest.mark.slow
def test_transient_faults_are_retried_with_one_agent(world, shop, cloud, faults):
    for fault in faults:
        cloud.fail(*fault)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved"
    assert states(cloud) == [("ARCHIVED", "FINISHED")]


@pytest.mark.parametrize(
    ("fault", "reason", "says"),
    [
        ((401, {"code": "error", "message": f"Invalid User API Key {KEY}"}), "unavailable", "check CURSOR_API_KEY"),
        (error_reply(429, "usage_limit_exceeded"), "unavailable", "quota"),
        (error_reply(400, "repository_access"), "unavailable", "give Cursor access"),
        (error_reply(403, "plan_required"), "unavailable", "needs a plan"),
        (error_reply(403, "role_forbidden"), "unavailable", "team's admin"),
        (error_reply(403, "feature_unavailable"), "unavailable", "turned on"),
        (error_reply(400, "validation_error", AGENT_LIMIT), "unavailable", "quota"),
        (error_reply(400, "invalid_model"), "not-fixed", "invalid model"),
        ((429, {}, {"Retry-After": "900"}), "unavailable", "rate limit"),
    ],
)
@pytest.mark.slow
def test_a_refusal_fails_at_once_and_costs_no_run(world, shop, cloud, fault, reason, says):
    cloud.fail(LAUNCH, *fault)
    report = report_test_failure(shop)
    world.once()
    assert (report.block["reason"], len(cloud.requests)) == (reason, 1)
    assert says in report.notes
    assert KEY not in report.notes
    assert world.json("status")["spend"]["agent"]["runs"] == 0


@pytest.mark.slow
def test_with_no_key_it_waits_for_one(world, shop, cloud):
    report = report_test_failure(shop)
    del world.env["CURSOR_API_KEY"]
    world.once()
    assert report.block["reason"] == "unavailable"
    assert "CURSOR_API_KEY is not set" in report.notes
    world.env["CURSOR_API_KEY"] = KEY
    world.once()
    assert report.status == "resolved"


@pytest.mark.parametrize(
    ("ending", "result", "reason", "says"),
    [
        ("ERROR", "", "not-fixed", "ended as ERROR"),
        ("FINISHED", "It is meant to add.\nVERDICT: not-a-bug", "not-a-bug", "meant to add"),
        ("FINISHED", "Prices are for sales to set.\nVERDICT: needs-person", "not-fixed", "for sales to set"),
    ],
)
@pytest.mark.slow
def test_a_run_that_names_a_branch_and_pushed_nothing(world, shop, cloud, ending, result, reason, says):
    cloud.scripts, cloud.ending, cloud.result, report = [], ending, result, report_test_failure(shop)
    world.once()
    assert report.block["reason"] == reason
    assert says in report.notes
    assert "no branch" not in report.notes
    assert states(cloud) == [("ARCHIVED", ending)]


@pytest.mark.parametrize(("second", "says"), [(MEND, "2 rounds"), (None, "nothing was pushed")], ids=["mends", "idles"])
@pytest.mark.slow
def test_an_agent_that_pushed_nothing_has_a_second_round(world, shop, cloud, second, says):
    cloud.scripts, report = [None, second], report_test_failure(shop)
    world.once()
    assert (report.status, len(cloud.runs)) == ("resolved" if second else "failed", 2)
    assert says in report.notes


@pytest.mark.slow
def test_a_repository_that_cursor_never_sees_is_a_matter_of_set_up(world, shop, cloud):
    use(world, cloud, repository="https://github.com/acme/other")
    report = report_test_failure(shop)
    world.once()
    assert (report.block["reason"], cloud.count(LAUNCH)) == ("unavailable", 4)
    assert "give Cursor access" in report.notes
    assert world.json("status")["spend"]["agent"]["runs"] == 0


@pytest.mark.slow
def test_what_cursor_charges_counts_against_the_days_cap(world, shop, cloud):
    use(world, cloud, max_usd_per_day=1)
    cloud.scripts, cloud.cents, report = [WRONG, RIGHT], 62.5, report_test_failure(shop)
    world.once()
    assert "$1.25, in 2 rounds" in report.notes
    other = shop.file()
    world.once()
    assert "spent $1.25 of its $1.00" in other.notes
    assert len(cloud.runs) == 2


@pytest.mark.slow
def test_a_slow_launch_is_waited_for_and_holds_up_no_other_run(world, shop, cloud):
    cloud.holding, launch, _ = "RUNNING", cloud.delay(LAUNCH), shop.file()
    world.daemon()
    wait_for(launch.begun.is_set)
    shop.file()
    wait_for(lambda: cloud.count(POLL) > 5)
    launch.over.set()
    wait_for(lambda: len({line for line, _ in cloud.requests if "/runs/run" in line}) == 2)
    assert (cloud.count(LAUNCH), cloud.count("GET /v1/agents/[^/]*$")) == (2, 0)


@pytest.mark.slow
def test_an_agent_that_starts_after_its_report_was_cancelled_is_still_stopped(world, shop, cloud):
    launch, report = cloud.delay(LAUNCH), report_test_failure(shop)
    daemon = world.daemon()
    wait_for(launch.begun.is_set)
    assert daemon.stop() == 0
    world.start("cancel", report.id).process.wait(60)
    launch.over.set()
    wait_for(lambda: cloud.runs)
    world.once()
    assert states(cloud) == [("ARCHIVED", "CANCELLED")]


@pytest.mark.slow
def test_an_unknown_status_is_live_until_the_timeout_cancels_it(world, shop, cloud):
    use(world, cloud, timeout=0.5)
    cloud.cents = 40
    cloud.holding, report = "WAITING_FOR_BACKGROUND_WORK", report_test_failure(shop)
    world.once()
    assert "timed out after 0.5 s" in report.notes
    assert "$0.40" in report.notes
    assert states(cloud) == [("ARCHIVED", "CANCELLED")]


@pytest.mark.parametrize("loses", ["nothing", "state_dir"])
@pytest.mark.slow
def test_after_a_crash_a_later_once_attaches_to_the_same_run(world, shop, cloud, loses):
    cloud.holding, report = "RUNNING", report_test_failure(shop)
    daemon = world.daemon()
    wait_for(lambda: cloud.count(POLL))
    assert world.json("status")["repos"][0]["running"][0]["error_id"] == report.id
    daemon.kill()
    if loses == "state_dir":
        shutil.rmtree(world.state)
    cloud.holding = None
    world.once()
    assert report.status == "resolved"
    assert states(cloud) == [("ARCHIVED", "FINISHED")]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["errand", "sighting"])
def test_a_damaged_run_is_named_once_holds_up_no_other_and_goes_on_when_restored(world, shop, cloud, kind):
    cloud.holding, report = "RUNNING", report_test_failure(shop)
    daemon = world.daemon()
    wait_for(lambda: cloud.count(POLL))
    daemon.stop()
    (file,) = world.state.glob(f"remote/*.{kind}.json")
    whole = file.read_bytes()
    file.write_bytes(whole[:-9])
    cloud.holding, cloud.scripts, other = None, [], shop.file()
    assert world.once(code=1).stderr.count(f'"error": "{file}: damaged') == 1
    assert (report.status, other.status, len(cloud.agents)) == ("in_progress", "failed", 2)
    assert world.json("status")["repos"][0]["running"][0]["error_id"] == report.id
    file.write_bytes(whole)
    cloud.scripts = [MEND]
    world.once()
    assert (report.status, len(cloud.agents)) == ("resolved", 2)
    assert states(cloud)[0] == ("ARCHIVED", "FINISHED")


@pytest.mark.parametrize("kind", ["errand", "sighting"])
@pytest.mark.slow
def test_a_damaged_run_that_lost_its_key_is_not_paid_for_again(world, shop, cloud, kind):
    cloud.fail(POLL, 401, {})
    report = report_test_failure(shop)
    world.once()
    (file,) = world.state.glob(f"remote/*.{kind}.json")
    file.write_text("{")
    world.env["CURSOR_API_KEY"] = cloud.token = "another-cursor-key"
    world.once(code=1)
    assert f"{file.name}: damaged" in report.notes
    assert len(cloud.runs) == 1


@pytest.mark.slow
def test_a_damaged_rate_limit_starts_afresh_with_one_warning(world, shop, cloud):
    RateLimit(StateDir(world.state), cloud.url).hold(0)
    (file,) = world.state.glob("remote/*.pace.json")
    file.write_text("{")
    report = report_test_failure(shop)
    assert world.once().stderr.count(file.name) == 1
    assert report.status == "resolved"


@pytest.mark.slow
def test_a_run_that_finished_while_we_were_down_beats_the_deadline(world, shop, cloud):
    use(world, cloud, timeout=0.01)
    cloud.fail(LAUNCH, None, takes_effect=True)
    cloud.fail("GET /v1/agents/[^/]*$", 502)
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved"
    assert len(cloud.runs) == 1


@pytest.mark.slow
def test_a_launch_that_keeps_failing_is_unavailable_and_says_why(world, shop, cloud):
    use(world, cloud, timeout=1)
    cloud.fail(LAUNCH, *error_reply(500, "internal_error"), times=999)
    report = report_test_failure(shop)
    world.once()
    assert report.block["reason"] == "unavailable"
    assert "internal error" in report.notes


@pytest.mark.slow
def test_a_run_whose_key_has_gone_says_so_and_is_taken_up_with_it(world, shop, cloud):
    use(world, cloud, timeout=1.5)
    cloud.holding, report = "RUNNING", report_test_failure(shop)
    # However late the first daemon is killed, it has not timed the run out.
    patient = "from resolverd.fixes.remote import cloud_watch; cloud_watch.check_deadlines = lambda *_, **__: None"
    daemon = world.daemon(prefix=patched(patient))
    wait_for(lambda: cloud.count(POLL))
    daemon.kill()
    del world.env["CURSOR_API_KEY"]
    daemon = world.daemon()
    report.wait("failed")
    assert "CURSOR_API_KEY is not set" in report.notes
    assert daemon.stop() == 0
    cloud.holding, world.env["CURSOR_API_KEY"] = None, KEY
    world.once()
    assert report.status == "resolved"
    assert len(cloud.runs) == 1


@pytest.mark.slow
def test_an_unpushed_branch_starts_from_main_when_origin_names_no_default(world, shop, cloud):
    cloud.bare.sh("git symbolic-ref HEAD refs/heads/unborn")
    shop.sh(f"git switch -qc feature; git remote set-url origin {os.path.relpath(cloud.bare.path, shop.path)}")
    use(world, cloud, repository="https://github.com/acme/shop")
    shop.sh("git remote set-url --add origin /no/such/mirror")
    report = report_test_failure(shop)
    world.once()
    assert report.status == "resolved"


@pytest.mark.slow
def test_a_run_outlasts_a_change_of_key(world, shop, cloud):
    cloud.fail(POLL, 401, {})
    report = report_test_failure(shop)
    world.once()
    assert report.block["reason"] == "unavailable"
    world.env["CURSOR_API_KEY"] = cloud.token = "another-cursor-key"
    world.once()
    assert report.status == "resolved"
    assert len(cloud.runs) == 1


@pytest.mark.slow
@pytest.mark.parametrize("is_up", [True, False])
def test_cancel_reaches_the_cloud(world, shop, cloud, is_up):
    cloud.holding, report = "RUNNING", report_test_failure(shop)
    daemon = world.daemon()
    wait_for(lambda: cloud.count(POLL))
    assert is_up or daemon.stop() == 0
    world.cli("cancel", report.id)
    assert report.block["reason"] == "cancelled"
    assert states(cloud) == [("ARCHIVED", "CANCELLED")]


@pytest.mark.slow
def test_many_runs_hold_no_worker(world, shop, cloud):
    world.config(workers=1, agent_workers=1)
    cloud.holding = "RUNNING"
    for _ in range(3):
        shop.file()
    world.playbook(match={"message": "quick"})
    world.daemon()
    wait_for(lambda: len(cloud.runs) == 3)
    shop.file("quick").wait()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "sends"),
    [
        (None, 1),
        ((201, {"run": {"id": "run-lost"}}), 2),
        ((None, None, {}, 1, True), 1),
        (error_reply(409, "agent_busy"), 2),
    ],
    ids=["arrives", "accepted-and-lost", "reply-lost", "busy"],
)
def test_a_follow_up_is_confirmed_by_its_run(world, shop, cloud, fault, sends):
    if fault:
        cloud.fail(FOLLOW_UP, *fault)
    cloud.scripts, report = [WRONG, RIGHT], report_test_failure(shop)
    world.once()
    assert (report.status, cloud.count(FOLLOW_UP), len(cloud.runs)) == ("resolved", sends, 2)
    assert "was not accepted" in cloud.runs[1]["prompt"]
    assert "2 rounds" in report.notes


@pytest.mark.slow
def test_a_follow_up_that_never_arrives_ends(world, shop, cloud):
    cloud.fail(FOLLOW_UP, 201, {"run": {"id": "run-lost"}}, times=99)
    cloud.scripts, report = [WRONG], report_test_failure(shop)
    world.once()
    assert report.status == "failed"
    assert "never started a run" in report.notes
    assert cloud.count(FOLLOW_UP) == 3


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), (None, 60), ("soon", 60), ("-1", 60), ("nan", 60), ("1e9", 3600), ("Thu, 01 Jan 2026 00:00:30 GMT", 30)],
)
def test_retry_after(header, seconds):
    assert hold_seconds(header, 1_767_225_600) == seconds


@pytest.mark.parametrize(
    "start", [b"X-Slow: ", b"Content-Length: 999\r\n\r\n", b"\r\n{}"], ids=["head", "body", "unsized"]
)
def test_a_reply_that_drips_is_given_up_on(start):
    def drip():
        with server.accept()[0] as client, contextlib.suppress(OSError):
            client.recv(1 << 16)
            client.sendall(b"HTTP/1.1 200 OK\r\n" + start)
            for _ in range(100):
                time.sleep(0.1)
                client.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=drip, daemon=True).start()
        with pytest.raises(ApiError, match="took over 1 s") as raised:
            Api(f"http://127.0.0.1:{server.getsockname()[1]}", KEY, timeout=1).send_for_object("POST", "v1/agents")
    assert raised.value.is_uncertain


def test_the_rate_limit_is_shared_and_allows_a_short_burst(tmp_path):
    first, second = (RateLimit(StateDir(tmp_path), "https://api.example") for _ in range(2))
    for _ in range(5):
        assert second.free_at(100, 4, is_urgent=True) <= 100
        first.spend(100, 4)
    assert (second.free_at(100, 4, is_urgent=True), second.free_at(100, 4)) == (104, 120)


@pytest.mark.parametrize(
    ("agent", "says"),
    [
        ({"preset": "cursor-cloud", "api_url": "http://example.com"}, "https"),
        ({"preset": "claude", "poll_interval": 1}, "only for"),
    ],
)
def test_wrong_settings(world, shop, agent, says):
    world.config(agent=agent)
    assert says in world.once(code=2).stderr
