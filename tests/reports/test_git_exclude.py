"""The report folder in `git status`."""

import pytest

from resolverd.reports.folder.git_exclude import exclude_from_git

FOLDER = "var/my [reports]"


def is_shown(repo):
    repo.write({f"{FOLDER}/new.json": ""})
    exclude_from_git(repo.path / FOLDER)
    return "new.json" in repo.sh("git status --porcelain -uall")


@pytest.mark.parametrize(
    "index",
    [
        "touch later; git add -N later",
        "git update-index --index-version 4",
        "git config core.splitIndex true; git update-index --split-index",
        "rm -rf .git; git init -q --object-format=sha256",
    ],
)
def test_the_folder_is_ignored_until_the_repo_tracks_a_file_in_it(app, index):
    app.sh(index)
    app.write({".git/info/exclude": "mine"})
    app.commit({f"a/{'long' * 50}": "", f"pkg/{FOLDER}/old.json": "", f"{FOLDER}.txt": "", "z": ""})
    assert not is_shown(app)
    app.write({f"{FOLDER}/old.json": ""})
    app.sh("git add -f var/*/old.json")
    assert is_shown(app)
    assert (app.path / ".git/info/exclude").read_text().startswith("mine\n")


def test_a_worktree_on_an_older_commit_does_not_hide_tracked_reports(app):
    tree = app.worktree("../one")
    app.commit({f"{FOLDER}/old.json": ""})
    assert is_shown(tree)
    assert is_shown(app)
