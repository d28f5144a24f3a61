"""What a daemon costs while 1,000 repos have nothing for it."""

import time

import psutil

from benchmarks.rig import temporary_rig

# Two minutes, so that every repo gets its full check.
_WARM_UP, _SECONDS = 15, 120


def main() -> None:
    with temporary_rig() as rig:
        rig.repos(1000)
        with rig.daemon() as child:
            daemon = psutil.Process(child.pid)
            time.sleep(_WARM_UP)
            before = sum(daemon.cpu_times()[:2])
            time.sleep(_SECONDS)
            share = (sum(daemon.cpu_times()[:2]) - before) / _SECONDS
            print(f"{daemon.memory_info().rss / 2**20:.0f} MiB, {share:.2%} of a core")
