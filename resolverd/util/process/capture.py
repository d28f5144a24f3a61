"""Runs one of resolverd's own short commands, such as git, and returns its output."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from resolverd.util.process.run import Stop, StoppedError

DEFAULT_TIMEOUT = 600
_SLICE_SECONDS = 0.2


def capture(
    argv: Sequence[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: bytes,
    stop: Stop,
    timeout: float = DEFAULT_TIMEOUT,
) -> subprocess.CompletedProcess[bytes]:
    pipe = subprocess.PIPE
    # A file, since `communicate` does not go on writing to a pipe once it has timed out.
    with tempfile.TemporaryFile() if stdin else open(os.devnull, "rb") as source:
        if stdin:
            source.write(stdin)
            source.seek(0)
        child = subprocess.Popen(argv, cwd=cwd, env=env, stdin=source, stdout=pipe, stderr=pipe, start_new_session=True)
    with child:
        try:
            for _ in range(int(timeout / _SLICE_SECONDS)):
                with contextlib.suppress(subprocess.TimeoutExpired):
                    output, errors = child.communicate(timeout=_SLICE_SECONDS)
                    return subprocess.CompletedProcess(argv, child.returncode, output, errors)
                if stop.is_set():
                    raise StoppedError
            return subprocess.CompletedProcess(argv, 124, b"", f"no answer in {timeout:g} s".encode())
        finally:
            if child.poll() is None:
                # If it has exited since, macOS answers that the signal is not permitted.
                with contextlib.suppress(PermissionError, ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
