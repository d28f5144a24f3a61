"""Times `resolverd triage --json` on large logs made from the test logs, and gives its peak memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from benchmarks.rig import RESOLVERD

LOGS = Path(__file__).parent.parent / "tests/data/build-logs"
MEGABYTE = 1_000_000
NOISE = (
    "2026-03-09T14:02:{0:02}.{1:07}Z npm http fetch GET 200 package-{1} {0}ms (cache hit)",
    "2026-03-09T14:02:{0:02}.{1:07}Z \x1b[32m[{1}/9000]\x1b[0m Compiling src/errors/handler{1}.ts in 0.{0}s",
    "2026-03-09T14:02:{0:02}.{1:07}Z INFO worker={0} no error, 0 warnings, at src/app.js:{0}",
)


def mostly_noise(megabytes: int) -> Iterable[str]:
    """A real log after every thousand lines."""
    noise = "".join(NOISE[number % 3].format(number % 60, number) + "\n" for number in range(1000))
    logs = [log.read_text() for log in sorted(LOGS.glob("*.log")) if log.stem != "tsc-many"]
    for number in range(megabytes * MEGABYTE // len(noise)):
        yield noise + logs[number % len(logs)]


CASES: dict[str, Callable[[], Iterable[str]]] = {
    "mostly noise, 10 MB": lambda: mostly_noise(10),
    "mostly noise, 100 MB": lambda: mostly_noise(100),
    "lines of a megabyte": lambda: ["a.ts(1,1): error TS2322: " * 40_000 + "\n"] * 20,
    "nothing but errors": lambda: [(LOGS / "tsc-many.log").read_text()] * 500,
}


def main() -> None:
    for name, make in CASES.items():
        with tempfile.NamedTemporaryFile("w") as log:
            log.writelines(make())
            log.flush()
            command = [sys.executable, "-m", "benchmarks.peak", RESOLVERD, "triage", "--json", log.name]
            seconds, peak = map(float, subprocess.check_output(command).split())
            size = os.path.getsize(log.name) / MEGABYTE
        print(f"{name}: {size:.0f} MB in {seconds:.2f} s, {size / seconds:.1f} MB/s, {peak:.0f} MiB")
