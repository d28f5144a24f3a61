"""Whether draining stays linear, in the backlog and in the archive."""

import itertools

from benchmarks.drain import drain


def main() -> None:
    seconds = {count: drain(count) for count in (200, 2000, 20_000)}
    for (few, short), (many, long) in itertools.pairwise(seconds.items()):
        print(f"{few} reports: {short:.1f} s; {many}: {long:.1f} s, {long / short:.1f}x")
    beside = drain(2000, archived=20_000)
    print(f"2000 reports beside 20000 archived: {beside:.1f} s, {beside / seconds[2000]:.1f}x")
