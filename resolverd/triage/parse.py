"""The first step: a log's text becomes diagnostics."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from resolverd.triage import task_runners
from resolverd.triage.model import BROKEN_SUITE, ERROR, UNKNOWN_TOOL, Diagnostic, Parsed, Totals
from resolverd.triage.passages import Passages
from resolverd.triage.paths import is_absolute, normal, relative, under
from resolverd.triage.prefixes import Channel
from resolverd.triage.scan import Scanner
from resolverd.triage.source import PIECE, plain, realigned
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import Found, MonorepoPackage, Repeat
from resolverd.triage.tools.unknown import is_doubtful

MOST_DIAGNOSTICS = 100_000
_LONGEST_MESSAGE = 1000


def parse(pieces: Iterable[str], *roots: str) -> Parsed:
    """Finds the diagnostics in pieces of whole lines. Paths become relative to the first root that holds them."""
    collector, passages = _Collector(), Passages()
    scanner = Scanner((*TOOLS.values(), task_runners.RUNNERS), collector.add)
    has_errors = False
    for piece in task_runners.without_repeats(realigned(map(plain, pieces))):
        scanner.feed(piece)
        passages.feed(piece, has_errors=has_errors)
        has_errors = has_errors or any(each.severity == ERROR for _, each in collector.certain.rows)
        if collector.certain.rows or collector.doubtful.left_out:
            scanner.drop_last_resorts()
    scanner.close()
    # A bare `file:line: text` may as well be a line that a program logged. It counts only for want of anything else.
    kept = collector.certain if collector.certain.rows or collector.totals else collector.doubtful
    diagnostics = [each for _, each in sorted(kept.rows, key=lambda row: row[0])]
    folders = [normal(root) for root in roots]
    dirs = {name: relative(normal(folder), folders) for name, folder in collector.dirs.items()}
    for each in diagnostics:
        _locate(each, folders, dirs)
    return Parsed(diagnostics, collector.totals, kept.left_out, list(scanner.unread), passages.lines(), folders)


def parse_text(text: str, *roots: str) -> Parsed:
    return parse((found[0] for found in re.finditer(rf"(?s:.{{1,{PIECE}}}).*\n?", text)), *roots)


@dataclass
class _Kept:
    rows: list[tuple[int, Diagnostic]] = field(default_factory=list)
    left_out: int = 0


@dataclass
class _Collector:
    """Gathers what the readers return, and notes which package each diagnostic came from."""

    certain: _Kept = field(default_factory=_Kept)
    doubtful: _Kept = field(default_factory=_Kept)
    totals: list[Totals] = field(default_factory=list)
    dirs: dict[str, str] = field(default_factory=dict)
    running: dict[Channel, str] = field(default_factory=dict)
    # Since each channel's last closing count.
    failed_tests: Counter[Channel] = field(default_factory=Counter)
    repeats: dict[Channel, list[tuple[int, Diagnostic]]] = field(default_factory=dict)

    def add(self, order: int, channel: Channel, prefix: str, found: Found) -> None:
        for each in found:
            if isinstance(each, Diagnostic):
                self._keep(order, channel, prefix, each)
                if each.test and not each.test.endswith(BROKEN_SUITE):
                    self.failed_tests[channel] += 1
            elif isinstance(each, Repeat):
                if len(self.repeats.setdefault(channel, [])) < MOST_DIAGNOSTICS:
                    self.repeats[channel].append((order, each.diagnostic))
            elif isinstance(each, MonorepoPackage):
                self._note_package(channel, each)
            elif len(self.totals) < MOST_DIAGNOSTICS:
                self.totals.append(each)
                self._settle_repeats(channel, prefix, each.failed)

    def _settle_repeats(self, channel: Channel, prefix: str, failed: int) -> None:
        if channel not in self.repeats:  # A prefix that holds the line's number changes its shape as that grows.
            latest = itertools.islice(reversed(self.repeats), 8)
            channel = next((each for each in latest if each.fullmatch(prefix)), channel)
        unaccounted = max(failed - self.failed_tests.pop(channel, 0), 0)
        for order, repeat in self.repeats.pop(channel, [])[:unaccounted]:
            self._keep(order, channel, prefix, repeat)

    def _keep(self, order: int, channel: Channel, prefix: str, diagnostic: Diagnostic) -> None:
        kept = self.doubtful if diagnostic.tool == UNKNOWN_TOOL and is_doubtful(diagnostic) else self.certain
        if len(kept.rows) >= MOST_DIAGNOSTICS:
            kept.left_out += 1
            return
        if named := task_runners.package_in(prefix):
            self._note_package(channel, named)
        diagnostic.package = named.name if named else self.running.get(channel)
        diagnostic.message = diagnostic.message.strip()[:_LONGEST_MESSAGE]
        kept.rows.append((order, diagnostic))

    def _note_package(self, channel: Channel, package: MonorepoPackage) -> None:
        if package.dir:
            self.dirs[package.name] = package.dir
        if package.begins:
            self.running[channel] = package.name


def _locate(diagnostic: Diagnostic, roots: list[str], dirs: dict[str, str]) -> None:
    package, folder = diagnostic.package, dirs.get(diagnostic.package or "", "")
    folder = "" if is_absolute(folder) else folder
    file = normal(diagnostic.file) if diagnostic.file else None
    if file and is_absolute(file):
        file = relative(file, roots)
        folder = folder or task_runners.usual_folder(package, file)
        inside = under(folder, file) if folder else None
        file, folder = (inside, folder) if inside else (file, "")
    diagnostic.file, diagnostic.dir = file or None, folder
    if dirs.get(package or "") == "":  # The root's own package.json, so this is no monorepo's member.
        diagnostic.package = None
