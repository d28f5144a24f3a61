"""`accept`, `reject` and `dismiss`, and closing a report with its duplicates."""

import shutil
import signal
import subprocess

import pytest
from support.shop import (
    BROKEN,
    CHECK,
    MEND,
    MENDED,
    OVERLOOKS,
    branches,
    briefs,
    hook,
    in_checkout,
    make_shop,
    replace,
    report_test_failure,
    source,
)
from support.world import contents, is_running, wait_for

from resolverd.fixes.landing.commit_text import branch_name

slow = pytest.mark.slow


def awaiting(world, copies=0, **settings):
    repo = make_shop(world, land="branch", **settings)
    hook(world, f"{MEND}; echo 'It added the count, see #12.'")
    reports = [report_test_failure(repo) for _ in range(1 + copies)]
    world.once()
    assert {each.block["reason"] for each in reports} == {"awaiting-review"}
    return repo, *reports


def state_of(repo):
    return source(repo), contents(repo.folder), branches(repo)


@slow
def test_accept_lands_beside_uncommitted_work_closes_duplicates_and_can_be_undone(world):
    repo, report, duplicate = awaiting(world, copies=1)
    assert "It added the count, see #\u200b12." in repo.sh(f"git log -1 --format=%b {branches(repo)[0]}")
    repo.write({"till.py": BROKEN.replace("EUR", "USD")})
    (accepted,) = world.json("accept", duplicate.id)["reports"]
    assert (accepted["done"], len(accepted["changed"])) == (True, 2)
    assert (report.status, duplicate.status, report.block["proof"]) == ("resolved", "resolved", "reproduced")
    assert (source(repo), branches(repo), repo.queue()) == (MENDED.replace("EUR", "USD"), [], [])
    assert repo.sh("git status --porcelain") == " M till.py\n"
    assert "accepted already" in world.cli("accept", report.id).stdout
    world.cli("undo", duplicate.id)
    assert (source(repo), report.status, duplicate.status) == (BROKEN.replace("EUR", "USD"), "failed", "failed")
    assert world.runs == ["hook"]


@slow
@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("sed -i 's/price + count/count + price/' till.py", "conflicts with till.py"),
        ("sed -i s/12/13/ tests/test_till.py", "so it was taken back"),
        ("git switch -q $(git branch --list 'resolverd/*')", "switch back"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", "a merge is under way"),
    ],
)
def test_an_accept_that_cannot_work_changes_nothing(world, script, says):
    repo, report = awaiting(world)
    repo.sh(script)
    before = state_of(repo)
    assert says in world.cli("accept", report.id, code=1).stderr
    assert state_of(repo) == before


@slow
@pytest.mark.parametrize("lost", ["workspaces", "workspaces changes/*/*.patch"])
def test_a_fix_is_accepted_long_after_its_snapshot_has_gone(world, lost):
    repo, report = awaiting(world)
    subprocess.run(f"rm -r {lost}", shell=True, cwd=world.state, check=True)
    world.config(fix_feature_bug={})
    repo.commit({"README.md": "Later.\n"})
    world.cli("accept", report.id)
    assert (source(repo), report.status) == (MENDED, "resolved")


@slow
def test_a_fix_whose_own_report_was_deleted_is_accepted_through_a_duplicate(world):
    repo, _ = awaiting(world)
    shutil.rmtree(repo.folder)
    duplicate = report_test_failure(repo)
    world.once()
    world.cli("accept", duplicate.id)
    assert (source(repo), duplicate.status, world.runs) == (MENDED, "resolved", ["hook"])


@slow
@pytest.mark.parametrize("by_first_release", [False, True])
def test_an_unproven_change_is_accepted_and_labelled_so(world, by_first_release):
    repo = make_shop(world, OVERLOOKS)
    hook(world, MEND)
    report = repo.file("the total is wrong")
    world.once()
    assert report.block["reason"] == "unproven"
    if by_first_release:
        next(world.state.glob("changes/*/unproven.json")).unlink()
    assert "The change is unproven" in world.cli("accept", report.id).stdout
    assert (source(repo), report.block["proof"], branches(repo)) == (MENDED, "none", [])
    assert "though it is unproven" in report.notes
    world.cli("undo", report.id)
    assert source(repo) == BROKEN


