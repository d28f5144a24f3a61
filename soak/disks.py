"""A disk that is really full or read-only, and a ledger that is damaged or gone."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator

from soak import steps
from soak.actors import FINISHED, Filing
from soak.audit import ResourceBaseline, audit
from soak.invariants import Invariant, UnavailableError, eventually, require
from soak.world import World

_UNSHARE = ["unshare", "--map-root-user", "--mount"]
_INSIDE = "SOAK_HAS_PRIVATE_MOUNTS"
_PAGE = 4096


def enter_private_mounts() -> None:
    """Restarts this process in a mount namespace of its own, if the system allows."""
    if _INSIDE in os.environ or not shutil.which("unshare"):
        return
    if subprocess.run([*_UNSHARE, "true"], capture_output=True).returncode == 0:
        os.execvpe("unshare", [*_UNSHARE, sys.executable, "-m", "soak", *sys.argv[1:]], os.environ | {_INSIDE: "1"})


def full(world: World) -> None:
    """Runs with ever more free space, so that the disk fills at a later write each time."""
    with _own_disk(world):
        repo = world.repo()
        for pages in _free_page_counts(world, 60, short_stride=20):
            filing = world.file(repo)
            world.filings[-1] = Filing(filing.folder, filing.name, filing.fields, FINISHED)
            with world.reporters_polling(), _filled(world, pages):
                world.counts["runs refused"] += world.start("once").wait()
            audit(world)
        require(world.counts["runs refused"], Invariant.FAULT, "no run met a full disk")
        if not world.short:
            daemon = world.daemon()
            daemon.send(signal.SIGSTOP)
            world.file(repo)
            with _filled(world, 0):
                daemon.send(signal.SIGCONT)
                eventually(lambda: '"problem"' not in daemon.output and "no complaint", Invariant.FAULT)
            world.await_outcomes()
            daemon.stop()
            audit(world)


def full_landing(world: World) -> None:
    with _own_disk(world):
        repo, filing = steps.repo_with_a_bug(world)
        world.filings = [Filing(filing.folder, filing.name, filing.fields, FINISHED)]
        start = shutil.copytree(world.disk, world.root / "start", symlinks=True)
        for pages in _free_page_counts(world, 240, short_stride=120, stride=3):
            for folder in world.disk.iterdir():
                shutil.rmtree(folder)
            shutil.copytree(start, world.disk, symlinks=True, dirs_exist_ok=True)
            with _filled(world, pages):
                world.counts["runs refused"] += world.start("once").wait()
            audit(world)
            is_as_expected = steps.is_landed if filing.status() == "resolved" else steps.is_untouched
            require(is_as_expected(world, repo), Invariant.WHOLE, f"{filing.status()}, with room for {pages} pages")
            world.counts[filing.status()] += 1


def read_only(world: World) -> None:
    with _own_disk(world):
        frozen, other = world.repo(), world.repo()
        for _ in range(5):
            world.file(frozen)
        world.sh(f"mount --bind {frozen} {frozen}; mount -o remount,bind,ro {frozen}", world.root)
        with world.reporters_polling():
            require(world.start("once").wait() == 1, Invariant.FAULT, "`once` did not mind a read-only repo")
            daemon, elsewhere = world.daemon(), world.file(other)
            eventually(lambda: elsewhere.status() != "resolved" and "the other repo is held up", Invariant.STUCK)
            eventually(lambda: "Read-only" not in daemon.output and "no complaint", Invariant.FAULT)
            world.sh(f"mount -o remount,bind,rw {frozen}", world.root)
            # A daemon leaves such a report alone for a while, which the short form has no time for.
            if not world.short:
                world.await_outcomes()
        daemon.stop()
        audit(world)


def ledger(world: World) -> None:
    """Damages the ledger in each way under a busy daemon, and again between two cron runs."""
    repo, damages = world.repo(), ("deleted", "overwritten", "scribbled on", "cut short", "state deleted")
    for damage in world.random.sample(damages, 2) if world.short else damages * 4:
        daemon = world.daemon()
        with world.reporters_polling():
            world.file(repo)
            world.await_outcomes()
            baseline = ResourceBaseline(daemon)
            for number in range(8):
                world.file(repo)
                if number == 4:
                    _damage(world, damage)
            world.await_outcomes()
        baseline.check()
        daemon.stop()
        _damage(world, damage)
        world.file(repo)
        audit(world)


def _damage(world: World, damage: str) -> None:
    world.counts[damage] += 1
    file = world.state / "ledger.sqlite3"
    if damage == "state deleted":
        shutil.rmtree(world.state, ignore_errors=True)
    elif damage == "deleted":
        file.unlink(missing_ok=True)
    elif file.exists():
        size = file.stat().st_size
        with file.open("r+b") as opened:
            if damage == "cut short":
                opened.truncate(size // 2)
            else:
                opened.seek(0 if damage == "overwritten" else world.random.randrange(size + 1))
                opened.write(world.random.randbytes(size if damage == "overwritten" else 2 * _PAGE))


def _free_page_counts(world: World, most: int, *, short_stride: int, stride: int = 1) -> range:
    stride = short_stride if world.short else stride
    return range(world.first_step or world.random.randrange(stride), most, stride)


@contextlib.contextmanager
def _own_disk(world: World) -> Iterator[None]:
    if _INSIDE not in os.environ:
        raise UnavailableError("needs mount namespaces")
    world.sh(f"mount -t tmpfs -o size=16m none {world.disk}", world.root)
    try:
        yield
    except Exception:
        world.sh(f"cp -a {world.disk} {world.disk}-kept || true", world.root)
        raise
    finally:
        world.sh(f"umount --lazy {world.disk}", world.root)


@contextlib.contextmanager
def _filled(world: World, pages_left: int) -> Iterator[None]:
    with open(world.disk / "filler", "wb") as filler:
        os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(world.disk).free - pages_left * _PAGE)
    world.counts["fillings"] += 1
    try:
        yield
    finally:
        (world.disk / "filler").unlink()
