"""What the hook does after an MCP tool has failed."""

import re
import shlex

import pytest
from support.agent_hooks import AGENTS, Agent, reports_in
from support.world import TOKEN

ERROR = "TypeError: Cannot read properties of undefined (reading 'total')"
pytestmark = pytest.mark.slow


@pytest.fixture
def shop(world):
    world.env["RESOLVERD_DEBUG"] = "1"
    return world.repo("shop")


@pytest.mark.parametrize("name", AGENTS)
def test_it_is_reported_once_to_the_servers_repo(app, shop, name):
    agent = Agent(app, name)
    told = agent.calls("shop", f"{ERROR} {TOKEN}")
    (report,) = reports_in(shop)
    assert report["error_message"] == f"{ERROR} [REDACTED]"
    assert re.fullmatch(r"mcp_+shop_+get_order", report["agent_context"]["command"])
    assert f"resolverd wait {report['error_id']}" in told
    assert "total" not in told
    assert agent.runs("ls") == (told if name in ("gemini", "cursor") else "")
    assert agent.calls("shop", f"{ERROR} {TOKEN}") == ""
    assert (len(reports_in(shop)), app.folder.exists()) == (1, False)


@pytest.mark.parametrize("daemon", [False, True])
def test_the_commands_that_the_agent_is_given_lead_to_the_outcome(world, app, shop, daemon):
    world.playbook()
    if daemon:
        world.daemon()
    agent = Agent(app)
    commands = re.findall(r"`resolverd ([^`]+)`", agent.calls("shop", ERROR))
    printed = [world.cli(*shlex.split(each), cwd=app.path).stdout for each in commands]
    assert (len(commands), printed[-1][:8]) == (2 - daemon, "Resolved")
    assert "was resolved before" in agent.calls("shop", ERROR)
    assert len(reports_in(shop)) == 2


def test_codexs_last_failure_is_filed_at_stop_and_told_in_the_next_turn(app, shop):
    agent, message = Agent(app, "codex"), "tool call failed\n\nCaused by:\n    Mcp error: -32603: database is locked"
    agent.note(type="McpToolCall", server="shop", tool="ping", status="completed")
    agent.note(type="McpToolCall", server="shop", tool="pay", status="failed", error={"message": "call cancelled"})
    agent.note(type="McpToolCall", server="shop", tool="list", status="failed", error={"message": message})
    assert agent.send({"hook_event_name": "Stop", "transcript_path": str(agent.transcript)}) == ""
    assert [each["error_message"] for each in reports_in(shop)] == ["Mcp error: -32603: database is locked"]
    assert "is now reported" in agent.runs("ls")
    assert (agent.runs("ls"), len(reports_in(shop))) == ("", 1)


def test_the_server_is_found_by_the_mapping_the_config_or_its_command(world, app, shop):
    far = world.repo("../elsewhere/billing")
    app.commit({"foundation-config.yaml": "development: {error_reporting: {mcp_server_mapping: {orders: shop}}}"})
    Agent(app).calls("orders", ERROR)
    Agent(app).calls("billing", ERROR)
    started = {"server_name": "till", "tool_name": "sum", "command": "node", "args": [f"{shop.path}/README.md"]}
    Agent(app, "gemini").send({"tool_response": {"error": {"message": "It broke"}}, "mcp_context": started})
    assert (len(reports_in(shop)), len(reports_in(far))) == (2, 1)


@pytest.mark.parametrize(
    ("server", "error"),
    [
        ("github", "Not Found, as mcp__shop__get_order in ../shop/a.js would say"),
        ("shop", "The user rejected permission to use this specific tool call."),
        ("shop", "MCP error -32602: Invalid arguments for tool get_order"),
    ],
)
def test_a_strangers_server_or_a_wrong_call_files_nothing(app, shop, server, error):
    assert Agent(app).calls(server, error) == ""
    assert (app.folder.exists(), shop.folder.exists()) == (False, False)


def test_the_server_that_the_agent_is_editing_is_its_own_work(shop):
    shop.write({"README.md": "Half done"})
    assert Agent(shop).calls("shop", ERROR) == ""
    shop.commit({})
    assert "is now reported" in Agent(shop).calls("shop", ERROR)
