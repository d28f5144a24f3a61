"""Injects faults into real resolverd processes, and exits 1 if an invariant breaks.

The seed fixes each choice that is ours. How the processes interleave is still the system's.
"""

import argparse
import contextlib
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from soak import disks, endurance, steps, storm
from soak.invariants import BrokenError, UnavailableError
from soak.machine.shards import machine
from soak.processes import Launcher
from soak.world import World

Part = Callable[[World], None]


def main() -> int:
    parts: dict[str, Part] = {
        "claiming": steps.claiming,
        "overwriting": steps.overwriting,
        "landing": steps.landing,
        "saving": steps.saving,
        "storm": storm.storm,
        "full": disks.full,
        "full-landing": disks.full_landing,
        "read-only": disks.read_only,
        "ledger": disks.ledger,
        "suspension": endurance.suspension,
        "clock": endurance.clock,
        "overflow": endurance.overflow,
        "memory": lambda world: endurance.memory(world, options.reports or (200 if world.short else 50_000)),
        "machine": lambda world: machine(
            world, options.sequences or (24 if world.short else 2000), shrink=options.shrink
        ),
    }
    parser = argparse.ArgumentParser(prog="python -m soak", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"default: all of {', '.join(parts)}")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--short", action="store_true", help="a sample of each part")
    parser.add_argument("--reports", type=int, help="how many the memory part files")
    parser.add_argument("--sequences", type=int, help="how many the machine part runs")
    parser.add_argument("--shrink", action="store_true", help="have the machine part shorten a sequence that breaks")
    parser.add_argument("--step", type=int, default=0, help="the step, the pages of room or the shard to begin at")
    options = parser.parse_args()
    if unknown := set(options.parts) - parts.keys():
        parser.error(f"no part is called {min(unknown)}; choose from {', '.join(parts)}")
    disks.enter_private_mounts()
    # So that the daemons are ended on the way out.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    total: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home, contextlib.closing(Launcher(Path(home))) as launcher:
        broken = [name for name in options.parts or parts if not _run(name, parts[name], launcher, options, total)]
    summary = f"BROKEN in {', '.join(broken)}" if broken else "nothing broke"
    print(f"seed {options.seed}: {total['kills']} kills, {total['reports']} reports; {summary}")
    return 1 if broken else 0


def _run(name: str, part: Part, launcher: Launcher, options: argparse.Namespace, total: Counter[str]) -> bool:
    started, root = time.monotonic(), Path(tempfile.mkdtemp(prefix=f"soak-{name}-")).resolve()
    world = World(root, launcher, f"{options.seed} {name}", short=options.short, first_step=options.step)
    try:
        part(world)
    except UnavailableError as why:
        print(f"{name}: skipped, {why}", flush=True)
    except BrokenError as error:
        again = f"python -m soak --seed {options.seed}{' --short' * options.short} {name}"
        lines = [f"{name}: BROKEN: {error}", *getattr(error, "__notes__", ()), f"kept in {root}; again: {again}"]
        print("\n  ".join(lines), flush=True)
        return False
    else:
        counts = ", ".join(f"{count} {what}" for what, count in world.counts.items())
        print(f"{name}: ok in {time.monotonic() - started:.1f} s: {counts}", flush=True)
    finally:
        launcher.end_all()
        total.update(world.counts)
    shutil.rmtree(root)
    return True


if __name__ == "__main__":
    sys.exit(main())
