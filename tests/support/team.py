"""A real Temporal server on loopback, and workers that each have a home, a clone and a state of their own."""

import contextlib
import json
import random
import shutil
import socket
import subprocess
import uuid

from support.agent_clis import TOOLS
from support.shop import CHECK
from support.world import Repo, World, need, wait_for

# Priority holds only within a partition.
ONE_PARTITION = ("matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1")


def eventually(condition):
    """Allows for a loaded machine, on which the server's timeouts for a dead worker add up."""
    return wait_for(condition, 240)


@contextlib.contextmanager
def closed_port():
    """Yields a port that refuses connections, and that nobody else can take meanwhile."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def _lasting_port():
    """Returns a port below those that the system hands out, so that no other test gets it while its server is down."""
    while True:
        with contextlib.suppress(OSError), socket.socket() as probe:
            probe.bind(("127.0.0.1", port := random.SystemRandom().randrange(10_000, 32_000)))
            return port


class Server:
    def __init__(self, folder):
        self.program = shutil.which("temporal", path=str(TOOLS / "temporal/bin")) or shutil.which("temporal")
        need(self.program, "Temporal's server: run .ci/install-temporal")
        self.folder, self.port, self.process = folder, _lasting_port(), None
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        self._launch()
        eventually(self._is_ready)

    def _launch(self):
        command = [self.program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={self.port}"]
        command += [f"--db-filename={self.folder}/temporal.db", *(f"--dynamic-config-value={v}" for v in ONE_PARTITION)]
        with (self.folder / "temporal.log").open("a") as log:
            self.process = subprocess.Popen(command, env={"HOME": str(self.folder)}, stdout=log, stderr=log)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def workflows(self):
        """The ids of the fixes' workflows. The list lags behind."""
        listed = self.ask("workflow", "list", "--query=WorkflowType='resolverd-fix'")
        return [each["execution"]["workflowId"] for each in listed or ()]

    def has_queued(self, job):
        return "pendingActivities" in (self.ask("workflow", "describe", f"--workflow-id={job}") or {})

    def ask(self, *words):
        """Returns None if the server's own client fails."""
        command = [self.program, *words, f"--address={self.address}", "--output=json"]
        done = subprocess.run(command, env={"HOME": str(self.folder)}, capture_output=True, check=False)
        return None if done.returncode else json.loads(done.stdout)

    def _is_ready(self):
        # It picks its inner ports before it binds them, and exits if another process was faster.
        if self.process.poll() is not None:
            self._launch()
        with socket.socket() as probe:
            # It listens before its namespace can be used.
            return not probe.connect_ex(("127.0.0.1", self.port)) and self.ask("workflow", "list") is not None


class Team:
    def __init__(self, home, server):
        self.home, self.server, self._machines = home, server, []
        self.temporal = {"address": server.address, "task_queue": f"queue-{uuid.uuid4()}", "wait": 100}
        home.config(temporal=self.temporal, fix_on="workers")

    def share(self, repo):
        """Gives the repo an origin, with all its commits."""
        origin = self.home.root / f"origins/{repo.path.name}.git"
        repo.sh(f"git clone --quiet --bare . {origin}; git remote add origin {origin}; git fetch --quiet origin")
        return repo

    def machine(self, name, *repos, **settings):
        """Sets a worker up with clones of those repos, under other names."""
        world = World(self.home.root / name)
        clones = [Repo(world, world.root / f"clone-{number}") for number in range(len(repos))]
        for repo, clone in zip(repos, clones, strict=True):
            repo.sh(f"git clone --quiet $(git remote get-url origin || pwd) {clone.path}")
        keys = {"temporal": self.temporal, "checks": {"test": CHECK}, "repos": [str(each.path) for each in clones]}
        world.config(**keys | settings)
        world.name, world.clones = name, clones
        self._machines.append(world)
        return world

    def start(self, machine):
        worker = machine.start("worker", "--name", machine.name)
        eventually(lambda: worker.events("started"))
        return worker

    def worker(self, name, *repos, **settings):
        return self.start(self.machine(name, *repos, **settings))

    def jobs(self):
        """The ids of the jobs that home has on record."""
        return [each.name.removesuffix(".job.json") for each in self.home.state.glob("remote/*.job.json")]

    def stop_all(self):
        self.home.gate.touch()
        for machine in self._machines:
            machine.stop_all()
