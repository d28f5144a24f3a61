"""One case, sent through `resolverd once` in a home folder of its own."""

import json
import os
import shlex
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from replay.git import SetupError

Verdict = Literal["land", "review", "refuse", "no-change", "error"]

_FOLDER, _FILE = ".cursor/error_reports", "error_replay.json"
_TIMEOUT = 1800
# Version managers look for their tools under HOME, unless told otherwise.
_TOOL_HOMES = {"CARGO_HOME": ".cargo", "RUSTUP_HOME": ".rustup", "PYENV_ROOT": ".pyenv", "VOLTA_HOME": ".volta"}


class Case(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def report(self) -> Mapping[str, object]: ...

    @property
    def settings(self) -> Mapping[str, object]: ...

    def prepare(self, checkout: Path, scratch: Path) -> str:
        """Makes the repo with the bug in it, and returns the shell line that makes the change."""

    def is_changed(self, checkout: Path, scratch: Path) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Outcome:
    verdict: Verdict
    causes: list[str] = field(default_factory=list)
    proof: str = ""
    notes: str = ""
    seconds: float = 0


def run(case: Case, root: Path, resolverd: Path, sandbox: str = "off") -> Outcome:
    checkout, home = root / "repo", root / "home"
    for folder in (checkout, home / ".config/resolverd", root / "tmp"):
        folder.mkdir(parents=True)
    try:
        _configure(case, case.prepare(checkout, root), checkout, home, sandbox)
    except SetupError as error:
        return Outcome(verdict="error", causes=[str(error)])
    _file(case.report, checkout / _FOLDER)
    started = time.monotonic()
    with (root / "log").open("w") as log:
        streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        with subprocess.Popen([resolverd, "once"], cwd=home, env=_environment(root), **streams) as process:
            try:
                process.wait(_TIMEOUT)
            except subprocess.TimeoutExpired:
                # Unlike a kill, this lets resolverd end the checks that it started.
                process.terminate()
    seconds = time.monotonic() - started
    answer = json.loads(next((checkout / _FOLDER).glob(f"*/{_FILE}")).read_text())
    block, notes = answer.get("resolver", {}), answer.get("resolution_notes") or ""
    verdict, causes = judge(answer["resolution_status"], block, notes, is_changed=case.is_changed(checkout, root))
    if verdict == "error":
        notes = (root / "log").read_text(errors="replace")[-2000:]
    return Outcome(verdict=verdict, causes=causes, proof=block.get("proof", ""), notes=notes, seconds=seconds)


def judge(status: str, block: Mapping[str, Any], notes: str, *, is_changed: bool) -> tuple[Verdict, list[str]]:
    # The notes open with advice to the reporter, and then list what was tried.
    tried = [line[2:] for line in notes.splitlines() if line.startswith("- ")]
    cause = tried[-1] if tried else " ".join(notes.splitlines()[:2])
    if status == "resolved":
        return ("land", []) if is_changed else ("no-change", [cause])
    if status != "failed":
        return "error", [f"resolverd left the report {status}"]
    if block.get("reason") == "awaiting-review":
        return "review", block.get("doubts") or [cause]
    return "refuse", [f"{block.get('reason')}: {cause}"]


def _configure(case: Case, change: str, checkout: Path, home: Path, sandbox: str) -> None:
    (marks := home / "marks").mkdir()
    used = shlex.quote(str(marks / "hook-ran"))
    hook = f"test -e {used} || {{ touch {used} && {change}; }}"
    fixer: dict[str, object] = {"command": hook}
    config: dict[str, object] = {"repos": [{"path": str(checkout), **case.settings}], "fix_feature_bug": fixer}
    if sandbox != "off":
        # The change lies beside the checkout. The checks get nothing opened.
        changes = [str(each) for each in checkout.parent.iterdir() if each not in (checkout, home)]
        fixer["sandbox_allow"] = {"read": changes, "write": str(marks)}
        config["sandbox"] = sandbox
    (home / ".config/resolverd/config.yaml").write_text(json.dumps(config))
    (home / ".gitconfig").write_text("[user]\nname = Replay\nemail = replay@example.com\n")
    # Otherwise pnpm downloads the version of itself that the commit names, into each new home.
    (home / ".config/pnpm").mkdir()
    (home / ".config/pnpm/rc").write_text("manage-package-manager-versions=false\n")


def _file(fields: Mapping[str, object], folder: Path) -> None:
    report = {
        "error_id": "replay",
        "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "category": "runtime",
        "severity": "medium",
        "resolution_status": "pending",
        **fields,
    }
    (folder / "pending").mkdir(parents=True, exist_ok=True)
    (folder / "pending" / _FILE).write_text(json.dumps(report))


def _environment(root: Path) -> dict[str, str]:
    tools = {name: os.environ.get(name, str(Path.home() / usual)) for name, usual in _TOOL_HOMES.items()}
    return {name: folder for name, folder in tools.items() if os.path.isdir(folder)} | {
        "PATH": os.environ["PATH"],
        "HOME": str(root / "home"),
        "TMPDIR": str(root / "tmp"),
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
    }
