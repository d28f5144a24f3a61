"""mypy: plain, --pretty and JSON."""

import contextlib
import itertools
import json
import re

from resolverd.triage.model import Diagnostic, Totals
from resolverd.triage.tools.base import Found, Hit, Reader, Tool, ToolKind, Trigger, number

_PLACE = r"(?::(?P<line>\d{1,9})(?::(?P<column>\d{1,9})(?::\d+:\d+)?)?)?"
_CODE = re.compile(r"\s\[([a-z][a-z-]+)\]$")


def _read(hit: Hit) -> Reader:
    found, text = hit.match, hit.match["message"]
    # argparse refuses a script's arguments in the same form.
    if not found["line"] and any(line.text.startswith("usage: ") for line in itertools.islice(hit.earlier(), 30)):
        return []
    # --pretty wraps the message, and then shows the source, indented.
    wrapped: list[str] = []
    while not _CODE.search(text):
        line = yield
        if line.indent >= hit.line.indent + 4 or (_CODE.search(f" {line.text}") and not line.tool):
            text = " ".join([text, *wrapped, *([line.text] if line.indent <= hit.line.indent else [])])
            break
        if line.tool or not line.text or len(wrapped) > 10:
            break
        wrapped.append(line.text)
        line.is_stray = True
    message, code = (text[: coded.start()], coded[1]) if (coded := _CODE.search(text)) else (text, None)
    place = hit.file, number(found["line"]), number(found["column"])
    return [Diagnostic("mypy", message, *place, code, found["severity"])] if found["severity"] != "note" else []


def _json(hit: Hit) -> Found:
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        each = json.loads(hit.match[0])
        line, column = (int(each[key]) if each[key] >= 0 else None for key in ("line", "column"))
        code = str(each["code"]) if each["code"] else None
        if each["severity"] == "error":
            return [Diagnostic("mypy", str(each["message"]), str(each["file"]), line, column, code)]
    return []


def _totals(hit: Hit) -> Found:
    return [Totals("mypy", stopped_early="prevented further" in hit.line.text)]


TOOL = Tool(
    name="mypy",
    kind=ToolKind.TYPES,
    triggers=(
        Trigger(
            [r"\.pyi?:[\d:]{0,40} (?:error|warning|note): "],
            rf"(?:(?<=\.py)|(?<=\.pyi)){_PLACE}: (?P<severity>error|warning|note): (?P<message>.*)",
            _read,
            follows_path=True,
        ),
        Trigger([r'\{"file": "'], r'\{"file": ".*"severity".*', _json, whole_line=True),
        Trigger([r"Found \d+ errors? in "], r"Found \d+ errors? in \d+ files? \((?:checked|errors)", _totals),
    ),
    front_page="https://mypy.readthedocs.io/",
    page_of=lambda code: (
        f"https://mypy.readthedocs.io/en/stable/_refs.html#code-{code}" if re.fullmatch(r"[a-z-]+", code) else None
    ),
    check="mypy .",
)
