"""Reads each agent's payload, and writes the answer that it takes."""

import json
import os
import re
from collections.abc import Callable, Iterator

from resolverd.agent_hooks import codex_transcript
from resolverd.agent_hooks.calls import Call, CommandCall, FailedMcpCall
from resolverd.agent_hooks.command_line import start_of
from resolverd.agent_hooks.loose_json import at, list_at, number_at, parsed, text_at

Payload = dict[str, object]

# Its own tools that are named as those of MCP servers are.
_OPENCODE_TOOLS = ("apply_patch", "plan_enter", "plan_exit")


def conversation_of(payload: Payload) -> str:
    places = (("session_id",), ("conversation_id",), ("input", "sessionID"), ("properties", "sessionID"))
    return next(filter(None, (text_at(payload, *keys) for keys in places)), "")


def reaches_model(payload: Payload) -> bool:
    """Whether what a hook says to this is passed on. Gemini drops it after a tool's error."""
    is_geminis_error = "mcp_context" in payload and at(payload, "tool_response", "error")
    return payload.get("hook_event_name") not in ("Stop", "postToolUseFailure") and not is_geminis_error


def answer(agent: str, payload: Payload, words: str) -> str:
    event = text_at(payload, "hook_event_name")
    if agent == "cursor":
        return json.dumps({"additional_context": words})
    # Codex takes an answer of this form to Stop for an error.
    if event == "Stop":
        return ""
    return json.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": words}})


def _claude(payload: Payload) -> Iterator[Call]:
    tool, line, cwd = text_at(payload, "tool_name"), text_at(payload, "tool_input", "command"), _cwd(payload)
    error, response = text_at(payload, "error"), payload.get("tool_response")
    if payload.get("is_interrupt"):
        return
    if tool.startswith("mcp__") and error:
        yield FailedMcpCall(tool, error, cwd)
    elif tool == "Bash" and (failed := re.match(r"Exit code (\d+)\n?", error)):
        yield CommandCall(line, cwd, error[failed.end() :], int(failed[1]))
    # A command that goes on in the background, or whose exit code has a meaning, arrives as a success too.
    elif tool == "Bash" and response and not any(at(response, key) for key in ("interrupted", "backgroundTaskId")):
        code = 1 if at(response, "exitMeaning") or at(response, "returnCodeInterpretation") else 0
        # After a success it gives the folder that the line ended in, unless it has moved the shell back from there.
        start = cwd if "cwd was reset" in text_at(response, "stderr") else start_of(line, cwd)
        yield CommandCall(line, start, _both_streams(response), code)


def _codex(payload: Payload) -> Iterator[Call]:
    cwd, transcript = _cwd(payload), codex_transcript.read_end(text_at(payload, "transcript_path"))
    # No hook follows a failed MCP call, so each later one looks for those.
    for item in codex_transcript.failed_mcp_calls(transcript):
        # An error with no cause is Codex's own, such as that the user did not allow the call.
        error = text_at(item, "error", "message").partition("Caused by:")[2].strip() or _mcp_text(at(item, "result"))
        yield FailedMcpCall(f"mcp__{at(item, 'server')}__{at(item, 'tool')}", error, cwd, text_at(item, "id"))
    if payload.get("tool_name") == "Bash":
        own = codex_transcript.completed_call(transcript, text_at(payload, "tool_use_id"))
        # The payload has the session's folder, whichever the command was given.
        folder = codex_transcript.path_of(text_at(own, "cwd"))
        line, output = text_at(payload, "tool_input", "command"), text_at(payload, "tool_response")
        yield CommandCall(line, _within(cwd, folder), output, number_at(own, "exit_code"))


def _gemini(payload: Payload) -> Iterator[Call]:
    cwd, response, given = _cwd(payload), payload.get("tool_response"), payload.get("tool_input")
    if (server := payload.get("mcp_context")) and at(response, "error"):
        error = text_at(response, "error", "message")
        parts = list_at(parsed(error.rpartition(" with response: ")[2]))
        result = at(next(iter(parts), None), "functionResponse", "response")
        tool = f"mcp__{at(server, 'server_name')}__{at(server, 'tool_name')}"
        command = [text_at(server, "command"), *map(str, list_at(server, "args"))]
        yield FailedMcpCall(tool, _mcp_text(result) or error, cwd, server_command=command)
    elif payload.get("tool_name") == "run_shell_command" and not at(response, "error"):
        shown = text_at(response, "llmContent")
        # Only a command that has ended has these last lines.
        footer = dict(re.findall(r"(?m)^(Exit Code|Signal|Process Group PGID): (\w+)$", shown[-200:]))
        if footer and "Signal" not in footer and not at(given, "is_background"):
            folder, output = _within(cwd, text_at(given, "dir_path")), text_at(response, "returnDisplay") or shown
            yield CommandCall(text_at(given, "command"), folder, output, int(footer.get("Exit Code", 0)))


def _opencode(payload: Payload) -> Iterator[Call]:
    cwd, part, given = _cwd(payload), at(payload, "properties", "part"), at(payload, "input", "args")
    tool = text_at(part, "tool")
    if at(part, "state", "status") == "error" and "_" in tool and tool not in _OPENCODE_TOOLS:
        yield FailedMcpCall(f"mcp_{tool}", text_at(part, "state", "error"), cwd)
    # A command that was stopped has no exit code.
    elif (
        at(payload, "input", "tool") == "bash"
        and (code := number_at(payload, "output", "metadata", "exit")) is not None
    ):
        folder = _within(cwd, text_at(given, "workdir"))
        yield CommandCall(text_at(given, "command"), folder, text_at(payload, "output", "output"), code)


def _cursor(payload: Payload) -> Iterator[Call]:
    tool, given, result = text_at(payload, "tool_name"), parsed(payload.get("tool_input")), payload.get("tool_output")
    error, result, cwd = text_at(payload, "error_message"), parsed(result), _cwd(payload)
    if payload.get("is_interrupt") or payload.get("failure_type") in ("timeout", "permission_denied"):
        return
    if tool.startswith("MCP:") and (error or at(result, "isError")):
        yield FailedMcpCall(f"mcp_{tool.removeprefix('MCP:')}", error or _mcp_text(result), cwd)
    elif tool == "Shell":
        output = error or text_at(result, "output") or _both_streams(result)
        folder = _within(cwd, text_at(given, "working_directory") or text_at(given, "cwd"))
        yield CommandCall(text_at(given, "command"), folder, output, 1 if error else number_at(result, "exitCode"))


READERS: dict[str, Callable[[Payload], Iterator[Call]]] = {
    "claude": _claude,
    "codex": _codex,
    "gemini": _gemini,
    "opencode": _opencode,
    "cursor": _cursor,
}


def _cwd(payload: Payload) -> str:
    return text_at(payload, "cwd") or str(next(iter(list_at(payload, "workspace_roots")), "")) or os.getcwd()


def _within(cwd: str, folder: str) -> str:
    return path if folder and os.path.isdir(path := os.path.join(cwd, folder)) else cwd


def _both_streams(result: object) -> str:
    return "\n".join(filter(None, (text_at(result, "stdout"), text_at(result, "stderr"))))


def _mcp_text(result: object) -> str:
    texts = (text_at(part, "text") for part in list_at(result, "content"))
    return text_at(result, "error", "message") or "\n".join(filter(None, texts))
