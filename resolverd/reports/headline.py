"""Picks the line of an error's message, or of a command's output, that says what the error is."""

from collections.abc import Sequence

from resolverd.util.text import compiled, printable

# Tools put the cause at one end or the other of a long log.
_EACH_END = 8000
_PYTHON_FRAME = r'[\s|]*File "[^"]*", line \d+'
_OTHER_FRAME = r"\s+at \S.*(?::\d+\)?|\))(?: \{)?$"
_RAISED = r"(?:Uncaught |Exception in thread \S+ )?[\w.$]*(?:Error|Exception)\b(?: \[\w+\])?(?::|$)"
_COMPLAINT = r"(?i)\b(?:error|fatal|panic(?:ked)?|failed|exception)\b|\w(?:error|exception):|\bERR!"


def headline(text: str, *, from_end: bool = False) -> str:
    """Returns a traceback's error, else the first line. In a command's output, `from_end`, it is the last complaint."""
    ends = text if len(text) <= 2 * _EACH_END else f"{text[:_EACH_END]}\n{text[-_EACH_END:]}"
    rows = [row for row in printable(ends).splitlines() if row.strip()]
    if raised := _python_error(rows) or _thrown_error(rows):
        return raised.strip(" |")
    if from_end:
        rows = list(filter(compiled(_COMPLAINT).search, rows)) or rows
        return rows[-1].strip() if rows else ""
    # A line that ends in a colon only introduces the next.
    return " ".join(row.strip() for row in rows[: 2 if rows and rows[0].rstrip().endswith(":") else 1])


def _python_error(rows: Sequence[str]) -> str:
    """Python prints the exception after the last frame, and less indented than it."""
    last = next((at for at in reversed(range(len(rows))) if compiled(_PYTHON_FRAME).match(rows[at])), None)
    if last is None:
        is_traceback = len(rows) > 1 and rows[0].lstrip().startswith("Traceback (most recent")
        return rows[-1] if is_traceback else ""
    return next((row for row in rows[last + 1 :] if _depth(row) < max(_depth(rows[last]), 1)), "")


def _thrown_error(rows: Sequence[str]) -> str:
    """Node and Java print the exception before the frames. Node puts the file and its source above that."""
    first = next((at for at, row in enumerate(rows) if compiled(_OTHER_FRAME).match(row)), 0)
    return next((row for row in rows[:first] if compiled(_RAISED).match(row.lstrip())), "")


def _depth(row: str) -> int:
    return len(row) - len(row.lstrip(" \t|"))
