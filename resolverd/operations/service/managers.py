"""systemd's and launchd's own commands, behind one interface."""

import os
import plistlib
import sys
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol
from xml.parsers.expat import ExpatError

from platformdirs.unix import Unix

from resolverd.errors import ResolverdError
from resolverd.operations.service import units
from resolverd.operations.service.units import DAEMON_UNIT, ONCE_UNIT, PLIST, TIMER_UNIT, Invocation
from resolverd.util.process.capture import capture
from resolverd.util.text import last_lines


class Manager(Protocol):
    name: str
    # Every file that an install may make.
    files: tuple[Path, ...]
    advice: str

    def render(self, invocation: Invocation, *, timer: bool) -> Mapping[Path, str]: ...
    def read(self) -> tuple[list[str], str]:
        """The installed command and its PATH."""

    def enable(self) -> None: ...
    def disable(self) -> None: ...
    def reload_files(self) -> None:
        """Tells the manager that the files have changed or are gone."""

    def start(self) -> None: ...
    def stop(self) -> None: ...
    def restart(self) -> None: ...
    def is_active(self) -> bool: ...


class Systemd:
    name = "systemd"
    advice = "It stops when you log out, unless you turn on lingering: loginctl enable-linger"

    def __init__(self) -> None:
        self._folder = Unix().user_config_path / "systemd/user"
        self.files: tuple[Path, ...] = tuple(self._folder / name for name in (DAEMON_UNIT, ONCE_UNIT, TIMER_UNIT))

    def render(self, invocation: Invocation, *, timer: bool) -> Mapping[Path, str]:
        return {self._folder / name: text for name, text in units.systemd_units(invocation, timer=timer).items()}

    def read(self) -> tuple[list[str], str]:
        unit = ONCE_UNIT if self._unit() == TIMER_UNIT else DAEMON_UNIT
        parts = (self._folder / unit, *sorted(self._folder.glob(f"{unit}.d/*.conf")))
        return units.read_systemd_unit("\n".join(part.read_text() for part in parts))

    def enable(self) -> None:
        self.reload_files()
        self._systemctl("enable", self._unit())
        self.restart()

    def disable(self) -> None:
        self._systemctl("disable", "--now", self._unit())

    def reload_files(self) -> None:
        self._systemctl("daemon-reload")

    def start(self) -> None:
        self._systemctl("start", self._unit())

    def stop(self) -> None:
        self._systemctl("stop", *([TIMER_UNIT, ONCE_UNIT] if self._unit() == TIMER_UNIT else [DAEMON_UNIT]))

    def restart(self) -> None:
        self._systemctl("restart", self._unit())

    def is_active(self) -> bool:
        return _run(["systemctl", "--user", "is-active", "--quiet", self._unit()], check=False)[0] == 0

    def _unit(self) -> str:
        return TIMER_UNIT if (self._folder / TIMER_UNIT).exists() else DAEMON_UNIT

    def _systemctl(self, *arguments: str) -> None:
        _run(["systemctl", "--user", *arguments])


class Launchd:
    name = "launchd"
    advice = "macOS may deny a service folders that your terminal can read. To find out: resolverd doctor --smoke"

    def __init__(self) -> None:
        self._file = Path.home() / "Library/LaunchAgents" / PLIST
        self.files: tuple[Path, ...] = (self._file,)
        self._domain = f"gui/{os.getuid()}"
        self._service = f"{self._domain}/resolverd"

    def render(self, invocation: Invocation, *, timer: bool) -> Mapping[Path, str]:
        return {self._file: units.launchd_plist(invocation, timer=timer)}

    def read(self) -> tuple[list[str], str]:
        agent = plistlib.loads(self._file.read_bytes())
        return agent.get("ProgramArguments", []), agent.get("EnvironmentVariables", {}).get("PATH", "")

    def enable(self) -> None:
        _run(["launchctl", "enable", self._service])
        self.restart()

    def disable(self) -> None:
        self.stop()

    def reload_files(self) -> None:
        """launchd keeps nothing about an agent that is unloaded."""

    def start(self) -> None:
        arguments = ["kickstart", self._service] if self._describe() else ["bootstrap", self._domain, str(self._file)]
        _run(["launchctl", *arguments])

    def stop(self) -> None:
        # Unloaded rather than killed, or launchd would start it again.
        if self._describe() is not None:
            _run(["launchctl", "bootout", self._service])
        # bootout returns before the job is gone, and loading it again fails until it is.
        deadline = time.monotonic() + 15
        while self._describe() is not None and time.monotonic() < deadline:
            time.sleep(0.1)

    def restart(self) -> None:
        self.stop()
        self.start()

    def is_active(self) -> bool:
        described = self._describe()
        return described is not None and ("state = running" in described or "once" in self.read()[0])

    def _describe(self) -> str | None:
        """What launchd says about the agent, or None if it is not loaded."""
        code, output = _run(["launchctl", "print", self._service], check=False)
        return f"{output}\n" if code == 0 else None


def manager_for(name: str | None = None) -> Manager:
    return Launchd() if (name or ("launchd" if sys.platform == "darwin" else "systemd")) == "launchd" else Systemd()


def is_installed(manager: Manager) -> bool:
    return any(file.exists() for file in manager.files)


def has_timer(manager: Manager) -> bool:
    try:
        return is_installed(manager) and "once" in manager.read()[0]
    except (OSError, ValueError, ExpatError):  # A unit that cannot be read runs nothing, and `doctor` says so.
        return False


def how_to_start(manager: Manager) -> str:
    if is_installed(manager):
        return "`resolverd service start`, or `resolverd run`"
    return "`resolverd run`, or `resolverd service install`"


def _run(argv: list[str], *, check: bool = True) -> tuple[int, str]:
    otherwise = "where there is no service manager, use `resolverd service print cron`"
    try:
        done = capture(argv, cwd=Path("/"), env=os.environ, stdin=b"", stop=threading.Event())
    except FileNotFoundError:
        raise ResolverdError(f"{argv[0]}: not found; {otherwise}") from None
    if check and done.returncode:
        output = last_lines(os.fsdecode(done.stderr or done.stdout), 2).rstrip(".")
        raise ResolverdError(f"`{' '.join(argv)}` failed: {output}; see `resolverd doctor`, or {otherwise}")
    return done.returncode, os.fsdecode(done.stdout)
