"""Plays the demo's scenarios. Every line of output that it quotes comes from a command that it has just run."""

import contextlib
import json
import os
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from resolverd.cli.demo.scenarios import SCENARIOS, Scenario
from resolverd.errors import ResolverdError
from resolverd.reports.locations import DEFAULT_FOLDER
from resolverd.util.process.run import Command, RunLimits, run
from resolverd.util.process.tree import new_owner
from resolverd.util.text import last_lines, one_line
from resolverd.util.times import format_time

_TIMEOUT = 60
Say = Callable[[str], None]


class _Machine:
    """What surrounds the daemon: a home folder, repos, a shell, and a reporter that knows only the file protocol."""

    def __init__(self, root: Path) -> None:
        self.root = root
        # A home of its own, so that neither the user's config nor their git hooks take part.
        self._env = {"PATH": os.environ.get("PATH", os.defpath), "HOME": str(root), "GIT_CONFIG_NOSYSTEM": "1"}
        self._daemon_log = bytearray()

    def run_command(self, scenario: Scenario) -> tuple[bool, str]:
        output = bytearray()
        code = self._run(Command(scenario.command), self.root / scenario.checkout, threading.Event(), output)
        return code == 0, output.decode(errors="replace").replace("\r", "^M").strip()

    def make_repo(self, scenario: Scenario) -> None:
        repo = self.root / scenario.repo
        for name, text in {**scenario.files, **scenario.local_files}.items():
            (repo / name).parent.mkdir(parents=True, exist_ok=True)
            (repo / name).write_bytes(text.encode())
            (repo / name).chmod(0o755 if scenario.executable and text.startswith("#!") else 0o644)
        # GitPython hands git all of os.environ, and reads settings of its own there when it is imported.
        with _environment(self._env):
            try:
                from git import Git, GitError
            except ImportError:
                raise ResolverdError("could not make a repo (git does not run); the demo needs git") from None
            try:
                git = Git(repo)
                git.init()
                git.add(all=True)
                git(c=["user.name=demo", "user.email=demo@example.com"]).commit(message="Start")
                if scenario.local_files:
                    git.worktree("add", self.root / scenario.checkout)
            except GitError as error:
                raise ResolverdError(f"could not make a repo ({one_line(str(error))}); the demo needs git") from None
        (self.root / scenario.checkout / DEFAULT_FOLDER / "pending").mkdir(parents=True)

    @contextlib.contextmanager
    def daemon(self) -> Iterator[None]:
        config = {"repos": [{"path": each.repo, "checks": {each.category: each.command}} for each in SCENARIOS]}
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

    def file_report(self, scenario: Scenario, output: str) -> str:
        folder = self.root / scenario.checkout / DEFAULT_FOLDER
        name = f"error_{time.strftime('%Y%m%d_%H%M%S')}_{scenario.category}.json"
        entry = {
            "error_id": f"demo-{scenario.repo}",
            "timestamp": format_time(time.time()),
            "category": scenario.category,
            "severity": scenario.severity,
        }
        report = entry | {
            "error_message": output,
            "reproduce": scenario.command.split(),
            "resolution_status": "pending",
        }
        (folder / "pending" / name).write_text(json.dumps(report, indent=2))
        (folder / "pending.json").write_text(json.dumps([entry | {"file_path": str(folder / "pending" / name)}]))
        return name

    def wait_for_outcome(self, scenario: Scenario, name: str) -> dict[str, Any]:
        paths = [self.root / scenario.checkout / DEFAULT_FOLDER / place / name for place in ("pending", "resolved")]
        report: dict[str, Any] = {}
        for _ in self._waiting(f"an answer in {scenario.repo}"):
            for path in paths:
                with contextlib.suppress(FileNotFoundError):
                    report = json.loads(path.read_bytes())
                    break
            if report.get("resolution_status") in ("resolved", "failed"):
                break
        return report

    def _waiting(self, what: str) -> Iterator[None]:
        deadline = time.monotonic() + _TIMEOUT
        while time.monotonic() < deadline and not self._daemon.done():
            yield
            time.sleep(0.01)
        raise ResolverdError(f"gave up waiting for {what}: {last_lines(self._daemon_log.decode(errors='replace'), 3)}")

    def _run(self, command: Command, cwd: Path, stop: threading.Event, output: bytearray) -> int | None:
        limits = RunLimits(10 * _TIMEOUT)
        return run(
            command, cwd=cwd, env=self._env, owner=new_owner(), limits=limits, stop=stop, output=output.extend
        ).code


def play_demo(say: Say) -> None:
    with tempfile.TemporaryDirectory(prefix="resolverd-demo-") as root:
        machine = _Machine(Path(root).resolve())
        for scenario in SCENARIOS:
            machine.make_repo(scenario)
        with machine.daemon():
            say(f"`resolverd run` is watching {len(SCENARIOS)} broken repos in a temporary folder.")
            for scenario in SCENARIOS:
                _play(machine, scenario, say)
    fixed = sum(scenario.is_fixable for scenario in SCENARIOS)
    say(f"\n{fixed} resolved, and their commands pass. {len(SCENARIOS) - fixed} failed, with the reason.")
    say("On your own repos: resolverd run ~/code/api ~/code/website")


def _play(machine: _Machine, scenario: Scenario, say: Say) -> None:
    say(f"\n{scenario.repo}: {scenario.description}")
    passed_before, output = _show_command(machine, scenario, say)
    started = time.monotonic()
    report = machine.wait_for_outcome(scenario, machine.file_report(scenario, output))
    status, seconds = report["resolution_status"], time.monotonic() - started
    say(f"  An agent files a {scenario.severity} report. After {seconds:.2f} s it is {status}:")
    for line in report["resolution_notes"].splitlines():
        say(textwrap.fill(line, 80, initial_indent="  | ", subsequent_indent="  | ", break_on_hyphens=False))
    resolved = status == "resolved"
    if passed_before or resolved != scenario.is_fixable or (resolved and not _show_command(machine, scenario, say)[0]):
        raise ResolverdError(f"the demo went wrong in {scenario.repo}; please report it with the output above")


def _show_command(machine: _Machine, scenario: Scenario, say: Say) -> tuple[bool, str]:
    passed, output = machine.run_command(scenario)
    say(f"  $ {scenario.command}\n{textwrap.indent(last_lines(output, 1), '  ')}  [{'passes' if passed else 'fails'}]")
    return passed, output


@contextlib.contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Replaces this process's whole environment for a while. No other thread may be running."""
    saved = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(saved)
