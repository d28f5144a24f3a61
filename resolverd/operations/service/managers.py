"""systemd's and launchd's own commands, behind one interface."""

import os
import re
import shlex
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
from resolverd.operations.service.units import DAEMON_UNIT, ONCE_UNIT, PLIST, TIMER_UNIT, Invocation, Unit
from resolverd.operations.service.variables import SSH_AGENT
from resolverd.util.process.capture import capture
from resolverd.util.text import last_lines

_OTHERWISE = "where there is no service manager, use `resolverd service print cron`"
# Longer than the plist's ExitTimeOut, after which launchd kills the job.
_UNLOAD_SECONDS = 15


class Manager(Protocol):
    name: str
    # Every file that an install may make.
    files: tuple[Path, ...]
    advice: str

    def render(self, invocation: Invocation, *, timer: bool) -> Mapping[Path, str]: ...
    def read(self) -> Unit:
        """What is installed, with the user's overrides."""

    def is_as_rendered(self, invocation: Invocation) -> bool:
        """Whether the installed file has this version's settings."""

    def ssh_agent(self) -> str:
        """The socket that the manager itself gives to a service, if any."""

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

    def read(self) -> Unit:
        service = self._units()[-1]
        parts = (self._folder / service, *sorted(self._folder.glob(f"{service}.d/*.conf")))
        return units.read_systemd_unit("\n".join(part.read_text() for part in parts))

    def is_as_rendered(self, invocation: Invocation) -> bool:
        file = self._folder / self._units()[-1]
        texts = file.read_text(), self.render(invocation, timer=file.name == ONCE_UNIT)[file]
        installed, rendered = map(units.read_systemd_unit, texts)
        return installed.settings == rendered.settings

    def ssh_agent(self) -> str:
        found = re.search(rf"(?m)^{SSH_AGENT}=\$?(.+)", self._systemctl("show-environment"))
        return shlex.split(found[1])[0] if found else ""

    def enable(self) -> None:
        self.reload_files()
        for unit in self._units():
            # systemd looks under its own XDG_CONFIG_HOME, which need not be this shell's.
            if os.path.realpath(self._property(unit, "FragmentPath")) != os.path.realpath(self._folder / unit):
                self._systemctl("link", "--force", str(self._folder / unit))
        self._systemctl("enable", self._unit())
        self.restart()

    def disable(self) -> None:
        if known := [unit for unit in self._units() if self._property(unit, "LoadState") != "not-found"]:
            # Stopped first: disabling takes a linked unit's file away, and its KillMode with it.
            self._systemctl("stop", *known)
            self._systemctl("disable", *known)

    def reload_files(self) -> None:
        self._systemctl("daemon-reload")

    def start(self) -> None:
        self._systemctl("start", self._unit())

    def stop(self) -> None:
        self._systemctl("stop", *self._units())

    def restart(self) -> None:
        self._systemctl("restart", self._unit())

    def is_active(self) -> bool:
        return _run(["systemctl", "--user", "is-active", "--quiet", self._unit()], check=False)[0] == 0

    def _units(self) -> tuple[str, ...]:
        """The unit to start comes first, and the one with the command last."""
        return (TIMER_UNIT, ONCE_UNIT) if (self._folder / TIMER_UNIT).exists() else (DAEMON_UNIT,)

    def _unit(self) -> str:
        return self._units()[0]

    def _property(self, unit: str, name: str) -> str:
        return self._systemctl("show", "--value", f"--property={name}", unit).strip()

    def _systemctl(self, *arguments: str) -> str:
        return _run(["systemctl", "--user", *arguments])[1]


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

    def read(self) -> Unit:
        return units.read_launchd_plist(self._file.read_bytes())

    def is_as_rendered(self, invocation: Invocation) -> bool:
        installed = self.read()
        rendered = units.launchd_plist(invocation, timer="once" in installed.argv)
        return installed.settings == units.read_launchd_plist(rendered.encode()).settings

    def ssh_agent(self) -> str:
        found = re.search(rf"(?m)^\s*{SSH_AGENT} => (.+)", self._describe() or "")
        return found[1] if found else ""

    def enable(self) -> None:
        self._launchctl("enable", self._service)
        self.restart()

    def disable(self) -> None:
        self.stop()

    def reload_files(self) -> None:
        """launchd keeps nothing about an agent that is unloaded."""

    def start(self) -> None:
        arguments = ["kickstart", self._service] if self._describe() else ["bootstrap", self._domain, str(self._file)]
        self._launchctl(*arguments)

    def stop(self) -> None:
        if self._describe() is None:
            return
        # Unloaded rather than killed, or launchd would start it again. The exit code says little: it is 36 while the
        # job is ending and 3 if it has just gone, and even after 0 the job may linger and cannot be loaded again.
        _run(["launchctl", "bootout", self._service], check=False)
        deadline = time.monotonic() + _UNLOAD_SECONDS
        while self._describe() is not None:
            if time.monotonic() > deadline:
                raise ResolverdError(f"launchd has not unloaded it; see `launchctl bootout {self._service}`")
            time.sleep(0.1)

    def restart(self) -> None:
        self.stop()
        self.start()

    def is_active(self) -> bool:
        described = self._describe()
        return described is not None and ("state = running" in described or "once" in self.read().argv)

    def _launchctl(self, *arguments: str) -> None:
        try:
            _run(["launchctl", *arguments])
        except ResolverdError:
            # launchctl's own words for this are "Input/output error" or "Domain does not support specified action".
            if _run(["launchctl", "print", self._domain], check=False)[0]:
                problem = "launchd runs a user's service only while that user is logged in at the Mac's screen"
                raise ResolverdError(problem, "log in there, or use `resolverd service print cron`") from None
            raise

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
        return is_installed(manager) and "once" in manager.read().argv
    except (OSError, ValueError, ExpatError):  # A unit that cannot be read runs nothing, and `doctor` says so.
        return False


def how_to_start(manager: Manager) -> str:
    if is_installed(manager):
        return "`resolverd service start`, or `resolverd run`"
    return "`resolverd run`, or `resolverd service install`"


def _run(argv: list[str], *, check: bool = True) -> tuple[int, str]:
    try:
        done = capture(argv, cwd=Path("/"), env=os.environ, stdin=b"", stop=threading.Event())
    except FileNotFoundError:
        raise ResolverdError(f"{argv[0]}: not found; {_OTHERWISE}") from None
    if check and done.returncode:
        output = last_lines(os.fsdecode(done.stderr or done.stdout), 2).rstrip(".")
        raise ResolverdError(f"`{' '.join(argv)}` failed: {output}; see `resolverd doctor`, or {_OTHERWISE}")
    return done.returncode, os.fsdecode(done.stdout)
