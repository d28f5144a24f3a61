"""`resolverd connect`, and what `init` and `doctor` do about it."""

import json
import os
import pty
import shlex
import subprocess
import sys

import pytest
from support.world import as_ordinary_user, contents

PROGRAM = f"{shlex.quote(sys.executable)} -Pm resolverd"
MINE = {"type": "command", "command": "resolverd agent-hook claude | tee -a log"}


@pytest.fixture
def home(world):
    """The home folder, on a machine where only the test's stand-ins are agent CLIs."""
    world.env["PATH"] = os.defpath
    return world.home


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else json.dumps(content, indent=2).encode())
    return file


def group(matcher, command, timeout=60):
    hooks = {"hooks": [{"command": command, "type": "command", "timeout": timeout}]}
    return ({"matcher": matcher} if matcher else {}) | hooks


def findings(world, code=0):
    found = world.json("doctor", code=code)["findings"]
    return [f"{each['level']} {each['area']}: {each['message']}" for each in found if "connect" in each["area"]]


CLAUDE, CODEX = "resolverd agent-hook claude", "resolverd agent-hook codex"
CURSOR = [{"matcher": "Shell|MCP:.*", "command": "resolverd agent-hook cursor", "timeout": 60}]
EVENTS = {
    ".claude/settings.json": {
        "PostToolUseFailure": [group("Bash|mcp__.*", CLAUDE)],
        "PostToolUse": [group("Bash", CLAUDE)],
    },
    ".codex/hooks.json": {"PostToolUse": [group("Bash|mcp__.*", CODEX)], "Stop": [group(None, CODEX)]},
    ".gemini/settings.json": {
        "AfterTool": [group("run_shell_command|mcp_.*", "resolverd agent-hook gemini || true", 60_000)]
    },
    ".cursor/hooks.json": {"postToolUse": CURSOR, "postToolUseFailure": CURSOR},
}


@pytest.mark.parametrize("name", EVENTS)
def test_a_repo_gets_hooks_with_no_path_and_remove_leaves_nothing(world, app, name):
    agent, folder = name[1:].partition("/")[0], app.path / "src"
    folder.mkdir()
    world.cli("connect", agent, "--project", "--config", world.config_file, cwd=folder)
    expected = ({"version": 1} if agent == "cursor" else {}) | {"hooks": EVENTS[name]}
    assert (app.path / name).read_text() == json.dumps(expected, indent=2) + "\n"
    assert not world.json("connect", agent, "--project", cwd=folder)["changed"]
    world.cli("connect", agent, "--project", "--remove", cwd=folder)
    assert sorted(os.listdir(app.path)) == [".git", "README.md", "src"]


def test_project_needs_a_repo_whose_file_the_agent_reads(world, app):
    assert "not in a repo" in world.cli("connect", "claude", "--project", code=2).stderr
    refused = world.cli("connect", "codex", "--project", cwd=app.worktree("../fix").path, code=2)
    assert f"from {app.path}; run this there" in refused.stderr


@pytest.mark.parametrize(
    ("agent", "variable", "name"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", "settings.json"),
        ("codex", "CODEX_HOME", "hooks.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/plugins/resolverd.js"),
    ],
)
def test_the_agents_variable_moves_the_file(world, agent, variable, name):
    moved = world.env[variable] = world.root / "moved"
    world.cli("connect", agent)
    assert list(contents(moved)) == [name]
    world.cli("connect", agent, "--remove")
    assert os.listdir(moved) == []


@pytest.mark.parametrize(
    "before",
    [
        '\ufeff{\r\n\t"name": "é😀\\u00e9",\r\n\t"allow": ["a", "b"],\r\n\t"n": 1.10\r\n}'.encode(),
        b'// Mine\n{\n    "url": "http://x/*", // Why\n    /* a */ "b": "caf\xe9" // Last\n}\n',
        b'{"hooks": {"disabled": ["x"], "AfterTool": [{"matcher": "a", "hooks": []}]}}',
        b"{\n  // Nothing yet\n}\n",
    ],
)
def test_all_else_stays_byte_for_byte_behind_a_link(world, before):
    real, link = write(world.root / "dotfiles/gemini.json", before), world.home / ".gemini/settings.json"
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)
    world.cli("connect", "gemini")
    after = real.read_bytes()
    assert f"{PROGRAM} agent-hook gemini".encode() in after
    assert after.count(b"\r\n") == (after.count(b"\n") if b"\r" in before else 0)
    world.cli("connect", "gemini", "--remove")
    assert (real.read_bytes(), real.stat().st_mode & 0o777, link.is_symlink()) == (before, 0o640, True)


