"""Which sibling an error belongs to, from its text."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from resolverd.reporter.draft import Draft

MCP_TOOL = re.compile(r"(?<![A-Za-z0-9])mcp_[\w-]{1,200}")


def detect(
    draft: Draft, source: Path, siblings: Mapping[str, Path], mapping: Mapping[str, str | None]
) -> tuple[str, str] | None:
    """A sibling's name, and what shows it. A mapped name may be of no sibling."""
    mapped = {_alike(server).removeprefix("mcp_").strip("_"): repo for server, repo in mapping.items() if repo}
    named = {_alike(name): name for name in siblings}
    for text in (draft.command or "", *draft.modules, draft.message[:20_000]):
        for tool in MCP_TOOL.findall(text)[:20]:
            for server in _servers(tool):
                if name := mapped.get(server) or named.get(server):
                    return name, f"the MCP tool {tool}"
    text = f"{draft.trace[:200_000]}\n{draft.message[:20_000]}".replace("\\", "/")
    # The innermost frame is the first in most languages, and the last in Python.
    choose = max if "most recent call last" in text else min
    mentions = [(at, name) for name, path in siblings.items() if path != source for at in _mentions(name, path, text)]
    return (choose(mentions)[1], "a path in the trace") if mentions else None


def _servers(tool: str) -> list[str]:
    """In mcp_google_calendar_list nothing shows where the server's name ends, so the longest is tried first."""
    if tool.startswith("mcp__"):
        return [_alike(tool[5:].partition("__")[0])]
    words = _alike(tool[4:]).split("_")
    return ["_".join(words[:count]) for count in range(len(words), 0, -1)]


def _alike(name: str) -> str:
    return name.strip().lower().replace("-", "_")


def _mentions(name: str, path: Path, text: str) -> Iterator[int]:
    home = os.path.expanduser("~/")
    for form in (f"{path}/", f"../{name}/", f"~/{str(path).removeprefix(home)}/"):
        if form in text:
            yield from (text.find(form), text.rfind(form))
