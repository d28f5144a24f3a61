"""No run is paid for that nobody needs."""

import pytest
from support.shop import CHECK, MEND, MENDED, NOTICES, OVERLOOKS, branches, hook, make_shop, put, report_test_failure
from support.world import days_ago


def retry(world, report):
    world.cli("retry", report.id)
    world.once()


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{}, {"reproduce": CHECK}], ids=["no command", "a command"])
def test_a_retry_after_mending_it_by_hand_is_resolved_even_with_no_runs_left(world, fields):
    repo = make_shop(world)
    hook(world, "exit 1", max_runs_per_day=1)
    report = report_test_failure(repo, **fields)
    world.once()
    repo.write({"till.py": MENDED})
    retry(world, report)
    assert report.status == "resolved"
    assert "The fault is gone" in report.notes


def test_a_retried_duplicate_is_resolved_on_what_its_leader_saw(world):
    repo = make_shop(world)
    hook(world, "exit 1")
    _, duplicate = report_test_failure(repo), report_test_failure(repo)
    world.once()
    repo.write({"till.py": MENDED})
    retry(world, duplicate)
    assert duplicate.status == "resolved"
    assert world.runs == ["hook"]


@pytest.mark.slow
def test_a_retry_after_deleting_the_failing_test_is_not_resolved(world):
    repo = make_shop(world)
    repo.commit({"tests/test_other.py": OVERLOOKS})
    hook(world, "exit 1")
    report = report_test_failure(repo)
    world.once()
    repo.sh("rm tests/test_till.py")
    retry(world, report)
    assert report.status == "failed"


@pytest.mark.slow
def test_a_retry_after_merging_a_fix_that_brought_its_own_test_pays_for_no_run(world):
    repo = make_shop(world, OVERLOOKS, land="branch")
    hook(world, f"{MEND}\n{put('tests/test_new.py', NOTICES)}")
    report = repo.file("The receipt is wrong")
    world.once()
    repo.sh(f"git merge -q {branches(repo)[0]}")
    retry(world, report)
    assert report.status == "resolved"
    assert world.runs == ["hook"]


@pytest.mark.slow
def test_a_retry_of_what_a_recipe_could_not_mend_is_resolved_once_its_verify_passes(world, app):
    world.playbook(run="false", verify="test -f oiled")
    report = app.file()
    world.once()
    app.write({"oiled": ""})
    retry(world, report)
    assert report.status == "resolved"


@pytest.mark.slow
def test_a_new_fixer_gets_old_failures_only_on_retry_however_often_they_were_looked_at(world):
    repo = make_shop(world)
    old, recent = repo.file(), repo.file()
    world.once()
    old.edit(failed_at=days_ago(1))
    world.playbook(when="false")
    world.once()
    hook(world, "exit 1")
    once = world.start("once")
    assert once.process.wait(30) == 0
    assert recent.block["reason"] == "not-fixed"
    assert world.runs == ["hook"]
    assert "`resolverd retry` sends it" in old.notes
    assert [event["count"] for event in once.events("older-failures-wait")] == [1]
    retry(world, old)
    assert world.runs == ["hook", "hook"]
