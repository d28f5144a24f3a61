"""Renders a report's Markdown copy: the reporter's text, with its status updated and resolverd's section added."""

import re

from resolverd.redact import redact
from resolverd.reports.report import Report
from resolverd.util.text import printable

_BEGIN, _END = "<!-- resolverd -->", "<!-- /resolverd -->"
_GENERATED = "<!-- resolverd wrote this page: the report came without one -->"
_STATUS = re.compile(
    r"^([ \t>|*_-]{0,9}(?:resolution[ _])?status[*_ \t]{0,9}[:|][*_` \t]{0,9})"
    r"(?:pending|in[ _-]?progress|resolved|failed)",
    re.IGNORECASE | re.MULTILINE,
)


def fenced(text: str) -> str:
    """Returns the text as a code block that nothing in the text can close."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence}text\n{printable(text).strip(chr(10))}\n{fence}"


def render(page: str, report: Report) -> str:
    """Returns the updated Markdown copy. `page` is its present text, or empty if there is none."""
    newline = "\r\n" if "\r\n" in page else "\n"
    body = _without_our_section(page) or f"{_GENERATED}\n# Error Report\n\n{fenced(redact(report.message))}"
    body = _STATUS.sub(rf"\g<1>{report.status}", body, count=1)
    notes = report.notes.replace(_BEGIN, "").replace(_END, "")
    section = [_BEGIN, "## Outcome", f"**Status:** {report.status}", *([fenced(redact(notes))] if notes else []), _END]
    return "\n\n".join([body, *section]).replace("\n", newline) + newline


def merge(archived: str, late: str) -> str:
    """Returns the text of both pages without a repeat: the late one may be the whole page again, or the rest of it."""
    first, second = _without_our_section(archived), _without_our_section(late)
    first_text, second_text = (_STATUS.sub(r"\1", text) for text in (first, second))
    if first.startswith(_GENERATED) or first_text in second_text:
        return late
    return archived if second_text in first_text else f"{first}\n\n{second}"


def _without_our_section(page: str) -> str:
    page = page.replace("\r\n", "\n")
    before, begin, rest = page.rpartition(f"\n{_BEGIN}\n")
    _, end, after = rest.partition(f"\n{_END}")
    return (f"{before.rstrip()}\n{after}" if begin and end else page).rstrip()


def inert(text: str) -> str:
    """Breaks up what GitHub would act on: a mention, an issue to close. No fence helps in a commit's message."""
    return re.sub(r"(?i)[@#](?=\w)|\bGH-(?=\d)|/(?:issues|pull)/(?=\d)|<!-(?=-)|/(?=resolverd\b)", "\\g<0>\u200b", text)
