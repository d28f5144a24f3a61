"""From a report's rename into pending/ to its playbook's first word, among 100 repos."""

import json
import os
import random
import shutil
import statistics
import time
from pathlib import Path

from benchmarks.rig import Rig, rig, synced_write

_SAMPLES, _PAUSE = 200, 0.12


def main() -> None:
    with rig() as bench:
        folders, fifo = bench.repos(100), bench.home / "fifo"
        os.mkfifo(fifo)
        says, places = f"echo > {fifo}", [str(folder / "pending") for folder in folders]
        bench.recipe(says)
        with bench.daemon():
            ours = _measure(bench, folders, fifo, _SAMPLES)
        loop = f"inotifywait -m -e moved_to \"$@\" | while read -r _; do sh -c '{says}'; done"
        with bench.running("sh", "-c", loop, "sh", *places, ready="established"):
            bare = _measure(bench, folders, fifo, _SAMPLES)
        write = statistics.median(_timed_write(bench.home / "synced") for _ in range(_SAMPLES))
        baseline = statistics.median(bare) + write
        print(f"resolverd: {_spread(ours)}; {statistics.median(ours) / baseline:.1f}x the baseline")
        print(f"baseline: {baseline:.1f} ms, being inotifywait and sh ({_spread(bare)}) and a write of {write:.1f} ms")
        if shutil.which("watchexec"):
            watches = [word for place in places for word in ("--watch", place)]
            with bench.running("watchexec", "--postpone", "--shell=sh", *watches, says):
                time.sleep(2)
                print(f"watchexec as shipped: {_spread(_measure(bench, folders, fifo, 50))}")


def _measure(bench: Rig, folders: list[Path], fifo: Path, count: int) -> list[float]:
    chance, waits = random.Random(1), []
    with open(os.open(fifo, os.O_RDWR), "rb", buffering=0) as words:
        for _ in range(count):
            time.sleep(_PAUSE)
            name, report = bench.report()
            (staged := bench.home / name).write_text(json.dumps(report))
            target, started = chance.choice(folders) / "pending" / name, time.perf_counter()
            staged.rename(target)
            words.read(100)
            waits.append((time.perf_counter() - started) * 1000)
    return waits


def _timed_write(file: Path) -> float:
    started = time.perf_counter()
    synced_write(file, b"x" * 600)
    return (time.perf_counter() - started) * 1000


def _spread(waits: list[float]) -> str:
    p99 = statistics.quantiles(waits, n=100, method="inclusive")[98]
    return f"median {statistics.median(waits):.1f} ms, p99 {p99:.1f} ms"
