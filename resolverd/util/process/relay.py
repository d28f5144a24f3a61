"""Runs the user's own command with its output and signals passed through, and keeps a copy of what it prints."""

import contextlib
import errno
import os
import selectors
import signal
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, Self

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_POLL_SECONDS = 0.05
# Reads allowed after the command has ended: enough to empty the pipes, but not to follow a server that it left running.
_LAST_READS = 64


@dataclass(frozen=True, slots=True)
class Relayed:
    code: int
    # Stopped by a person or a closed pipe, which is not the command's error.
    was_stopped: bool


def relay(argv: Sequence[str], copy: IO[bytes]) -> Relayed:
    # Signals are caught before the command starts, or an early one would end resolverd and leave the command running.
    with _SignalForwarder() as forwarder:
        return _relay(argv, copy, forwarder)


def _relay(argv: Sequence[str], copy: IO[bytes], forwarder: "_SignalForwarder") -> Relayed:
    try:
        # Our own descriptors close on exec. The rest are the caller's, such as <(...) and make's job server.
        errors = subprocess.STDOUT if _stdout_is_stderr() else subprocess.PIPE
        child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, close_fds=False)
    except OSError as error:
        if error.errno == errno.ENOEXEC:  # A script with no #! line, which a shell would run all the same.
            return _relay(["/bin/sh", "-c", 'exec "$@"', "sh", *argv], copy, forwarder)
        code, words = _shell_error(argv[0], error)
        for write in (copy.write, lambda line: os.write(2, line)):
            with contextlib.suppress(OSError):
                write(os.fsencode(f"{words}\n"))
        return Relayed(code, was_stopped=bool(forwarder.received))
    with child:
        forwarder.attach(child)
        lost = _copy_output(child, copy)
        code = child.wait()
    code = 128 - code if code < 0 else code
    if lost and lost.errno != errno.EPIPE:
        # The command wrote to our pipe without trouble, so it cannot know that its output went nowhere.
        _write_all(2, f"resolverd: the command's output could not be written: {lost.strerror}\n".encode())
        code = code or 1
    return Relayed(code, bool(forwarder.received or lost) or code - 128 in (*_STOP_SIGNALS, signal.SIGPIPE))


def _stdout_is_stderr() -> bool:
    """Whether both outputs go to one file. They then share a pipe, since two would lose the order of their lines."""
    with contextlib.suppress(OSError):
        return os.path.sameopenfile(1, 2)
    return False


def _shell_error(program: str, error: OSError) -> tuple[int, str]:
    """Returns the exit code and message that a shell gives for a program that cannot be started."""
    if error.errno != errno.ENOENT:
        return 126, f"{program}: {error.strerror}"
    if "/" not in program:
        return 127, f"sh: {program}: command not found"
    return 127, f"{program}: {'cannot execute: required file not found' if os.path.exists(program) else error.strerror}"


class _SignalForwarder:
    def __init__(self) -> None:
        self.received: list[int] = []
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        handled = [number for number in _STOP_SIGNALS if signal.getsignal(number) is not signal.SIG_IGN]
        self._earlier = {number: signal.signal(number, self._forward) for number in handled}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def attach(self, child: subprocess.Popen[bytes]) -> None:
        self._child = child
        for number in list(self.received):
            child.send_signal(number)

    def _forward(self, number: int, _frame: object) -> None:
        self.received.append(number)
        # A terminal has sent Ctrl-C to the command already, and a second one often means "quit at once".
        if self._child and (number not in (signal.SIGINT, signal.SIGQUIT) or not _is_in_the_foreground()):
            self._child.send_signal(number)


def _is_in_the_foreground() -> bool:
    with contextlib.suppress(OSError), open("/dev/tty", "rb") as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def _copy_output(child: subprocess.Popen[bytes], copy: IO[bytes]) -> OSError | None:
    """Passes the child's output on and into `copy`. Returns the error, if some could not be passed on."""
    lost, reads_left = None, _LAST_READS
    with selectors.DefaultSelector() as pipes:
        for descriptor, stream in enumerate((child.stdout, child.stderr), 1):
            if stream:
                pipes.register(stream, selectors.EVENT_READ, (stream, descriptor))
        while pipes.get_map() and reads_left:
            has_ended = child.poll() is not None
            ready = pipes.select(_POLL_SECONDS)
            reads_left = reads_left if not has_ended else reads_left - 1 if ready else 0
            for key, _ in ready:
                pipe, descriptor = key.data
                chunk = os.read(key.fd, 1 << 16)
                with contextlib.suppress(OSError):  # A full disk must not break the command.
                    copy.write(chunk)
                if (error := _write_all(descriptor, chunk)) or not chunk:
                    lost = lost or error
                    pipes.unregister(pipe)
                    pipe.close()
    return lost


def _write_all(descriptor: int, chunk: bytes) -> OSError | None:
    while chunk:
        try:
            chunk = chunk[os.write(descriptor, chunk) :]
        except BlockingIOError:  # Node leaves a shared pipe or terminal non-blocking.
            with selectors.SelectSelector() as room:
                room.register(descriptor, selectors.EVENT_WRITE)
                room.select()
        except OSError as error:
            return error
    return None
