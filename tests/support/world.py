"""A machine in a temporary folder: a home, a config, git repos, and the real command run as a process."""

import contextlib
import itertools
import json
import os
import pty
import shutil
import sqlite3
import subprocess
import sys
import termios
import time
from pathlib import Path

import psutil
import pytest
import yaml

from resolverd.util.times import DAY, format_time

PROJECT = Path(__file__).parents[2]
TOKEN = "ghp_" + "a1B2" * 9
_numbers = itertools.count(1)


def days_ago(days):
    return format_time(time.time() - days * DAY)


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"still false after {seconds} s")
        time.sleep(0.01)
    return value


def need(available, what):
    """CI installs everything, so there a missing tool is a failure."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def words_in(path):
    return path.read_text().split() if path.exists() else []


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def as_ordinary_user():
    """A prefix under which file modes count, as they do not for root."""
    if os.geteuid() != 0:
        return []
    need(shutil.which("setpriv"), "setpriv, to make file modes bind root")
    return ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]


def patched(code):
    """A prefix that runs the code, and then takes the place of `python -m resolverd`."""
    return [sys.executable, "-c", f"{code}\nimport sys; del sys.argv[1:4]; from resolverd.cli import main; main()"]


class Filing:
    """One report, found as its reporter finds it."""

    def __init__(self, repo, name, error_id):
        self.repo, self.name, self.id = repo, name, error_id
        self.pending, self.archived = repo.folder / "pending" / name, repo.folder / "resolved" / name

    def read(self):
        try:
            return json.loads(self.pending.read_bytes())
        except FileNotFoundError:
            return json.loads(self.archived.read_bytes())

    def edit(self, **fields):
        staged = self.repo.folder / "edit.tmp"
        staged.write_text(json.dumps(self.read() | fields))
        staged.replace(self.pending)

    @property
    def status(self):
        return self.read()["resolution_status"]

    @property
    def notes(self):
        return self.read()["resolution_notes"]

    @property
    def block(self):
        return self.read()["resolver"]

    def wait(self, status="resolved"):
        wait_for(lambda: self.status == status)


class Repo:
    def __init__(self, world, path):
        self.world, self.path = world, path
        self.folder = path / ".cursor/error_reports"

    def run(self, script):
        return subprocess.run(
            ["sh", "-ec", script], cwd=self.path, env=self.world.env, capture_output=True, encoding="utf-8", check=False
        )

    def sh(self, script):
        done = self.run(script)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def write(self, files):
        for name, content in files.items():
            file = self.path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, files, executable=()):
        self.write(files)
        for name in executable:
            (self.path / name).chmod(0o755)
        self.sh("git add --all -- ':!.cursor'; git commit --quiet --allow-empty --message Work")

    def worktree(self, place):
        """Adds a linked worktree, with a detached HEAD."""
        self.sh(f"git worktree add --quiet --detach {place}")
        return Repo(self.world, (self.path / place).resolve())

    def file(self, message=None, *, name=None, place="pending", markdown=True, queue=True, **fields):
        """Files a report as a careless reporter does: in place, and without the lock."""
        number = next(_numbers)
        report = {
            "error_id": f"e{number}",
            "timestamp": days_ago(0),
            "category": "runtime",
            "severity": "medium",
            "error_message": message or f"The pump 'p{number}' is stuck",
            "resolution_status": "pending",
        } | fields
        file = self.folder / place / (name or f"error_{number:06}_runtime.json")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(report))
        if markdown:
            file.with_suffix(".md").write_text(f"# Report {report['error_id']}\n\n**Status:** pending\n\nSeen twice.\n")
        if queue and place != "resolved":
            self.set_queue([*self.queue(), {"error_id": report["error_id"], "file_path": str(file)}])
        return Filing(self, file.name, report["error_id"])

    def file_resolved(self, days, **fields):
        """Puts a report in the archive that was filed and resolved that many days ago."""
        times = {"timestamp": days_ago(days), "resolved_at": days_ago(days)}
        return self.file(place="resolved", resolution_status="resolved", **times | fields)

    def queue(self):
        file = self.folder / "pending.json"
        return json.loads(file.read_text()) if file.exists() else []

    def set_queue(self, entries):
        (self.folder / "pending.json.tmp").write_text(json.dumps(entries))
        (self.folder / "pending.json.tmp").replace(self.folder / "pending.json")

    def claims(self):
        return list(self.path.glob(".git/resolverd/claim-*"))

    def names(self, place):
        return sorted(path.name for path in (self.folder / place).glob("*"))

    def archive(self):
        reports = [json.loads(path.read_bytes()) for path in (self.folder / "resolved").glob("*.json")]
        return {report["error_id"]: report for report in reports}


class Background:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def events(self, name):
        lines = self.log.read_text().split("\n")[:-1]
        return [event for event in map(json.loads, lines) if event["event"] == name]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(20)


class World:
    def __init__(self, root):
        self.root, self.home, self.state = root, root / "home", root / "home/.local/state/resolverd"
        self.config_file = self.home / ".config/resolverd/config.yaml"
        self.playbooks = self.config_file.parent / "playbooks"
        self.playbooks.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        self.env = {"PATH": path, "HOME": str(self.home), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
        # Playbooks write here to say that they ran, and wait on the gate to be let go.
        self.trail, self.gate = root / "trail", root / "gate"
        self.note_run = f'echo "$RESOLVERD_ERROR_ID" >> {self.trail}'
        self.await_gate = f"until [ -e {self.gate} ] || [ ! -d {root} ]; do sleep 0.02; done"
        self.settings = {"repos": []}
        self._background = []

    @property
    def runs(self):
        return words_in(self.trail)

    def config(self, **keys):
        self.settings |= keys
        self.config_file.write_text(yaml.safe_dump(self.settings))

    def repo(self, name, *, listed=True, **settings):
        repo = Repo(self, self.root / "code" / name)
        repo.path.mkdir(parents=True)
        repo.sh("git init --quiet --initial-branch=main")
        repo.commit({"README.md": "Hello.\n"})
        if listed:
            self.config(repos=[*self.settings["repos"], {"path": str(repo.path), **settings}])
        return repo

    def playbook(self, name="mend", **keys):
        (self.playbooks / f"{name}.yaml").write_text(yaml.safe_dump({"run": self.note_run} | keys))

    def gated_playbook(self, **keys):
        self.playbook(run=f"{self.note_run}; {self.await_gate}", **keys)

    def cli(self, *arguments, code=0, cwd=None, prefix=(), **options):
        command = [*prefix, sys.executable, "-m", "resolverd", *map(str, arguments)]
        done = subprocess.run(
            command, cwd=cwd or self.root, env=self.env, capture_output=True, encoding="utf-8", timeout=120, **options
        )
        assert "Traceback" not in done.stderr
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def on_a_terminal(self, *arguments, keys=None):
        """`keys` has what to type once each prompt is shown."""
        to_type = list((keys or {}).items())
        controller, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, 80))
        command = [sys.executable, "-m", "resolverd", *arguments]
        with subprocess.Popen(
            command, env=self.env | {"TERM": "xterm"}, cwd=self.root, stdin=terminal, stdout=terminal, stderr=terminal
        ):
            os.close(terminal)
            shown = b""
            with contextlib.suppress(OSError):
                while chunk := os.read(controller, 4096):
                    shown += chunk
                    if to_type and to_type[0][0].encode() in shown:
                        typed = to_type.pop(0)[1]
                        # A single key is read in raw mode, and entering that discards what was typed before.
                        wait_for(lambda: len(typed) > 1 or not termios.tcgetattr(controller)[3] & termios.ICANON)  # noqa: B023
                        os.write(controller, typed.encode())
        os.close(controller)
        return shown.decode()

    def tool(self, name, body):
        """A stand-in executable, first on PATH."""
        folder = self.root / "bin"
        if not folder.exists():
            folder.mkdir()
            self.env["PATH"] = f"{folder}{os.pathsep}{self.env['PATH']}"
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
        return folder / name

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    def time_passes(self, seconds):
        """Makes every outcome in the ledger that much older."""
        with contextlib.closing(sqlite3.connect(self.state / "ledger.sqlite3")) as ledger, ledger:
            ledger.execute("UPDATE reports SET finished_at = finished_at - ?", [seconds])

    def once(self, **options):
        return self.cli("once", **options)

    def start(self, *arguments, prefix=()):
        log = self.root / f"log-{len(self._background)}"
        with log.open("w") as stream:
            command = [*prefix, sys.executable, "-m", "resolverd", *map(str, arguments)]
            process = subprocess.Popen(command, cwd=self.root, env=self.env, stdout=stream, stderr=stream)
        self._background.append(Background(process, log))
        return self._background[-1]

    def daemon(self, *arguments, **options):
        daemon = self.start("run", *arguments, **options)
        wait_for(lambda: daemon.events("started"))
        return daemon

    def stop_all(self):
        self.gate.touch()
        for each in self._background:
            try:
                each.stop()
            finally:
                each.kill()
