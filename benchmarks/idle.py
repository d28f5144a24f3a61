"""What a daemon costs while 1,000 repos have nothing for it."""

import time

import psutil

from benchmarks.rig import rig

# Two minutes, so that every repo gets its thorough look.
_SETTLING, _SECONDS = 15, 120


def main() -> None:
    with rig() as bench:
        bench.repos(1000)
        with bench.daemon() as child:
            daemon = psutil.Process(child.pid)
            time.sleep(_SETTLING)
            before = sum(daemon.cpu_times()[:2])
            time.sleep(_SECONDS)
            share = (sum(daemon.cpu_times()[:2]) - before) / _SECONDS
            print(f"{daemon.memory_info().rss / 2**20:.0f} MiB, {share:.2%} of a core")
