"""Shared by the tests of recipes that drive real tools."""

import os
import sys

from support.world import PROJECT, contents, need

TOOLS = PROJECT / ".tools/recipes"


def tool(path):
    need((TOOLS / path).exists(), f"{path}, from .ci/install-recipe-tools")
    return TOOLS / path


def failure_of(repo, command, **fields):
    failure = repo.run(command)
    assert failure.returncode != 0, failure.stdout
    return repo.file(failure.stdout + failure.stderr, **fields)


def verifies(repo, report, recipe):
    """Runs `verify` alone, with no `when` before it."""
    file = report.pending if report.pending.exists() else report.archived
    variables = f"RESOLVERD_REPORT='{file}' RESOLVERD_NOTES={os.devnull}"
    done = repo.run(f"{variables} '{sys.executable}' -Pm resolverd.recipes {recipe.replace('-', '_')} verify")
    assert not done.stderr
    return done.returncode == 0


def assert_mended(repo, report, recipe):
    repo.world.once()
    assert report.status == "resolved", report.notes
    assert (report.block["playbook"], report.block["proof"]) == (recipe, "reproduced")
    assert verifies(repo, report, recipe)


def assert_left_alone(repo, report, recipe, says):
    def tree():
        files = contents(repo.path).items()
        return {name: data for name, data in files if not name.startswith((".git/", ".cursor/")) and ".pyc" not in name}

    before = tree()
    repo.world.once()
    assert says in report.notes, report.notes
    assert report.block["reason"] == "no-playbook" and tree() == before
    assert not verifies(repo, report, recipe)
