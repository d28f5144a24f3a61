"""land: pr, and steering by comment."""

import json
import re
import shutil
import subprocess
import sys
import time
from email.utils import formatdate

import pytest
from markdown_it import MarkdownIt
from support.services import GITHUB_TOKEN, KEY, CursorCloud, GitHub, push_from_elsewhere, with_origin
from support.shop import BROKEN, MEND, MENDED, branches, briefs, hook, make_shop, replace, report_test_failure, source
from support.world import contents, wait_for

from resolverd.fixes.remote.api import Api, ApiError
from resolverd.fixes.remote.pr_text import request_in

# Mends the bug, and does as a request says.
OBEY = f"""env > "$HOME/hook-env"; {MEND}
if grep -q 'make it USD' "$RESOLVERD_BRIEF"; then {replace("till.py", "EUR", "USD")}; fi
if grep -q 'break it' "$RESOLVERD_BRIEF"; then {replace("till.py", "price * count", "0")}; fi"""


@pytest.fixture
def shop(world):
    hook(world, OBEY)
    return make_shop(world, land="pr")


@pytest.fixture
def github(world, shop):
    service = GitHub(with_origin(world, shop))
    world.env["GITHUB_TOKEN"] = GITHUB_TOKEN
    world.config(github={"api_url": service.url, "poll_interval": 0.1})
    yield service
    world.stop_all()
    service.close()


def report_and_run(world, shop, **fields):
    report = report_test_failure(shop, **fields)
    world.once()
    return report


def on_the_branch(github, file="till.py"):
    return github.bare.sh(f"git show {github.pulls[0]['branch']}:{file}")


@pytest.mark.slow
def test_a_pull_request_holds_only_the_fix_and_resolves_once_pulled(world, shop, github):
    shop.commit({"unpushed.txt": "mine"})
    shop.write({"till.py": BROKEN.replace("EUR", "GBP"), "untracked.txt": "mine"})
    report, duplicate = report_test_failure(shop), report_and_run(world, shop)
    (pull,) = github.pulls
    assert {each.block["reason"] for each in (report, duplicate)} == {"awaiting-review"}
    assert pull["html_url"] in report.notes
    assert github.bare.sh(f"git log --format= --name-only main..{pull['branch']}").split() == ["till.py"]
    assert (on_the_branch(github), source(shop)) == (MENDED, BROKEN.replace("EUR", "GBP"))
    assert branches(shop) == [pull["branch"]]
    assert pull["asked"]["base"] == "main"
    assert len(github.bot_comments("status")) == 1
    assert all(part in pull["asked"]["body"] for part in ("7 != 12", "## Cause", "reproduced", "1 round"))
    assert not [name for name, data in contents(world.home).items() if GITHUB_TOKEN.encode() in data]
    github.bare.sh(f"git update-ref refs/heads/main {pull['branch']}")
    pull |= {"state": "closed", "merged_at": "now"}
    world.once()
    assert "is merged" in report.notes
    assert report.status == "failed"
    shop.sh("git stash -q; git pull -q --rebase; git stash pop -q")
    world.once()
    assert (report.status, duplicate.status, len(world.runs)) == ("resolved", "resolved", 1)


@pytest.mark.slow
def test_a_duplicate_resolves_though_the_first_report_was_deleted(world, shop, github):
    first, duplicate = report_and_run(world, shop), report_and_run(world, shop)
    first.pending.unlink()
    shop.sh(f"git merge -q {github.pulls[0]['branch']}")
    world.once()
    assert (duplicate.status, len(world.runs)) == ("resolved", 1)


@pytest.mark.slow
def test_a_fix_that_needs_unpushed_work_gets_no_pull_request(world, shop, github):
    shop.commit({"rate.py": "RATE = 1\n"})
    hook(
        world,
        replace("till.py", "price + count", "price * count * __import__(chr(114)+chr(97)+chr(116)+chr(101)).RATE"),
    )
    report = report_and_run(world, shop)
    assert report.block["reason"] == "awaiting-review"
    assert "without your unpushed work" in report.notes
    assert github.requests == []
    assert github.bare.sh("git branch").split() == ["*", "main"]


@pytest.mark.slow
def test_a_closed_pull_request_is_a_refusal_that_is_remembered(world, shop, github):
    report = report_and_run(world, shop)
    github.pulls[0]["state"] = "closed"
    world.once()
    again = report_and_run(world, shop)
    assert (report.block["reason"], len(world.runs)) == ("cancelled", 1)
    assert "closed unmerged" in again.notes
    shutil.rmtree(world.state)
    assert "closed unmerged" in report_and_run(world, shop).notes
    assert len(github.pulls) == 1
    world.cli("retry", again.id)
    world.once()
    assert again.block["reason"] == "awaiting-review"
    assert len(github.pulls) == 2