def test_an_older_entry_is_updated_where_it_stands_and_only_ours_is_removed(world):
    old = {"type": "command", "command": "'/old place/resolverd' agent-hook claude --config /a.yaml", "timeout": 90}
    chained = {"type": "command", "command": "make;/bin/resolverd agent-hook claude"}
    events = {
        "PostToolUse": [{"matcher": "Bash", "hooks": [old, MINE, old]}, {"matcher": ".*", "hooks": [old]}],
        "Stop": [{"hooks": [chained, old]}],
    }
    file = write(world.home / ".claude/settings.json", {"hooks": events})
    world.config()
    world.cli("connect", "claude", "--config", world.config_file.relative_to(world.root))
    command = f"{PROGRAM} agent-hook claude --config {world.config_file}"
    assert json.loads(file.read_text())["hooks"] == {
        "PostToolUse": [{"matcher": "Bash", "hooks": [old | {"command": command}, MINE]}],
        "Stop": [{"hooks": [chained]}],
        "PostToolUseFailure": [group("Bash|mcp__.*", command)],
    }
    world.cli("connect", "claude", "--remove")
    left = {"PostToolUse": [{"matcher": "Bash", "hooks": [MINE]}], "Stop": [{"hooks": [chained]}]}
    assert file.read_text() == json.dumps({"hooks": left}, indent=2)


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b'{\n"a": 1,\n', "at line 3"),
        (b'{\n// Mine\n"a": 1}', "a comment at line 2"),
        (b'{"env": {"a": 1, "a": 2}}', 'the key "a" is there twice'),
        ("{}".encode("utf-16"), "not saved as UTF-8"),
        ([], "not a JSON object"),
        ({"hooks": []}, '"hooks" is not an object'),
        ({"hooks": {"PostToolUse": {}}}, '"hooks.PostToolUse" is not a list'),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(world, content, says):
    file = write(world.home / ".claude/settings.json", content)
    before, said = contents(world.home), world.cli("connect", "claude", code=1).stderr
    assert said.startswith(f"resolverd: {file}: ")
    assert says in said
    assert contents(world.home) == before


def test_an_empty_file_is_filled_unless_it_is_read_only(world):
    file = write(world.home / ".codex/hooks.json", b"\n")
    file.chmod(0o444)
    assert "read-only" in world.cli("connect", "codex", prefix=as_ordinary_user(), code=1).stderr
    file.chmod(0o644)
    assert "/hooks in Codex" in world.cli("connect", "codex").stdout
    assert list(json.loads(file.read_text())["hooks"]) == ["PostToolUse", "Stop"]


def test_a_dry_run_a_missing_config_and_removing_nothing_write_nothing(world):
    before = set(world.root.rglob("*"))
    assert '\n+    "PostToolUseFailure": [\n' in world.cli("connect", "claude", "--dry-run").stdout
    assert "no hooks of ours" in world.cli("connect", "claude", "--remove").stdout
    assert "absent.yaml" in world.cli("connect", "claude", "--config", "absent.yaml", code=2).stderr
    assert set(world.root.rglob("*")) == before


def test_somebody_elses_plugin_is_neither_overwritten_nor_removed(world):
    file = write(world.home / ".config/opencode/plugins/resolverd.js", b"// My own, for resolverd\n")
    assert "did not write this plugin" in world.cli("connect", "opencode", code=1).stderr
    world.cli("connect", "opencode", "--remove")
    assert file.read_text() == "// My own, for resolverd\n"


