"""Commands that have nothing to do, against a Python that does nothing."""

import statistics
import sys

from benchmarks.rig import RESOLVERD, temporary_rig

_COMMANDS = {
    "python -c pass": (sys.executable, "-c", "pass"),
    "once, 100 repos": (RESOLVERD, "once"),
    # The first is what cron mostly meets. Every few minutes it makes a full run, as --json always does.
    "once, 100 repos, a full run": (RESOLVERD, "once", "--json"),
    "--help": (RESOLVERD, "--help"),
    "import resolverd.client": (sys.executable, "-c", "import resolverd.client"),
}


def main() -> None:
    with temporary_rig() as rig:
        rig.repos(100)
        rounds = [[rig.run(*command) for command in _COMMANDS.values()] for _ in range(22)][1:]
    medians = [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]
    for name, seconds in zip(_COMMANDS, medians, strict=True):
        print(f"{name}: {seconds * 1000:.0f} ms, {seconds / medians[0]:.1f}x")
