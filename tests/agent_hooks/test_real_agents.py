"""The real Claude Code and Codex, connected as a user would connect them. Only the model is scripted."""

import json
import subprocess
import sys

import pytest
from support.agent_clis import AgentCli
from support.agent_hooks import reports_in, uninstalled
from support.model_server import call, run, say

pytestmark = pytest.mark.slow

SERVER = """
import json, sys
server = {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop", "version": "1"}}
needs_no_approval = {"readOnlyHint": True}
results = {
    "tools/list": {"tools": [{"name": "total", "inputSchema": {"type": "object"}, "annotations": needs_no_approval}]},
    "tools/call": {"isError": True, "content": [{"type": "text", "text": "TypeError: there is no total"}]},
}
for request in (each for each in map(json.loads, sys.stdin) if "id" in each):
    results["initialize"] = server | {"protocolVersion": request.get("params", {}).get("protocolVersion")}
    answer = {"jsonrpc": "2.0", "id": request["id"], "result": results.get(request["method"], {})}
    print(json.dumps(answer), flush=True)
"""


def converse(repo, name, *steps):
    """Returns the requests that reached the model, as text."""
    world, server = repo.world, {"command": sys.executable, "args": ["-c", SERVER]}
    cli = AgentCli(name, world.home)
    cli.script(*steps, say("Done."))
    world.cli("connect", name)
    arguments = {
        "claude": [
            "-p",
            "Go.",
            "--allowedTools=Bash,mcp__shop",
            f"--mcp-config={json.dumps({'mcpServers': {'shop': server}})}",
        ],
        # A person approves the hooks in /hooks, which has no headless form.
        "codex": ["exec", "--dangerously-bypass-hook-trust", "--sandbox=danger-full-access", "Go."]
        + [f"--config=mcp_servers.shop.{key}={json.dumps(value)}" for key, value in server.items()],
    }
    command = [*cli.prefix, cli.executable, *arguments[name]]
    subprocess.run(command, cwd=repo.path, env=world.env | cli.env, stdin=subprocess.DEVNULL, timeout=240, check=True)
    return list(map(json.dumps, cli.requests()))


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_missing_install_is_mended_before_the_model_reads_the_error(app, name):
    uninstalled(app).commit({"main.js": "console.log(`${require('tick').week} days`)\n"})
    requests = converse(app, name, run("node main.js"), run("node main.js"))
    with_error = next(each for each in requests if "Cannot find module" in each)
    assert "resolverd has mended it" in with_error
    assert "7 days" not in with_error
    assert "7 days" in requests[-1]
    (report,) = app.archive().values()
    assert "ran `node main.js` again, and it passed" in report["resolution_notes"]


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_failing_mcp_tool_is_reported_to_its_servers_repo(world, app, name):
    shop = world.repo("shop")
    tool = call("mcp__shop__total") if name == "claude" else call("total") | {"namespace": "mcp__shop"}
    requests = converse(app, name, tool, run("true"))
    (report,) = reports_in(shop)
    assert report["error_message"] == "TypeError: there is no total"
    assert f"resolverd wait {report['error_id']}" in requests[-1]
