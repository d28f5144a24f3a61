"""An answer passes to another report only if it is the same fault, and the answer still holds."""

import pytest
from support.shop import CHECK, MEND, agent, branches, make_shop, report_test_failure
from support.world import wait_for


def by_tool(name):
    return {"agent_context": {"command": name}}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"message": "ECONNREFUSED 127.0.0.1:5432"}, {"message": "ECONNREFUSED 127.0.0.1:6379"}),
        ({"message": "Internal error", **by_tool("mcp__a__list")}, {"message": "Internal error", **by_tool("make")}),
        ({"message": "Failed", "affected_files": ["a.py"]}, {"message": "Failed", "affected_files": ["b.py"]}),
    ],
    ids=["ports", "tools", "files"],
)
def test_two_faults_with_one_fingerprint_each_get_a_run_which_their_duplicates_share(world, app, first, second):
    reports = [app.file(**fields) for fields in (first, second, first, second)]
    world.playbook()
    world.once()
    assert world.runs == [reports[0].id, reports[1].id]
    assert f"the same error as {reports[0].id} " in reports[2].notes
    assert f"the same error as {reports[1].id} " in reports[3].notes


def test_a_report_that_other_patterns_match_has_its_own_playbook(world, app):
    for user in (1, 2):
        world.playbook(f"user-{user}", match={"message": f"user {user} "}, run=f"echo {user} >> {world.trail}")
        app.file(f"user {user} is locked out")
    world.once()
    assert world.runs == ["1", "2"]


def test_a_duplicate_with_a_command_is_resolved_only_if_that_passes(world, app):
    # Each passing run uses up what the recipe made, but for one spare.
    app.commit({"try.sh": "rm oil-1 2>/dev/null || rm oil-2\n"})
    world.config(allow_reproduce="sh")
    world.playbook(run=f"{world.note_run}; touch oil-1 oil-2")
    leader, *duplicates = (app.file("stuck", reproduce=["sh", "try.sh"]) for _ in range(3))
    world.once()
    # Either may be first, since one that changes lanes can be overtaken.
    covered, uncovered = sorted(duplicates, key=lambda each: each.id in world.runs)
    assert f"the same error as {leader.id} " in covered.notes
    assert world.runs == [leader.id, uncovered.id]


@pytest.mark.slow
@pytest.mark.parametrize(("meanwhile", "runs"), [("echo '# A note.' >> till.py", 1), ("git stash -q", 2)])
def test_a_landed_fix_is_shared_only_while_it_is_in_the_checkout(world, meanwhile, runs):
    repo = make_shop(world)
    # The duplicate has come by the time that the fix lands, but is not seen until later.
    aside = world.root / "aside"
    agent(world, f"{world.await_gate}; {MEND}")
    leader = report_test_failure(repo)
    once = world.start("once")
    wait_for(lambda: world.runs)
    duplicate = report_test_failure(repo, queue=False, markdown=False, place=aside)
    world.gate.touch()
    assert once.process.wait(30) == 0
    assert leader.status == "resolved"
    repo.sh(meanwhile)
    aside.joinpath(duplicate.name).rename(duplicate.pending)
    world.time_passes(-60)
    world.once()
    assert duplicate.status == "resolved"
    assert len(world.runs) == runs


@pytest.fixture
def in_review(world):
    repo = make_shop(world, land="branch")
    agent(world, MEND)
    report = report_test_failure(repo)
    world.once()
    return repo, report, branches(repo)[0]


@pytest.mark.parametrize("remove", ["git branch -D {}", "git branch -f {} HEAD"])
def test_a_branch_that_has_lost_the_fix_is_no_longer_an_answer(world, in_review, remove):
    repo, _, branch = in_review
    repo.sh("git pack-refs --all")
    duplicate = report_test_failure(repo)
    world.once()
    assert branch in duplicate.notes
    repo.sh(remove.format(branch))
    later = report_test_failure(repo, reproduce=CHECK)
    world.once()
    assert branch not in later.notes
    assert any(each in later.notes for each in branches(repo))


@pytest.mark.slow
@pytest.mark.parametrize("how", ["", "--detach"])
def test_looking_at_a_review_branch_is_not_merging_it(world, in_review, how):
    repo, report, branch = in_review
    repo.sh(f"git checkout -q {how} {branch}")
    world.once()
    assert report.block["reason"] == "awaiting-review"
    repo.sh(f"git checkout -q main; git merge -q {branch}")
    world.once()
    assert report.status == "resolved"


def test_a_duplicate_whose_command_passes_is_not_told_that_a_retry_would_fail(world, app):
    world.config(allow_reproduce="ls")
    world.playbook(run=f"{world.note_run}; exit 1")
    leader = app.file("stuck")
    mended, broken = (app.file("stuck", reproduce=["ls", name]) for name in ("README.md", "gone"))
    world.once()
    assert (leader.status, mended.status, broken.status, world.runs) == ("failed", "resolved", "failed", [leader.id])