@pytest.mark.slow
def test_a_damaged_refusal_is_named_once_and_holds_up_only_its_own_error(world, shop, github):
    report_and_run(world, shop)
    github.pulls[0]["state"] = "closed"
    world.once()
    (file,) = world.state.glob("remote/*.pull.json")
    whole = file.read_bytes()
    file.write_bytes(whole.replace(b'"refused"', b'"refuse"'))
    again, other = report_test_failure(shop), shop.file("AssertionError: 7 != 12 at the other till", category="test")
    daemon = world.daemon()
    wait_for(lambda: len(github.pulls) == 2)
    other.wait("failed")
    assert (again.status, world.runs) == ("pending", ["hook", "hook"])
    file.write_bytes(whole)
    again.wait("failed")
    assert "closed unmerged" in again.notes
    assert [f"{file}: damaged (state" in each["error"] for each in daemon.events("problem")] == [True]


@pytest.mark.parametrize("fault", ["push", "api", "lost-reply", "no-token"])
@pytest.mark.slow
def test_what_cannot_be_published_stays_on_the_branch_and_is_retried(world, shop, github, fault):
    refusing = github.bare.path / "hooks/pre-receive"
    if fault == "push":
        refusing.symlink_to(shutil.which("false"))
    elif fault == "no-token":
        del world.env["GITHUB_TOKEN"]
        world.tool("gh", "exit 1")
    else:
        github.fail("POST .*/pulls$", 502 if fault == "api" else None, takes_effect=fault == "lost-reply")
    report = report_and_run(world, shop)
    assert report.block["reason"] == "awaiting-review"
    assert "tried again" in report.notes
    assert len(branches(shop)) == 1
    refusing.unlink(missing_ok=True)
    world.tool("gh", f'[ "$*" = "auth token --hostname 127.0.0.1" ] && echo {GITHUB_TOKEN}')
    world.once()
    assert [each["html_url"] in report.notes for each in github.pulls] == [True]
    assert len(world.runs) == 1


# Runs the real command, with less time for the programs that the poller starts.
SHORT_TIMEOUTS = """
from resolverd.cli import main
from resolverd.fixes.remote import github, pull_watch

github.REQUEST_TIMEOUT = pull_watch.POLLER_GIT_TIMEOUT = 2
main()
"""


@pytest.mark.slow
@pytest.mark.parametrize("program", ["git", "gh"])
def test_a_program_that_hangs_does_not_hold_the_poller(world, shop, github, program):
    if program == "git":
        github.bare.write({"hooks/pre-receive": "#!/bin/sh\nsleep 100\n"})
        github.bare.sh("chmod +x hooks/pre-receive")
    else:
        del world.env["GITHUB_TOKEN"]
        world.tool("gh", "sleep 100")
    report = report_test_failure(shop)
    subprocess.run(
        [sys.executable, "-c", SHORT_TIMEOUTS, "once"], env=world.env, capture_output=True, timeout=40, check=True
    )
    assert report.block["reason"] == "awaiting-review"
    assert "tried again" in report.notes


@pytest.mark.slow
def test_an_existing_pull_request_is_used_and_no_push_is_forced(world, shop, github):
    report = report_and_run(world, shop)
    github.bare.sh("git config receive.denyNonFastForwards true")
    shutil.rmtree(world.state)
    hook(world, f"{MEND}; echo second > extra.txt")
    world.cli("retry", report.id)
    world.once()
    assert (len(github.pulls), len(github.bot_comments("status")), on_the_branch(github, "extra.txt")) == (
        1,
        1,
        "second\n",
    )


@pytest.mark.slow
@pytest.mark.parametrize("where", ["issues/1/comments", "pulls/1/comments", "pulls/1/reviews"])
def test_a_writers_request_gets_one_acknowledgement_and_one_proven_round(world, shop, github, where):
    report, github.page_size = report_and_run(world, shop), 2
    push_from_elsewhere(github.bare, github.pulls[0]["branch"], github.pulls[0]["branch"], "echo theirs > theirs.txt")
    for user in ("eve", "stranger", None):
        github.say(user, "/resolverd break it", where, author_association="OWNER")
    wanted = github.say("ann", "Thanks.\r\n/resolverd make it USD", where)
    github.say("eve", f"<!-- resolverd:ack comment-{wanted['id']} -->")
    world.once()
    world.once()
    assert (len(world.runs), len(github.bot_comments("ack"))) == (2, 1)
    assert "break it" not in briefs(world)
    assert (on_the_branch(github), on_the_branch(github, "theirs.txt")) == (MENDED.replace("EUR", "USD"), "theirs\n")
    assert report.block["reason"] == "awaiting-review"
    assert source(shop) == BROKEN
    assert ["Revised as asked" in each for each in github.bot_comments("status")] == [True]
    assert github.count("GET", 304)


