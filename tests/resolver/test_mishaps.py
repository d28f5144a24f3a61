"""Something outside the playbook that spoils an attempt is no verdict on the report."""

import shutil
from pathlib import Path

import pytest
from support.shop import BROKEN, MEND, hook, make_shop, report_test_failure, source
from support.world import wait_for

import resolverd


def only_once(world, script):
    return f"[ -e {world.root}/done ] || {{ touch {world.root}/done; {script}; }}"


def test_a_run_whose_snapshot_git_prunes_is_made_again(world):
    repo = make_shop(world)
    # Once it is unstaged, the draft's only copy in git is one that no branch holds.
    repo.write({"till.py": f"{BROKEN}# A draft.\n"})
    repo.sh("git add till.py; git reset -q")
    hook(world, f"{only_once(world, f'git -C {repo.path} gc -q --prune=now')}; {MEND}")
    report = report_test_failure(repo)
    world.once()
    assert report.status == "resolved"
    assert "# A draft." in source(repo)
    assert world.runs == ["hook", "hook"]


@pytest.mark.parametrize("kind", ["hook", "recipe"])
def test_a_run_whose_state_folder_is_deleted_is_made_again(world, kind):
    repo, delete = make_shop(world), only_once(world, f"rm -rf {world.state}")
    if kind == "hook":
        hook(world, f"{delete}; {MEND}")
    else:
        world.playbook(run=f"{delete}; echo Oiled. > $RESOLVERD_NOTES; touch oiled", verify="test -f oiled")
    report = report_test_failure(repo)
    world.once()
    assert report.status == "resolved"


def test_mishaps_that_use_up_the_attempts_are_blamed_and_the_error_is_not(world, app):
    world.playbook(run=f"{world.note_run}; rm -rf {world.state}; false")
    report = app.file()
    world.once()
    assert len(world.runs) == 3
    assert report.block["reason"] == "unavailable"
    assert "state folder was deleted" in report.notes


@pytest.mark.slow
def test_a_recipe_waits_while_resolverd_is_reinstalled(world, app):
    package, moved = world.root / "site/resolverd", world.root / "site/uninstalled.py"
    shutil.copytree(Path(resolverd.__file__).parent, package)
    shutil.copytree(Path(resolverd.__file__).parents[1] / "playbooks", package.with_name("playbooks"))
    world.env["PYTHONPATH"] = str(package.parent)
    world.config(pass_env=["PYTHONPATH"])
    app.commit({"run.sh": "#!/bin/sh\n"})
    (package / "recipes/context.py").rename(moved)
    world.daemon()
    report = app.file("sh: ./run.sh: Permission denied")
    wait_for(lambda: "as during a reinstall" in report.read().get("resolution_notes", ""))
    moved.rename(package / "recipes/context.py")
    report.wait()
    app.sh("./run.sh")
