"""The world around the daemon in the demo: repos, a shell, and a reporter that knows only the file protocol."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from resolverd.cli.demo.faults import Fault
from resolverd.errors import ResolverdError
from resolverd.reports.locations import DEFAULT_FOLDER
from resolverd.util.process.run import Command, RunLimits, run
from resolverd.util.process.tree import new_owner
from resolverd.util.text import last_lines
from resolverd.util.times import format_time

_PATIENCE = 60


class Stage:
    def __init__(self, root: Path) -> None:
        self.root = root
        # A home of its own, so that neither the user's config nor their git hooks take part.
        self._env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
        self._daemon_log = bytearray()

    def shell(self, fault: Fault, script: str) -> tuple[bool, str]:
        output = bytearray()
        code = self._run(Command(script), self.root / fault.repo, threading.Event(), output)
        return code == 0, output.decode(errors="replace").replace("\r", "^M").strip()

    def make_repo(self, fault: Fault) -> None:
        repo = self.root / fault.repo
        (repo / DEFAULT_FOLDER / "pending").mkdir(parents=True)
        for name, text in fault.files.items():
            (repo / name).parent.mkdir(exist_ok=True)
            (repo / name).write_bytes(text.encode())
            (repo / name).chmod(0o755 if name in fault.executable else 0o644)
        made, output = self.shell(
            fault, "git init -q; git add -A; git -c user.name=demo -c user.email=demo@example.com commit -qm Start"
        )
        if not made:
            raise ResolverdError(f"could not make a repo ({last_lines(output, 1)}); the demo needs git")

    @contextlib.contextmanager
    def daemon(self, faults: Sequence[Fault]) -> Iterator[None]:
        config = {"repos": [{"path": fault.repo, "checks": {fault.category: fault.command}} for fault in faults]}
        (self.root / "config.yaml").write_text(json.dumps(config))
        # With HOME changed, Python would no longer find a package installed for this user.
        path = f"PYTHONPATH={os.pathsep.join(sys.path)}"
        command = Command.argv(["env", path, sys.executable, "-m", "resolverd", "run", "--config", "config.yaml"])
        stop = threading.Event()
        with ThreadPoolExecutor(1) as pool:
            self._daemon = pool.submit(self._run, command, self.root, stop, self._daemon_log)
            try:
                for _ in self._waiting("the daemon to start"):
                    if b'"started"' in self._daemon_log:
                        break
                yield
            finally:
                stop.set()

    def file_report(self, fault: Fault, output: str) -> str:
        folder, name = (
            self.root / fault.repo / DEFAULT_FOLDER,
            f"error_{time.strftime('%Y%m%d_%H%M%S')}_{fault.category}.json",
        )
        entry = {
            "error_id": f"demo-{fault.repo}",
            "timestamp": format_time(time.time()),
            "category": fault.category,
            "severity": fault.severity,
        }
        report = entry | {"error_message": output, "reproduce": fault.command.split(), "resolution_status": "pending"}
        (folder / "pending" / name).write_text(json.dumps(report, indent=2))
        (folder / "pending.json").write_text(json.dumps([entry | {"file_path": str(folder / "pending" / name)}]))
        return name

    def wait_for_answer(self, fault: Fault, name: str) -> dict[str, Any]:
        paths = [self.root / fault.repo / DEFAULT_FOLDER / place / name for place in ("pending", "resolved")]
        report: dict[str, Any] = {}
        for _ in self._waiting(f"an answer in {fault.repo}"):
            for path in paths:
                with contextlib.suppress(FileNotFoundError):
                    report = json.loads(path.read_bytes())
                    break
            if report.get("resolution_status") in ("resolved", "failed"):
                break
        return report

    def _waiting(self, what: str) -> Iterator[None]:
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline and not self._daemon.done():
            yield
            time.sleep(0.01)
        raise ResolverdError(f"gave up waiting for {what}: {last_lines(self._daemon_log.decode(errors='replace'), 3)}")

    def _run(self, command: Command, cwd: Path, stop: threading.Event, output: bytearray) -> int | None:
        limits = RunLimits(10 * _PATIENCE)
        return run(
            command, cwd=cwd, env=self._env, owner=new_owner(), limits=limits, stop=stop, output=output.extend
        ).code
