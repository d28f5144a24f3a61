"""The demo's isolation from the user's git setup. tests/test_install.py checks what it prints."""

import pytest
from support.world import contents


@pytest.mark.slow
def test_the_users_git_variables_and_config_do_not_reach_the_demo(world, app):
    refusing_hook = world.tool("pre-commit", "exit 1")
    (world.home / ".gitconfig").write_text(f"[core]\nhooksPath = {refusing_hook.parent}\n")
    world.env |= {
        "GIT_DIR": str(app.path / ".git"),
        "GIT_CONFIG_GLOBAL": str(world.home / ".gitconfig"),
        "GIT_PYTHON_GIT_EXECUTABLE": str(world.root / "no-git"),
    }
    before = contents(app.path)
    assert "5 resolved" in world.cli("demo").stdout
    assert contents(app.path) == before


def test_the_demo_says_when_git_is_missing(world):
    world.env["PATH"] = str(world.home)
    assert "the demo needs git" in world.cli("demo", code=1).stderr
