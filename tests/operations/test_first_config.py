"""`resolverd init`."""

import pytest
import yaml


@pytest.fixture
def fresh(world):
    """No config, two repos, an old report, and a stand-in agent CLI."""
    api = world.repo("api", listed=False)
    api.commit({"package.json": '{"scripts": {"test": "jest"}}'})
    api.file_resolved(40)
    world.repo("acme/web", listed=False)
    world.tool("claude", f"touch {world.trail}")
    return api


def states(world):
    return {repo["path"].rpartition("/")[2]: repo["state"] for repo in world.json("status")["repos"]}


def test_init_with_yes_trusts_what_is_there_now_and_leaves_the_agent_off(world, fresh):
    said = world.cli("init", "code", "--yes").stdout
    assert "npm test" in said
    assert "would remove 1 finished report" in said
    assert "claude" in said
    world.repo("stranger", listed=False)
    assert states(world) == {"api": "watched", "web": "watched", "stranger": "untrusted"}
    assert "agent" not in yaml.safe_load(world.config_file.read_text())
    assert len(fresh.archive()) == 1
    before = world.config_file.read_bytes()
    assert "already" in world.cli("init", "code", "--yes", "--agent", "claude", code=2).stderr
    assert world.config_file.read_bytes() == before
    assert not world.trail.exists()


def test_init_follows_the_answers(world, fresh):
    assert "--yes" in world.cli("init", cwd=fresh.path, input="", code=2).stderr
    assert not world.config_file.exists()
    world.cli("init", cwd=fresh.path, input="n\nn\ny\n")
    written = yaml.safe_load(world.config_file.read_text())
    assert (written["retention_days"], written["agent"], states(world)) == (
        0,
        {"preset": "claude"},
        {"api": "untrusted"},
    )


def test_init_writes_awkward_paths_so_that_they_read_back(world):
    world.repo("é😀: #1 [a]/app", listed=False)
    world.cli("init", "code/é😀: #1 [a]", "-y", "--config", "new/config.yaml")
    world.env["RESOLVERD_CONFIG"] = "new/config.yaml"
    assert states(world) == {"app": "watched"}
