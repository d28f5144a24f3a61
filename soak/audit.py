"""Checks what must hold once the faults have stopped."""

import contextlib
import json
from pathlib import Path

import psutil

from soak.actors import FOLDER
from soak.invariants import Invariant, eventually, require
from soak.processes import Run
from soak.world import World

_FORTNIGHT = 14 * 86_400
# Pools of threads, and the files that they keep open, are filled on demand.
_SLACK = 6
_KEPT_IN_GIT = ("*.lock", "config-*", "paths.json")


def audit(world: World, *configs: str) -> None:
    """Checks the invariants, with no daemon running. One cron run must be enough to finish whatever is left."""
    last = world.start("once")
    require(last.wait() == 0, Invariant.STUCK, f"with no fault left, `once` failed: {last.output[-600:]}")
    _check_reports(world)
    overlaps = world.home / "overlaps"
    require(not overlaps.exists(), Invariant.TWICE, overlaps.read_text()[:200] if overlaps.exists() else "")
    eventually(lambda: _strays(world), Invariant.PROCESS, 5)
    for repo in world.repos:
        _check_index(repo / FOLDER)
    # Workspaces are kept as a cache, and staged files until no process can be using them. Neither may stay for good.
    world.set_clock(_FORTNIGHT)
    for config in ("config", *configs):
        world.start("once", config=config, shifted=True).wait()
    world.set_clock(0)
    left = [str(path.relative_to(world.root)) for path in _leftover_files(world)]
    require(not left, Invariant.WORKSPACE, f"still there after a fortnight: {left[:5]}")


class ResourceBaseline:
    """The descriptors and threads that an idle daemon holds, to detect a leak later."""

    def __init__(self, daemon: Run) -> None:
        self._process = psutil.Process(daemon.pid)
        self._descriptors, self._threads = self._process.num_fds(), self._process.num_threads()

    def check(self) -> None:
        def excess(now: int, before: int) -> str:
            return f"{before} became {now}" if now > before + _SLACK else ""

        eventually(lambda: excess(self._process.num_fds(), self._descriptors), Invariant.DESCRIPTOR, 10)
        eventually(lambda: excess(self._process.num_threads(), self._threads), Invariant.THREAD, 10)


def _check_reports(world: World) -> None:
    for filing in world.filings:
        status = filing.status(if_absent=Invariant.LOST)
        require(status in filing.outcomes, Invariant.STUCK, f"{filing.name} is {status}, not one of {filing.outcomes}")
        is_pending = (filing.folder / "pending" / filing.name).exists()
        require(is_pending == (status == "failed"), Invariant.STUCK, f"{filing.name} is {status}, in the wrong folder")
        markdown = (filing.folder / ("pending" if is_pending else "resolved") / filing.name).with_suffix(".md")
        require(
            markdown.exists() and status in markdown.read_text(), Invariant.TORN, f"{markdown} does not say {status}"
        )


def _check_index(folder: Path) -> None:
    queue = folder / "pending.json"
    try:
        entries = json.loads(queue.read_bytes()) if queue.exists() else []
    except ValueError:
        entries = [{"file_path": "(unreadable)"}]
    listed = sorted(Path(entry["file_path"]).name for entry in entries)
    present = sorted(path.name for path in folder.glob("pending/*.json"))
    require(listed == present, Invariant.QUEUE, f"{queue} is wrong about {set(listed) ^ set(present) or 'a repeat'}")


def _strays(world: World) -> list[str]:
    commands = []
    for process in world.launcher.strays():
        with contextlib.suppress(psutil.NoSuchProcess):
            commands.append(" ".join(process.cmdline()))
    return commands


def _leftover_files(world: World) -> list[Path]:
    # Python's own test of the temporary folder writes four bytes there, and a kill can strand them.
    left = [path for path in world.temporary.iterdir() if len(path.name) != 8 or path.stat().st_size > 4]
    left += [*world.disk.glob("state*/scratch/*"), *world.disk.glob("state*/workspaces/*")]
    for repo in world.repos:
        reports = [*repo.glob(f"{FOLDER}/pending/*"), *repo.glob(f"{FOLDER}/resolved/*")]
        left += [path for path in reports if path.suffix not in (".json", ".md")]
        left += [path for path in repo.glob(f"{FOLDER}/pending/*.md") if not path.with_suffix(".json").exists()]
        left += [path for path in repo.glob(f"{FOLDER}/.*/*") if path.name != ".gitignore"]
        left += [path for path in repo.glob(".git/resolverd/*") if not any(map(path.match, _KEPT_IN_GIT))]
        left += [*repo.glob(".git/worktrees/*"), *repo.glob(".git/*.lock"), *repo.rglob(".resolverd-*.tmp")]
    return left