@pytest.mark.parametrize(("flags", "typed"), [(["--yes"], ""), ([], "y\nn\ny\ny\n")])
def test_init_only_names_the_command_to_a_script(world, home, flags, typed):
    world.tool("claude", "false")
    said = world.cli("init", *flags, cwd=world.repo("app", listed=False).path, input=typed).stdout
    assert "\n  resolverd connect claude\n" in said
    assert not (home / ".claude").exists()


def test_init_asks_about_each_cli_on_a_terminal_and_goes_on_past_a_broken_file(world, home):
    for name in ("claude", "codex", "gemini"):
        world.tool(name, "false")
    write(home / ".claude/settings.json", b"{")
    keyboard, terminal = pty.openpty()
    with open(keyboard, "wb", buffering=0) as keys, open(terminal) as stdin:
        keys.write(b"y\nn\ny\n")  # Trust the repo; not Codex; Gemini.
        done = world.cli("init", "--agent", "claude", cwd=world.repo("app", listed=False).path, stdin=stdin)
    assert "claude is not connected" in done.stderr
    assert not (home / ".codex").exists()
    assert "agent-hook gemini" in (home / ".gemini/settings.json").read_text()


@pytest.mark.slow
def test_the_doctor_follows_a_connection_until_its_program_is_gone(world, home, app):
    world.tool("claude", "false")
    assert findings(world) == ["ok connect claude: not connected, so its errors arrive only if reported"]
    program = write(world.root / "it's here/resolverd", b"from resolverd.cli import main\nmain()\n")
    program.chmod(0o755)
    subprocess.run([sys.executable, program, "connect", "claude"], env=world.env, check=True)
    file = home / ".claude/settings.json"
    assert findings(world) == [f"ok connect claude: connected in {file}"]
    program.unlink()
    assert findings(world, code=1) == [f"fail connect claude: the hook in {file} runs {program}, which cannot be run"]


def test_the_doctor_names_what_keeps_the_hooks_from_running(world, home, app):
    world.tool("resolverd", "false")
    claude = write(home / ".claude/settings.json", {"hooks": {"PostToolUse": [group("Bash", CLAUDE)]}})
    local = write(app.path / ".claude/settings.local.json", {"disableAllHooks": True})
    off = {"hooksConfig": {"disabled": ["resolverd agent-hook gemini || true"]}}
    gemini = write(app.path / ".gemini/settings.json", off | {"hooks": EVENTS[".gemini/settings.json"]})
    world.cli("connect", "opencode")
    plugin = home / ".config/opencode/plugins/resolverd.js"
    plugin.write_text(plugin.read_text() + "// Edited\n")
    assert findings(world) == [
        f"warn connect claude: {claude} lacks our hook, or its matcher, for PostToolUseFailure",
        f"warn connect claude: {local} turns all hooks off",
        f"warn connect gemini: {gemini} disables our hook",
        f"warn connect opencode: {plugin} was edited, or is from another version",
    ]


@pytest.mark.slow
def test_the_doctor_reads_codexs_approval(world, home, app):
    world.tool("resolverd", "false")
    file = write(home / ".codex/hooks.json", {"hooks": EVENTS[".codex/hooks.json"]})
    # As Codex 0.177.3 gives them for these hooks.
    approval = f"""
        [hooks.state."{file}:post_tool_use:0:0"]
        trusted_hash = "sha256:f2f6a724611349ec4a981519649b8c9bc89b6bce5b9716ace60fdeee87564917"
        [hooks.state."{file}:stop:0:0"]
        trusted_hash = "sha256:46b2991d7d0196b27697625756527d4fdfeea428c12425c6f4d49f6029fb1ad9"
    """
    skipped = [f"warn connect codex: Codex skips our hooks in {file} until you approve them"]
    config = write(home / ".codex/config.toml", approval.encode())
    assert findings(world) == [f"ok connect codex: connected in {file}"]
    config.write_text(f"{approval}enabled = false")
    assert findings(world) == skipped
    config.write_text(approval)
    assert "/hooks" in world.cli("connect", "codex").stdout
    assert (findings(world), config.read_text()) == (skipped, approval)
