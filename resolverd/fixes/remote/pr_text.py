"""The text that we write on GitHub. A report's or a fixer's words cannot mention a person or close an issue."""

import re
from collections.abc import Sequence

from resolverd.redact import scrub_and_cut
from resolverd.reports.markdown import fenced, inert
from resolverd.util.text import one_line

# Each of our comments begins with one of these, and no comment that does is taken for a request.
MARK = "<!-- resolverd:"
STATUS_MARK = f"{MARK}status -->"
ACCESS_IS_HIDDEN = (
    "The last request was not taken up: GitHub does not tell resolverd's token who has write access. "
    "Give the token's user write access to this repository, then comment again."
)
_LONGEST_PART = 6000
_REQUEST = re.compile(r"[ \t]{0,3}/resolverd(?:[ \t]+|$)")


def safe_block(text: str) -> str:
    """Returns untrusted text scrubbed and fenced, with whatever GitHub would act on broken up."""
    return fenced(inert(scrub_and_cut(text, _LONGEST_PART)))


def title(message: str) -> str:
    """Returns a title for a pull request or a commit, where nothing can be fenced."""
    words = re.sub(r"(?i)[^\w .,:'()=!+-]|(?<=\bGH)-", " ", scrub_and_cut(message.strip(), 2000).partition("\n")[0])
    return f"Fix: {one_line(words, 65) or 'a reported error'}"


def pull_body(
    *, error: str, cause: str, proof: str, how: str, doubts: Sequence[str], cost: str, is_steerable: bool
) -> str:
    parts = [
        "resolverd made this change for an error that a coding agent reported.",
        f"## Error\n\n{safe_block(error)}",
        f"## Cause\n\nAs the fixer tells it:\n\n{safe_block(cause or 'Nothing was said.')}",
        f"## Proof\n\n`{proof}`, on this branch's base:\n\n{safe_block(how)}",
        "## Doubts\n\n" + safe_block("\n".join(doubts)) if doubts else "",
        f"## Cost\n\n{cost or 'Nothing: a recipe made it'}.",
        "With write access, comment `/resolverd` and what to change for another round." if is_steerable else "",
        "Closing this without merging tells resolverd not to try this error again.",
    ]
    return "\n\n".join(filter(None, parts))


def acknowledgement_mark(request_id: str) -> str:
    return f"{MARK}ack {request_id} -->"


def request_in(comment: str) -> str | None:
    """Returns all that follows a line's opening `/resolverd`, unless that is in a code block."""
    lines, fence = comment.replace("\r\n", "\n").split("\n"), ""
    for number, line in enumerate(() if comment.startswith(MARK) else lines):
        if marks := re.match(r" {0,3}(`{3,}|~{3,})", line):
            fence = "" if fence and marks[1].startswith(fence) else fence or marks[1]
        elif not fence and (opening := _REQUEST.match(line)):
            return "\n".join([line[opening.end() :], *lines[number + 1 :]]).strip() or None
    return None
