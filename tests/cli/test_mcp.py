"""Our MCP server and the tool wrapper under the SDK's real client, and the reporters that the docs show."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters
from support.agent_clis import TOOLS
from support.world import PROJECT, need


def calls(world, cwd, command, *script):
    """Each step is a tool's name and its arguments, or a function of the results so far that gives those."""

    async def talk():
        server = StdioServerParameters(command=command[0], args=command[1:], cwd=cwd, env=world.env)
        results = []
        async with Client(server) as session:
            for step in script:
                results.append(await session.call_tool(*(step(results) if callable(step) else step)))
        return results

    return asyncio.run(talk())


def text(result):
    return "\n".join(each.text for each in result.content)


@pytest.mark.slow
def test_an_agent_reports_waits_looks_up_and_triages(world, app):
    world.playbook(description="Oiled the pump.")
    world.daemon()
    filed, waited, known, triaged, wrong, private = calls(
        world,
        world.home,
        [sys.executable, "-m", "resolverd", "mcp"],
        ("report", {"message": "The pump is stuck", "cwd": str(app.path)}),
        lambda results: ("wait", {"error_id": results[0].structured_content["error_id"]}),
        ("answers", {"text": "pump stuck"}),
        ("triage", {"log": "a.ts(1,1): error TS2307: Cannot find module 'x'."}),
        ("report", {"message": "x", "target": "nope", "cwd": str(app.path)}),
        ("triage", {"path": str(world.config_file)}),
    )
    assert (filed.structured_content["target"], waited.structured_content["resolution_status"]) == ("app", "resolved")
    assert "Oiled the pump." in text(known)
    assert "Missing module `x`" in text(triaged)
    assert wrong.is_error
    assert "Available siblings: app" in text(wrong)
    assert private.is_error


WRAPPED = """from mcp.server import MCPServer
from resolverd import client
server = MCPServer("orders", log_level="CRITICAL")

@server.tool()
@client.wrap_tool
async def average(prices: list[int], customer: str) -> int:
    return sum(prices) // len(prices)

server.run()
"""


def test_a_wrapped_tool_under_the_real_sdk(world, app):
    app.write({"server.py": WRAPPED})
    message = "ZeroDivisionError: integer division or modulo by zero"
    app.file(message, place="resolved", resolution_status="resolved", resolution_notes="Pass a price.")
    good, bad = calls(
        world,
        world.home,
        [sys.executable, str(app.path / "server.py")],
        *(("average", {"prices": prices, "customer": "Ann Lee"}) for prices in ([2, 4], [])),
    )
    (file,) = app.folder.glob("pending/*.json")
    assert text(good) == "3"
    assert bad.is_error
    assert "Pass a price." in text(bad)
    assert json.loads(file.read_text())["agent_context"]["command"] == "mcp__app__average"
    assert "Ann Lee" not in file.read_text()


@pytest.mark.slow
def test_the_example_shell_reporter(world, app):
    need(shutil.which("jq"), "jq")
    script = PROJECT / "examples/report.sh"
    world.playbook(match={"message": "pump"})
    world.daemon()
    message = 'The "pump" $(is) \\ stuck\nfast'
    good, bad = (
        subprocess.run([script, app.path, each], env=world.env, capture_output=True, text=True)
        for each in (message, "x")
    )
    assert (good.returncode, good.stdout[:6], bad.returncode, bad.stdout[:4]) == (0, "Retry.", 1, "Skip")
    assert [each["error_message"] for each in app.archive().values()] == [message]


@pytest.mark.slow
def test_the_example_typescript_reporter(world):
    need((TOOLS / "node_modules/typescript").exists(), "typescript: run .ci/install-tools")
    repo = world.repo("orders")
    repo.write({f"src/{file.name}": file.read_text() for file in (PROJECT / "examples/typescript-mcp").iterdir()})
    repo.write({"package.json": '{"type": "module"}'})
    (repo.path / "node_modules").symlink_to(TOOLS / "node_modules")
    repo.sh("node_modules/.bin/tsc --strict --skipLibCheck --module nodenext --types node --outDir dist src/server.ts")
    server = [shutil.which("node"), str(repo.path / "dist/server.js")]
    good, bad = calls(world, world.home, server, ("total", {"prices": [1, 2]}), ("total", {"prices": []}))
    (filed,) = world.json("list")["reports"]
    assert text(good) == "3"
    assert bad.is_error
    assert f"resolverd wait {filed['error_id']}" in text(bad)
    assert filed["error_message"].startswith("TypeError: Reduce of empty array")
