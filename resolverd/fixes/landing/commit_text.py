"""The name of a fix's branch, and the message of its commit."""

import os
import re
import textwrap
from collections.abc import Iterable

from resolverd.fixes.change import is_test_file
from resolverd.reports.headline import headline
from resolverd.reports.markdown import inert
from resolverd.util.text import one_line, printable

_LONGEST_NAME, _LONGEST_SUMMARY = 40, 3000


def branch_name(message: str, paths: Iterable[str], key: str) -> str:
    """Returns a name such as resolverd/till-type-error-total-is-undefined-1a2b3c4d: a changed file, then the error."""
    file = min(paths, key=is_test_file, default="")
    # Paths, positions and codes say nothing in a list of branches.
    error = re.sub(r"\S*[/\\]\S*|\S+:\d\S*|\S*\d\S*", " ", headline(message))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", f"{os.path.basename(file).partition('.')[0]} {error}")
    words = " ".join(dict.fromkeys(re.findall(r"[a-z0-9]+", spaced.lower().replace("'", ""))))
    name = textwrap.shorten(words, _LONGEST_NAME, placeholder="")[:_LONGEST_NAME] or "fix"
    return f"resolverd/{name.replace(' ', '-')}-{key[:8]}"


def subject_for(message: str) -> str:
    return f"Fix: {one_line(headline(message), 65)}"


def commit_message(subject: str, summary: str, key: str) -> str:
    """Both texts are scrubbed already."""
    body = (textwrap.fill(line, 72) for line in printable(summary[:_LONGEST_SUMMARY]).strip().splitlines())
    parts = (subject, "\n".join(body), f"Made for resolverd's report {key}.")
    return inert("\n\n".join(filter(None, parts))) + "\n"
