"""A report as `show` prints it."""

import sys
from textwrap import indent
from typing import Any

from resolverd.cli.output import wrapped
from resolverd.operations.details import proof_in_words
from resolverd.util.text import one_line

_LINKS = {"duplicate_of": "same as", "regression_of": "recurs", "regressed_by": "regressed"}


def page_of(details: dict[str, Any]) -> str:
    labels = {"error_id": "id", "resolution_status": "status", "timestamp": "filed", **_LINKS}
    facts = ("error_id", "key", "resolution_status", "reason", "playbook", "proof", "severity", "category", "timestamp")
    lines = [
        f"{labels.get(key, key):<9} {one_line(details[key], 500)}" for key in (*facts, *_LINKS, "file") if details[key]
    ]
    sections = {
        "Error": details["error_message"],
        "Trace": details["stack_trace"],
        "Notes": details["resolution_notes"],
        "Reporter's notes": details["reporter_notes"],
        "Timeline": "\n".join(f"{each['at']}  {each['what']}" for each in details["timeline"]),
        "Proof": proof_in_words(details),
        "Diff": details["diff"] or "",
        "Logs": f"resolverd logs {details['key'][:8]}" if details["attempts"] else "",
    }
    for title, text in sections.items():
        if text.strip():
            prose = title not in ("Trace", "Diff") and sys.stdout.isatty()
            body = (
                [wrapped(line, "  " + " " * (len(line) - len(line.lstrip()))) for line in text.splitlines()]
                if prose
                else []
            )
            lines += ["", title, *(body or [indent(text.strip("\n"), "  ")])]
    return "\n".join(lines)
