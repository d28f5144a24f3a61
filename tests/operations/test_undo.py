"""`undo`, and the taking back of a killed landing, beside a user who has moved on."""

import contextlib
import json
import os

import psutil
import pytest
from support.shop import BROKEN, MEND, MENDED, hook, make_shop, replace, report_test_failure, source
from support.world import wait_for

from resolverd.errors import ResolverdError
from resolverd.fixes.landing import journal
from resolverd.fixes.landing.edits import Content, Edit, read_content
from resolverd.fixes.landing.in_git import holds_part
from resolverd.fixes.landing.take_back import edits_to_undo
from resolverd.reports.folder.claim_file import ClaimFile
from resolverd.reports.folder.files import open_folder
from resolverd.reports.report import parse_report

# Two changes, far enough apart for git to commit one of them alone.
FIXED = MENDED.replace("EUR", "CHF")
COMMIT_ONE_HUNK = "printf 's\\ny\\nn\\n' | git add --patch till.py; git commit -qm Half"


def text(data):
    return None if data is None else Content(0o100644, data.encode())


def edits_in(repo):
    old = read_content(repo.path, "till.py")
    return [Edit("till.py", old, old._replace(data=FIXED.encode())), Edit("new.py", None, text("NEW = 1\n"))]


def landed(world, count=1):
    repo = make_shop(world)
    reports = [report_test_failure(repo) for _ in range(count)]
    hook(world, MEND)
    world.once()
    assert {each.status for each in reports} == {"resolved"}
    return repo, sorted(reports, key=lambda each: "duplicate_of" in each.block)


@pytest.mark.parametrize(
    ("before", "after", "base", "version", "expected"),
    [
        ("a\nb\n", "A\nB\n", "a\nb\n", "A\nB\n", True),
        ("a\nb\n", "A\nB\n", "a\nb\n", "A\nb\n", True),
        ("a\nb\n", "a\n", "a\nb\n", "a\nmine\n", True),
        ("a\n", "A\n", "a\n", "A\r\n", True),
        ("a\n", None, "a\n", None, True),
        ("a\n", "A\n", "a\n", "a\nmine\n", False),
        ("a\n", "A\n", "a\n", None, False),
        ("a\nbug\n", "a\n", "a\n", "a\n", False),
        ("a\nbug\n", "a\n", "a\n", "a\nmine\n", False),
        ("a\nmine\n", "A\nmine\n", "a\n", "a\nmine\n", False),
    ],
    ids=[
        *("whole", "one-hunk", "removal", "other-line-endings", "deletion", "other-work", "no-such-file"),
        *("fix-restores-base", "bug-never-committed", "only-the-users-work"),
    ],
)
def test_whether_a_version_has_part_of_a_fix(before, after, base, version, expected):
    assert holds_part(Edit("f", text(before), text(after)), text(base), text(version)) is expected


@pytest.mark.parametrize(
    ("meanwhile", "says"),
    [
        ("git add -A; git commit -qm Fix", r"is committed \(till.py, new.py\).*`git revert \w+`"),
        (COMMIT_ONE_HUNK, r"is committed \(till.py\).*`git revert \w+`"),
        ("echo '# mine' >> till.py; git commit -qam Both", "is committed"),
        ("git add new.py", "is staged.*`git restore --staged -- new.py`"),
        ("git stash -q", r"`git stash pop stash@\{0\}`"),
        ("git stash -qu; echo x >> README.md; git stash -q", r"`git stash pop stash@\{1\}`"),
        ("git switch -qc topic; git add -A; git commit -qm Fix; git switch -q main", "`git switch topic`"),
        ("echo '# mine' >> till.py", "till.py changed after the fix landed"),
    ],
    ids=["committed", "one-hunk", "with-other-work", "staged", "stashed", "older-stash", "other-branch", "edited"],
)
def test_undo_says_what_the_user_must_do_first(world, meanwhile, says):
    repo = make_shop(world)
    with journal.applying(repo.path, edits := edits_in(repo)) as head:
        pass
    repo.sh(meanwhile)
    with pytest.raises(ResolverdError, match=says):
        edits_to_undo(repo.path, edits, head)


@pytest.mark.parametrize(
    ("meanwhile", "left"),
    [
        ("git switch -qc topic; echo x >> README.md; git commit -qm Other README.md", ["till.py", "new.py"]),
        ("git add -A; git commit -qm Fix; git reset -q HEAD~", ["till.py", "new.py"]),
        ("git reset -q --hard", ["new.py"]),
        ("git add -A; git commit -qm Fix; git revert --no-edit HEAD; echo '# mine' >> till.py", []),
    ],
    ids=["carried-to-a-branch", "uncommitted-again", "reset", "reverted"],
)
def test_undo_takes_out_what_is_left_of_the_fix(world, meanwhile, left):
    repo = make_shop(world)
    with journal.applying(repo.path, edits := edits_in(repo)) as head:
        pass
    repo.sh(meanwhile)
    assert [edit.path for edit in edits_to_undo(repo.path, edits, head)] == left


