"""32 fixes by a hook that sleeps, on one worker and on eight, through a real Temporal server."""

import contextlib
import json
import shutil
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.rig import RESOLVERD, Rig, temporary_rig, wait_until

_FIXES, _SLEEP_SECONDS = 32, 20
_CHECKS = {"test": 'read -r word < state; [ "$word" = mended ] || { echo "The pump is stuck"; exit 1; }'}


def main() -> None:
    server = shutil.which("temporal", path=Path(__file__).parents[1] / ".tools/temporal/bin") or shutil.which(
        "temporal"
    )
    if not server:
        print("skipped: it needs Temporal's server; run .ci/install-temporal")
        return
    one, eight = (_time_with(server, count) for count in (1, 8))
    print(f"baseline, one worker: {one:.0f} s, of which the hook slept {_FIXES * _SLEEP_SECONDS} s")
    print(f"eight workers: {eight:.0f} s, {one / eight:.1f} times as fast")


def _time_with(server: str, workers: int) -> float:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with temporary_rig() as home, contextlib.ExitStack() as running:
        start = (server, "server", "start-dev", "--headless", "--ip=127.0.0.1", f"--port={port}")
        running.enter_context(home.running(*start, ready=str(port)))
        shared = {"temporal": f"127.0.0.1:{port}", "checks": _CHECKS}
        home.configure(fix_on="workers", **shared)
        folders = _repos(home)
        for number in range(workers):
            machine = running.enter_context(temporary_rig())
            machine.configure(agent_workers=1, fix_feature_bug=f"sleep {_SLEEP_SECONDS}; echo mended > state", **shared)
            for repo in (folder.parent.parent for folder in folders):
                machine.run("git", "clone", "-q", repo, machine.home / "code" / repo.name)
            running.enter_context(machine.running(RESOLVERD, "worker", f"--name=w{number}", ready='"started"'))
        running.enter_context(home.daemon())
        started, archived = time.perf_counter(), []
        for folder in folders:
            name, report = home.report(error_message="The pump is stuck")
            (folder / "pending" / name).write_text(json.dumps(report))
            archived.append(folder / "resolved" / name)
        wait_until(lambda: all(map(Path.exists, archived)), _FIXES * _SLEEP_SECONDS * 2)
        return time.perf_counter() - started


def _repos(rig: Rig) -> Sequence[Path]:
    """One for each fix, since fixes to one check would make each other needless."""
    folders = rig.repos(_FIXES)
    for repo in (folder.parent.parent for folder in folders):
        (repo / "state").write_text("broken\n")
        rig.run("sh", "-ec", f"git init -q; git add state; git commit -qm {repo.name}", cwd=repo)
    return folders
