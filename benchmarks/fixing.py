"""A whole code fix in a repo of 5,000 files, with a check and a hook that take no time."""

import json
import statistics
import time
from pathlib import Path

from benchmarks.rig import Rig, temporary_rig, wait_until

_FILES, _RUNS = 5000, 9


def main() -> None:
    with temporary_rig() as rig:
        (folder,) = rig.repos(1)
        repo, worktree = folder.parent.parent, rig.home / "worktree"
        for number in range(_FILES):
            (repo / f"src{number % 50}").mkdir(exist_ok=True)
            (repo / f"src{number % 50}/f{number}.txt").write_text(f"line {number}\n" * 400)
        (repo / "state").write_text("broken\n")
        rig.run("sh", "-ec", "git init -q; git add -A; git commit -qm Files", cwd=repo)
        check = 'read -r word < state; [ "$word" = mended ] || { echo "The pump is stuck"; exit 1; }'
        rig.configure(
            max_runs_per_error=100, checks={"test": check}, fix_feature_bug={"command": "echo mended > state"}
        )
        adding = f"git worktree add -q --detach {worktree}; git worktree remove {worktree}"
        with rig.daemon():
            runs = [(_fix(rig, folder), rig.run("sh", "-ec", adding, cwd=repo)) for _ in range(_RUNS + 2)]
    ours, bare = (statistics.median(seconds) for seconds in zip(*runs[2:], strict=True))
    print(f"baseline: {bare * 1000:.0f} ms")
    print(f"resolverd: {ours * 1000:.0f} ms, {ours / bare:.1f}x; the first fix took {runs[0][0] * 1000:.0f} ms")


def _fix(rig: Rig, folder: Path) -> float:
    (folder.parent.parent / "state").write_text("broken\n")
    # A tree that was edited a moment ago is waited for, which is no cost of ours.
    time.sleep(1.2)
    name, report = rig.report()
    report["error_message"] = f"The pump is stuck in '{name}'"
    started = time.perf_counter()
    (staged := rig.home / name).write_text(json.dumps(report))
    staged.rename(folder / "pending" / name)
    wait_until((folder / "resolved" / name).exists, 60)
    return time.perf_counter() - started
