"""Fills the templates, for every view."""

import re
import time
from typing import Any

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from resolverd.operations.check_output import shortened
from resolverd.redact import redact
from resolverd.reports.report import short_key
from resolverd.util.text import one_line, plural, printable
from resolverd.util.times import format_span, format_time
from resolverd.web.buttons import WORDS


def _as_text(value: object) -> object:
    """Remove what could reorder or hide text, and what UTF-8 cannot carry. Autoescaping stops only markup."""
    return printable(value) if type(value) is str else value


def _as_sentence(text: str) -> str:
    """A message as the command line prints it, with a capital and a full stop. A name keeps its case."""
    first = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first.isalpha() and first != "resolverd" else text
    return text if text.endswith((".", "…", "?", "!")) or not text else f"{text}."


def _with_code(text: str, key: str = "") -> Markup:
    """Sets what is between backticks as code. A command that decides the report with that key is its button here."""
    if key:
        command = rf"`resolverd ({'|'.join(WORDS)}) {short_key(key)}(?: --reason TEXT)?`"
        text = re.sub(command, lambda found: found[1].capitalize(), text)
    parts = re.split(r"`([^`\n]+)`", printable(text))
    return Markup().join(Markup("<code>{}</code>").format(each) if at % 2 else each for at, each in enumerate(parts))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("resolverd.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    finalize=_as_text,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "headline": lambda text: one_line(redact(text), 240),
    "span": format_span,
    "ago": lambda moment: "just now" if (age := time.time() - moment) < 120 else f"{format_span(age)} ago",
    "iso": format_time,
    "plural": plural,
    "sentence": _as_sentence,
    "with_code": _with_code,
    "shortened": shortened,
    "thousands": "{:,}".format,
}
_TEMPLATES.globals["WORDS"] = WORDS


def render(template: str, status: int = 200, **facts: Any) -> Response:
    return HTMLResponse(_TEMPLATES.get_template(template).render(facts), status)


def is_for_a_person(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def is_refresh(request: Request) -> bool:
    """Whether live.js asks, for a page that is open already."""
    return "x-refresh" in request.headers
