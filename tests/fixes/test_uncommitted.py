"""Uncommitted work survives a fix, and the commands that resolverd runs beside it."""

import re

import pytest
from support.shop import BROKEN, CHECK, MEND, MENDED, branches, hook, make_shop, report_test_failure, source
from support.world import wait_for

from resolverd.fixes.change import FileChange
from resolverd.fixes.landing.uncommitted import how_lost, keeps_every_line

TAX = "\n\ndef tax(amount):\n    rate = lookup(region)\n    return amount * rate\n"
PRICES = "".join(f"PRICE_{number} = cents({number}00)\n" for number in range(20))
CALL = "total = combine(first, second, third)\n"


@pytest.mark.parametrize(
    ("committed", "old", "new", "verb"),
    [
        pytest.param(BROKEN, BROKEN, None, None, id="committed file deleted"),
        pytest.param(None, None, MENDED, None, id="new file"),
        pytest.param(BROKEN, BROKEN + TAX, MENDED + TAX, None, id="beside the work"),
        pytest.param(None, BROKEN, MENDED, None, id="in an untracked file"),
        pytest.param(MENDED, BROKEN + TAX, MENDED + TAX, None, id="one edit of several undone"),
        pytest.param("x = 1\n", "x = 2\n", "x = 3\n", None, id="the only edited line corrected"),
        pytest.param(None, TAX, TAX.replace("rate = lookup(region)", "fee = 0"), None, id="one line replaced"),
        pytest.param(None, f"{TAX}halt()\n", TAX, None, id="a stray line is the bug"),
        pytest.param(MENDED, f"import os\n{MENDED}", MENDED, None, id="unused import"),
        pytest.param(None, CALL * 20, CALL.replace(", ", ",\n    ") * 20, None, id="wrapped"),
        pytest.param(None, TAX, None, "delete", id="untracked file deleted"),
        pytest.param(BROKEN, MENDED, None, "delete", id="modified file deleted"),
        pytest.param(None, TAX, "\n", "empty", id="emptied"),
        pytest.param(MENDED, BROKEN + TAX, MENDED, "revert", id="back to HEAD"),
        pytest.param(MENDED, BROKEN, f"{MENDED}# Mended.\n", "revert", id="back to HEAD with a comment"),
        pytest.param(BROKEN, BROKEN + TAX, BROKEN, "revert", id="addition taken out"),
        pytest.param(TAX, None, TAX, "revert", id="deleted file brought back"),
        pytest.param(BROKEN + PRICES, BROKEN + TAX, MENDED + PRICES + TAX, "revert", id="deleted lines brought back"),
        pytest.param(BROKEN, f"{BROKEN}# Ask Ann.\n", MENDED, "overwrite", id="written anew from HEAD"),
        pytest.param(None, PRICES, "pass\n", "overwrite", id="stubbed"),
        pytest.param(None, PRICES, re.sub(r"\(\d+", "(0", PRICES), "overwrite", id="every value changed"),
        pytest.param(None, PRICES + TAX, f"{PRICES}\n\nx = 1\n", "overwrite", id="one function of many replaced"),
        pytest.param(None, f"{BROKEN}{PRICES}# Ask Ann.\n", MENDED + PRICES, "overwrite", id="dropped beside the fix"),
        pytest.param(None, "\0one", "\0two", "overwrite", id="binary"),
    ],
)
def test_what_costs_uncommitted_work(committed, old, new, verb):
    file = FileChange("till.py", old, new)
    assert how_lost(committed, file, [file]) == verb


def test_work_that_moves_to_another_file_is_not_lost():
    files = [FileChange("till.py", BROKEN + TAX + PRICES, MENDED + TAX), FileChange("prices.py", None, PRICES)]
    assert how_lost(BROKEN, files[0], files) is None


@pytest.mark.parametrize(
    ("work", "now", "is_kept"),
    [(b"a\nb\nc\n", b"a\nb\nc\nd\n", True), (b"a\nb\nc\n", b"a\nb\n", False), (b"a\n", b"a\nb\n", False)],
)
def test_a_rewrite_keeps_work_only_with_every_addition_and_removal(work, now, is_kept):
    assert keeps_every_line(b"a\nb\n", work, now) == is_kept


