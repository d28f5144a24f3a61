"""Reads what Codex leaves out of its payloads: exit codes, and MCP calls that failed. The format is private to it."""

import contextlib
import json
import os
from collections.abc import Iterator

from resolverd.agent_hooks.loose_json import at, parsed

_END_BYTES = 1 << 20


def read_end(file: str) -> bytes:
    if not os.path.isfile(file):
        return b""
    with contextlib.suppress(OSError), open(file, "rb") as stream:
        stream.seek(max(os.fstat(stream.fileno()).st_size - _END_BYTES, 0))
        return stream.read()
    return b""


def completed_call(transcript: bytes, call_id: str) -> object:
    items = _items_with(transcript, json.dumps(call_id).encode()) if call_id else iter(())
    return next((item for item in items if at(item, "id") == call_id), None)


def failed_mcp_calls(transcript: bytes) -> list[object]:
    items = _items_with(transcript, b'"McpToolCall"', b'"failed"')
    return [item for item in items if at(item, "type") == "McpToolCall" and at(item, "status") == "failed"][::-1]


def path_of(url: str) -> str:
    path = url.removeprefix("file://")
    if "%" not in path:
        return path
    from urllib.parse import unquote  # It takes as long as the rest of the hook.

    return unquote(path)


def _items_with(transcript: bytes, first: bytes, second: bytes = b"") -> Iterator[object]:
    """Yields the completed items whose lines hold both texts, newest first. No other line is parsed."""
    end = len(transcript)
    while (found := transcript.rfind(first, 0, end)) >= 0:
        end = transcript.rfind(b"\n", 0, found) + 1
        stop = transcript.find(b"\n", found)
        line = transcript[end : stop if stop >= 0 else None]
        if second in line and at(payload := at(parsed(line), "payload"), "type") == "item_completed":
            yield at(payload, "item")
