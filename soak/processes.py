"""Starts resolverd, and adopts whatever it leaves behind."""

import contextlib
import ctypes
import dataclasses
import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import psutil

from soak.injection import KillPoint
from soak.invariants import Invariant, require

_PR_SET_CHILD_SUBREAPER = 36


class Run:
    """One resolverd process. It is our child until we wait for it, so its id cannot pass to a stranger."""

    def __init__(self, pid: int, log: Path) -> None:
        self.pid, self.log = pid, log
        self.code: int | None = None

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def send(self, number: int) -> None:
        if self.code is None:
            os.kill(self.pid, number)

    def suspend(self) -> None:
        """Returns once every thread has stopped, or the process has ended."""
        self.send(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)

    def wait(self, seconds: float = 90, *, refusable: bool = False) -> int:
        """Returns the exit code. Only a `refusable` command may give that of bad usage."""
        if self.code is None:
            with open(os.pidfd_open(self.pid)) as notice:
                ended = select.select([notice], [], [], seconds)[0]
            require(ended, Invariant.STUCK, f"resolverd still runs after {seconds:g} s; see {self.log}")
            self.code = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        is_expected = self.code in (0, 1, -signal.SIGKILL) or (refusable and self.code == 2)
        is_orderly = is_expected and "Traceback" not in self.output
        require(is_orderly, Invariant.CRASH, f"exit {self.code}: {self.output[-600:]}")
        return self.code

    def kill(self) -> bool:
        """Returns False if it had ended by itself."""
        self.send(signal.SIGKILL)
        return self.wait() == -signal.SIGKILL

    def stop(self) -> None:
        self.send(signal.SIGTERM)
        require(self.wait() == 0, Invariant.CRASH, f"a daemon exited {self.code}: {self.output[-600:]}")


class Launcher:
    def __init__(self, home: Path) -> None:
        # Orphans come to us rather than to init, however they detach themselves.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._runs: list[Run] = []
        self._server = subprocess.Popen(
            [sys.executable, "-m", "soak.launcher"],
            env={"HOME": str(home), "LANG": "C.UTF-8", "PYTHONPATH": str(Path(__file__).parent.parent)},
            cwd=home,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )

    def start(
        self,
        arguments: Sequence[str],
        env: Mapping[str, str],
        log: Path,
        kill_point: KillPoint | None,
        clock: Path | None,
    ) -> Run:
        assert self._server.stdin and self._server.stdout
        log.write_text("")
        request = {
            "arguments": arguments,
            "env": env,
            "log": log,
            "kill_point": kill_point and dataclasses.asdict(kill_point),
            "clock": clock,
        }
        self._server.stdin.write(f"{json.dumps(request, default=str)}\n".encode())
        self._runs = [run for run in self._runs if run.code is None]
        self._runs.append(Run(int(self._server.stdout.readline()), log))
        return self._runs[-1]

    def strays(self) -> list[psutil.Process]:
        """The orphans that still live. The dead ones are reaped."""
        known = {self._server.pid, *(run.pid for run in self._runs if run.code is None)}
        children = psutil.Process().children()
        return [each for each in children if each.pid not in known and not os.waitpid(each.pid, os.WNOHANG)[0]]

    def close(self) -> None:
        self._server.kill()
        self._server.communicate()

    def end_all(self) -> None:
        self._runs.clear()
        # Each death may hand us more orphans.
        while children := [each for each in psutil.Process().children() if each.pid != self._server.pid]:
            for child in children:
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
                os.waitpid(child.pid, 0)