@pytest.mark.slow
def test_a_change_that_wipes_staged_work_awaits_review(world):
    repo = make_shop(world)
    repo.write({"tax.py": TAX})
    repo.sh("git add tax.py")
    report = report_test_failure(repo)
    hook(world, f"{MEND}; echo pass > tax.py")
    world.once()
    assert report.block["reason"] == "awaiting-review"
    assert "would overwrite uncommitted work: tax.py" in report.notes
    assert (repo.path / "tax.py").read_text() == TAX


@pytest.mark.slow
def test_a_small_fix_lands_in_a_file_that_was_never_committed(world):
    repo = make_shop(world)
    repo.sh("git rm -q --cached till.py; git commit -qm Untrack")
    report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert source(repo) == MENDED


@pytest.mark.slow
def test_a_fix_over_an_ignored_file_gets_no_branch_whose_merge_would_overwrite_it(world):
    repo = make_shop(world)
    repo.commit({".gitignore": "*.pyc\nlocal.py\n", "local.py": TAX})
    report = report_test_failure(repo)
    hook(world, f"{MEND}; echo '*.pyc' > .gitignore; echo pass > local.py")
    world.once()
    assert "would overwrite local.py, of which git has no copy" in report.notes
    assert branches(repo) == []


def shop_with_a_ledger(world, **settings):
    """Its ledger.txt has an uncommitted line."""
    repo = make_shop(world, **settings)
    repo.commit({"ledger.txt": "generated\n"})
    repo.write({"ledger.txt": "generated\nby hand\n"})
    hook(world, MEND)
    return repo, report_test_failure(repo)


GENERATE = "echo generated > ledger.txt"


@pytest.mark.slow
def test_work_that_the_recheck_rewrites_is_put_back(world):
    repo, report = shop_with_a_ledger(world, checks={"test": f"{GENERATE}; {CHECK}"})
    world.once()
    assert report.status == "resolved"
    assert "by hand" in (repo.path / "ledger.txt").read_text()
    assert "rewrites ledger.txt" in report.notes


@pytest.mark.slow
def test_work_is_put_back_after_a_recipe_runs_the_reports_command(world):
    repo, _ = shop_with_a_ledger(world, checks={"test": "sh check.sh"})
    repo.write({"check.sh": f"{GENERATE}; {CHECK}"})
    world.once()
    world.playbook(match={"message": "pump"})
    report = repo.file(reproduce="sh check.sh")
    world.once()
    assert report.block["playbook"] == "mend"
    assert "by hand" in (repo.path / "ledger.txt").read_text()


@pytest.mark.slow
def test_a_fix_whose_build_would_overwrite_work_awaits_review(world):
    repo, report = shop_with_a_ledger(world, checks={"build": GENERATE, "test": CHECK})
    world.once()
    assert "`after_land` would overwrite uncommitted work: ledger.txt" in report.notes
    assert "by hand" in (repo.path / "ledger.txt").read_text()
    assert source(repo) == BROKEN


@pytest.mark.slow
def test_uncommitted_output_of_the_build_is_built_again(world):
    repo = make_shop(world, checks={"build": "cp till.py built.py", "test": CHECK})
    repo.write({"built.py": BROKEN})
    report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert (repo.path / "built.py").read_text() == MENDED


@pytest.mark.slow
def test_work_that_after_land_alone_rewrites_can_be_had_from_the_notes(world):
    repo, report = shop_with_a_ledger(world, after_land=[GENERATE])
    world.once()
    assert "by hand" in repo.sh(re.search(r"git show \w+", report.notes)[0])


@pytest.mark.parametrize(
    ("then", "kept_in"), [("true", "ledger.txt"), ("echo newer > ledger.txt", "ledger.txt.before-resolverd")]
)
@pytest.mark.slow
def test_work_survives_a_kill_in_the_command_that_rewrites_it(world, then, kept_in):
    pause = f'[ "$PWD" != "$RESOLVERD_REPO" ] || {{ touch {world.root}/checking; {world.await_gate}; }}'
    repo, _ = shop_with_a_ledger(world, checks={"test": f"{GENERATE}; {pause}; {CHECK}"})
    daemon = world.daemon()
    wait_for((world.root / "checking").exists)
    daemon.kill()
    repo.sh(then)
    world.gate.touch()
    world.once()
    assert "by hand" in (repo.path / kept_in).read_text()
