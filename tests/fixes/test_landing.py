"""Landing beside people who are working in the same tree."""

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
    agent,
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

GIT_STATE = "git rev-parse HEAD; git symbolic-ref -q HEAD || true; cksum < .git/index; git stash list; git for-each-ref"
MANY = f"{MEND}; mkdir -p deep/er; echo new > deep/er/new.sh; chmod +x deep/er/new.sh; "
MANY += "rm README.md; ln -s till.py alias.py"


def status(repo):
    return repo.sh("git --no-optional-locks status --porcelain -uall -- ':!.cursor'")


@pytest.mark.slow
def test_a_fix_lands_and_is_undone_with_the_index_stash_and_edits_untouched(world):
    repo = make_shop(world, after_land=[f"grep return till.py | head -1 > {world.root}/built"])
    repo.sh("echo a > a; git add a; git stash -q; echo b > b; git add b; echo c >> b; echo d > d; chmod 600 till.py")
    before = repo.sh(GIT_STATE), status(repo)
    report = report_test_failure(repo)
    hook(
        world,
        f"grep -q c b; test -f d; test ! -e .cursor; git commit -qam x --allow-empty; "
        f"git stash list | (! read x); {MANY}",
    )
    world.once()
    assert report.status == "resolved"
    assert repo.sh(GIT_STATE) == before[0]
    assert "*" in (world.root / "built").read_text()
    assert repo.sh("test -x deep/er/new.sh; test ! -e README.md; readlink alias.py") == "till.py\n"
    assert (repo.path / "till.py").stat().st_mode & 0o777 == 0o600
    assert "till.py" in world.cli("undo", report.id).stdout
    assert (repo.sh(GIT_STATE), status(repo)) == before
    assert not (repo.path / "deep").exists()
    assert report.block["reason"] == "cancelled"
    assert "+" in (world.root / "built").read_text()
    assert "nothing to undo" in world.cli("undo", report.id, code=1).stderr


@pytest.mark.slow
def test_undo_refuses_rather_than_overwrite_a_later_edit(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MANY)
    world.once()
    repo.sh("echo '# mine' >> till.py")
    before = status(repo)
    assert "till.py changed after" in world.cli("undo", report.id, code=1).stderr
    assert source(repo) == f"{MENDED}# mine\n"
    assert status(repo) == before
    assert report.status == "resolved"


def test_an_edit_elsewhere_in_the_same_file_is_merged(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, replace('till.py', 'EUR', 'CHF'))}")
    world.once()
    assert report.status == "resolved"
    assert source(repo) == MENDED.replace("EUR", "CHF")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("meanwhile", "says"),
    [
        (replace("till.py", "price + count", "price - count"), "conflicts with an edit made meanwhile to till.py"),
        ("git bisect start >/dev/null", "a bisect is under way"),
    ],
    ids=["conflict", "bisect"],
)
def test_a_fix_that_cannot_be_applied_goes_to_a_branch(world, meanwhile, says):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, f"{MEND}; {in_checkout(repo, meanwhile)}")
    world.once()
    assert report.block["reason"] == "awaiting-review"
    assert says in report.notes
    assert "*" not in source(repo)
    assert repo.sh(f"git show {branches(repo)[0]}:till.py") == MENDED


@pytest.mark.slow
def test_a_fix_on_a_branch_is_resolved_once_it_is_merged(world):
    repo = make_shop(world, land="branch")
    repo.sh(replace("till.py", "EUR", "CHF"))
    report = report_test_failure(repo)
    hook(world, MEND)
    world.daemon()
    report.wait("failed")
    assert (report.block["reason"], report.block["proof"]) == ("awaiting-review", "reproduced")
    assert repo.sh(f"git show {branches(repo)[0]}:till.py") == MENDED
    repo.sh(f"git commit -qam Francs; git merge -q {branches(repo)[0]}")
    report.wait()
    assert world.runs == ["hook"]
    assert "awaited review is in the checkout" in report.notes


@pytest.mark.slow
def test_a_fix_that_needs_uncommitted_work_is_kept_as_a_patch(world):
    repo = make_shop(world, land="branch")
    repo.sh("git rm -q --cached till.py; git commit -qm Untrack")
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    (command,) = [line[line.index("git apply") :] for line in report.notes.splitlines() if "git apply" in line]
    repo.sh(command)
    world.once()
    assert branches(repo) == []
    assert source(repo) == MENDED
    assert report.status == "resolved"