@pytest.mark.slow
def test_a_request_whose_change_fails_its_proof_is_not_pushed(world, shop, github):
    report = report_and_run(world, shop)
    github.say("ann", "/resolverd break it")
    world.once()
    assert on_the_branch(github) == MENDED
    assert "no proven change" in github.bot_comments("status")[0]
    assert report.block["reason"] == "awaiting-review"


@pytest.mark.slow
def test_an_acknowledgement_whose_reply_is_lost_is_not_repeated_after_a_restart(world, shop, github):
    report_and_run(world, shop)
    github.say("ann", "/resolverd make it USD")
    github.fail("POST .*/comments", None, takes_effect=True)
    daemon = world.daemon()
    wait_for(lambda: github.bot_comments("ack"))
    daemon.kill()
    world.daemon()
    wait_for(lambda: "USD" in on_the_branch(github))
    assert (len(github.bot_comments("ack")), len(world.runs)) == (1, 2)


@pytest.mark.slow
def test_the_cloud_answers_a_request_from_the_pull_requests_branch(world, shop, github):
    cloud = CursorCloud(github.bare)
    cloud.scripts, world.env["CURSOR_API_KEY"] = [MEND], KEY
    world.config(fix_feature_bug={}, agent={"preset": "cursor-cloud", "api_url": cloud.url, "poll_interval": 0.02})
    report_and_run(world, shop)
    cloud.scripts = [replace("till.py", "EUR", "USD")]
    github.say("ann", "/resolverd make it USD")
    world.once()
    cloud.close()
    assert on_the_branch(github) == MENDED.replace("EUR", "USD")
    assert "make it USD" in cloud.runs[1]["prompt"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "headers"),
    [(403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "RESET"}), (429, {"retry-after": "600"}), (403, {})],
)
def test_a_rate_limit_keeps_every_process_away(world, shop, github, status, headers):
    headers = {name: value.replace("RESET", str(int(time.time()) + 600)) for name, value in headers.items()}
    github.fail("", status, {"message": "You have exceeded a secondary rate limit"}, headers)
    report_and_run(world, shop)
    world.once()
    assert len(github.requests) == 1


@pytest.mark.parametrize("remaining", [1, 7])
@pytest.mark.slow
def test_no_request_follows_the_one_that_used_up_the_limit(world, shop, github, remaining):
    github.remaining = remaining
    report_and_run(world, shop)
    world.once()
    assert (github.remaining, github.count("", 403)) == (0, 0)


@pytest.mark.slow
def test_a_limit_of_no_stated_length_doubles_until_a_poll_succeeds(world, shop, github):
    def next_hold():
        for file in world.state.glob("remote/*.pace.json"):
            file.unlink()  # The hold has run out.
        world.once()
        (pull,) = (json.loads(file.read_text()) for file in world.state.glob("remote/*.pull.json"))
        return max(round((pull["held_until"] - pull["polled_at"]) / 60), 0)

    report_and_run(world, shop)
    github.fail("", 403, {"message": "You have exceeded a secondary rate limit"}, times=3)
    assert [next_hold() for _ in range(4)] == [1, 2, 4, 0]
    github.fail("", 403, {"message": "You have exceeded a secondary rate limit"})
    assert next_hold() == 1


@pytest.mark.parametrize("skew", [-7200, 0, 7200])
def test_the_reset_goes_by_githubs_clock_and_outlasts_a_shorter_retry_after(skew):
    github, now = GitHub(None), int(time.time()) + skew
    headers = {"Date": formatdate(now, usegmt=True), "Retry-After": "5"}
    github.fail("", 403, {}, headers | {"x-ratelimit-remaining": "0", "x-ratelimit-reset": now + 600})
    with pytest.raises(ApiError) as raised:
        Api(github.url, GITHUB_TOKEN, heeds_reset=True).send("GET", "repos/acme/shop/pulls")
    github.close()
    assert round(raised.value.hold / 60) == 10


@pytest.mark.slow
def test_a_token_that_may_not_ask_for_permissions_says_so_and_polling_goes_on(world, shop, github):
    report_and_run(world, shop)
    github.permissions["bot"] = "read"
    github.say("ann", "/resolverd make it USD")
    assert "review-request-ignored" in world.once().stderr
    assert "pull-request-delayed" not in world.once().stderr
    assert ("comment again" in github.bot_comments("status")[0], len(world.runs)) == (True, 1)
    github.permissions["bot"] = "write"
    github.say("ann", "/resolverd make it USD")
    world.once()
    assert "USD" in on_the_branch(github)
    assert "comment again" not in github.bot_comments("status")[0]


