"""One daemon that must outlast things: a suspension, the clock, a flood of events, and very many reports."""

import signal
import time
from pathlib import Path

import psutil

from soak.actors import FOLDER, Filing
from soak.audit import ResourceBaseline, audit
from soak.invariants import Invariant, UnavailableError, eventually, require
from soak.processes import Run
from soak.world import World

_HOUR, _DAY = 3600, 86_400
_BATCH = 100
# SQLite's page cache fills to 2 MiB. Over 45,000 reports, this much is under 150 bytes each.
_MAX_GROWTH = 6 << 20


def suspension(world: World) -> None:
    """A stopped daemon still owns its report, and a cron run must not take it."""
    repo = world.repo()
    daemon = world.daemon()
    with world.reporters_polling():
        for _ in range(1 if world.short else 5):
            filing = world.file(repo, "slow")
            _await_run(world, filing)
            daemon.send(signal.SIGSTOP)
            world.start("once").wait()
            world.file(repo)
            daemon.send(signal.SIGCONT)
            world.counts["stops"] += 1
            world.await_outcomes()
    daemon.stop()
    audit(world)


def clock(world: World) -> None:
    """Each jump comes while a report is postponed. None reaches the 30 days of retention."""
    repo, ready = world.repo(), world.home / "ready"
    daemon = world.daemon(shifted=True)
    offsets = [-_HOUR] if world.short else [-_HOUR, _HOUR, -400 * _DAY, 20 * _DAY, 0, -30, 30]
    with world.reporters_polling():
        for offset in offsets:
            ready.unlink(missing_ok=True)
            waits_long = offset == -_HOUR and not world.short
            _postpone(world, daemon, repo, times=5 if waits_long else 1)
            if waits_long:
                # A file that was just written gets another look anyway. By now only the stored time will bring one.
                time.sleep(5)
            else:
                _await_run(world, world.file(repo, "slow"))
            ready.touch()
            world.set_clock(offset)
            world.counts["jumps"] += 1
            world.file(repo)
            world.await_outcomes(60)
    daemon.stop()
    audit(world)


def overflow(world: World) -> None:
    """The kernel's queue of events fills while the daemon is stopped, so the reports that follow raise none."""
    room = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if room > 1 << 20:
        raise UnavailableError("the queue of file events is too long to flood")
    repo = world.repo()
    daemon = world.daemon()
    world.file(repo)
    world.await_outcomes()
    baseline = ResourceBaseline(daemon)
    for _ in range(1 if world.short else 8):
        daemon.send(signal.SIGSTOP)
        one, other = repo / FOLDER / "pending/noise.a", repo / FOLDER / "pending/noise.b"
        one.touch()
        # A rename is two events, so this is twice what fits.
        for _ in range(room // 2):
            one.rename(other).rename(one)
        one.unlink()
        world.counts["events"] += 2 * room
        for _ in range(5):
            world.file(repo, index_method="no entry")
        daemon.send(signal.SIGCONT)
        with world.reporters_polling():
            world.await_outcomes()
            world.file(repo)
            world.await_outcomes()
    baseline.check()
    daemon.stop()
    audit(world)


def memory(world: World, reports: int) -> None:
    repos = [world.repo() for _ in range(4)]
    daemon = world.daemon()
    process = psutil.Process(daemon.pid)

    def work_until(total: int) -> int:
        while len(world.filings) < total:
            for number in range(_BATCH):
                world.file(repos[number % len(repos)], "quick", "no entry")
            # Looking at every file all the time would take the core from the daemon.
            eventually(world.poll, Invariant.STUCK, 60, every=0.2)
        return int(process.memory_info().rss)

    warm = work_until(reports // 10)
    baseline = ResourceBaseline(daemon)
    end = work_until(reports)
    world.counts.update({"KiB when warm": warm >> 10, "KiB at the end": end >> 10})
    baseline.check()
    require(end - warm <= _MAX_GROWTH, Invariant.MEMORY, f"{warm >> 10} KiB became {end >> 10} KiB")
    daemon.stop()
    audit(world)


def _await_run(world: World, filing: Filing) -> None:
    trace = world.home / "runs" / filing.fields["error_id"]
    eventually(lambda: not trace.exists() and f"{filing.name} was not begun", Invariant.STUCK)


def _postpone(world: World, daemon: Run, repo: Path, times: int) -> None:
    wanted = daemon.output.count("not ready yet") + times
    world.file(repo, "postponed")
    eventually(lambda: daemon.output.count("not ready yet") < wanted and "it was not tried again", Invariant.STUCK)
