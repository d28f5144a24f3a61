"""Everybody at once: reporters, a user, two daemons of different configs and cron, killed and stopped."""

import contextlib
import functools
import random
import signal
import time
from pathlib import Path

from soak.actors import INDEX_METHODS, User, repeating
from soak.audit import audit
from soak.world import World

_KINDS = {"mendable": 12, "slow": 1, "hopeless": 1, "unheard-of": 1}
_PARTS = 40
_MAX_AWAITED = 30


def storm(world: World) -> None:
    plain = [world.repo() for _ in range(3)]
    parts = [f"part{number}" for number in range(_PARTS)]
    code_repo = world.repo({"parts.txt": "".join(f"{part} bent\n\n\n\n" for part in parts)})
    user, kills = User(code_repo / "parts.txt"), 15 if world.short else 1000
    world.configure("other", state_dir=f"{world.state}-other")
    roles = [("run", "config"), ("run", "other"), ("once", "config")]
    with world.reporters_polling():
        runs = [world.start(command, config=config) for command, config in roles]
        with contextlib.ExitStack() as threads:
            threads.enter_context(repeating(user.save, every=1.7))
            for index_method in INDEX_METHODS:
                rng = random.Random(world.random.random())
                threads.enter_context(repeating(functools.partial(_report, world, plain, index_method, rng), every=0.4))
            while world.counts["kills"] < kills:
                if parts and world.counts["kills"] >= 25 * (_PARTS - len(parts)):
                    world.file(code_repo, "bent", about=parts.pop())
                victim = world.random.randrange(len(runs))
                if world.random.random() < 0.1:
                    runs[victim].send(signal.SIGSTOP)
                    time.sleep(world.random.uniform(0, 0.6))
                    runs[victim].send(signal.SIGCONT)
                    world.counts["stops"] += 1
                # When the kill falls is the point here, so there is no condition to wait on.
                time.sleep(world.random.uniform(0, 0.35))
                world.counts["kills"] += runs[victim].kill()
                runs[victim] = world.start(roles[victim][0], config=roles[victim][1])
        world.counts["answered under fire"] = len(world.filings) - len(world.poll())
        world.await_outcomes(120)
    runs.pop().wait()
    for daemon in runs:
        world.counts["kills"] += daemon.kill()
    audit(world, "other")
    user.check()
    world.counts.update({"saves": len(user.lines), "landings": user.file.read_text().count("straight")})


def _report(world: World, repos: list[Path], index_method: str, rng: random.Random) -> None:
    if len(world.poll()) < _MAX_AWAITED:
        world.file(rng.choice(repos), rng.choices(list(_KINDS), list(_KINDS.values()))[0], index_method)
