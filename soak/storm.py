"""Everybody at once: reporters, waiters, a user, two daemons of different configs and cron, killed and stopped."""

import contextlib
import functools
import random
import signal
import time
from pathlib import Path

from soak.audit import audit
from soak.people import MANNERS, User, meanwhile
from soak.world import World

_KINDS = {"mendable": 12, "slow": 1, "hopeless": 1, "unheard-of": 1}
_PARTS = 40
_MOST_AWAITED = 30


def storm(world: World) -> None:
    plain = [world.repo() for _ in range(3)]
    parts = [f"part{number}" for number in range(_PARTS)]
    workshop = world.repo({"parts.txt": "".join(f"{part} bent\n\n\n\n" for part in parts)})
    user, kills = User(workshop / "parts.txt"), 15 if world.short else 1000
    world.configure("other", state_dir=f"{world.state}-other")
    roles = [("run", "config"), ("run", "other"), ("once", "config")]
    with world.waiters():
        runs = [world.start(command, config=config) for command, config in roles]
        with contextlib.ExitStack() as crowd:
            crowd.enter_context(meanwhile(user.save, every=1.7))
            for manner in MANNERS:
                dice = random.Random(world.random.random())
                crowd.enter_context(meanwhile(functools.partial(_report, world, plain, manner, dice), every=0.4))
            while world.counts["kills"] < kills:
                if parts and world.counts["kills"] >= 25 * (_PARTS - len(parts)):
                    world.file(workshop, "bent", about=parts.pop())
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
        world.await_answers(120)
    runs.pop().wait()
    for daemon in runs:
        world.counts["kills"] += daemon.kill()
    audit(world, "other")
    user.check()
    world.counts.update({"saves": len(user.lines), "landings": user.file.read_text().count("straight")})


def _report(world: World, repos: list[Path], manner: str, dice: random.Random) -> None:
    if len(world.poll()) < _MOST_AWAITED:
        world.file(dice.choice(repos), dice.choices(list(_KINDS), list(_KINDS.values()))[0], manner)
