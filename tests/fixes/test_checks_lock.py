"""Two runs of one repo's checks take turns."""

import fcntl

import pytest
from support.shop import BROKEN, MEND, hook, make_shop, report_test_failure, source
from support.world import Repo, is_running, wait_for

WAITING = "waiting for the repo's checks"


def gated_checks(world):
    return {"test": f"echo $$ >> {world.trail}; {world.await_gate}"}


def lock_checks(repo):
    """Takes the lock as another resolverd would, until the file is closed."""
    (repo.path / ".git/resolverd").mkdir(exist_ok=True)
    file = (repo.path / ".git/resolverd/checks.lock").open("a")
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


@pytest.mark.slow
def test_the_second_run_waits_for_the_first_and_can_be_cancelled(world):
    repo = world.repo("app", checks=gated_checks(world))
    world.config(fix_feature_bug="exit 1")
    repo.file()
    world.daemon()
    wait_for(lambda: world.runs)
    second = repo.file()
    wait_for(lambda: WAITING in second.read().get("resolution_notes", ""))
    world.cli("cancel", second.id)
    assert second.block["reason"] == "cancelled"
    assert len(world.runs) == 1


@pytest.mark.slow
def test_isolated_checks_run_at_once(world):
    repo = world.repo("app", checks=gated_checks(world), isolated_checks=True)
    world.config(fix_feature_bug="exit 1")
    reports = [repo.file(), repo.file()]
    world.daemon()
    wait_for(lambda: len(world.runs) == 2)
    assert [each.status for each in reports] == ["in_progress"] * 2


def test_a_linked_worktree_shares_the_lock_and_a_stop_ends_the_wait(world):
    main = world.repo("app", listed=False)
    main.sh("git worktree add --quiet ../linked")
    linked = Repo(world, main.path.with_name("linked"))
    world.config(repos=[str(linked.path)], allow_reproduce=["true"])
    world.playbook()
    report = linked.file(reproduce=["true"], resolution_notes="")
    with lock_checks(main):
        daemon = world.daemon()
        wait_for(lambda: WAITING in report.notes)
        assert daemon.stop() == 0
    assert (report.status, report.notes) == ("pending", "")


@pytest.mark.slow
def test_a_fix_stays_out_of_the_checkout_until_its_recheck_can_run(world):
    shop = make_shop(world)
    hook(world, f"{world.await_gate}; {MEND}")
    report = report_test_failure(shop)
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    with (shop.path / ".git/resolverd/checkout.lock").open() as checkout:
        fcntl.flock(checkout, fcntl.LOCK_EX)
        world.gate.touch()
        wait_for(lambda: "checkout's lock" in report.notes)
        checks = lock_checks(shop)
    with checks:
        wait_for(lambda: WAITING in report.notes)
        assert source(shop) == BROKEN
    report.wait()
    assert "Wait" not in report.notes
    assert not daemon.events("problem")


@pytest.mark.slow
def test_the_check_of_a_killed_resolverd_is_ended_before_the_next_runs(world):
    repo = world.repo("app", checks=gated_checks(world))
    world.config(fix_feature_bug="exit 1", agent_workers=1)
    repo.file(severity="low")
    daemon = world.daemon()
    (orphan,) = wait_for(lambda: world.runs)
    daemon.kill()
    repo.file(severity="critical")
    # With another state_dir it shares no workspace, whose own lock would end the orphan too.
    world.config(state_dir=str(world.root / "another-state"))
    world.daemon()
    wait_for(lambda: len(world.runs) == 2)
    assert not is_running(orphan)
