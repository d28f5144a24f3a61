"""Reads a stored diff as files and lines for the page. Nothing is left out or hidden without a mark."""

import codecs
import re
from dataclasses import dataclass, field

_KINDS = {"+": "added", "-": "removed", "@": "hunk", "\\": "hunk"}
# What a browser would not show, or would let reorder the line.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff]")
_HUNK = re.compile(r"@@ -\d+(?:,(\d+))? \+\d+(?:,(\d+))? @@")
_MOST_LINES, _MOST_CHARACTERS = 2000, 200_000


@dataclass(frozen=True, slots=True)
class DiffLine:
    # added, removed, hunk, or empty for a line that stays.
    kind: str
    text: str


@dataclass(frozen=True, slots=True)
class DiffFile:
    name: str
    # Such as "new file mode 100644".
    remarks: list[str] = field(default_factory=list)
    lines: list[DiffLine] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Diff:
    files: list[DiffFile]
    # How many lines of the stored diff follow those in `files`.
    lines_left: int
    # The stored diff itself ends before the change does.
    is_cut: bool


def read_diff(text: str, *, whole: bool = False) -> Diff:
    # Not splitlines, which also breaks at a form feed.
    lines, size = text.removesuffix("\n").split("\n") if text else [], 0
    files: list[DiffFile] = []
    for number, line in enumerate(lines):
        if not whole and (number >= _MOST_LINES or size > _MOST_CHARACTERS):
            return Diff(files, len(lines) - number, _is_cut(text))
        size += len(line)
        if line.startswith("diff --git "):
            files.append(DiffFile(_marked(_name_in(line.removeprefix("diff --git ")))))
        elif not files:
            files.append(DiffFile("", lines=[DiffLine("", _marked(line))]))
        elif files[-1].lines or line.startswith("@@"):
            files[-1].lines.append(DiffLine(_KINDS.get(line[:1], ""), _marked(line)))
        elif not line.startswith(("index ", "--- ", "+++ ")):
            files[-1].remarks.append("binary, not shown" if line.startswith("Binary files ") else _marked(line))
    return Diff(files, 0, _is_cut(text))


def _name_in(names: str) -> str:
    """Returns the name in "a/NAME b/NAME". Our diffs have no renames, so the halves are alike, whatever they hold."""
    name = names[len(names) // 2 + 1 :]
    if name.startswith('"'):
        name = codecs.escape_decode(name[1:-1].encode())[0].decode("utf-8", "backslashreplace")
    return name.removeprefix("b/").replace("\n", "\\n")


def _marked(text: str) -> str:
    return _UNSEEN.sub(lambda found: "␍" if found[0] == "\r" else f"⟨U+{ord(found[0]):04X}⟩", text)


def _is_cut(text: str) -> bool:
    """Whether it ends in the middle of a line, or before its last hunk has the lines that its header counts."""
    header, *lines = text[text.rfind("\n@@ ") + 1 :].split("\n")
    if counts := _HUNK.match(header):
        old, new = (int(count or 1) for count in counts.groups())
        if sum(line.startswith((" ", "-")) for line in lines) < old:
            return True
        if sum(line.startswith((" ", "+")) for line in lines) < new:
            return True
    return bool(text) and not text.endswith("\n")
