"""Times a look-up among 100,000 known answers. The messages are made up, from a fixed seed."""

import itertools
import random
import statistics
import tempfile
import time
from pathlib import Path

from resolverd.config.state_dir import StateDir
from resolverd.reports.notes import Notes
from resolverd.reports.outcome import Outcome
from resolverd.reports.report import Report, make_report
from resolverd.state.ledger.ledger import Ledger

ENTRIES, LOOKUPS = 100_000, 300


def made_up_reports(count: int) -> list[Report]:
    """As in real messages, a few words are everywhere and most are rare."""
    rng = random.Random(1)
    words = ["".join(rng.choices("ghijklmnopqrstuvwxyz", k=7)) for _ in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def some(how_many: int) -> list[str]:
        return rng.choices(words, cum_weights=weights, k=how_many)

    return [
        make_report(
            {
                "error_message": f"MCP error -32603: Failed to {' '.join(some(10))}",
                "affected_files": [f"dist/services/{word}.js" for word in some(2)],
                "affected_modules": some(2),
            },
            f"{number}.json",
        )
        for number in range(count)
    ]


def main() -> None:
    reports, times, found = made_up_reports(ENTRIES), [], 0
    with tempfile.TemporaryDirectory() as folder:
        ledger = Ledger(StateDir(Path(folder)))
        for report in reports:
            key = ledger.history.record_seen(Path("/repo"), report, None, time.time())
            ledger.history.finish(key, Outcome(notes=Notes(None, verbatim="Mended.")), time.time())
        for report in random.Random(2).sample(reports, LOOKUPS):
            started = time.perf_counter()
            answers = ledger.answers.find(report.message, (report.affected_files, report.affected_modules), limit=3)
            times.append((time.perf_counter() - started) * 1000)
            found += any(each.entry.message == report.message for each in answers)
        ledger.close()
    print(f"median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms; found {found} of {LOOKUPS}")
