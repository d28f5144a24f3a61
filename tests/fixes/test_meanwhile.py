"""What happens to the checkout between the snapshot and the end of a landing."""

import re

import pytest
from support.shop import (
    BROKEN,
    MEND,
    MENDED,
    NOTICES,
    OVERLOOKS,
    branches,
    hook,
    in_checkout,
    make_shop,
    put,
    replace,
    report_test_failure,
    source,
)
from support.world import wait_for

SKIP = "echo 'Till = unittest.skip(str())(Till)' >> tests/test_till.py"


def patch_command(report):
    return re.search(r"git apply \S+", report.notes)[0]


@pytest.mark.slow
@pytest.mark.parametrize("switch", ["git checkout -q other", "git checkout -q --detach other"])
def test_a_fix_for_another_branch_awaits_review_on_that_branch(world, switch):
    repo = make_shop(world)
    repo.sh("git checkout -qb other; git commit -q --allow-empty -m Other; git checkout -q main")
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, switch)}")
    world.once()
    assert "it was made on main, and the checkout is now on" in report.notes
    assert source(repo) == BROKEN
    assert repo.sh(f"git rev-parse {branches(repo)[0]}~") == repo.sh("git rev-parse main")


@pytest.mark.slow
@pytest.mark.parametrize("leave", ["git rm -q tests/test_till.py", SKIP], ids=["deleted", "skipped"])
def test_a_test_that_no_longer_runs_is_nobodys_fix(world, leave):
    repo = make_shop(world)
    repo.commit({"tests/test_other.py": OVERLOOKS})
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, leave)}")
    world.once()
    assert source(repo) == MENDED
    assert "may have run other tests: tests/test_till.py" in report.notes


@pytest.mark.slow
def test_a_fix_that_an_edited_test_now_contradicts_awaits_review(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, replace('tests/test_till.py', '12', '7'))}")
    world.once()
    assert report.block["reason"] == "awaiting-review"
    assert source(repo) == BROKEN


@pytest.mark.slow
def test_a_fix_is_kept_when_the_bug_was_only_stashed(world):
    repo = make_shop(world)
    repo.commit({"till.py": MENDED})
    repo.write({"till.py": f"{BROKEN}RATE = 2\n"})
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, 'git stash -q')}")
    world.once()
    repo.sh(f"git stash pop -q; {patch_command(report)}")
    assert source(repo) == f"{MENDED}RATE = 2\n"


@pytest.mark.slow
def test_a_second_fix_lands_beside_the_first(world):
    repo = make_shop(world, OVERLOOKS)
    report = repo.file("MCP error -32603: the receipt is wrong")
    hook(world, f"{MEND}\n{put('tests/test_first.py', NOTICES)}")
    world.once()
    repo.commit({"fee.py": "FEE = 7\n"})
    second = NOTICES.replace("till.total(3, 4)", "__import__('fee').FEE")
    hook(world, f"echo 'FEE = 12' > fee.py\n{put('tests/test_second.py', second)}")
    world.cli("retry", report.id)
    world.once()
    assert (repo.path / "fee.py").read_text() == "FEE = 12\n"


@pytest.mark.parametrize("affected", [["till.py"], []])
def test_edits_to_the_checkout_during_a_failed_run_are_named(world, affected):
    repo = make_shop(world)
    report = report_test_failure(repo, affected_files=affected)
    hook(world, in_checkout(repo, MEND))
    world.once()
    assert "it or somebody else changed the checkout itself, which is not checked: till.py" in report.notes
    assert "would fail again" not in report.notes


@pytest.mark.parametrize("git", ["stash -q -u -- ':!.cursor'", "reset -q --hard", "checkout -q -- till.py"])
@pytest.mark.slow
def test_a_landing_that_git_disturbed_is_made_again(world, git):
    repo = make_shop(world, after_land=[f"! mkdir {world.root}/done || git {git}"])
    report = report_test_failure(repo)
    hook(world, MEND)
    world.daemon()
    report.wait()
    assert source(repo) == MENDED
    assert world.runs == ["hook"]


@pytest.mark.slow
def test_a_landing_that_is_always_disturbed_blames_git_and_keeps_the_fix(world):
    repo = make_shop(world, after_land=["git stash -q"], max_attempts=1)
    report = report_test_failure(repo)
    hook(world, MEND)
    world.daemon()
    report.wait("failed")
    assert "`git stash` was run" in report.notes
    repo.sh(patch_command(report))
    assert source(repo) == MENDED


@pytest.mark.slow
@pytest.mark.parametrize("cancel", [False, True], ids=["given up", "cancelled"])
def test_a_proven_fix_is_kept_after_its_landing_is_killed(world, cancel):
    repo = make_shop(world, after_land=[f"touch {world.root}/building; {world.await_gate}"], max_attempts=1)
    report = report_test_failure(repo)
    hook(world, MEND)
    daemon = world.daemon()
    wait_for((world.root / "building").exists)
    daemon.kill()
    if cancel:
        world.cli("cancel", report.id)
    world.once()
    repo.sh(patch_command(report))
    assert source(repo) == MENDED


def test_a_fix_taken_out_of_one_file_is_noticed_beside_a_conflict_in_another(world):
    once = f"[ ! -e {world.gate} ] || exit 0; touch {world.gate}"
    repo = make_shop(world, after_land=[f"{once}; git checkout -q till.py; echo Mine. > README.md"])
    report = report_test_failure(repo)
    hook(world, f"{MEND}\necho Theirs. > README.md")
    world.once()
    assert "left in place" not in report.notes
    assert "till.py was changed back" in world.cli("logs").stdout
