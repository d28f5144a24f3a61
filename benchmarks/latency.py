"""From a report's rename into pending/ to its playbook's first output, among 100 repos."""

import contextlib
import json
import os
import random
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.rig import Rig, synced_write, temporary_rig

_SAMPLES, _PAUSE = 500, 0.1
Measure = Callable[[], float]


def main() -> None:
    with _watched(_by_resolverd) as resolverd, _watched(_by_inotifywait) as inotifywait, temporary_rig() as rig:
        ours, bare, writes = _in_turn(_SAMPLES, resolverd, inotifywait, lambda: _timed_write(rig.home / "synced"))
        in_a_row = statistics.median(_timed_write(rig.home / "synced") for _ in range(_SAMPLES))
    write = statistics.median(writes)
    baseline = statistics.median(bare) + write
    print(f"resolverd: {_spread(ours)}; {statistics.median(ours) / baseline:.1f}x the baseline")
    print(f"baseline: {baseline:.1f} ms, being inotifywait and sh ({_spread(bare)}) and a write of {write:.1f} ms")
    warm = statistics.median(ours) / (statistics.median(bare) + in_a_row)
    print(f"with no pause between them, writes take {in_a_row:.1f} ms, which would make it {warm:.1f}x")
    if shutil.which("watchexec"):
        with _watched(_by_watchexec) as watchexec:
            time.sleep(2)
            print(f"watchexec as shipped: {_spread(_in_turn(50, watchexec)[0])}")


def _in_turn(count: int, *measures: Measure) -> list[list[float]]:
    """Takes the measures in turn, each after the same pause, since a shared machine's speed drifts."""
    taken: list[list[float]] = [[] for _ in measures]
    for _ in range(count):
        for measure, times in zip(measures, taken, strict=True):
            time.sleep(_PAUSE)
            times.append(measure())
    return taken


@contextlib.contextmanager
def _watched(start: Callable[[Rig, str, list[str]], contextlib.AbstractContextManager[object]]) -> Iterator[Measure]:
    with temporary_rig() as rig:
        places, fifo = [folder / "pending" for folder in rig.repos(100)], rig.home / "fifo"
        os.mkfifo(fifo)
        rng = random.Random(1)

        def measure() -> float:
            name, report = rig.report()
            (staged := rig.home / name).write_text(json.dumps(report))
            target, started = rng.choice(places) / name, time.perf_counter()
            staged.rename(target)
            pipe.read(100)
            return (time.perf_counter() - started) * 1000

        with start(rig, f"echo > {fifo}", list(map(str, places))), open(fifo, "r+b", buffering=0) as pipe:
            yield measure


def _by_resolverd(rig: Rig, command: str, _places: list[str]) -> contextlib.AbstractContextManager[object]:
    rig.recipe(command)
    return rig.daemon()


def _by_inotifywait(rig: Rig, command: str, places: list[str]) -> contextlib.AbstractContextManager[object]:
    loop = f"inotifywait -m -e moved_to \"$@\" | while read -r _; do sh -c '{command}'; done"
    return rig.running("sh", "-c", loop, "sh", *places, ready="established")


def _by_watchexec(rig: Rig, command: str, places: list[str]) -> contextlib.AbstractContextManager[object]:
    watches = [word for place in places for word in ("--watch", place)]
    return rig.running("watchexec", "--postpone", "--shell=sh", *watches, command)


def _timed_write(file: Path) -> float:
    started = time.perf_counter()
    synced_write(file, b"x" * 600)
    return (time.perf_counter() - started) * 1000


def _spread(waits: list[float]) -> str:
    p99 = statistics.quantiles(waits, n=100, method="inclusive")[98]
    return f"median {statistics.median(waits):.1f} ms, p99 {p99:.1f} ms"
