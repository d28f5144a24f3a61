"""Finds the wrapper for this machine, and tries it: a version number cannot tell whether it works."""

import shutil
import sys
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path

from resolverd import log
from resolverd.config.settings import SandboxMode
from resolverd.errors import SandboxError
from resolverd.fixes.sandbox import bubblewrap, sandbox_runtime
from resolverd.fixes.sandbox.profile import Profile, Wrapper
from resolverd.util.process.capture import capture
from resolverd.util.process.environment import inherited
from resolverd.util.process.run import Command
from resolverd.util.text import decode, last_lines, one_line

_PROBE_SECONDS = 30
_working: set[Wrapper] = set()
_told: set[str] = set()


def wrapper_for(mode: SandboxMode) -> Wrapper | None:
    """Returns None if commands are to run unconfined."""
    if mode == "off":
        return None
    try:
        return working_wrapper()
    except SandboxError as error:
        if mode == "required":
            raise SandboxError(f"`sandbox` is required, but {error}") from None
        if str(error) not in _told:
            _told.add(str(error))
            log.warning("no-sandbox", cause=error, effect="fixers and checks run unconfined")
        return None


def working_wrapper() -> Wrapper:
    """Raises SandboxError, with the remedy. A failure is not remembered, so that an install needs no restart."""
    variables = inherited(())
    wrapper = _installed(variables["PATH"])
    if wrapper not in _working:
        probe(wrapper, Profile(folder=Path("/")), variables)
        _working.add(wrapper)
    return wrapper


def probe(wrapper: Wrapper, profile: Profile, variables: Mapping[str, str], command: Command | None = None) -> None:
    """Raises SandboxError unless the command, by default an empty one, passes under that profile."""
    with tempfile.TemporaryDirectory() as files:
        words = wrapper.wrap(command or Command(":"), profile, Path(files)).words
        done = capture(words, cwd=Path(files), env=variables, stdin=b"", stop=threading.Event(), timeout=_PROBE_SECONDS)
        if done.returncode or not wrapper.has_run(Path(files)):
            raise _failure(wrapper, decode(done.stderr or done.stdout))


def failure_to_start(wrapper: Wrapper, output: str) -> SandboxError:
    """Returns the error for a command that never ran. The wrapper is probed again before its next use."""
    _working.discard(wrapper)
    return _failure(wrapper, output)


def _failure(wrapper: Wrapper, output: str) -> SandboxError:
    said = one_line(last_lines(output, 2), 300) or "it printed nothing"
    return SandboxError(f"the sandbox, {wrapper.name}, did not start ({said})", wrapper.remedy(output))


def _installed(path: str) -> Wrapper:
    def found(program: str, remedy: str) -> str:
        if file := shutil.which(program, path=path):
            return file
        raise SandboxError(f"{program} is not on PATH", remedy)

    match sys.platform:
        case "linux":
            return bubblewrap.Bubblewrap(found(bubblewrap.PROGRAM, bubblewrap.INSTALL))
        case "darwin":
            return sandbox_runtime.SandboxRuntime(found(sandbox_runtime.PROGRAM, sandbox_runtime.INSTALL), path)
        case other:
            raise SandboxError(f"there is no sandbox for {other}, only for Linux and macOS", "set `sandbox: off`")
