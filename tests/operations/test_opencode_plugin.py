"""The plugin that `connect opencode` writes, under plain node."""

import json
import shlex
import shutil
import subprocess

import pytest
from support.world import need

from resolverd.operations.connect import plugin

ANSWER = json.dumps({"hookSpecificOutput": {"additionalContext": "Mended é."}})
PRELUDE = """
import { Resolverd } from "./plugin.mjs";
const hooks = await Resolverd({ directory: "/repo" });
const result = async (tool, sessionID = "s", text = "out") => {
  const output = { output: text };
  await hooks["tool.execute.after"]({ tool, sessionID }, output);
  return output.output;
};
const state = { status: "error", error: "No" };
const failed = (tool) => ({ type: "tool", tool, sessionID: "s", callID: tool, state });
const tell = (part) => hooks.event({ event: { type: "message.part.updated", properties: { part } } });
const request = async (...parts) => {
  await hooks["experimental.chat.messages.transform"]({}, { messages: [{ parts }] });
  return parts.map((part) => part.state.error);
};
"""


@pytest.fixture
def run(world):
    need(shutil.which("node"), "node")

    def run(script, hook=f"cat >> {world.trail}; echo >> {world.trail}; echo '{ANSWER}'", timeout=60_000):
        program = world.tool("it's $resolverd", hook) if hook else world.root / "absent"
        source = plugin.source(shlex.join([str(program), "agent-hook", "opencode"]))
        (world.root / "plugin.mjs").write_text(source.replace("60000", str(timeout)))
        command = ["node", "--input-type=module", "-e", f"{PRELUDE}console.log(JSON.stringify([{script}]))"]
        return json.loads(subprocess.check_output(command, cwd=world.root, env=world.env, timeout=30))

    return run


def test_a_shell_result_goes_to_the_hook_and_gets_its_answer(world, run):
    assert run("await result('bash'), await result('read')") == ["out\n\nMended é.", "out"]
    sent = {"input": {"tool": "bash", "sessionID": "s"}, "output": {"output": "out"}, "cwd": "/repo"}
    assert json.loads(world.trail.read_text()) == sent


def test_a_failed_mcp_call_is_sent_once_and_answered_in_each_later_request(world, run):
    tell = "await tell(failed('shop_get')), await tell(failed('shop_get')), await tell(failed('read'))"
    request = "await request(failed('shop_get'), failed('read'))"
    answered = ["No\n\nMended é.", "No"]
    assert run(f"{tell}, {request}, {request}, await result('read')")[3:] == [answered, answered, "out"]
    sent = json.loads(world.trail.read_text())
    assert (sent["type"], sent["properties"]["part"]["tool"], sent["cwd"]) == (
        "message.part.updated",
        "shop_get",
        "/repo",
    )


def test_without_the_experimental_callback_the_sessions_next_result_has_the_answer(run):
    script = "await tell(failed('a_b')), await result('read', 'other'), await result('read'), await result('read')"
    assert run(script)[1:] == ["out", "out\n\nMended é.", "out"]


@pytest.mark.parametrize("hook", [None, "true", "echo nonsense; exit 3", "echo null", "exec tail -f /dev/null"])
def test_a_hook_that_is_missing_broken_or_stuck_changes_nothing(run, hook):
    script = "(await result('bash', 's', 'x'.repeat(1e6))).length, await hooks.event({}), await tell(undefined)"
    assert run(script, hook, timeout=200) == [1_000_000, None, None]


def test_it_does_nothing_inside_one_of_our_own_runs(world, run):
    world.env["RESOLVERD_RUN"] = "1"
    assert run("Object.keys(hooks)") == [[]]
