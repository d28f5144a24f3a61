"""A report's details as `show` prints them."""

import sys
import textwrap
from typing import Any

from resolverd.cli import output
from resolverd.operations.details import proof_in_words, sandboxes_in_words
from resolverd.reports.report import short_key
from resolverd.util.text import one_line

_LINKS = {"duplicate_of": "same as", "regression_of": "recurs", "regressed_by": "regressed"}
_LABELS = {"error_id": "id", "resolution_status": "status", "timestamp": "filed", **_LINKS}
_FACTS = ("key", "error_id", "resolution_status", "reason", "playbook", "proof", "severity", "category", "timestamp")
_TAKEN_BACK = " (taken back: this fix is no longer in the checkout)"


def report_text(details: dict[str, Any]) -> str:
    mark = _TAKEN_BACK if details["is_taken_back"] else ""
    proof, diff = f"Proof{mark}", f"Diff{mark}"
    sections = {
        "Doubts": "\n".join(f"- {each}" for each in details["doubts"]),
        "Error": details["error_message"],
        "Trace": details["stack_trace"],
        "Notes for the reporter": details["resolution_notes"],
        "Reporter's notes": details["reporter_notes"],
        "Timeline": "\n".join(f"{each['at']}  {each['what']}" for each in details["timeline"]),
        proof: proof_in_words(details),
        diff: details["diff"] or "",
        "Logs": f"resolverd logs {short_key(details['key'])}" if details["attempts"] else "",
    }
    lines = [*_advice(details), "", *_facts(details)]
    for title, text in sections.items():
        if not text.strip():
            continue
        lines += ["", title]
        if title not in ("Trace", diff) and sys.stdout.isatty():
            lines += [output.wrapped(line, " " * (2 + len(line) - len(line.lstrip()))) for line in text.splitlines()]
        else:
            lines.append(textwrap.indent(text.strip("\n"), "  "))
    return "\n".join(lines)


def _advice(details: dict[str, Any]) -> list[str]:
    advice = details["advice"]
    parts = {"Why:  ": advice["why"], "Next: ": advice["next_step"]}
    title = output.wrapped(f"{advice['state'].capitalize()}: {details['headline']}", "")
    return [title, *(output.wrapped(text, label) for label, text in parts.items() if text)]


def _facts(details: dict[str, Any]) -> list[str]:
    shown = {key: details[key] for key in _FACTS}
    shown |= {key: short_key(details[key]) for key in ("key", *_LINKS) if details[key]}
    shown |= {"repo": details["worktree_of"] or details["repo"], "worktree": details["worktree_of"] and details["repo"]}
    shown |= {"worker": details["worker"], "sandbox": sandboxes_in_words(details), "file": details["file"]}
    return [f"{_LABELS.get(key, key):<9} {one_line(value, 500)}" for key, value in shown.items() if value]
