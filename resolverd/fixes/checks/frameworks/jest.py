"""Puts jest's JSON into the form that our own reporters for Node write."""

import re
from collections.abc import Iterator
from typing import Any

from resolverd.util.text import without_escapes


def entries(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for suite in report["testResults"]:
        cases = suite["assertionResults"]
        for case in cases:
            messages = zip(case.get("failureMessages") or (), _details(case), strict=False)
            yield {
                "file": suite["name"],
                "titles": [*case["ancestorTitles"], case["title"]],
                "status": case["status"] if case["status"] in ("passed", "failed") else "skipped",
                "error": "\n".join(_named(message, details) for message, details in messages),
            }
        if suite["status"] == "failed" and all(case["status"] != "failed" for case in cases):
            error = without_escapes(suite["message"]).replace("● Test suite failed to run", "")
            # Advice on setting jest up comes before the details of a syntax error.
            error = error.rpartition("\n    Details:\n")[2]
            error = re.sub(r"^ {4}", "", error, flags=re.MULTILINE)
            yield {"file": suite["name"], "titles": [], "status": "failed", "error": error, "is_load_error": not cases}


def _details(case: dict[str, Any]) -> list[Any]:
    return case.get("failureDetails") or [None] * len(case.get("failureMessages") or ())


def _named(message: str, details: Any) -> str:
    """jest's own assertions throw a plain Error."""
    message = without_escapes(message)
    is_assertion = isinstance(details, dict) and "matcherResult" in details
    if is_assertion or re.match(r"(?:Error: )?(?:expect|assert)[.(]", message):
        return f"AssertionError: {message.removeprefix('Error: ')}"
    return message