@slow
@pytest.mark.parametrize("second_change", [":", "git rm -q --ignore-unmatch tests/test_till.py"])
def test_neither_a_rejected_nor_a_refused_change_passes_for_an_unproven_one(world, second_change):
    repo = make_shop(world, OVERLOOKS)
    hook(world, MEND)
    report = repo.file("the total in till.py is wrong", affected_files=["till.py"])
    world.once()
    world.cli("reject", report.id, "--reason", "no")
    hook(world, f"{second_change}; {in_checkout(repo, 'echo >> till.py')}")
    world.cli("retry", report.id)
    world.once()
    before = state_of(repo)
    assert report.block["reason"] == "unproven"
    assert "no change that awaits a decision" in world.cli("accept", report.id, code=1).stderr
    assert state_of(repo) == before


@slow
def test_a_second_change_is_the_one_accepted_after_a_landing_and_without_its_snapshot(world):
    repo = make_shop(world, OVERLOOKS, max_runs_per_error=5)
    repo.write({"till.py": BROKEN.replace("price + count", "count + price")})
    hook(world, replace("till.py", "count + price", "count * price"))
    report = repo.file("the total is wrong")
    world.once()
    assert "kept as a patch" in report.notes
    world.cli("accept", report.id)
    repo.commit({})
    hook(world, replace("till.py", "EUR", "USD"))
    world.cli("retry", report.id)
    world.once()
    shutil.rmtree(world.state / "workspaces")
    world.cli("accept", report.id)
    assert source(repo) == BROKEN.replace("price + count", "count * price").replace("EUR", "USD")


@slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_accept_takes_the_fix_back_and_ends_its_commands(world, number):
    repo, report = awaiting(world, after_land=f"echo $$ >> {world.trail}; {world.await_gate}")
    # The tests may themselves run under nohup.
    previous = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    accepting = world.start("accept", report.id)
    signal.signal(signal.SIGHUP, previous)
    wait_for(lambda: len(world.runs) == 2)
    accepting.process.send_signal(number)
    assert accepting.process.wait(60) == 130
    assert (source(repo), report.block["reason"], is_running(world.runs[1])) == (BROKEN, "awaiting-review", False)
    assert "taken back" in accepting.log.read_text()


@slow
@pytest.mark.parametrize(
    ("decision", "reason"), [(["accept"], None), (["reject", "--reason=no"], "cancelled"), (["dismiss"], "dismissed")]
)
def test_a_duplicate_that_a_decision_missed_gets_it_and_no_fixer(world, decision, reason):
    repo, report = awaiting(world)
    duplicate = report_test_failure(repo)
    world.once()
    aside = duplicate.pending.rename(world.root / "aside")
    world.cli(*decision, report.id)
    aside.rename(duplicate.pending)
    world.once()
    assert (duplicate.status, duplicate.block.get("reason"), world.runs) == (report.status, reason, ["hook"])


@slow
def test_a_killed_accept_is_rolled_back_and_can_be_made_again(world):
    repo, report = awaiting(world, after_land=f"{world.note_run}; {world.await_gate}")
    accepting = world.start("accept", report.id)
    wait_for(lambda: len(world.runs) == 2)
    accepting.kill()
    assert report.block["reason"] == "awaiting-review"
    world.gate.touch()
    world.cli("accept", report.id)
    assert (source(repo), report.status) == (MENDED, "resolved")
    world.cli("undo", report.id)
    assert source(repo) == BROKEN


@slow
def test_of_an_accept_and_a_reject_at_once_beside_a_daemon_one_wins(world):
    repo, report = awaiting(world, after_land=f"{world.note_run}; {world.await_gate}")
    world.daemon()
    accepting = world.start("accept", report.id)
    wait_for(lambda: len(world.runs) == 2)
    rejecting = world.start("reject", report.id, "--reason", "no")
    world.gate.touch()
    assert (accepting.process.wait(60), rejecting.process.wait(60)) == (0, 1)
    assert (source(repo), report.block["decision"], len(world.runs)) == (MENDED, "accepted", 2)


@slow
def test_a_rejected_fix_answers_nothing_and_every_later_fixer_hears_why(world):
    repo, report, duplicate = awaiting(world, copies=1, max_runs_per_error=5)
    world.cli("reject", report.id, "--reason", "totals are sums here")
    world.once()
    assert [(each.block["reason"], "totals are sums" in each.notes) for each in (report, duplicate)] == [
        ("cancelled", True)
    ] * 2
    assert (source(repo), branches(repo), world.runs) == (BROKEN, [], ["hook"])
    later = report_test_failure(repo)
    world.once()
    world.cli("reject", later.id, "--reason", "still wrong")
    (world.root / "briefs").unlink()
    world.cli("retry", report.id)
    world.once()
    assert all(words in briefs(world) for words in ("totals are sums here", "still wrong", "+    return price * count"))


