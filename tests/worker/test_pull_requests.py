"""`land: pr` with fixes made on a worker, which has no token and pushes nothing."""

import pytest
from support.services import GITHUB_TOKEN, GitHub, push_from_elsewhere, with_origin
from support.shop import BROKEN, MEND, MENDED, make_shop, replace, report_test_failure, source
from support.team import eventually

OBEY = f"""test -z "$GITHUB_TOKEN"; {MEND}
if grep -q 'make it USD' "$RESOLVERD_BRIEF"; then test -e theirs.txt; {replace("till.py", "EUR", "USD")}; fi"""


@pytest.fixture
def shop(world):
    return make_shop(world, land="pr")


@pytest.fixture
def github(world, shop):
    service = GitHub(with_origin(world, shop))
    world.env["GITHUB_TOKEN"] = GITHUB_TOKEN
    world.config(github={"api_url": service.url, "poll_interval": 0.1})
    yield service
    world.stop_all()
    service.close()


@pytest.mark.slow
def test_a_workers_fix_becomes_a_pull_request_is_revised_there_and_resolves_once_merged(world, team, shop, github):
    team.worker("one", shop, fix_feature_bug=f"{world.note_run}; {OBEY}")
    shop.write({"untracked.txt": "mine"})
    report = report_test_failure(shop)
    world.once()
    assert report.block["reason"] == "awaiting-review", report.notes
    (pull,) = github.pulls
    branch = pull["branch"]
    assert github.bare.sh(f"git log --format= --name-only main..{branch}").split() == ["till.py"]
    assert (github.bare.sh(f"git show {branch}:till.py"), source(shop)) == (MENDED, BROKEN)

    push_from_elsewhere(github.bare, branch, branch, "echo theirs > theirs.txt")
    github.say("ann", "/resolverd make it USD")
    world.daemon()
    eventually(lambda: any("Revised as asked" in each for each in github.bot_comments("status")))
    revised = MENDED.replace("EUR", "USD")
    assert github.bare.sh(f"git show {branch}:till.py {branch}:theirs.txt") == f"{revised}theirs\n"
    assert len(github.bot_comments("ack")) == 1

    github.bare.sh(f"git update-ref refs/heads/main {branch}")
    pull |= {"state": "closed", "merged_at": "now"}
    eventually(lambda: "is merged" in report.notes)
    world.stop_all()
    shop.sh("git pull -q --ff-only")
    world.once()
    assert (report.status, source(shop), len(world.runs)) == ("resolved", revised, 2), report.notes
    assert world.json("status")["spend"]["hook"]["runs"] == 2
