"""No verdict rests on one failing run."""

import pytest
from support.shop import BROKEN, CHECK, MEND, MENDED, OVERLOOKS, hook, make_shop, put, report_test_failure, source

COMMENT = "echo '# Seems fine.' >> till.py"


def failing_on(world, runs):
    """Returns a command that fails on the runs whose numbers match a shell pattern, whatever the code."""
    count = world.root / "count"
    return f"echo >> {count}; case $(($(wc -l < {count}))) in {runs}) echo 'the drawer timed out'; exit 1;; esac"


@pytest.mark.slow
@pytest.mark.parametrize("runs", ["1", "*[13579]"], ids=["once", "every other time"])
def test_a_flaky_failure_before_the_change_does_not_prove_it(world, runs):
    repo = make_shop(world, checks={"test": failing_on(world, runs)})
    report = repo.file("the drawer timed out")
    hook(world, COMMENT)
    world.once()
    assert source(repo) == BROKEN
    assert "is flaky" in report.notes


def test_a_flaky_failure_of_a_new_test_does_not_prove_it(world):
    repo = make_shop(world, OVERLOOKS, checks={"test": "[ ! -e tests/drawer.sh ] || sh tests/drawer.sh"})
    report = repo.file("the drawer timed out")
    hook(world, f"grep -q Seems till.py || {COMMENT}\n{put('tests/drawer.sh', failing_on(world, '2') + chr(10))}")
    world.once()
    assert source(repo) == BROKEN
    assert "only some of the time" in report.notes


@pytest.mark.slow
def test_a_flaky_failure_after_the_change_is_not_blamed_on_it(world):
    repo = make_shop(world, checks={"smoke": failing_on(world, "2"), "test": CHECK})
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert source(repo) == MENDED
    assert world.runs == ["hook"]
    assert "is flaky" in report.notes


@pytest.mark.slow
def test_a_flaky_failure_in_the_live_checkout_does_not_take_the_fix_back(world):
    check = f'if [ "$PWD" = "$RESOLVERD_REPO" ]; then {failing_on(world, "1")}; fi; {CHECK}'
    repo = make_shop(world, checks={"test": check})
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert report.status == "resolved"
    assert "may be flaky" in report.notes