@slow
@pytest.mark.parametrize(
    "script",
    [
        "git commit -q --allow-empty -m Mine; git switch -q main",
        "git commit -q --amend -m Mine; git switch -q main",
        ":",
    ],
)
def test_a_branch_that_somebody_has_committed_to_or_is_on_stays(world, script):
    repo, report = awaiting(world)
    (branch,) = branches(repo)
    repo.sh(f"git switch -q {branch}; {script}")
    assert f"The branch {branch} stays" in world.cli("reject", report.id, "--reason", "no").stdout
    assert branches(repo) == [branch]


@slow
def test_a_rejection_is_told_even_once_its_report_is_dismissed(world):
    repo, report = awaiting(world)
    world.cli("reject", report.id, "--reason", "totals are sums here")
    world.cli("dismiss", "--all")
    report_test_failure(repo)
    world.once()
    assert "totals are sums here" in briefs(world)


@slow
def test_a_fix_merged_with_an_edit_resolves_once_its_check_passes(world):
    repo, report, duplicate = awaiting(world, copies=1)
    before = report.read()
    repo.write({"till.py": BROKEN.replace("price + count", "price - count")})
    for _ in range(2):
        world.once()
        assert report.read() == before
    assert len(world.json("show", report.id)["attempts"]) == 3
    repo.sh(f"git restore till.py; git merge -q {branches(repo)[0]}; sed -i 's/price \\* count/count * price/' till.py")
    repo.commit({})
    world.once()
    world.once()
    assert (report.status, duplicate.status, world.runs) == ("resolved", "resolved", ["hook"])
    assert "with edits" in report.notes
    repo.sh(CHECK)


@slow
def test_stashing_the_work_that_had_the_bug_is_no_merge(world):
    repo = make_shop(world, land="branch")
    repo.commit({"till.py": BROKEN.replace("price + count", "count * price")})
    repo.write({"till.py": BROKEN})
    hook(world, MEND)
    report = report_test_failure(repo)
    world.once()
    repo.sh("git stash -q")
    world.once()
    assert report.block["reason"] == "awaiting-review"


@slow
def test_a_dismissed_error_is_gone_for_good_but_another_port_is_not(world, app):
    first, second, other = (app.file(f"ECONNREFUSED db:{port}") for port in (5432, 5432, 6379))
    world.once()
    assert "and 1 duplicate" in world.cli("dismiss", first.id, second.id).stdout
    world.playbook()
    world.once()
    assert (first.block["reason"], second.block["reason"], world.runs) == ("dismissed", "dismissed", [other.id])
    assert "it is resolved" in world.cli("dismiss", other.id, code=1).stderr


@slow
def test_dismissing_by_filter_has_a_dry_run_and_spares_fixes(world):
    repo, fix = awaiting(world)
    low, high = (repo.file(severity=each, resolution_status="failed") for each in ("low", "high"))
    before = contents(repo.folder)
    listed = world.json("dismiss", "--all", "--dry-run")["reports"]
    assert ({each["error_id"] for each in listed}, contents(repo.folder)) == ({low.id, high.id}, before)
    assert "Dismissed 0 reports" in world.cli("dismiss", "--before", "1d").stdout
    assert "Dismissed 1 report." in world.cli("dismiss", "--severity", "low").stdout
    assert (low.block["reason"], "resolver" in high.read()) == ("dismissed", False)
    world.cli("dismiss", "--reason", "awaiting-review")
    assert (fix.block["reason"], len(branches(repo))) == ("dismissed", 1)


@pytest.mark.parametrize(
    "arguments",
    [
        ["dismiss"],
        ["dismiss", "--search= "],
        ["dismiss", "ID", "--all"],
        ["dismiss", "ID", "nobody"],
        ["reject", "ID", "--reason= "],
    ],
)
def test_bad_usage_touches_nothing(world, app, arguments):
    report = app.file(resolution_status="failed")
    world.cli(*(report.id if each == "ID" else each for each in arguments), code=2)
    assert "resolver" not in report.read()