@pytest.mark.slow
@pytest.mark.parametrize("test", [NOTICES, OVERLOOKS], ids=["reproduced", "regression test"])
def test_nothing_lands_if_somebody_else_fixed_it_meanwhile(world, test):
    repo = make_shop(world, test)
    report = report_test_failure(repo)
    theirs = "echo 'total = lambda a, b: b * a' >> till.py"
    hook(world, f"{MEND}; {in_checkout(repo, theirs)}\n{put('tests/test_new.py', NOTICES)}")
    world.once()
    assert report.status == "resolved"
    assert "nothing was landed" in report.notes
    assert status(repo) == " M till.py\n"
    assert source(repo).startswith(BROKEN)


@pytest.mark.slow
@pytest.mark.parametrize("fails", ["after_land", "check"])
def test_a_fix_that_fails_in_the_live_checkout_is_rolled_back_and_rebuilt(world, fails):
    build = f"grep -c -F '*' till.py >> {world.root}/builds || exit 0; touch artefact.o; [ {fails} = check ]"
    repo = make_shop(world, after_land=[build], checks={"test": f'{CHECK}; [ "$PWD" != "$RESOLVERD_REPO" ]'})
    report = report_test_failure(repo)
    hook(world, MANY)
    world.once()
    assert "taken back" in report.notes
    assert branches(repo)[0] in report.notes
    assert status(repo) == "?? artefact.o\n"
    assert (world.root / "builds").read_text() == "1\n0\n"


@pytest.mark.slow
def test_a_live_failure_is_inconclusive_when_others_have_edited_the_tree(world):
    repo = make_shop(world, after_land=["echo 'half a thought' >> tests/test_till.py"])
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert report.block["reason"] == "unproven"
    assert "inconclusive" in report.notes
    assert source(repo) == MENDED
    world.cli("undo", report.id)
    assert status(repo) == " M tests/test_till.py\n"


@pytest.mark.slow
@pytest.mark.parametrize("autocrlf", ["true", "input", "false"])
def test_a_file_keeps_its_line_endings(world, autocrlf):
    repo = make_shop(world)
    repo.sh(f"git config core.autocrlf {autocrlf}")
    repo.commit({"till.py": BROKEN.replace("\n", "\r\n")})
    report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert (repo.path / "till.py").read_bytes() == MENDED.replace("\n", "\r\n").encode()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("local", "change", "status", "after"),
    [
        (f"{BROKEN}KEY = 1  # local\n", MEND, "resolved", f"{MENDED}KEY = 1  # local\n"),
        (BROKEN.replace("count\n", "count\n    pass  # local\n"), MEND, "failed", None),
        (f"{BROKEN}KEY = 1  # local\n", f"{MEND}; mkdir till; mv till.py till/__init__.py", "failed", None),
    ],
    ids=["apart", "adjacent", "deleted"],
)
def test_what_a_clean_filter_hides_from_git_is_not_lost(world, local, change, status, after):
    repo = make_shop(world)
    repo.sh("git config filter.local.clean \"sed '/# local$/d'\"")
    repo.commit({".gitattributes": "till.py filter=local\n", "till.py": local})
    report = report_test_failure(repo)
    hook(world, change)
    world.once()
    assert (report.status, source(repo)) == (status, after or local)


# Runs the real command, and fails or dies at the Nth change to the working tree.
SABOTAGE = """
import errno, os, sys
from resolverd.fixes.landing import edits
from resolverd.cli import main

step, how, count = int(sys.argv.pop(1)), sys.argv.pop(1), [0]

def sabotaged(real):
    def call(*arguments):
        real(*arguments)
        count[0] += 1
        if count[0] == step and how == "kill":
            os.kill(os.getpid(), 9)
        if count[0] == step:
            raise OSError(errno.ENOSPC, "No space left on device")
    return call

edits._stage, edits._swap = sabotaged(edits._stage), sabotaged(edits._swap)
main()
"""
LANDED = " D README.md\n M till.py\n?? alias.py\n?? deep/er/new.sh\n"


def sabotage(world, step, how, *arguments):
    command = [sys.executable, "-c", SABOTAGE, str(step), how, *arguments]
    return subprocess.run(command, env=world.env, capture_output=True, check=False).returncode