@pytest.mark.parametrize("has_head", [True, False], ids=["now", "first-release"])
@pytest.mark.parametrize(
    ("meanwhile", "after"),
    [("git commit -qam Fix", FIXED), (COMMIT_ONE_HUNK, FIXED), ("git add new.py", FIXED), ("git switch -qc x", BROKEN)],
    ids=["committed", "one-hunk", "staged", "new-branch"],
)
def test_a_killed_landing_is_taken_back_unless_the_user_has_kept_it(world, meanwhile, after, has_head):
    repo = make_shop(world)
    file = repo.path / ".git/resolverd/landing.json"
    with journal.applying(repo.path, edits_in(repo)):
        stored = json.loads(file.read_text())
    file.write_text(json.dumps({key: value for key, value in stored.items() if has_head or key != "head"}))
    repo.sh(meanwhile)
    assert journal.roll_back(repo.path) is (after == BROKEN)
    assert source(repo) == after
    assert not file.exists()


@pytest.mark.slow
def test_a_fix_that_was_staged_while_its_recheck_failed_is_not_said_to_be_taken_back(world):
    repo = make_shop(world, after_land=["git add till.py; false"])
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert source(repo) == MENDED
    assert "left in place" in report.notes


@pytest.mark.slow
def test_the_revert_that_undo_names_works_and_a_second_undo_fails_the_report(world):
    repo, (report,) = landed(world)
    repo.sh(f"git commit -qam Fix; {replace('README.md', 'Hello', 'Hi')}; git commit -qam Other")
    refusal = world.cli("undo", report.id, code=1).stderr
    assert (source(repo), report.status) == (MENDED, "resolved")
    repo.sh(f"GIT_EDITOR=true {refusal.split('`')[1]}")
    assert source(repo) == BROKEN
    assert "nothing to undo" in world.cli("undo", report.id, code=1).stderr
    assert "somebody took the fix out" in report.notes


@pytest.mark.slow
def test_undo_of_a_duplicate_fails_them_all_and_withdraws_the_answer(world):
    repo, reports = landed(world, 3)
    assert world.json("answers", "AssertionError: 7 != 12")["answers"]
    world.cli("undo", reports[-1].id)
    world.once()
    assert source(repo) == BROKEN
    assert [each.block.get("reason") for each in reports] == ["cancelled"] * 3
    assert world.json("answers", "AssertionError: 7 != 12")["answers"] == []
    hook(world, "exit 1")
    later = report_test_failure(repo)
    world.once()
    assert later.block["reason"] == "not-fixed"
    assert reports[0].id not in later.notes


@pytest.mark.slow
def test_undo_fails_a_report_that_the_fix_was_found_to_cover(world):
    repo = make_shop(world)
    first = report_test_failure(repo, error_message="MCP error -32603: AssertionError: 7 != 12")
    hook(world, MEND)
    world.once()
    repeat = report_test_failure(repo, error_message="MCP error -32603: AssertionError: 7 != 12")
    world.once()
    assert repeat.block["playbook"] == "earlier-fix"
    world.cli("undo", first.id)
    assert repeat.status == "failed"


@pytest.mark.slow
def test_a_fix_is_undone_after_git_clean_took_its_report(world):
    repo, (report,) = landed(world)
    repo.sh("git clean -xfdq")
    world.cli("undo", report.id)
    assert source(repo) == BROKEN
    assert not repo.folder.exists()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["undo", "retry"])
def test_no_report_is_reopened_while_another_process_has_its_claim(world, command):
    repo, (report,) = landed(world)
    digest = parse_report(report.archived.read_bytes(), report.name, "").digest
    with open_folder(repo.folder, repo.path) as folder, ClaimFile.take(folder, digest):
        started = world.start(command, report.id)
        wait_for(lambda: started.process.poll() is not None or has_open(started.process.pid, f"claim-{digest}"))
        assert (source(repo), report.status) == (MENDED, "resolved")
    assert started.process.wait(20) == 0
    assert report.status != "resolved"


def has_open(pid, name):
    with contextlib.suppress(psutil.Error):
        return any(os.path.basename(each.path) == name for each in psutil.Process(pid).open_files())
    return False
