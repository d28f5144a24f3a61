"""What the sandbox saves on 30,000 installed files, and what it adds to one command."""

import json
import shutil
import statistics
import time
from pathlib import Path

from benchmarks.rig import RESOLVERD, Rig, temporary_rig

_PACKAGES, _FILES_EACH, _RUNS, _CHECKS = 1500, 20, 3, 50


def main() -> None:
    if not shutil.which("bwrap"):
        print("skipped: it needs bubblewrap")
        return
    with temporary_rig() as rig:
        (folder,) = rig.repos(1)
        repo = folder.parent.parent
        (repo / ".gitignore").write_text("node_modules\n")
        (repo / "state").write_text("broken\n")
        rig.run("sh", "-ec", "git init -q; git add -A; git commit -qm Files", cwd=repo)
        each = {mode: _per_command(rig, mode) for mode in ("off", "required")}
        print(f"a command: {each['off'] * 1000:.0f} ms unconfined, {each['required'] * 1000:.0f} ms in the sandbox")
        _install(repo / "node_modules")
        for mode, name in (("off", "copied"), ("required", "overlaid")):
            first, *later = (_fix(rig, folder, mode) for _ in range(_RUNS + 1))
            print(f"a fix, {name}: the first {first:.1f} s, later ones {statistics.median(later):.1f} s")


def _per_command(rig: Rig, mode: str) -> float:
    def with_checks(count: int) -> float:
        rig.configure(sandbox=mode, checks={f"c{number}": "true" for number in range(count)})
        return statistics.median(rig.run(RESOLVERD, "doctor", "--checks") for _ in range(_RUNS))

    return (with_checks(_CHECKS + 1) - with_checks(1)) / _CHECKS


def _install(modules: Path) -> None:
    for package in (modules / f"package{number}" for number in range(_PACKAGES)):
        package.mkdir(parents=True)
        for number in range(_FILES_EACH):
            (package / f"f{number}.js").write_text(f"exports.n = {number};\n" * 100)


def _fix(rig: Rig, folder: Path, mode: str) -> float:
    check = 'test -s node_modules/package7/f7.js; grep -q mended state || { echo "The pump is stuck"; exit 1; }'
    rig.configure(sandbox=mode, max_runs_per_error=100, checks={"test": check}, fix_feature_bug="echo mended > state")
    (folder.parent.parent / "state").write_text("broken\n")
    # A tree that was edited a moment ago is waited for, which is no cost of ours.
    time.sleep(1.2)
    name, report = rig.report()
    (folder / "pending" / name).write_text(json.dumps(report | {"error_message": f"The pump is stuck in '{name}'"}))
    seconds = rig.run(RESOLVERD, "once")
    if not (folder / "resolved" / name).exists():
        raise RuntimeError(f"the fix did not land: {(folder / 'pending' / name).read_text()}")
    return seconds
