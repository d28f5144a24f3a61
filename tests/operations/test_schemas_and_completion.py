"""The JSON Schemas and shell completion."""

import json
import subprocess

import jsonschema
import pytest
import yaml
from support.world import PROJECT

from resolverd.config.schemas import schema


@pytest.mark.parametrize("name", ["config", "playbook", "report"])
def test_the_committed_schemas_are_current(world, name):
    jsonschema.Draft202012Validator.check_schema(schema(name))
    assert json.loads((PROJECT / f"schemas/{name}.schema.json").read_text()) == world.json("schema", name)


@pytest.mark.slow
def test_the_schemas_take_what_we_take_and_refuse_typos(world, app):
    report = app.file()
    world.once()
    short = {"repos": ["a", {"path": "b", "pass_env": "X"}], "agent": {"command": ["a", "b"]}, "notify": "ntfy://a"}
    good = [("report", report.read()), ("config", short), ("playbook", {"agent": None, "match": {"category": "test"}})]
    good += [("config", yaml.safe_load((PROJECT / "config.example.yaml").read_text()))]
    good += [("playbook", yaml.safe_load(file.read_text())) for file in (PROJECT / "playbooks").iterdir()]
    for name, value in good:
        jsonschema.validate(value, schema(name))
    for name, value in [("config", {"wokers": 1}), ("config", {"workers": 0}), ("playbook", {}), ("report", {})]:
        assert not jsonschema.Draft202012Validator(schema(name)).is_valid(value)


def test_bash_completes_commands_and_ids(world, app):
    app.file(error_id="oil-1")
    app.file(error_id="oil-$(x)")

    def complete(line):
        words = f"COMP_WORDS=({line}); COMP_CWORD={len(line.split()) - 1}"
        script = (
            f'eval "$(resolverd completion bash)"; {words}; _resolverd_completion resolverd; echo "${{COMPREPLY[@]}}"'
        )
        return subprocess.check_output(["bash", "-c", script], env=world.env, cwd=world.root, text=True).split()

    assert complete("resolverd doc") == ["doctor"]
    assert complete("resolverd show oi") == ["oil-1"]
