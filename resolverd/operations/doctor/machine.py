"""Examines what all repos share: git, state_dir, the ledger, the watch limit and notifications."""

import contextlib
import importlib.util
import logging
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from pathlib import Path

from resolverd.config.file import Config
from resolverd.config.state_dir import StateDir
from resolverd.operations.doctor.finding import Finding, fail, ok, warn
from resolverd.operations.doctor.repos import find_program, program_of
from resolverd.state.ledger.ledger import Ledger
from resolverd.state.notifications.deliver import url_of
from resolverd.util.process.capture import capture

# The report folder, pending/, resolved/ and our own.
_WATCHES_PER_REPO = 4
_WATCH_LIMIT_FILE = Path("/proc/sys/fs/inotify/max_user_watches")


def examine_git() -> Iterator[Finding]:
    if not shutil.which("git"):
        yield fail("git", "git is not on PATH", "install git")
        return
    done = capture(["git", "--version"], cwd=Path("/"), env=os.environ, stdin=b"", stop=threading.Event())
    output = os.fsdecode(done.stdout or done.stderr).strip()
    yield fail("git", f"git does not run: {output}", "install git again") if done.returncode else ok("git", output)


def examine_state(config: Config, ledger: Ledger) -> Iterator[Finding]:
    state = ledger.state
    nearest = next(folder for folder in (state.path, *state.path.parents) if os.path.exists(folder))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield fail("state", f"{nearest} is no folder that we can write to", "mend it, or set state_dir")
    elif shutil.disk_usage(nearest).free < 100 << 20:
        yield warn("state", f"under 100 MiB is free at {nearest}", "free some disk space")
    if damage := _ledger_damage(state):
        yield fail(
            "ledger",
            f"{state.ledger_file} is damaged: {damage}",
            "remove it, which loses no report; then: resolverd resume",
        )
    elif ledger.was_lost():
        yield warn("ledger", "it was lost, so the agent is paused", "resolverd resume")
    else:
        yield ok("ledger", str(state.ledger_file) if state.ledger_file.exists() else "not made yet")
    if config.env_path.exists() and config.env_path.stat().st_mode & 0o077:
        yield warn("env_file", f"others can read {config.env_path}", f"chmod 600 {config.env_path}")


def examine_watches(repos: int, limit_file: Path = _WATCH_LIMIT_FILE) -> Iterator[Finding]:
    if limit_file.exists():
        limit, needed = int(limit_file.read_text()), repos * _WATCHES_PER_REPO
        # Editors and build tools draw on the same allowance.
        if needed > limit // 2:
            message = f"{needed} are needed, of {limit} for all your programs; without one, a report waits up to 2 s"
            yield warn("watches", message, f"sudo sysctl fs.inotify.max_user_watches={max(needed * 4, 524288)}")
        else:
            yield ok("watches", f"{needed} needed, of {limit}")


def examine_notifications(config: Config) -> Iterator[Finding]:
    for target in config.notify:
        program = program_of(target.command or "")
        if program and not find_program(program, config.file.parent):
            yield fail("notify", f"{program} cannot be run", "install it, or correct it in the config")
        elif target.url and not importlib.util.find_spec("apprise"):
            yield fail(
                "notify", "a URL needs Apprise, which is not installed", "install resolverd with its extra `notify`"
            )
        elif target.url and ("${" in url_of(target) or not _is_apprise_url(url_of(target))):
            yield fail(
                "notify",
                f"{target.label} is not a URL that Apprise takes",
                "correct it, and set any ${NAME} in it in the env_file",
            )
        else:
            yield ok("notify", f"{target.label}, on {', '.join(target.events)}")


def _ledger_damage(state: StateDir) -> str | None:
    if not state.ledger_file.exists():
        return None
    try:
        with contextlib.closing(sqlite3.connect(state.ledger_file)) as connection:
            (result,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.Error as error:
        return str(error)
    return None if result == "ok" else str(result)


def _is_apprise_url(url: str) -> bool:
    import apprise

    logging.disable()
    return bool(apprise.Apprise().add(url))
