"""The checkup of a sound monorepo of 1,000 packages, against a Python that does nothing."""

import json
import os
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.rig import RESOLVERD, temporary_rig

_MEMBERS, _OTHERS, _SOURCES = 1000, 1500, 5


def _write(file: Path, content: object = "") -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))


def _fill(repo: Path) -> None:
    """Lays out an npm workspace as an install and a build leave it."""
    root = {"name": "root", "workspaces": ["packages/*"]}
    locked: dict[str, Any] = {"": root}
    for number in range(_OTHERS):
        locked[f"node_modules/other{number}"] = {"version": "1.0.0"}
        _write(repo / f"node_modules/other{number}/package.json", {"name": f"other{number}", "version": "1.0.0"})
    for number in range(_MEMBERS):
        name, folder = f"member{number}", f"packages/member{number}"
        needs = {f"other{(number * 7 + each) % _OTHERS}": "^1.0.0" for each in range(8)}
        needs |= {f"member{each}": "*" for each in {number // 2, number // 3} - {number}}
        manifest = {"name": name, "version": "1.0.0", "dependencies": needs}
        _write(repo / folder / "package.json", manifest | {"main": "dist/index.js", "scripts": {"build": "tsc"}})
        for source in range(_SOURCES):
            _write(repo / folder / f"src/part{source}.ts")
        _write(repo / folder / "dist/index.js")
        os.symlink(f"../{folder}", repo / "node_modules" / name)
        locked |= {folder: manifest, f"node_modules/{name}": {"resolved": folder, "link": True}}
    _write(repo / "package.json", root)
    _write(repo / ".gitignore", "node_modules\ndist/\n")
    for name in ("package-lock.json", "node_modules/.package-lock.json"):
        _write(repo / name, {"lockfileVersion": 3, "packages": locked})


def main() -> None:
    with temporary_rig() as rig:
        repo = rig.home / "code/monorepo"
        _fill(repo)
        rig.run("sh", "-ec", "git init; git add -A; git commit -m Start", cwd=repo)
        commands = {"python -c pass": (sys.executable, "-c", "pass"), "checkup": (RESOLVERD, "checkup")}
        rounds = [[rig.run(*command, cwd=repo) for command in commands.values()] for _ in range(8)][1:]
    for name, seconds in zip(commands, zip(*rounds, strict=True), strict=True):
        print(f"{name}: {statistics.median(seconds) * 1000:.0f} ms")
