"""`resolverd playbooks`: new, list, show and test."""

import pytest


@pytest.mark.slow
def test_a_new_playbook_loads_does_nothing_and_is_not_overwritten(world, app):
    app.file()
    world.cli("playbooks", "new", "oil")
    assert "exists already" in world.cli("playbooks", "new", "oil", code=2).stderr
    world.cli("playbooks", "new", "../oil", code=2)
    listed = {each["name"]: each for each in world.json("playbooks", "list")["playbooks"]}
    assert listed["oil"]["file"] == str(world.playbooks / "oil.yaml")
    assert listed["agent"]["why_off"] == "no agent is configured"
    assert "# verify:" in world.cli("playbooks", "show", "oil").stdout
    assert world.json("once", "--dry-run")["reports"][0]["playbooks"] == []


def test_playbooks_test_explains_each_condition_and_runs_nothing(world, app):
    report = app.file("refused on port 5432", severity="low")
    match = {"severity": "high", "category": "runtime", "message": r"port (?P<port>\d+)", "exists": "compose.yaml"}
    world.playbook(match=match, when=world.note_run, opt_in=True)
    result = world.json("playbooks", "test", "mend", report.id)
    verdicts = {each["name"]: each["holds"] for each in result["conditions"]}
    assert verdicts == {"category": True, "severity": False, "message": True, "exists": False, "enabled": False}
    world.playbook(match=match | {"severity": "low", "exists": "README.md"}, when=world.note_run)
    said = world.cli("playbooks", "test", "mend", report.pending).stdout
    assert said.startswith("mend matches")
    assert "RESOLVERD_MATCH_PORT=5432" in said
    assert not world.trail.exists()


def test_a_new_playbook_does_not_replace_a_packaged_one(world):
    assert "would replace" in world.cli("playbooks", "new", "agent", code=2).stderr
