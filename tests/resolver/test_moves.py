"""A repo that is renamed, copied or cleaned keeps its fixes."""

import shutil

import pytest
from support.shop import BROKEN, MEND, MENDED, branches, hook, make_shop, report_test_failure, source
from support.world import Filing, Repo, wait_for

from resolverd.fixes.landing.edits import Content, Edit, make_edits
from resolverd.reports.repo_paths import record_path
from resolverd.reports.report import report_key


def at_new_path(world, report):
    """Returns the repo and the report as they are under the name `store`, which is now the one that is watched."""
    repo = Repo(world, report.repo.path.with_name("store"))
    world.config(repos=[world.settings["repos"][0] | {"path": str(repo.path)}])
    return repo, Filing(repo, report.name, report.id)


def test_a_key_follows_a_moved_repo_and_not_a_copy(world):
    old = world.repo("shop").path
    key = report_key(old, "digest")
    record_path(old, [])
    assert report_key(shutil.copytree(old, old.with_name("copy")), "digest") != key
    moved = old.rename(old.with_name("store"))
    record_path(world.repo("shop").path, [])
    assert report_key(moved, "digest") == key


def test_a_landing_does_not_make_a_moved_repo_again(tmp_path):
    with pytest.raises(FileNotFoundError):
        make_edits(tmp_path / "gone", [Edit("deep/new.py", None, Content(0o100644, b""))])
    assert not (tmp_path / "gone").exists()


@pytest.mark.slow
@pytest.mark.parametrize("also", ["true", "git clean -xfdq", "rm .git/resolverd/paths.json"])
def test_a_fix_is_undone_after_a_rename_with_the_command_in_its_notes(world, also):
    report = report_test_failure(make_shop(world))
    hook(world, MEND)
    world.once()
    key = report.notes.rpartition("resolverd undo ")[2].split()[0]
    report.repo.sh(f"{also}; mv ../shop ../store")
    repo, _ = at_new_path(world, report)
    world.once()
    world.cli("undo", key)
    assert source(repo) == BROKEN
    assert world.json("answers", "AssertionError: 7 != 12")["answers"] == []


@pytest.mark.slow
@pytest.mark.parametrize("also", ["true", "git clean -xfdq", "rm .git/resolverd/paths.json"])
def test_a_branch_that_is_merged_after_a_rename_resolves_its_report(world, also):
    report = report_test_failure(make_shop(world, land="branch"))
    hook(world, MEND)
    world.once()
    report.repo.sh(f"{also}; mv ../shop ../store")
    repo, report = at_new_path(world, report)
    world.once()
    assert report.pending.exists() == ("clean" not in also)
    repo.sh(f"git merge -q {branches(repo)[0]}")
    world.once()
    assert (report.status, world.runs) == ("resolved", ["hook"])
    assert list(repo.path.glob(".git/resolverd/review-*")) == []


@pytest.mark.slow
@pytest.mark.parametrize(("during", "runs"), [("hook", 2), ("after_land", 1)])
def test_a_rename_during_a_run_is_tried_again_at_the_new_path(world, during, runs):
    rename = f"cd {world.root}/code; [ -e store ] || mv shop store"
    old = make_shop(world, after_land=[rename if during == "after_land" else "true"])
    report = report_test_failure(old)
    hook(world, f"{MEND}; {rename}" if during == "hook" else MEND)
    world.config(repos=[world.settings["repos"][0] | {"path": str(world.root / "code/*"), "trust": True}])
    world.daemon()
    repo = Repo(world, old.path.with_name("store"))
    wait_for(Filing(repo, report.name, report.id).archived.exists)
    assert (source(repo), len(world.runs)) == (MENDED, runs)
    assert not old.path.exists()


@pytest.mark.slow
def test_a_recipe_that_a_rename_spoilt_is_run_again_once_the_repo_is_back(world):
    repo, away = world.repo("shop"), world.root / "away"
    world.playbook(run=f'[ -e {world.trail} ] || mv "$PWD" {away}; {world.note_run}; touch "$RESOLVERD_REPO/mended"')
    report = repo.file()
    daemon = world.daemon()
    wait_for(lambda: daemon.events("interrupted"))
    assert "renamed or moved" in Filing(Repo(world, away), report.name, report.id).notes
    away.rename(repo.path)
    report.wait()
    assert (repo.path / "mended").exists()