@slow
@pytest.mark.parametrize(("closing", "status"), [(["resolve", "--notes", "Done."], "resolved"), (["cancel"], "failed")])
def test_closing_a_report_closes_its_duplicates(world, app, closing, status):
    first, second, other = app.file("It jammed"), app.file("It jammed"), app.file("It burst")
    world.cli(*closing, first.id)
    assert [each.status for each in (first, second, other)] == [status, status, "pending"]


@slow
def test_a_fix_dismissed_by_filter_takes_its_duplicates_along(world):
    repo, _ = awaiting(world)
    duplicate = report_test_failure(repo, severity="high")
    world.once()
    assert "Dismissed 2 reports" in world.cli("dismiss", "--reason=awaiting-review", "--severity=medium").stdout
    assert duplicate.block["reason"] == "dismissed"


@slow
def test_a_retry_takes_its_duplicates_along_for_one_run(world):
    repo = make_shop(world)
    hook(world, "exit 1")
    reports = [report_test_failure(repo) for _ in range(3)]
    world.once()
    hook(world, MEND)
    world.cli("retry", next(each.id for each in reports if "duplicate_of" not in each.block))
    world.once()
    assert ([each.status for each in reports], world.runs) == (["resolved"] * 3, ["hook"] * 2)


@slow
def test_a_retry_of_any_duplicate_is_one_run_for_all_however_urgent_the_others(world):
    repo = make_shop(world, max_runs_per_error=9)
    hook(world, "exit 1")
    first = report_test_failure(repo, severity="critical")
    second, third = (report_test_failure(repo, severity=each) for each in ("high", "low"))
    world.once()
    world.cli("retry", second.id)
    world.once()
    assert world.runs == ["hook"] * 2
    hook(world, MEND)
    world.cli("retry", third.id)
    world.once()
    assert ([each.status for each in (first, second, third)], world.runs) == (["resolved"] * 3, ["hook"] * 3)


@slow
def test_an_escape_sequence_hides_no_code_from_review(world):
    repo = make_shop(world, land="branch")
    hook(world, MEND + r"""; printf 'a = "\033]"; hidden = 1; b = "\007"\n' >> till.py""")
    report_test_failure(repo)
    world.once()
    shown = world.cli("review", input="").stdout
    assert ("hidden = 1" in shown, "\x1b" in shown) == (True, False)


@slow
def test_an_install_cannot_be_undone(world, app):
    world.playbook("install")
    report = app.file()
    world.once()
    assert "installs, builds and other such steps cannot be undone" in world.cli("undo", report.id, code=1).stderr


@slow
def test_review_decides_each_error_with_one_key(world):
    repo, fix, duplicate = awaiting(world, copies=1)
    urgent, minor = (repo.file(severity=each, resolution_status="failed") for each in ("critical", "low"))
    errors = world.json("review")["errors"]
    assert [(len(each["keys"]), "accept" in each["actions"]) for each in errors] == [(1, False), (2, True), (1, False)]
    shown = world.cli("review", input="a\nd\na\n").stdout
    assert all(
        words in shown for words in ("Cannot accept it", "2 times", "+    return price * count", "1 error still")
    )
    assert (urgent.block["reason"], fix.status, duplicate.status) == ("dismissed", "resolved", "resolved")
    assert "Nothing needs you" in world.on_a_terminal("review", keys={"[q] quit": "d"})
    assert minor.block["reason"] == "dismissed"


@slow
def test_review_asks_why_a_fix_is_rejected(world):
    _, report = awaiting(world)
    world.on_a_terminal("review", report.id, keys={"[q] quit": "r", "wrong with it?": "it is a sum\n"})
    assert "rejected the fix for this error: it is a sum" in report.notes


@pytest.mark.parametrize(
    ("message", "name"),
    [
        ("AssertionError: 7 != 12", "till-assertion-error"),
        ("Traceback (most recent call last):\n  File \"/a/b.py\"\nKeyError: 'total'", "till-key-error-total"),
        (
            "src/till.ts:1:2: TS2304: Cannot find name 'vat' in this long sentence",
            "till-cannot-find-name-vat-in-this-long",
        ),
        ("\u51fa\u9519\u4e86", "till"),
    ],
)
def test_a_branch_is_named_after_its_file_and_its_error(message, name):
    assert branch_name(message, ["tests/test_till.py", "till.py"], "0123456789abcdef") == f"resolverd/{name}-01234567"
