"""Disks that ignore case. Those that need a real one run where pytest's temporary folder is on it, as on a Mac."""

import json
import os
import sys
import threading
import unicodedata

import pytest
from support.shop import BROKEN, MEND, MENDED, branches, hook, make_shop, report_test_failure

from resolverd.fixes.workspace.mirror import Mirror
from resolverd.util.spelling import as_on_disk, folded, real_path


def is_caseless(folder):
    (folder / "probe").touch()
    return (folder / "PROBE").exists()


@pytest.fixture
def caseless(tmp_path):
    if not is_caseless(tmp_path):
        pytest.skip("needs --basetemp on a disk that ignores case")


@pytest.fixture
def caseless_lookups(monkeypatch):
    """Makes `stat` and `listdir` ignore case, which is all that spelling a path asks of a disk."""
    listdir, stat = os.listdir, os.stat

    def found(path):
        spelt = ""
        for name in filter(None, os.fspath(path).split("/")):
            names = listdir(f"{spelt}/") if os.access(f"{spelt}/.", os.R_OK) else []
            spelt += "/" + next((each for each in names if folded(each) == folded(name)), name)
        return spelt or "/"

    monkeypatch.setattr(os.path, "lexists", lambda path: os.access(found(path), os.F_OK))
    monkeypatch.setattr(os, "stat", lambda path, **options: stat(found(path) if "/" in str(path) else path, **options))
    monkeypatch.setattr(os, "listdir", lambda path: listdir(found(path)))


def misspelt(repo):
    return repo.path.parent.with_name("CODE") / repo.path.name.upper()


def test_a_path_takes_the_disks_case_and_accents(tmp_path, caseless_lookups):
    (true := tmp_path / "Projects" / unicodedata.normalize("NFD", "Café")).mkdir(parents=True)
    assert real_path(tmp_path / "projects" / unicodedata.normalize("NFC", "CAFÉ") / "Not/There") == true / "Not/There"


def test_where_case_counts_each_spelling_is_its_own(tmp_path):
    if is_caseless(tmp_path):
        pytest.skip("needs a disk on which case counts")
    for name in ("shop", "SHOP", "Café"):
        (tmp_path / name).mkdir()
    paths = [tmp_path / name for name in ("shop", "SHOP", "Shop", "café")]
    assert list(map(as_on_disk, paths)) == paths


def test_an_environment_that_names_the_repo_in_another_case_is_relocated(app, tmp_path, caseless_lookups):
    app.write({".venv/lib/app.pth": f"{misspelt(app)}/src\n{misspelt(app)}-2\n"})
    (app.path / ".venv/lib/linked").symlink_to(misspelt(app) / "README.md")
    Mirror(app.path, copy := tmp_path / "copy", copy, threading.Event()).update(".venv")
    assert (copy / ".venv/lib/app.pth").read_text() == f"{copy}/src\n{misspelt(app)}-2\n"
    assert (copy / ".venv/lib/linked").readlink() == copy / "README.md"


@pytest.mark.slow
def test_a_pause_and_trust_hold_whatever_the_spelling(world, app, caseless):
    world.config(repos=[f"{misspelt(app).parent}/*"])
    world.playbook()
    report = app.file()
    world.cli("trust", misspelt(app))
    world.cli("pause", app.path)
    world.once()
    (world.state / "paused.json").write_text(json.dumps({"format": 1, "repos": [str(misspelt(app))]}))
    world.once()
    assert world.runs == []
    world.cli("resume", app.path.with_name("App"))
    world.once()
    assert world.json("show", report.id)["repo"] == str(app.path)
    assert report.status == "resolved"


@pytest.mark.slow
@pytest.mark.parametrize("has_record", [True, False])
def test_a_fix_stored_under_a_typed_spelling_can_be_undone(world, caseless, has_record):
    report = report_test_failure(repo := make_shop(world))
    hook(world, MEND)
    # To an earlier release, the spelling in the config was the repo's.
    repo.path.rename(repo.path.with_name("aside")).rename(repo.path.with_name("SHOP"))
    world.once()
    repo.path.with_name("SHOP").rename(repo.path.with_name("aside")).rename(repo.path)
    if not has_record:
        (repo.path / ".git/resolverd/paths.json").unlink()
    world.cli("undo", report.notes.rpartition("resolverd undo ")[2].split()[0])
    assert (repo.path / "till.py").read_text() == BROKEN


@pytest.mark.slow
def test_a_misspelt_repo_is_checked_in_its_copy(world, caseless):
    repo = world.repo("shop")
    world.config(repos=[{"path": str(misspelt(repo)), "checks": {"test": ".venv/bin/python -B check.py"}}])
    check = "import till\nassert till.total(3, 4) == 12, '7 != 12'\n"
    repo.commit({"lib/till.py": BROKEN, "check.py": check, ".gitignore": ".venv\n*.pyc\n"})
    repo.sh(f"{sys.executable} -m venv --without-pip .venv")
    (next(repo.path.glob(".venv/lib/*/site-packages")) / "till.pth").write_text(f"{repo.path.with_name('Shop')}/lib\n")
    report = report_test_failure(repo)
    hook(world, f"cd lib; {MEND}")
    world.once()
    assert (report.status, report.block["proof"]) == ("resolved", "reproduced")


def shop_with(world, old_name):
    repo = make_shop(world)
    repo.sh("git config core.ignoreCase true; git rm -q till.py")
    repo.commit({old_name: MENDED})
    return repo, repo.file("ModuleNotFoundError: No module named 'till'", category="test")


def with_exact_names(world, path):
    """Python on a Mac finds a module only by its exact name, and this check does so everywhere."""
    fail = "echo \"ModuleNotFoundError: No module named 'till'\"; exit 1"
    check = f"find . -name '*.py' | grep -qx ./{path} || {{ {fail}; }}"
    world.config(repos=[world.settings["repos"][0] | {"checks": {"test": check}}])


@pytest.mark.slow
def test_a_rename_by_case_lands_and_is_undone(world):
    repo, report = shop_with(world, "Till.py")
    with_exact_names(world, "till.py")
    hook(world, "mv Till.py aside; mv aside till.py")
    world.once()
    assert report.status == "resolved", report.notes
    assert {"till.py", "Till.py"} & set(os.listdir(repo.path)) == {"till.py"}
    world.cli("undo", report.id)
    assert {"till.py", "Till.py"} & set(os.listdir(repo.path)) == {"Till.py"}
    assert (repo.path / "Till.py").read_text() == MENDED


@pytest.mark.slow
def test_a_folder_renamed_by_case_waits_on_a_branch(world, caseless):
    repo, report = shop_with(world, "Lib/till.py")
    with_exact_names(world, "lib/till.py")
    hook(world, "mv Lib aside; mv aside lib")
    world.once()
    assert "changes the case of the folder Lib" in report.notes
    assert "lib/till.py" in repo.sh(f"git ls-tree -r --name-only {branches(repo)[0]}").split()
    assert (repo.path / "Lib/till.py").read_text() == MENDED


@pytest.mark.slow
def test_two_spellings_of_a_folder_in_git_are_no_change(world, caseless):
    repo = make_shop(world)
    repo.commit({"Docs/a.md": "a\n"})
    repo.sh("echo b > Docs/b.md; git update-index --add --cacheinfo 100644,$(git hash-object -w Docs/b.md),docs/b.md")
    repo.sh("git commit -qm Both")
    report = report_test_failure(repo)
    hook(world, MEND)
    world.once()
    assert report.status == "resolved", report.notes
    assert ".md" not in report.notes
