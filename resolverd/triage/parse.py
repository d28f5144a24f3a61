"""The first step: a log's text becomes diagnostics."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from resolverd.triage import wrappers
from resolverd.triage.lanes import Lane
from resolverd.triage.model import BROKEN_SUITE, UNKNOWN_TOOL, Diagnostic, Parsed, Tally
from resolverd.triage.paths import is_absolute, normal, under
from resolverd.triage.scan import Scanner
from resolverd.triage.source import PIECE, plain
from resolverd.triage.tools import TOOLS
from resolverd.triage.tools.base import Found, Package, Repeat
from resolverd.triage.tools.unknown import is_doubtful

MOST_DIAGNOSTICS = 100_000
_LONGEST_MESSAGE = 1000


def parse(pieces: Iterable[str], *roots: str) -> Parsed:
    """Each piece is whole lines. Paths are made relative to the first of the roots that holds them."""
    harvest = _Harvest()
    scanner = Scanner((*TOOLS.values(), wrappers.RUNNERS), harvest.add)
    for piece in wrappers.without_repeats(map(plain, pieces)):
        scanner.feed(piece)
        if harvest.sure.rows or harvest.doubtful.left_out:
            scanner.drop_last_resorts()
    scanner.close()
    # A bare `file:line: text` may as well be a line that a program logged. It counts only for want of anything else.
    kept = harvest.sure if harvest.sure.rows or harvest.tallies else harvest.doubtful
    diagnostics = [each for _, each in sorted(kept.rows, key=lambda row: row[0])]
    folders = [normal(root) for root in roots]
    dirs = {name: _relative(normal(folder), folders) for name, folder in harvest.dirs.items()}
    for each in diagnostics:
        _locate(each, folders, dirs)
    return Parsed(diagnostics, harvest.tallies, kept.left_out, list(scanner.unread))


def parse_text(text: str, *roots: str) -> Parsed:
    return parse((found[0] for found in re.finditer(rf"(?s:.{{1,{PIECE}}}).*\n?", text)), *roots)


@dataclass
class _Kept:
    rows: list[tuple[int, Diagnostic]] = field(default_factory=list)
    left_out: int = 0


@dataclass
class _Harvest:
    sure: _Kept = field(default_factory=_Kept)
    doubtful: _Kept = field(default_factory=_Kept)
    tallies: list[Tally] = field(default_factory=list)
    dirs: dict[str, str] = field(default_factory=dict)
    running: dict[Lane, str] = field(default_factory=dict)
    # Since each lane's last closing count.
    failed_tests: Counter[Lane] = field(default_factory=Counter)
    repeats: dict[Lane, list[tuple[int, Diagnostic]]] = field(default_factory=dict)

    def add(self, order: int, lane: Lane, prefix: str, found: Found) -> None:
        for each in found:
            if isinstance(each, Diagnostic):
                self._keep(order, lane, prefix, each)
                if each.test and not each.test.endswith(BROKEN_SUITE):
                    self.failed_tests[lane] += 1
            elif isinstance(each, Repeat):
                if len(self.repeats.setdefault(lane, [])) < MOST_DIAGNOSTICS:
                    self.repeats[lane].append((order, each.diagnostic))
            elif isinstance(each, Package):
                self._meet(lane, each)
            elif len(self.tallies) < MOST_DIAGNOSTICS:
                self.tallies.append(each)
                self._settle_repeats(lane, prefix, each.failed)

    def _settle_repeats(self, lane: Lane, prefix: str, failed: int) -> None:
        if lane not in self.repeats:  # A prefix that holds the line's number changes its shape as that grows.
            latest = itertools.islice(reversed(self.repeats), 8)
            lane = next((each for each in latest if each.fullmatch(prefix)), lane)
        unaccounted = max(failed - self.failed_tests.pop(lane, 0), 0)
        for order, repeat in self.repeats.pop(lane, [])[:unaccounted]:
            self._keep(order, lane, prefix, repeat)

    def _keep(self, order: int, lane: Lane, prefix: str, diagnostic: Diagnostic) -> None:
        kept = self.doubtful if diagnostic.tool == UNKNOWN_TOOL and is_doubtful(diagnostic) else self.sure
        if len(kept.rows) >= MOST_DIAGNOSTICS:
            kept.left_out += 1
            return
        if named := wrappers.package_in(prefix):
            self._meet(lane, named)
        diagnostic.package = named.name if named else self.running.get(lane)
        diagnostic.message = diagnostic.message.strip()[:_LONGEST_MESSAGE]
        kept.rows.append((order, diagnostic))

    def _meet(self, lane: Lane, package: Package) -> None:
        if package.dir:
            self.dirs[package.name] = package.dir
        if package.begins:
            self.running[lane] = package.name


def _relative(path: str, roots: list[str]) -> str:
    return next((inside for root in roots if (inside := under(root, path)) is not None), path)


def _locate(diagnostic: Diagnostic, roots: list[str], dirs: dict[str, str]) -> None:
    package, folder = diagnostic.package, dirs.get(diagnostic.package or "", "")
    folder = "" if is_absolute(folder) else folder
    file = normal(diagnostic.file) if diagnostic.file else None
    if file and is_absolute(file):
        file = _relative(file, roots)
        folder = folder or wrappers.usual_folder(package, file)
        inside = under(folder, file) if folder else None
        file, folder = (inside, folder) if inside else (file, "")
    diagnostic.file, diagnostic.dir = file or None, folder
    if dirs.get(package or "") == "":  # The root's own package.json, so this is no monorepo's member.
        diagnostic.package = None
