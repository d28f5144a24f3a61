"""`resolverd checkup`."""

from support.checkups import worktree

BROKEN = {".gitignore": ".env\n", ".env.example": "PORT=1\n", "docs/a.md": ""}


def test_it_finds_then_mends_then_finds_nothing(world, app):
    app.commit(BROKEN)
    (finding,) = world.json("checkup", cwd=app.path / "docs", code=1)["findings"]
    assert finding == {
        "repo": str(app.path),
        "kind": "env-file",
        "message": "there is no .env, and .env.example is its template",
        "remedy": "Run `cp .env.example .env`, and fill in what is blank",
        "fixable": True,
    }
    assert "`resolverd checkup --fix` mends 1" in world.cli("checkup", app.path, code=1).stdout
    assert app.sh("git status --porcelain --ignored") == ""
    assert world.json("checkup", app.path, "--fix") == {
        "findings": [],
        "fixed": ["Created .env from .env.example."],
        "problems": [],
    }


def test_it_runs_nothing_where_the_config_says_not_to(world):
    repo = world.repo("theirs", trust=False)
    repo.commit(BROKEN)
    assert "not trusted" in world.cli("checkup", "--fix", cwd=worktree(repo).path, code=2).stderr
    assert "not in a git repo" in world.cli("checkup", code=2).stderr