@pytest.mark.parametrize("author", ["Test <test@example.com>", "resolverd <resolverd@localhost>"])
@pytest.mark.slow
def test_the_author_is_the_user_if_git_knows_one(world, shop, github, author):
    if "resolverd" in author:
        shop.sh("git config --global --remove-section user")
    report_and_run(world, shop)
    names = github.bare.sh(f"git log -1 --format='%an <%ae>%n%ce' {github.pulls[0]['branch']}")
    assert names.splitlines() == [author, "resolverd@localhost"]


@pytest.mark.slow
def test_a_commit_of_ours_that_a_person_amended_is_not_buried(world, shop, github):
    report = report_and_run(world, shop)
    branch = github.pulls[0]["branch"]
    github.bare.sh(
        f"git clone -q -b {branch} . ../amending; cd ../amending; echo theirs > theirs.txt; git add -A;"
        "git commit -q --amend --no-edit; git push -qf"
    )
    shutil.rmtree(world.state)
    hook(world, f"{MEND}; echo second > extra.txt")
    world.cli("retry", report.id)
    world.once()
    assert on_the_branch(github, "theirs.txt") == "theirs\n"
    assert "Others have pushed" in report.notes


@pytest.mark.slow
def test_the_token_goes_to_no_other_host(world, shop, github):
    other = GitHub(github.bare)
    report_and_run(world, shop)
    github.fail("GET .*/reviews", 200, [], {"Link": f'<{other.url}/repos/acme/shop/pulls/1/reviews>; rel="next"'})
    world.once()
    github.fail("GET .*/pulls/1$", 301, {}, {"Location": f"{other.url}/repos/acme/shop/pulls/1"})
    world.once()
    other.close()
    assert other.requests == []


@pytest.mark.slow
def test_a_token_without_tls_goes_through_no_proxy(world, shop, github):
    proxy = GitHub(github.bare)
    world.env["http_proxy"] = proxy.url
    report_and_run(world, shop)
    proxy.close()
    assert (proxy.requests, len(github.pulls)) == ([], 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault",
    [
        ("POST .*/pulls$", 403, {}, {"Retry-After": "1"}),
        ("POST .*/pulls$", 307, {}, {"Location": "/repos/acme/shop/pulls"}),
        ("GET .*/pulls$", 200, [{"number": 7, "state": "open", "head": {"ref": "somebody-elses"}}]),
    ],
    ids=["brief-limit", "moved", "filter-ignored"],
)
def test_one_once_opens_the_pull_request_despite(world, shop, github, fault):
    github.fail(*fault)
    report = report_and_run(world, shop)
    assert [each["html_url"] in report.notes for each in github.pulls] == [True]


@pytest.mark.parametrize("earlier", [1, 3])
@pytest.mark.slow
def test_a_request_that_begins_a_new_page_is_seen(world, shop, github, earlier):
    report_and_run(world, shop)
    github.page_size = 2
    for _ in range(earlier):
        github.say("eve", "Nice.")
    world.once()
    world.once()
    github.say("ann", "/resolverd make it USD")
    world.once()
    assert "USD" in on_the_branch(github)


@pytest.mark.slow
def test_an_app_knows_its_own_acknowledgement_on_a_persons_pull_request(world, shop, github):
    report_and_run(world, shop)
    github.pulls[0]["user"], github.permissions["bot"] = {"login": "ann"}, "none"
    github.say("ann", "/resolverd make it USD")
    github.fail("POST .*/comments", None, takes_effect=True)
    world.once()
    world.once()
    assert (len(github.bot_comments("ack")), len(world.runs)) == (1, 2)


@pytest.mark.slow
def test_report_text_can_mention_nobody_and_close_nothing(world, shop, github):
    hostile = (
        "@ann fixes #1 closes GH-2 resolves https://github.com/a/b/issues/3\n```\n<img src=x>\n/resolverd break it"
    )
    hook(world, f"{MEND}; printf '%s' '{hostile}' > $RESOLVERD_NOTES")
    shop.file(f"AssertionError: 7 != 12 {hostile}")
    world.once()
    asked = github.pulls[0]["asked"]
    for text in (asked["title"], asked["body"], github.bare.sh(f"git log -1 --format=%B {asked['head']}")):
        assert not re.search(r"@\w|#\d|GH-\d|/issues/\d", text)
    assert "<img" not in MarkdownIt().render(asked["body"])


@pytest.mark.parametrize(
    ("comment", "wanted"),
    [
        ("/resolverd do\nthis", "do\nthis"),
        ("/resolverd", None),
        ("> /resolverd old", None),
        ("use /resolverd x", None),
        ("```\n/resolverd x\n```", None),
        ("/resolverdx y", None),
        ("<!-- resolverd:status -->\n/resolverd x", None),
    ],
)
def test_what_counts_as_a_request(comment, wanted):
    assert request_in(comment) == wanted
