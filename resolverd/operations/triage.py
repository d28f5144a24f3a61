"""Triages a log on disk: reads it, quotes the source around its errors, and gives the result as data."""

import contextlib
import functools
import os
import sys
from pathlib import Path
from typing import IO, Any

from resolverd.errors import UsageError, explain
from resolverd.redact import redact
from resolverd.redact.stream import LineRedactor
from resolverd.triage import advice
from resolverd.triage.analyse import Analysis, Group, LogStatus, analyse, by_code, by_module
from resolverd.triage.model import Diagnostic
from resolverd.triage.parse import parse
from resolverd.triage.paths import is_absolute, normal
from resolverd.triage.source import BinaryError, read_pieces
from resolverd.util.text import decode

_MAX_SOURCE_BYTES = 2 << 20
_NODE_INSTALLS = {"pnpm-lock.yaml": "pnpm install", "yarn.lock": "yarn install", "bun.lock": "bun install"}
_PYTHON_INSTALLS = {
    "uv.lock": "uv sync",
    "poetry.lock": "poetry install",
    "requirements.txt": "python -m pip install -r requirements.txt",
}
# A large log says the same few things many times.
_redacted = functools.lru_cache(maxsize=4096)(redact)


def absolute_root(root: str) -> str:
    """Makes the root absolute. It need not exist or be a path of this system, as the log may be from another."""
    return root if is_absolute(normal(root)) else os.path.abspath(os.path.expanduser(root))


def triage_file(log: str, root: str) -> Analysis:
    """Triages the log at that path, or standard input for `-`."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if log == "-" else open(log, "rb") as stream:
            return triage_stream(stream, root)
    except IsADirectoryError:
        raise UsageError(f"{log} is a folder; name a log file in it") from None
    except OSError as error:
        raise UsageError(explain(error, log)) from None


def triage_stream(stream: IO[bytes], root: str) -> Analysis:
    try:
        return analyse(parse(read_pieces(stream), root, os.path.realpath(root)))
    except BinaryError:
        return Analysis(LogStatus.BINARY, (), (), 0, False, ())


def project_at(root: str) -> advice.ProjectInfo:
    node, python = (
        next((command for name, command in installs.items() if os.path.isfile(f"{root}/{name}")), None)
        for installs in (_NODE_INSTALLS, _PYTHON_INSTALLS)
    )
    return advice.ProjectInfo(node or "npm install", python, functools.partial(_source_around, root))


def _source_around(root: str, diagnostic: Diagnostic) -> list[str]:
    # A log can name any file, so only those really inside the root are read, and no key or hidden one such as .env.
    if not diagnostic.path or not diagnostic.line or not os.path.isabs(root):
        return []
    with contextlib.suppress(OSError, ValueError):
        top = Path(os.path.realpath(root))
        file = Path(os.path.realpath(top / diagnostic.path))
        is_hidden = any(part.startswith(".") for part in file.relative_to(top).parts) or file.suffix in (".pem", ".key")
        if not is_hidden and file.is_file() and file.stat().st_size <= _MAX_SOURCE_BYTES:
            lines = decode(file.read_bytes()).replace("\r\n", "\n").removesuffix("\n").split("\n")
            return _excerpt(lines, diagnostic.line)
    return []


def _excerpt(lines: list[str], marked: int) -> list[str]:
    if not 1 <= marked <= len(lines):  # The file has changed since the log was written.
        return []
    # A secret's name may be above the excerpt.
    redactor, numbers = LineRedactor(), range(max(marked - 8, 1), min(marked + 2, len(lines)) + 1)
    clean = {at: redactor.redact(lines[at - 1][:1000].replace("\r", "") + "\n").rstrip("\n") for at in numbers}
    return [f"{'>' if at == marked else ' '} {at:4} | {clean[at][:160]}" for at in numbers if at >= marked - 2]


def as_data(analysis: Analysis, project: advice.ProjectInfo) -> dict[str, Any]:
    """The analysis as JSON data. `groups` and `diagnostics` are iterators, since they can be long."""
    places = {id(each): index for index, each in enumerate(analysis.diagnostics)}
    return {
        "status": analysis.status,
        "errors": analysis.errors,
        "warnings": len(analysis.diagnostics) - analysis.errors,
        "left_out": analysis.left_out,
        "tools": analysis.tools,
        "by_code": dict(by_code(analysis.diagnostics).most_common()),
        "by_module": dict(by_module(analysis.diagnostics).most_common()),
        "raw_excerpt": redact("\n".join(analysis.raw_excerpt)) or None,
        "groups": (_group(each, project, places) for each in analysis.groups),
        "diagnostics": map(_diagnostic, analysis.diagnostics),
    }


def _diagnostic(each: Diagnostic) -> dict[str, Any]:
    return {
        "file": each.file,
        "line": each.line,
        "column": each.column,
        "code": each.code,
        "severity": each.severity,
        "message": _redacted(each.message),
        "tool": each.tool,
        "test": each.test and _redacted(each.test),
        "fixable": each.fixable,
        "dir": each.dir or None,
        "path": each.path,
    }


def _group(group: Group, project: advice.ProjectInfo, places: dict[int, int]) -> dict[str, Any]:
    title = _redacted(advice.title(group, str))
    return {
        "title": title,
        "rank": group.rank,
        "count": len(group.members),
        "tool": group.first.tool,
        "code": group.first.code,
        "pattern": _redacted(group.pattern),
        "blocks_build": group.blocks_build,
        "root_cause": title if group.cause else None,
        "knock_on": len(group.knock_on),
        "fixable": group.fixable,
        "docs": group.docs,
        "next_step": advice.step(group),
        "config": advice.config_suggestion(group) or None,
        "command": advice.command(group, project),
        "modules": dict(by_module(group.members)),
        "diagnostics": [places[id(each)] for each in group.members],
    }
