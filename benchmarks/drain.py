"""`once` on 2,000 distinct reports and a `true` recipe, against a bare loop that is as durable."""

import statistics
import subprocess
import time

from benchmarks.rig import RESOLVERD, synced_write, temporary_rig

_COUNT, _RUNS = 2000, 3


def main() -> None:
    runs = [(bare_loop(), drain(_COUNT), drain(_COUNT, repos=20)) for _ in range(_RUNS)]
    bare, one, many = (_COUNT / statistics.median(seconds) for seconds in zip(*runs, strict=True))
    print(f"baseline: {bare:.0f} a second")
    print(f"resolverd, one repo: {one:.0f} a second; {one / bare:.2f} of the baseline's rate")
    print(f"resolverd, 20 repos: {many:.0f} a second; {many / bare:.2f} of the baseline's rate")


def drain(count: int, *, repos: int = 1, archived: int = 0) -> float:
    with temporary_rig() as rig:
        rig.recipe("true")
        folders = rig.repos(repos)
        if archived:
            rig.fill(folders[0], archived, "resolved", resolution_status="resolved")
            # Learning an archive is done once, and is no part of draining.
            rig.run(RESOLVERD, "answers", "pump")
        for folder in folders:
            rig.fill(folder, count // repos)
        seconds = rig.run(RESOLVERD, "once")
        assert sum(len(list(folder.glob("resolved/*.json"))) for folder in folders) == count + archived
        return seconds


def bare_loop() -> float:
    with temporary_rig() as rig:
        (folder,) = rig.repos(1)
        rig.fill(folder, _COUNT)
        started = time.perf_counter()
        for file in sorted(folder.glob("pending/*.json")):
            data = file.read_bytes()
            synced_write(file, data)
            subprocess.run(["/bin/sh", "-c", "true"], check=True)
            synced_write(file, data)
            file.rename(folder / "resolved" / file.name)
        return time.perf_counter() - started
