"""An agent as its hook sees it: payloads in the shapes that the real CLIs send."""

import itertools
import json

from support.checkups import NODE, manifest, tarball

AGENTS = ("claude", "codex", "gemini", "opencode", "cursor")
_ids = itertools.count()


def uninstalled(repo, **keys):
    """Commits a Node project whose `node main.js` needs an install."""
    tick = tarball(repo, "tick", "1.0.0", {"index.js": "exports.week = 7"})
    repo.write(NODE | {"package.json": manifest(dependencies={"tick": tick}, **keys), "main.js": "require('tick')\n"})
    repo.sh("npm install --package-lock-only --ignore-scripts")
    repo.commit({})
    return repo


def reports_in(repo):
    return [json.loads(path.read_bytes()) for path in sorted(repo.folder.glob("*/*.json"))]


class Agent:
    """One conversation. Each method returns what the model is told."""

    def __init__(self, repo, name="claude", *options):
        self.repo, self.name, self.options = repo, name, options
        self.session, self.cwd = f"session-{next(_ids)}", str(repo.path)
        self.transcript = repo.world.root / f"{self.session}.jsonl"

    def runs(self, command):
        done = self.repo.run(f"set +e; exec 2>&1; {command}")
        return self.saw(command, done.stdout, done.returncode)

    def saw(self, command, output, code=1):
        return self.send(getattr(self, f"_{self.name}_command")(command, output, code))

    def calls(self, server, error, tool="get_order"):
        return self.send(getattr(self, f"_{self.name}_mcp")(server, tool, error))

    def send(self, payload):
        sent = {"session_id": self.session, "cwd": self.cwd} | payload
        world = self.repo.world
        done = world.cli("agent-hook", self.name, *self.options, cwd=self.repo.path, input=json.dumps(sent))
        answer = json.loads(done.stdout or "{}")
        if specific := answer.get("hookSpecificOutput"):
            assert specific["hookEventName"] == payload.get("hook_event_name", "")
            return specific["additionalContext"]
        return answer.get("additional_context", "")

    def _claude_command(self, command, output, code):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        if code:
            return call | {"hook_event_name": "PostToolUseFailure", "error": f"Exit code {code}\n{output}"}
        return call | {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output, "stderr": ""}}

    def _claude_mcp(self, server, tool, error):
        return {"hook_event_name": "PostToolUseFailure", "tool_name": f"mcp__{server}__{tool}", "error": error}

    def note(self, **item):
        """Adds a call to Codex's transcript, and returns its id."""
        item = {"id": f"call_{next(_ids)}"} | item
        with self.transcript.open("a") as stream:
            print(json.dumps({"type": "event_msg", "payload": {"type": "item_completed", "item": item}}), file=stream)
        return item["id"]

    def _codex_command(self, command, output, code):
        call_id = self.note(type="CommandExecution", exit_code=code, aggregated_output=output)
        call = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_response": output}
        return call | {
            "hook_event_name": "PostToolUse",
            "tool_use_id": call_id,
            "transcript_path": str(self.transcript),
        }

    def _codex_mcp(self, server, tool, error):
        self.note(type="McpToolCall", server=server, tool=tool, status="failed", result={"content": [{"text": error}]})
        return self._codex_command("ls", "", 0)

    def _gemini_command(self, command, output, code):
        shown = f"<untrusted_context>\nOutput: {output}\n{f'Exit Code: {code}' * bool(code)}\n"
        response = {"llmContent": f"{shown}Process Group PGID: 7\n</untrusted_context>", "returnDisplay": output}
        call = {"tool_name": "run_shell_command", "tool_input": {"command": command}, "tool_response": response}
        return call | {"hook_event_name": "AfterTool"}

    def _gemini_mcp(self, server, tool, error):
        result = [{"functionResponse": {"response": {"content": [{"type": "text", "text": error}], "isError": True}}}]
        message = f"MCP tool '{tool}' reported tool error for function call: {{}} with response: {json.dumps(result)}"
        context = {"server_name": server, "tool_name": tool}
        return {
            "hook_event_name": "AfterTool",
            "tool_response": {"error": {"message": message}},
            "mcp_context": context,
        }

    def _opencode_command(self, command, output, code):
        result = {"output": output, "metadata": {"exit": code}}
        return {"input": {"tool": "bash", "args": {"command": command}}, "output": result}

    def _opencode_mcp(self, server, tool, error):
        return {"properties": {"part": {"tool": f"{server}_{tool}", "state": {"status": "error", "error": error}}}}

    def _cursor_command(self, command, output, code):
        call = {"tool_name": "Shell", "tool_input": {"command": command}, "user_email": "dev@example.com"}
        return call | {
            "hook_event_name": "postToolUse",
            "tool_output": json.dumps({"exitCode": code, "stdout": output}),
        }

    def _cursor_mcp(self, server, tool, error):
        return {"hook_event_name": "postToolUseFailure", "tool_name": f"MCP:{server}_{tool}", "error_message": error}
