"""Sends the outbox's notifications. Every delivery is a command, so that one which hangs can be ended."""

import json
import re
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from string import Template

from resolverd import log
from resolverd.config.file import Config, NotifyTarget
from resolverd.redact import redact, secrets_in
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.ledger.outbox import Notification
from resolverd.state.rate_limit import hold_seconds
from resolverd.util.process.environment import as_variable, inherited
from resolverd.util.process.run import Command, RunLimits, StoppedError, run
from resolverd.util.process.tree import new_owner
from resolverd.util.text import last_lines, one_line
from resolverd.util.times import DAY

_TIMEOUT = 30
_RETRY_AFTER = re.compile(r"^Retry-After: *(.{1,60}?)\s*$", re.IGNORECASE | re.MULTILINE)


def deliver_due(config: Config, ledger: Ledger, stop: threading.Event) -> None:
    targets = {target.identity: target for target in config.notify}
    while targets and not stop.is_set() and (notification := ledger.outbox.take(targets, time.time(), 2 * _TIMEOUT)):
        target = targets[notification.target]
        try:
            code, how, output = _send(target, notification, config, ledger, stop)
        except StoppedError:
            ledger.outbox.put_back(notification, 0, "resolverd was stopping", whole_target=False)
            return
        if code == 0:
            ledger.outbox.mark_sent(notification, time.time())
            continue
        asked = retry_after(output, time.time())
        pause = asked if asked is not None else backoff(notification.tries)
        error = one_line(f"{target.label} {how}: {last_lines(output, 1)}".rstrip(": "))
        ledger.outbox.put_back(notification, time.time() + pause, error, whole_target=asked is not None)
        if notification.tries == 1:
            log.warning("notification-delayed", error=error, retry_in_seconds=round(pause))
        # The rest would most likely fail as this one did, each after its own timeout.
        del targets[notification.target]


def backoff(tries: int) -> float:
    return min(2 << min(tries - 1, 12), 3600)


def retry_after(output: str, now: float) -> float | None:
    """Returns the seconds that a Retry-After header in the output asks for: 60 if its value makes no sense."""
    values = _RETRY_AFTER.findall(output)
    return max(hold_seconds(values[-1], now, longest=DAY), 1) if values else None


def url_of(target: NotifyTarget) -> str:
    """Returns the target's URL with each ${NAME} filled in, which lets a token stay in the env_file."""
    return Template(target.url or "").safe_substitute(inherited(("*",)))


def _send(
    target: NotifyTarget, notification: Notification, config: Config, ledger: Ledger, stop: threading.Event
) -> tuple[int | None, str, str]:
    env = dict(inherited((*config.pass_env, "DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS")))
    hidden: Sequence[str] = secrets_in(env)
    env |= {f"RESOLVERD_{name.upper()}": as_variable(value) for name, value in notification.message.items()}
    command = Command(target.command or "")
    if unset := re.search(r"\$\{(\w+)\}", url_of(target)):
        return None, "was not called", f"{unset[1]} is not set; put it in the env_file"
    if target.url:
        # In a variable, because arguments can be read by every user of the machine.
        env["_RESOLVERD_URL"] = url_of(target)
        hidden = [env["_RESOLVERD_URL"], *hidden]
        command = Command.argv([sys.executable, "-Pm", "resolverd.state.notifications.by_apprise"])
    output = bytearray()

    def keep_start(chunk: bytes) -> None:
        output.extend(chunk[: max(65_536 - len(output), 0)])

    with ledger.state.scratch(f"notification-{notification.number}") as scratch:
        (scratch / "message.json").write_text(json.dumps(notification.message))
        ended = run(
            command.reading("_RESOLVERD_MESSAGE"),
            cwd=config.file.parent if config.file.parent.is_dir() else Path("/"),
            env=env | {"_RESOLVERD_MESSAGE": str(scratch / "message.json")},
            owner=new_owner(),
            limits=RunLimits(_TIMEOUT),
            stop=stop,
            output=keep_start,
        )
    return ended.code, ended.how, redact(output.decode(errors="replace"), hidden)
