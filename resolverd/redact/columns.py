"""Finds the secrets in a column that a name heads: of CSV, of a printed table, or of SQL's INSERT."""

import re
from collections.abc import Iterator

from resolverd.redact.names import Name
from resolverd.redact.values import REACH, Shape, Span, has_shape
from resolverd.util.text import compiled

_DELIMITERS = (r"[|\u2502\u2503]", r"\t", ",", ";", r"(?<=\S) {2,}+")
_HEADING = r"""[ "'`]*+(?:[A-Za-z_#(][A-Za-z_. ()-]{0,40}+\d?)?[ "'`]*+"""
_RULE = r"[-+=|: \u2500-\u257f]+"
_INSERT = r"(?i)[\w\s,`\"\[\]]{0,300}+\)\s{0,40}VALUES\s{0,40}(?=\()"
_SQL_STRING = r"'(?:[^'\n]|''){0,999}+'"
_SQL_ROW = rf"[\s,]{{0,40}}\(((?:{_SQL_STRING}|\([^()]{{0,200}}\)|[^()']){{1,999}}+)\)"


def find_in_column(text: str, name: Name) -> Iterator[Span]:
    if name.needs > Shape.MIXED:
        return
    before = text[max(name.start - 300, 0) : name.start]
    if (insert := compiled(_INSERT).match(text, name.end)) and "(" in before:
        yield from _inserted(text, name, insert.end(), column=before.rpartition("(")[2].count(","))
    earlier, _, left = before.rpartition("\n")
    right, newline, _ = text[name.end : name.end + 300].partition("\n")
    header = left + name.text + right
    for delimiter in _DELIMITERS if newline else ():
        if len(cells := compiled(delimiter).split(header.rstrip())) < 2:
            continue
        column = len(compiled(delimiter).findall(left))
        # Under a like row, it is no header: the table lists names downwards.
        is_first = len(compiled(delimiter).split(earlier.rpartition("\n")[2].rstrip())) != len(cells)
        is_its_cell = column < len(cells) and cells[column].strip(" \"'`") == name.text
        # A log may put a time before every line.
        headings = [cells[0].rpartition(" ")[2], *cells[1:]]
        if is_first and is_its_cell and all(map(compiled(_HEADING).fullmatch, headings)):
            # Code and aligned prose can look like a table.
            is_doubtful = not left.strip(" |\"'") or ", " in header or delimiter is _DELIMITERS[-1]
            name = name._replace(needs=Shape.MIXED) if is_doubtful else name
            yield from _rows(text, name, name.end + len(right) + 1, delimiter, column, len(cells))
            return


def _rows(text: str, name: Name, at: int, delimiter: str, column: int, width: int) -> Iterator[Span]:
    for line in compiled(r"[^\n]++\n?|\n").finditer(text, at):
        row = line[0].rstrip("\r\n ")
        if compiled(_RULE).fullmatch(row):
            continue
        # A delimiter in quotes is part of its cell.
        cuts = [cut for cut in compiled(rf'"[^"]{{0,{REACH}}}+"|({delimiter})').finditer(row) if cut[1]]
        if len(cuts) + 1 != width:
            return
        start, end = cuts[column - 1].end() if column else 0, cuts[column].start() if column < len(cuts) else len(row)
        yield _cell(row[start:end], line.start() + start, name)


def _inserted(text: str, name: Name, at: int, *, column: int) -> Iterator[Span]:
    while row := compiled(_SQL_ROW).match(text, at):
        cells: list[re.Match[str]] = list(compiled(rf"(?:{_SQL_STRING}|\([^()]*+\)|[^,])++").finditer(row[1]))
        if column < len(cells) and "'" in cells[column][0]:
            yield _cell(cells[column][0], row.start(1) + cells[column].start(), name)
        at = row.end()


def _cell(cell: str, at: int, name: Name) -> Span:
    """Returns the cell's secret, or else an empty span, which tells a stream that the table goes on."""
    value = cell.strip(" \n\"'")
    start = at + cell.find(value)
    return Span(start, start + len(value) if has_shape(value, name.needs) else start, name.start)
