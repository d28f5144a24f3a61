"""mypy: plain, --pretty and JSON."""

import contextlib
import json
import re

from resolverd.triage.model import Diagnostic, Tally
from resolverd.triage.tools.base import Found, Kind, Opening, Reader, Sign, Tool, number

_PLACE = r"(?::(?P<line>\d{1,9})(?::(?P<column>\d{1,9})(?::\d+:\d+)?)?)?"
_CODE = re.compile(r"\s\[([a-z][a-z-]+)\]$")


def _read(opening: Opening) -> Reader:
    found, text = opening.match, opening.match["message"]
    # --pretty wraps the message, and then shows the source, indented.
    wrapped: list[str] = []
    while not _CODE.search(text):
        line = yield
        if line.indent >= opening.line.indent + 4 or (_CODE.search(f" {line.text}") and not line.sign_of):
            text = " ".join([text, *wrapped, *([line.text] if line.indent <= opening.line.indent else [])])
            break
        if line.sign_of or not line.text or len(wrapped) > 10:
            break
        wrapped.append(line.text)
        line.is_stray = True
    message, code = (text[: coded.start()], coded[1]) if (coded := _CODE.search(text)) else (text, None)
    place = opening.file, number(found["line"]), number(found["column"])
    return [Diagnostic("mypy", message, *place, code, found["severity"])] if found["severity"] != "note" else []


def _json(opening: Opening) -> Found:
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        each = json.loads(opening.match[0])
        line, column = (int(each[key]) if each[key] >= 0 else None for key in ("line", "column"))
        code = str(each["code"]) if each["code"] else None
        if each["severity"] == "error":
            return [Diagnostic("mypy", str(each["message"]), str(each["file"]), line, column, code)]
    return []


def _tally(opening: Opening) -> Found:
    return [Tally("mypy", stopped_early="prevented further" in opening.line.text)]


TOOL = Tool(
    name="mypy",
    kind=Kind.TYPES,
    signs=(
        Sign(
            [r"\.pyi?:[\d:]{0,40} (?:error|warning|note): "],
            rf"(?:(?<=\.py)|(?<=\.pyi)){_PLACE}: (?P<severity>error|warning|note): (?P<message>.*)",
            _read,
            follows_path=True,
        ),
        Sign([r'\{"file": "'], r'\{"file": ".*"severity".*', _json, whole_line=True),
        Sign([r"Found \d+ errors? in "], r"Found \d+ errors? in \d+ files? \((?:checked|errors)", _tally),
    ),
    front_page="https://mypy.readthedocs.io/",
    page_of=lambda code: (
        f"https://mypy.readthedocs.io/en/stable/_refs.html#code-{code}" if re.fullmatch(r"[a-z-]+", code) else None
    ),
    check="mypy .",
)
