"""`resolverd doctor`, and its smoke test."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from support.world import as_ordinary_user, contents

from resolverd.operations.doctor.machine import examine_watches


def findings(world, *flags, code, **options):
    found = world.json("doctor", *flags, code=code, **options)["findings"]
    assert all(each["remedy"] for each in found if each["level"] != "ok")
    return "\n".join(f"{each['level']} {each['area']}: {each['message']}" for each in found if each["level"] != "ok")


def test_no_agent_and_no_service_is_fine_and_the_doctor_changes_nothing(world, app):
    app.file()
    before = contents(world.root)
    assert findings(world, code=0) == ""
    assert contents(world.root) == before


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


@pytest.mark.slow
def test_the_agents_credentials_are_looked_for_but_it_is_never_run(world, app):
    world.config(agent={"preset": "claude", "executable": str(world.tool("claude", f"touch {world.trail}"))})
    assert "no key or login" in findings(world, code=int(sys.platform != "darwin"))
    world.config_file.with_name("env").write_text("ANTHROPIC_API_KEY=x\n")
    world.config_file.with_name("env").chmod(0o644)
    found = findings(world, code=0)
    assert "no key" not in found
    assert "others can read" in found
    assert "no checks" in found
    assert not world.trail.exists()


def test_a_read_only_folder_a_damaged_ledger_and_another_resolver_are_found(world, app):
    other = world.repo("other")
    for repo in (app, other):
        repo.file()
    (other.folder / "watcher.pid").write_text(f"{os.getpid()}\r\n")
    (app.folder / "pending").chmod(0o555)
    world.state.mkdir(parents=True)
    (world.state / "ledger.sqlite3").write_text("torn" * 99)
    found = findings(world, code=1, prefix=as_ordinary_user())
    assert "fail repo app" in found
    assert "fail ledger" in found
    assert "warn repo other: another resolver" in found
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
    assert found.count("ANTHROPIC_API_KEY") == 1
    assert "late-tool is on your shell's PATH, but not on the service's" in found
    assert "no daemon is running" in found


@pytest.mark.slow
def test_variables_and_settings_that_the_service_lacks_are_named(world, app):
    for manager in ("systemctl", "launchctl"):
        world.tool(manager, '[ "$1" != print ]')
    world.env |= {"JAVA_HOME": "/java/17", "HTTP_PROXY": "http://127.0.0.1:1"}
    world.cli("service", "install")
    assert findings(world, code=0) == "warn service: it is installed, but no daemon is running"
    world.env |= {"JAVA_HOME": "/java/21", "HTTPS_PROXY": "http://me:secret@127.0.0.1:1", "SSL_CERT_FILE": "/ca.pem"}
    unit = Path(world.json("service", "status")["files"][0])
    older = unit.read_text().replace("LockPersonality", "RestrictSUIDSGID").replace("Interactive", "Standard")
    unit.write_text(older)
    assert findings(world, code=0).splitlines()[:3] == [
        "warn service: it lacks your shell's SSL_CERT_FILE, HTTPS_PROXY",
        "warn service: it has another JAVA_HOME than your shell",
        "warn service: its settings are not this version's",
    ]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "darwin", reason="the stand-in is systemd's")
def test_origin_is_tried_with_the_ssh_agent_that_the_service_has(world, app):
    of_this_login = "/tmp/ssh-XXa1/agent.7"
    world.tool("systemctl", f'[ "$2" != show-environment ] || cat {world.root}/manager; true')
    ssh = world.tool("ssh", '[ -n "$SSH_AUTH_SOCK" ] || exit 255; for last; do :; done; exec sh -c "$last"')
    app.sh(f"git init -q --bare ../origin; git remote add origin localhost:{app.path.parent}/origin")
    app.sh(f"git config core.sshCommand {ssh}")
    world.config(land="pr")
    world.env["GITHUB_TOKEN"] = "made-up"
    before = contents(app.path.parent)
    assert "warn origin" in findings(world, code=0)
    world.env["SSH_AUTH_SOCK"] = of_this_login
    assert findings(world, code=0) == ""
    world.cli("service", "install")
    assert "origin needs this shell's SSH agent" in findings(world, code=1)
    (world.root / "manager").write_text(f"SSH_AUTH_SOCK={of_this_login}\n")
    assert "origin" not in findings(world, code=0)
    (world.root / "manager").unlink()
    world.env["SSH_AUTH_SOCK"] = f"{world.home}/.1password/agent.sock"
    world.cli("service", "install")
    assert "origin" not in findings(world, code=0)
    assert contents(app.path.parent) == before


def test_too_few_watches_is_a_warning(tmp_path):
    (tmp_path / "limit").write_text("8192\n")
    assert [each.level for repos in (10, 2000) for each in examine_watches(repos, tmp_path / "limit")] == ["ok", "warn"]


@pytest.mark.slow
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
    assert not world.trail.exists()
    assert world.json("list")["reports"] == []
    assert app.folder.exists() == has_folder