@pytest.mark.parametrize("step", range(1, 8))
@pytest.mark.slow
def test_a_landing_killed_at_any_step_ends_whole_with_no_second_run(world, step):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MANY)
    assert sabotage(world, step, "kill", "once") == -9
    world.once()
    assert report.status == "resolved"
    assert status(repo) == LANDED
    assert world.runs == ["hook"]
    world.cli("undo", report.id)
    assert status(repo) == ""


@pytest.mark.slow
@pytest.mark.parametrize("step", [2, 5])
def test_a_landing_on_a_full_disk_is_absent(world, step):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MANY)
    sabotage(world, step, "full", "once")
    assert "free some disk space" in report.notes
    assert status(repo) == ""
    assert branches(repo)[0] in report.notes


@pytest.mark.slow
def test_a_damaged_fix_is_named_in_the_notes_and_no_other_fixer_is_paid(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MANY)
    agent(world, MEND)
    sabotage(world, 1, "kill", "once")
    (file,) = world.state.glob("changes/*/fix.json")
    file.write_text("{")
    world.once()
    assert f"{file.parent.name}/fix.json: damaged" in report.notes
    assert (report.status, world.runs) == ("failed", ["hook"])


@pytest.mark.slow
def test_show_and_undo_name_a_landed_fixs_damaged_records(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    for file in world.state.glob("changes/*/*.json"):
        file.write_text("{")
    assert "fix.json: damaged" in world.json("show", report.id)["evidence"]
    assert "landing.json: damaged" in world.cli("undo", report.id, code=1).stderr
    assert source(repo) == MENDED


@pytest.mark.slow
def test_a_half_made_landing_is_rolled_back_even_if_its_report_is_gone(world):
    repo = make_shop(world)
    report = report_test_failure(repo)
    hook(world, MANY)
    sabotage(world, 5, "kill", "once")
    assert status(repo) not in ("", LANDED)
    report.pending.unlink()
    world.config(state_dir=str(world.root / "another"))
    world.once()
    assert status(repo) == ""


@pytest.mark.slow
def test_sigterm_during_the_recheck_rolls_the_fix_back_until_the_next_start(world):
    repo = make_shop(world, after_land=[f"touch {world.root}/building; {world.await_gate}"])
    report = report_test_failure(repo)
    hook(world, MEND)
    daemon = world.daemon()
    wait_for((world.root / "building").exists)
    assert source(repo) == MENDED
    assert daemon.stop() == 0
    assert (source(repo), report.status) == (BROKEN, "pending")
    world.gate.touch()
    world.once()
    assert (source(repo), report.status, world.runs) == (MENDED, "resolved", ["hook"])


@pytest.mark.slow
def test_the_notes_name_a_file_that_was_edited_during_the_recheck(world):
    repo = make_shop(world, after_land=[f"touch {world.root}/building; {world.await_gate}"])
    report = report_test_failure(repo)
    hook(world, MEND)
    world.daemon()
    wait_for((world.root / "building").exists)
    repo.sh(replace("till.py", "price * count", "count * price"))
    world.gate.touch()
    report.wait()
    assert "may no longer hold it: till.py" in report.notes and "count * price" in source(repo)


@pytest.mark.slow
def test_a_fix_that_would_delete_an_uncommitted_file_awaits_review(world):
    repo = make_shop(world)
    repo.write({"scratch.py": "# my only copy\n"})
    report = report_test_failure(repo)
    hook(world, f"{MEND}; rm scratch.py")
    world.once()
    assert "would delete uncommitted work: scratch.py" in report.notes
    assert status(repo) == "?? scratch.py\n"


@pytest.mark.slow
def test_a_fix_that_imports_an_uncommitted_file_gets_no_branch(world):
    repo = make_shop(world, land="branch")
    repo.write({"money.py": "from operator import mul\n"})
    report = report_test_failure(repo)
    hook(world, replace("till.py", "price + count", '__import__("money").mul(price, count)'))
    world.once()
    assert report.block["reason"] == "awaiting-review"
    assert "git apply" in report.notes
    assert branches(repo) == []


@pytest.mark.slow
def test_a_rebuilt_tracked_file_is_not_taken_for_somebody_elses_edit(world):
    repo = make_shop(world, after_land="cp till.py dist/; false")
    repo.commit({"dist/till.py": BROKEN})
    (repo.path / "empty").mkdir()
    report = report_test_failure(repo)
    hook(world, f"{MEND}; mkdir empty; touch empty/new.py")
    world.once()
    assert "taken back" in report.notes
    assert status(repo) == ""
    assert (repo.path / "empty").is_dir()
