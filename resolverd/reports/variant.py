"""What a fingerprint leaves out that can still tell two faults apart: addresses, the tool, and the files."""

import json
import posixpath
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from resolverd.reports.fingerprint import relative, roots_of, top_frame
from resolverd.reports.report import Report, short_hash
from resolverd.util.text import compiled

_LONGEST_TEXT, _MOST_NAMES = 8000, 20
# The system picks ports from here up, afresh for each connection or test run.
_FIRST_EPHEMERAL_PORT = 32768
_ON_THE_NETWORK = r"(?i)conn|listen|bind|dial|addr|sock|port|host|refus|reach|time.{0,3}out|tcp|://"
_IP = r"\b\d{1,3}(?:\.\d{1,3}){3}\b"
# After a colon, the word "port", or an address in a tuple. Not a line number after a path, nor part of a time.
_PORT = (
    r"(?i)(?:(?:://|@|(?<![\w./-]))(?!\d+:)[\w.-]{0,253}:|::1:|(?<![a-z])port\W{1,4}|(?:\d|localhost)', )"
    r"(\d{2,5})(?![\w-]|[.:]\d)"
)
_SOURCE_LINE = r"\S{1,300}\.(?:py|[cm]?[jt]sx?|go|rs|rb|java|php|c|cpp|h):\d+"


class Variant(NamedTuple):
    """Each part is a set of hashes, so that it can be stored whatever the report held. An empty one says nothing."""

    addresses: frozenset[str]
    tool: frozenset[str]
    files: frozenset[str]
    modules: frozenset[str]

    def agrees_with(self, other: "Variant") -> bool:
        """Whether two reports of one fingerprint may be the same fault."""
        # One report may quote more of the log than the other, but each having an address of its own is a difference.
        if not (self.addresses <= other.addresses or other.addresses <= self.addresses):
            return False
        return not any(ours and theirs and ours.isdisjoint(theirs) for ours, theirs in zip(self, other, strict=True))

    def to_json(self) -> str:
        return json.dumps([sorted(part) for part in self])

    @classmethod
    def from_json(cls, stored: str) -> "Variant":
        return cls(*map(frozenset, json.loads(stored)))


def variant_of(report: Report, repo: Path) -> Variant:
    roots, words = roots_of(report, repo), report.command.split() or report.reproduce
    # A frame in the repo says where the fault is, whichever tool came upon it.
    if words and report.trace and top_frame(report.trace, roots).strip():
        words = []
    tool = relative(" ".join(word for word in words[:_MOST_NAMES] if not word.startswith("-")), roots)
    files = (posixpath.normpath(relative(each, roots).partition(":")[0]) for each in report.affected_files)
    text = f"{report.message[:_LONGEST_TEXT]}\n{report.trace[:_LONGEST_TEXT]}"
    return Variant(_hashes(addresses_in(text)), _hashes([tool]), _hashes(files), _hashes(report.affected_modules))


def variant_in(message: str) -> Variant:
    """Returns the variant of a report of which only the message is known."""
    return Variant(_hashes(addresses_in(message)), frozenset(), frozenset(), frozenset())


def addresses_in(text: str) -> Iterator[str]:
    """Yields the fixed ports, and the IP addresses other than this machine's, on lines that speak of the network."""
    for line in text.splitlines():
        if compiled(_ON_THE_NETWORK).search(line):
            ports = compiled(_PORT).findall(compiled(_SOURCE_LINE).sub("", line))
            yield from (port for port in ports if int(port) < _FIRST_EPHEMERAL_PORT)
            yield from (ip for ip in compiled(_IP).findall(line) if not ip.startswith(("127.", "0.")))


def _hashes(names: Iterable[str]) -> frozenset[str]:
    return frozenset(short_hash(name)[:8] for name in sorted(set(filter(None, names)))[:_MOST_NAMES])
