"""A real Temporal server on loopback, and workers that each have a home, a clone and a state of their own."""

import json
import shutil
import socket
import subprocess

from support.agent_clis import TOOLS, free_port
from support.shop import CHECK
from support.world import Repo, World, need, wait_for

# Priority holds only within a partition.
ONE_PARTITION = ("matching.numTaskqueueReadPartitions=1", "matching.numTaskqueueWritePartitions=1")


class Server:
    def __init__(self, folder):
        self.program = shutil.which("temporal", path=str(TOOLS / "temporal/bin")) or shutil.which("temporal")
        need(self.program, "Temporal's server: run .ci/install-temporal")
        self.folder, self.port, self.process = folder, free_port(), None
        self.address = f"127.0.0.1:{self.port}"

    def start(self):
        command = [self.program, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={self.port}"]
        command += [f"--db-filename={self.folder}/temporal.db", *(f"--dynamic-config-value={v}" for v in ONE_PARTITION)]
        with (self.folder / "temporal.log").open("a") as log:
            self.process = subprocess.Popen(command, env={"HOME": str(self.folder)}, stdout=log, stderr=log)
        wait_for(self._listens, 90)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def workflows(self):
        """The status of each fix's workflow, by its id."""
        query = [
            "workflow",
            "list",
            f"--address={self.address}",
            "--output=json",
            "--query=WorkflowType='resolverd-fix'",
        ]
        done = subprocess.run([self.program, *query], env={"HOME": str(self.folder)}, capture_output=True, check=True)
        return {each["execution"]["workflowId"]: each["status"].rpartition("_")[2] for each in json.loads(done.stdout)}

    def _listens(self):
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", self.port))


class Team:
    def __init__(self, home, server):
        self.home, self.server, self._machines = home, server, []
        self.temporal = {"address": server.address, "task_queue": f"queue-{free_port()}", "wait": 60}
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
        wait_for(lambda: worker.events("started"), 90)
        return worker

    def worker(self, name, *repos, **settings):
        return self.start(self.machine(name, *repos, **settings))

    def stop_all(self):
        self.home.gate.touch()
        for machine in self._machines:
            machine.stop_all()
