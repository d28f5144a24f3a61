"""Imports resolverd once and forks for each run, since a thousand cold starts would be most of the soak.

It reads one request a line, and answers with a process id. The process is orphaned at once, so the soak adopts it.
"""

import atexit
import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import sys
from typing import Any

from soak.injection import KillPoint, set_kill_point, shift_clock
from soak.warm_up import warm_up

_LIBRARIES = ("filelock", "psutil", "regex", "pathspec", "structlog", "charset_normalizer", "pydantic.type_adapter")


def serve() -> Any:
    """Forks for each request. Returns only in a child, with its request."""
    for line in sys.stdin:
        reading, writing = os.pipe()
        if (middle := os.fork()) == 0:
            if (child := os.fork()) == 0:
                os.close(reading)
                os.close(writing)
                return json.loads(line)
            os.write(writing, b"%d\n" % child)
            os._exit(0)
        os.waitpid(middle, 0)
        os.write(1, os.read(reading, 32))
        os.close(reading)
        os.close(writing)
    sys.exit()


def become_resolverd(request: Any) -> None:
    os.setsid()
    os.environ.clear()
    os.environ.update(request["env"])
    os.chdir(os.environ["HOME"])
    with open(os.devnull) as nothing, open(request["log"], "a") as log:
        for source, target in ((nothing, 0), (log, 1), (log, 2)):
            os.dup2(source.fileno(), target)
    if request["clock"]:
        shift_clock(request["clock"])
    if request["kill_point"]:
        set_kill_point(KillPoint(**request["kill_point"]))
    sys.argv[1:] = request["arguments"]
    try:
        runpy.run_module("resolverd", run_name="__main__")
    except SystemExit as ended:
        # Exit handlers run once the threads are joined. Taking the interpreter apart would copy every page.
        atexit.register(_exit_now, int(ended.code or 0))
        raise


def _exit_now(code: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)


def _preload() -> None:
    package = importlib.import_module("resolverd")
    names = [module.name for module in pkgutil.walk_packages(package.__path__, "resolverd.")]
    for name in (*_LIBRARIES, *names):
        if not any(part in name for part in ("__main__", ".web", "mcp", "apprise", ".recipes", ".demo")):
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    warm_up()
    # Or each child's collector would copy every page that it shares with us.
    gc.freeze()
    # Caching a late import would count among a child's steps.
    sys.dont_write_bytecode = True


if __name__ == "__main__":
    _preload()
    become_resolverd(serve())
