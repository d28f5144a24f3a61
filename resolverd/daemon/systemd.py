"""Reports the daemon's state to systemd, by its notify protocol. Without systemd this does nothing."""

import contextlib
import math
import os
import socket
import time


class SystemdStatus:
    def __init__(self) -> None:
        # Taken out of the environment, so that not even `pass_env: ["*"]` lets a playbook speak for us.
        address, period, pid = (os.environ.pop(name, "") for name in ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"))
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        watched = period.isdigit() and int(period) > 0 and pid in ("", str(os.getpid()))
        self.ping_every = int(period) / 1e6 / 3 if watched else math.inf
        self._pinged_at = time.monotonic()

    def ready(self, repos: int) -> None:
        self._send("READY=1", f"STATUS=Repos watched: {repos}")

    def reloading(self) -> None:
        self._send("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    def ping(self) -> None:
        """Pings the watchdog if that is due. Call it only from the engine's loop, so that a hang stops the pings."""
        if time.monotonic() - self._pinged_at >= self.ping_every:
            self._pinged_at = time.monotonic()
            self._send("WATCHDOG=1")

    def _send(self, *lines: str) -> None:
        if self._address:
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.settimeout(1)
                channel.sendto("\n".join(lines).encode(), self._address)
