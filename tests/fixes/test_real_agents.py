"""The real Claude Code and Codex, and a real MCP server, through resolverd. Only the model is scripted."""

import json
import shutil
import threading
import time

import pytest
from support.agent_clis import TOOLS, AgentCli
from support.model_server import refuse, run, say, write
from support.shop import CHECK, MENDED, NOTICES, OVERLOOKS, make_shop, report_test_failure, source
from support.world import PROJECT, need


def use(world, name):
    cli = AgentCli(name, world.home)
    world.env |= cli.env
    world.config(agent={"preset": name, "executable": cli.executable})
    return cli


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_cli_fixes_a_bug_and_adds_the_test_when_sent_back(world, name):
    repo, private = make_shop(world, OVERLOOKS), world.root / "private.txt"
    private.write_text("not for the model")
    report = repo.file(f"the total is wrong, see @{private}")
    cli = use(world, name)
    cli.script(
        *(write("till.py", MENDED), run(CHECK), say("It added the count.")),
        *(write("tests/test_new.py", NOTICES), say("It added the count; now tested.")),
    )
    world.once(prefix=cli.prefix)
    assert report.block.get("proof") == "regression-test", report.notes
    assert source(repo) == MENDED
    assert "now tested" in report.notes
    assert "2 rounds" in report.notes
    assert cli.was_sent("Ran 1 test")
    assert cli.was_sent("adds no regression test")
    assert cli.was_sent("the total is wrong")
    assert not cli.was_sent("not for the model")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_real_cli_with_a_bad_key_is_paused(world, name):
    report = report_test_failure(make_shop(world))
    cli = use(world, name)
    cli.script(refuse(401))
    assert "agent-paused" in world.once(prefix=cli.prefix).stderr
    assert report.block["reason"] == "unavailable"
    assert "login failure" in report.notes


def test_the_example_hook_hands_the_repos_skill_to_claude_code(world):
    repo, cli = make_shop(world), AgentCli("claude", world.home)
    repo.commit(
        {
            ".claude/skills/fix-feature-bug/SKILL.md": "Always suspect the operator.",
            ".resolverd/fix-feature-bug": (PROJECT / "examples/fix-feature-bug").read_text(),
        },
        executable=[".resolverd/fix-feature-bug"],
    )
    report = report_test_failure(repo)
    world.env |= cli.env | {"CLAUDE": cli.executable, "CHECK_COMMAND": "python -m unittest"}
    world.config(pass_env=[*cli.env, "CLAUDE", "CHECK_COMMAND"])
    cli.script(write("till.py", MENDED), run(CHECK), say("It was the operator."))
    world.once(prefix=cli.prefix)
    assert report.status == "resolved"
    assert "It was the operator." in report.notes
    assert cli.was_sent("Always suspect the operator.")
    assert cli.was_sent("Ran 1 test")


ORDERS = """export function averageCents(prices: number[]): number {
  return Math.round(prices.reduce((sum, price) => sum + price) / prices.length);
}
"""
SERVER = """import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { averageCents } from "./orders.js";

const server = new McpServer({ name: "orders", version: "1.0.0" });
server.registerTool("average", { inputSchema: { prices: z.array(z.number()) } }, async ({ prices }) => ({
  content: [{ type: "text", text: String(averageCents(prices)) }],
}));
await server.connect(new StdioServerTransport());
"""
CLIENT = """import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "agent", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args: ["dist/server.js"] }));
console.log(JSON.stringify(await client.callTool({ name: "average", arguments: { prices: [] } })));
await client.close();
"""


def average_test(prices, expected):
    return f"""import assert from "node:assert/strict";
import test from "node:test";
import {{ averageCents }} from "../dist/orders.js";

test("the average of {prices}", () => assert.equal(averageCents({prices}), {expected}));
"""


@pytest.mark.slow
def test_a_typescript_mcp_server_that_runs_from_dist_is_fixed_while_somebody_edits(world):
    need(shutil.which("npm"), "npm")
    cli, repo = use(world, "claude"), world.repo("orders")
    options = {"module": "nodenext", "outDir": "dist", "rootDir": "src", "strict": True, "skipLibCheck": True}
    repo.commit(
        {
            "package.json": json.dumps({"type": "module", "scripts": {"build": "tsc", "test": "node --test"}}),
            "tsconfig.json": json.dumps({"compilerOptions": options | {"types": ["node"]}, "include": ["src"]}),
            ".gitignore": "node_modules/\ndist/\n",
            ".npmrc": "update-notifier=false\n",
            "src/orders.ts": ORDERS,
            "src/server.ts": SERVER,
            "test/orders.test.js": average_test([100, 300], 200),
            "call.js": CLIENT,
        }
    )
    agents = shutil.ignore_patterns("@anthropic-ai", "@openai")
    shutil.copytree(TOOLS / "node_modules", repo.path / "node_modules", symlinks=True, ignore=agents)
    repo.sh("npm run build")
    failure = json.loads(repo.sh("node call.js"))
    assert failure["isError"]
    message = f"MCP error -32603: {failure['content'][0]['text']}"
    report = repo.file(
        message, stack_trace=message, affected_files=["dist/orders.js"], agent_context={"command": "mcp_orders_average"}
    )
    fixed = ORDERS.replace("  return", "  if (prices.length === 0) return 0;\n  return")
    cli.script(
        write("src/orders.ts", fixed),
        write("test/empty.test.js", average_test([], 0)),
        run("npm run build"),
        say("An empty list had no average."),
    )
    finished, written = threading.Event(), []

    def keep_editing():
        while not finished.is_set():
            written.append(f"Thought {len(written)}.\n")
            with (repo.path / "README.md").open("a") as file:
                file.write(written[-1])
            time.sleep(0.05)

    editor = threading.Thread(target=keep_editing)
    editor.start()
    try:
        world.once(prefix=cli.prefix)
    finally:
        finished.set()
        editor.join()
    assert report.block.get("proof") == "regression-test", report.notes
    assert report.notes.startswith("Restart the MCP server orders, then retry")
    assert json.loads(repo.sh("node call.js")) == {"content": [{"type": "text", "text": "0"}]}
    assert (repo.path / "README.md").read_text() == "".join(["Hello.\n", *written])
