"""init, doctor, schemas and completion."""

import json
import os
import shutil
import subprocess
import sys

import jsonschema
import pytest
import yaml
from support.world import PROJECT, as_ordinary_user, contents, days_ago

from resolverd.config.schemas import schema
from resolverd.operations.doctor.machine import examine_watches


@pytest.fixture
def fresh(world):
    """No config, two repos, an old report, and a stand-in agent CLI."""
    api = world.repo("api", listed=False)
    api.commit({"package.json": '{"scripts": {"test": "jest"}}'})
    api.file(place="resolved", resolution_status="resolved", timestamp=days_ago(40))
    world.repo("acme/web", listed=False)
    world.tool("claude", f"touch {world.trail}")
    return api


def states(world):
    return {repo["path"].rpartition("/")[2]: repo["state"] for repo in world.json("status")["repos"]}


def test_init_with_yes_trusts_what_is_there_now_and_leaves_the_agent_off(world, fresh):
    said = world.cli("init", "code", "--yes").stdout
    assert "npm test" in said and "would remove 1 finished report" in said and "claude" in said
    world.repo("stranger", listed=False)
    assert states(world) == {"api": "watched", "web": "watched", "stranger": "untrusted"}
    assert "agent" not in yaml.safe_load(world.config_file.read_text()) and len(fresh.archive()) == 1
    before = world.config_file.read_bytes()
    assert "already" in world.cli("init", "code", "--yes", "--agent", "claude", code=2).stderr
    assert world.config_file.read_bytes() == before and not world.trail.exists()


def test_init_follows_the_answers(world, fresh):
    assert "--yes" in world.cli("init", cwd=fresh.path, input="", code=2).stderr and not world.config_file.exists()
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


def findings(world, *flags, code, **options):
    found = world.json("doctor", *flags, code=code, **options)["findings"]
    assert all(each["remedy"] for each in found if each["level"] != "ok")
    return "\n".join(f"{each['level']} {each['area']}: {each['message']}" for each in found if each["level"] != "ok")


def test_no_agent_and_no_service_is_fine_and_the_doctor_changes_nothing(world, app):
    app.file()
    before = contents(world.root)
    assert findings(world, code=0) == "" and contents(world.root) == before


@pytest.mark.parametrize(
    ("config", "says"),
    [
        ({"wokers": 1}, "fail config"),
        ({"repos": ["gone"]}, "No such file"),
        ({"checks": {"test": "CI=1 absent-runner --all"}}, "check test needs absent-runner"),
        ({"fix_feature_bug": {"command": "./README.md"}}, "README.md is not executable"),
        ({"agent": {"preset": "codex", "executable": "absent-cli"}}, "absent-cli was not found"),
        ({"notify": {"url": "nonsense://x"}}, "not a URL that Apprise takes"),
        ({"state_dir": "config.yaml/state"}, "no folder that we can write to"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_configured_and_cannot_work_fails(world, app, config, says):
    world.config(**config)
    assert says in findings(world, code=1)


def test_the_agents_credentials_are_looked_for_but_it_is_never_run(world, app):
    world.config(agent={"preset": "claude", "executable": str(world.tool("claude", f"touch {world.trail}"))})
    assert "no key or login" in findings(world, code=int(sys.platform != "darwin"))
    world.config_file.with_name("env").write_text("ANTHROPIC_API_KEY=x\n")
    world.config_file.with_name("env").chmod(0o644)
    found = findings(world, code=0)
    assert "no key" not in found and "others can read" in found and "no checks" in found and not world.trail.exists()


def test_a_read_only_folder_a_damaged_ledger_and_another_resolver_are_found(world, app):
    other = world.repo("other")
    for repo in (app, other):
        repo.file()
    (other.folder / "watcher.pid").write_text(f"{os.getpid()}\r\n")
    (app.folder / "pending").chmod(0o555)
    world.state.mkdir(parents=True)
    (world.state / "ledger.sqlite3").write_text("torn" * 99)
    found = findings(world, code=1, prefix=as_ordinary_user())
    assert "fail repo app" in found and "fail ledger" in found and "warn repo other: another resolver" in found
    assert (world.state / "ledger.sqlite3").read_text() == "torn" * 99
    os.utime(other.folder / "watcher.pid", (1e9, 1e9))
    assert "another resolver" not in findings(world, code=1)


def test_a_tool_that_the_service_cannot_find_is_named(world, app):
    for manager in ("systemctl", "launchctl"):
        world.tool(manager, '[ "$1" != print ]')
    world.cli("service", "install")
    (world.root / "nvm").mkdir()
    (world.root / "nvm/late-tool").symlink_to(shutil.which("true"))
    world.env["PATH"] += f":{world.root}/nvm"
    world.env["ANTHROPIC_API_KEY"] = "only in this shell"
    world.config(checks={"test": "late-tool"}, agent={"preset": "claude", "executable": shutil.which("true")})
    found = findings(world, code=1)
    assert "the service has no key" in found
    assert "late-tool is on your shell's PATH, but not on the service's" in found and "no daemon is running" in found


def test_too_few_watches_is_a_warning(tmp_path):
    (tmp_path / "limit").write_text("8192\n")
    assert [each.level for repos in (10, 2000) for each in examine_watches(repos, tmp_path / "limit")] == ["ok", "warn"]


@pytest.mark.parametrize("has_folder", [True, False])
def test_a_smoke_report_goes_through_the_daemon_and_leaves_nothing(world, app, has_folder):
    world.playbook()
    world.config(agent={"command": world.note_run}, notify={"command": world.note_run, "events": "resolved"})
    if has_folder:
        (app.folder / "pending").mkdir(parents=True)
    assert "no daemon is running" in findings(world, "--smoke", code=1)
    daemon = world.daemon()
    assert "was taken and resolved" in world.cli("doctor", "--smoke").stdout
    daemon.stop()
    assert not world.trail.exists() and world.json("list")["reports"] == [] and app.folder.exists() == has_folder


@pytest.mark.parametrize("name", ["config", "playbook", "report"])
def test_the_committed_schemas_are_current(world, name):
    jsonschema.Draft202012Validator.check_schema(schema(name))
    assert json.loads((PROJECT / f"schemas/{name}.schema.json").read_text()) == world.json("schema", name)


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

    assert complete("resolverd doc") == ["doctor"] and complete("resolverd show oi") == ["oil-1"]
