"""Injects a kill or a shifted clock into a forked resolverd. It patches the standard library, never the product."""

import ctypes
import datetime
import mmap
import os
import signal
import sqlite3
import struct
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

_EVENTS = {"os.remove", "os.mkdir", "os.rmdir", "os.link", "os.symlink", "os.chmod", "os.truncate", "subprocess.Popen"}
_STATEMENTS = ("INSERT", "UPDATE", "DELETE", "COMMIT")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT


@dataclass(frozen=True)
class KillPoint:
    # The kill comes just before this step, counted from 1. A step changes a file or starts a process.
    step: int
    # A shell script that acts as another program. With one, only renames count, and the kill comes as that rename ends.
    script: str = ""


def set_kill_point(kill_point: KillPoint) -> None:
    lock, count, thread_to_kill = threading.Lock(), 0, None

    def step(is_rename: bool = False) -> None:
        nonlocal count, thread_to_kill
        with lock:
            if thread_to_kill == threading.get_ident():
                os.kill(os.getpid(), signal.SIGKILL)
            if kill_point.script and not is_rename:
                return
            count += 1
            if count == kill_point.step and kill_point.script:
                os.system(kill_point.script)
                thread_to_kill = threading.get_ident()
            elif count == kill_point.step:
                os.kill(os.getpid(), signal.SIGKILL)

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS or event == "os.rename" or (event == "open" and arguments[2] & _WRITING):
            step(event == "os.rename")

    def stepping(real: Callable[..., Any], is_rename: bool = False) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            step(is_rename)
            return real(*arguments)

        return call

    find, connect = ctypes.CDLL.__getitem__, sqlite3.connect

    def find_in_libc(library: ctypes.CDLL, name: str) -> Any:
        return stepping(find(library, name), True) if name == "renameat2" else find(library, name)

    def traced(*arguments: Any, **options: Any) -> Any:
        connection = connect(*arguments, **options)
        connection.set_trace_callback(lambda sql: step() if sql.startswith(_STATEMENTS) else None)
        return connection

    # None of these raises an audit event.
    for name in ("fsync", "fdatasync", "write"):
        _replace(os, name, stepping(getattr(os, name)))
    _replace(ctypes.CDLL, "__getitem__", find_in_libc)
    _replace(sqlite3, "connect", traced)
    sys.addaudithook(audit)


def shift_clock(file: str) -> None:
    """Shifts the wall clock by the seconds in that file. Files' times stay true, as on another machine's disk."""
    with open(file, "rb") as opened:
        offset = mmap.mmap(opened.fileno(), 8, prot=mmap.PROT_READ)
    true_time, real = time.time, datetime.datetime

    def now() -> float:
        return true_time() + float(struct.unpack_from("d", offset)[0])

    class LikeDatetime(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, real)

    class Shifted(datetime.datetime, metaclass=LikeDatetime):
        @classmethod
        def now(cls, tz: datetime.tzinfo | None = None) -> Any:
            return real.fromtimestamp(now(), tz)

    _replace(time, "time", now)
    _replace(time, "time_ns", lambda: int(now() * 1e9))
    for name, module in list(sys.modules.items()):
        if name.startswith(("resolverd", "apscheduler")) and vars(module).get("datetime") is real:
            _replace(module, "datetime", Shifted)


def _replace(owner: object, name: str, value: object) -> None:
    setattr(owner, name, value)
