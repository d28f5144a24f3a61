"""Runs the state machine's sequences in shards, each with a seed of its own, on every core."""

import contextlib
import functools
import multiprocessing
import os
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import hypothesis
from hypothesis.stateful import run_state_machine_as_test

from soak.invariants import BrokenError, Invariant, require
from soak.machine.promises import CLAIMS
from soak.machine.rules import Machine
from soak.machine.scene import Scene, make_template
from soak.processes import Launcher
from soak.world import World

_STEPS = 10
_SHARD_SIZE, _SHORT_SHARD_SIZE = 50, 8
# A landing waits for the tree to be quiet and for the next second, so one process would leave its core idle.
_PROCESSES_PER_CORE = 3
# So many sequences that each claim must have come up.
_ENOUGH = 500


@dataclass(frozen=True)
class Shard:
    root: Path
    seed: str
    sequences: int
    shrink: bool


def machine(world: World, sequences: int, *, shrink: bool) -> None:
    size, seed = _SHORT_SHARD_SIZE if world.short else _SHARD_SIZE, world.random.getrandbits(32)
    shards = {
        number: Shard(world.root / f"shard{number}", f"{seed} {number}", min(size, sequences - start), shrink)
        for number, start in enumerate(range(0, sequences, size), world.first_step)
    }
    workers = min(len(shards), _PROCESSES_PER_CORE * len(os.sched_getaffinity(0)))
    tally, failures = Counter[str](), 0
    with ProcessPoolExecutor(workers, multiprocessing.get_context("fork")) as pool:
        for (number, shard), (counts, failure) in zip(shards.items(), pool.map(_run, shards.values()), strict=True):
            tally.update(counts)
            if failure:
                failures += 1
                print(f"machine, with --step {number} --sequences {shard.sequences}: {failure}\n", flush=True)
    _print(tally)
    world.counts.update(sequences=tally["sequences"], kills=_total(tally, "kill"), reports=_total(tally, "report"))
    require(not failures, Invariant.SEQUENCE, f"{failures} of {len(shards)} shards broke, as printed above")
    unmade = [name for name in CLAIMS if not tally[f"claim: {name}"]]
    require(sequences < _ENOUGH or not unmade, Invariant.FAULT, f"no notes made the claims {unmade}; reworded?")
    require(sequences < _ENOUGH or tally["undo: done"], Invariant.FAULT, "no undo ever took a fix back")


def _run(shard: Shard) -> tuple[Counter[str], str]:
    """Returns what happened how often, and the failure with its steps, if there was one."""
    counts, launcher = Counter[str](), _launcher(shard.root.parent)
    template = make_template(World(shard.root / "template", launcher, shard.seed, short=True, first_step=0))
    folder = shard.root / "sequence"

    def next_machine() -> Machine:
        last_scene.close()
        shutil.rmtree(folder, ignore_errors=True)
        world = World(folder, launcher, shard.seed, short=True, first_step=0)
        world.counts = counts
        return Machine(last_scene.enter_context(contextlib.closing(Scene(world, template))))

    settings = hypothesis.settings(
        max_examples=shard.sequences,
        stateful_step_count=_STEPS,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shard.shrink],
        deadline=None,
        database=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    try:
        with contextlib.ExitStack() as last_scene:
            run_state_machine_as_test(hypothesis.seed(shard.seed)(next_machine), settings=settings)  # type: ignore[arg-type]
    except (BrokenError, hypothesis.errors.Flaky) as error:
        causes = error.exceptions if isinstance(error, ExceptionGroup) else ()
        lines = (line for each in (error, *causes) for line in (str(each), *getattr(each, "__notes__", ())))
        return counts, "\n".join(lines)
    shutil.rmtree(shard.root)
    return counts, ""


@functools.cache
def _launcher(root: Path) -> Launcher:
    """Returns this process's launcher, which ends when the process does."""
    return Launcher(Path(tempfile.mkdtemp(dir=root)))


def _total(tally: Counter[str], group: str) -> int:
    return sum(count for name, count in tally.items() if name.startswith(f"{group}: "))


def _print(tally: Counter[str]) -> None:
    groups: dict[str, list[str]] = {}
    for name, count in sorted(tally.items()):
        group, _, what = name.partition(": ")
        groups.setdefault(group, []).append(f"{what} {count}".strip())
    for group, entries in groups.items():
        print(f"  {group}: {', '.join(entries)}", flush=True)
