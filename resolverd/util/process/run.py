"""Runs one command until it exits, passes a limit, or resolverd is stopped."""

import contextlib
import os
import select
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Protocol

from resolverd.util.process import mark_files, tree

# The shell waits here until it has been marked (see tree.py), so that all its children inherit the mark.
_GATE = "read -r _; exec </dev/null; "
_SLICE_SECONDS = 0.1
_SLOW_SECONDS = 2


class Stop(Protocol):
    def is_set(self) -> bool: ...


class StoppedError(Exception):
    """resolverd was told to stop, and the command has been ended."""


@dataclass(frozen=True, slots=True)
class Command:
    """A script for `sh -e`. What came from a report goes in `arguments` or the environment, never in `script`."""

    script: str
    arguments: tuple[str, ...] = ()
    # It starts the real command, and would take that down at once if it were asked to stop.
    is_wrapper: bool = False

    @classmethod
    def steps(cls, steps: Sequence[str]) -> "Command":
        """Runs each step in a shell of its own: in a shared one, `-e` would overlook a failed `a && b`."""
        if len(steps) == 1:
            return cls(steps[0])
        return cls('for step do /bin/sh -ec "$step"; done', tuple(steps))

    @classmethod
    def argv(cls, words: Sequence[str]) -> "Command":
        """Runs a program with these exact words, which no shell interprets."""
        return cls('exec "$@"', tuple(words))

    def reading(self, variable: str) -> "Command":
        """Returns the command with its input taken from the file that the variable names."""
        return Command(f'exec <"${variable}"; {self.script}', self.arguments)

    @property
    def words(self) -> list[str]:
        return ["/bin/sh", "-ec", self.script, "sh", *self.arguments]

    @property
    def is_argv(self) -> bool:
        return self.script.endswith('exec "$@"')

    def __str__(self) -> str:
        if self.is_argv:
            return " ".join(self.arguments)
        return "\n".join(self.arguments) or self.script.strip()


@dataclass(frozen=True, slots=True)
class RunLimits:
    timeout: float
    # How long it may go without output.
    idle_timeout: float | None = None
    give_up: Callable[[], bool] = lambda: False

    def passed(self, spent: float, silent: float) -> str | None:
        """Returns a description of the limit that has been passed, if any."""
        if spent >= self.timeout:
            return f"timed out after {self.timeout:g} s"
        if self.idle_timeout and silent >= self.idle_timeout:
            return f"timed out, silent for {self.idle_timeout:g} s"
        return "was ended" if self.give_up() else None


@dataclass(frozen=True, slots=True)
class Exit:
    # None if it was ended for passing a limit.
    code: int | None
    how: str
    tree: tree.ProcessTree


def run(
    command: Command,
    *,
    cwd: Path,
    env: Mapping[str, str],
    owner: int,
    limits: RunLimits,
    stop: Stop,
    output: Callable[[bytes], None],
    leave_running: bool = False,
    if_slow: Callable[[], None] = lambda: None,
) -> Exit:
    """Runs the command to its end. `if_slow` is called once, if it lasts more than a moment."""
    if stop.is_set():
        raise StoppedError
    mark, started = tree.new_mark(owner), time.monotonic()
    with _start(command, cwd, env, mark) as child:
        assert child.stdin and child.stdout
        processes, code = tree.ProcessTree(child.pid, mark, started, command.is_wrapper), None
        try:
            tree.apply_mark(child.pid, mark)
            with contextlib.suppress(BrokenPipeError):  # A syntax error ends the shell before the gate.
                child.stdin.write(b"\n")
            os.set_blocking(child.stdout.fileno(), False)
            code, how = _follow(child, child.stdout, limits, stop, output, if_slow)
        finally:
            if not leave_running or code != 0:
                processes.end()
        if _read_available(child.stdout, output) and leave_running and code == 0:
            _keep_draining(child.stdout)
    return Exit(code, how, processes)


def _start(command: Command, cwd: Path, env: Mapping[str, str], mark: int) -> subprocess.Popen[bytes]:
    with mark_files.opened(mark) as descriptors:
        return subprocess.Popen(
            Command(_GATE + command.script, command.arguments).words,
            cwd=cwd,
            env={**env, tree.VARIABLE: str(mark)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            bufsize=0,
            start_new_session=True,
        )


def _follow(
    child: subprocess.Popen[bytes],
    pipe: IO[bytes],
    limits: RunLimits,
    stop: Stop,
    output: Callable[[bytes], None],
    if_slow: Callable[[], None],
) -> tuple[int | None, str]:
    """Reads the output until the command exits. The pipe may stay open longer, held by a background child."""
    with contextlib.ExitStack() as cleanup:
        poller = select.poll()
        poller.register(pipe, select.POLLIN)
        wait = 0.01
        with contextlib.suppress(AttributeError, OSError):
            exit_notice = getattr(os, "pidfd_open")(child.pid)  # noqa: B009 (Linux only)
            cleanup.callback(os.close, exit_notice)
            poller.register(exit_notice, select.POLLIN)
            wait = _SLICE_SECONDS
        spent, last_output_at, last, limit = 0.0, 0.0, time.monotonic(), None
        while not limit and not stop.is_set():
            if pipe.fileno() in dict(poller.poll(wait * 1000)):
                last_output_at = spent
                if not _read_available(pipe, output):
                    poller.unregister(pipe)
            if child.poll() is not None:
                break
            # A long gap between two polls means that the machine was suspended, which must not count as run time.
            now = time.monotonic()
            before, spent, last = spent, spent + min(now - last, 1.0), now
            if before < _SLOW_SECONDS <= spent:
                if_slow()
            limit = limits.passed(spent, spent - last_output_at)
    # A service manager signals the command along with resolverd, so its exit code says nothing about the playbook.
    if stop.is_set() and child.returncode != 0:
        raise StoppedError
    if child.returncode is None:
        return None, limit or ""
    code = child.returncode if child.returncode >= 0 else 128 - child.returncode
    return code, f"exited {code}"


def _read_available(pipe: IO[bytes], output: Callable[[bytes], None]) -> bool:
    """Reads a bounded amount, so that endless output cannot hold off a timeout. Returns False at the pipe's end."""
    for _ in range(2):
        try:
            chunk = os.read(pipe.fileno(), 1 << 16)
        except BlockingIOError:
            break
        if not chunk:
            return False
        output(chunk)
    return True


def _keep_draining(pipe: IO[bytes]) -> None:
    """Leaves a process that reads the pipe until it closes. A server dies of SIGPIPE if nobody reads its output."""
    os.set_blocking(pipe.fileno(), True)
    subprocess.run(
        ["/bin/sh", "-c", "exec 3<&0; cat <&3 &"],
        cwd="/",
        env={"PATH": os.defpath},
        stdin=pipe,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
