"""Helpers for the tests of the packaged recipes."""

import contextlib
import json
import sqlite3
import subprocess
import sys

from support.world import PROJECT, contents, need

TOOLS = PROJECT / ".tools/recipes"


def tool(path):
    need((TOOLS / path).exists(), f"{path}, from .ci/install-recipe-tools")
    return TOOLS / path


def report_failure_of(repo, command, **fields):
    failure = repo.run(command)
    assert failure.returncode != 0, failure.stdout
    return repo.file(failure.stdout + failure.stderr, **fields)


def run_step(repo, report, recipe, step):
    """Runs one step alone, and returns whether it passed and its notes."""
    file, notes = repo.world.root / "report.json", repo.world.root / "notes"
    file.write_text(json.dumps(report.read()))
    env = repo.world.env | {"RESOLVERD_REPORT": str(file), "RESOLVERD_NOTES": str(notes)}
    command = [sys.executable, "-Pm", "resolverd.recipes", recipe.replace("-", "_"), step]
    done = subprocess.run(command, cwd=repo.path, env=env, capture_output=True, text=True, check=False)
    assert not done.stderr
    return done.returncode == 0, notes.read_text()


def verifies(repo, report, recipe):
    return run_step(repo, report, recipe, "verify")[0]


def assert_fixed(repo, report, recipe):
    repo.world.once()
    assert report.status == "resolved", report.notes
    assert (report.block["playbook"], report.block["proof"]) == (recipe, "reproduced")
    assert verifies(repo, report, recipe)


def assert_declined(repo, report, recipe, says):
    def tree():
        files = contents(repo.path).items()
        return {name: data for name, data in files if not name.startswith((".git/", ".cursor/")) and ".pyc" not in name}

    before = tree()
    repo.world.once()
    assert says in reasons_given(report)
    assert report.block["reason"] in ("no-playbook", "not-a-bug")
    assert tree() == before
    assert not verifies(repo, report, recipe)


def reasons_given(report):
    """The notes, and why each playbook declined, which the notes leave out where it is beside the point."""
    with contextlib.closing(sqlite3.connect(report.repo.world.state / "ledger.sqlite3")) as ledger:
        details = ledger.execute("SELECT detail FROM attempts WHERE error_id = ?", [report.id]).fetchall()
    return "\n".join([report.notes, *(detail for (detail,) in details)])
