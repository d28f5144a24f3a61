"""A machine in a temporary folder: a home, a config, playbooks and repos."""

import contextlib
import itertools
import json
import os
import random
import struct
import subprocess
import time
from collections import Counter
from pathlib import Path

from soak.actors import FINISHED, FOLDER, Filing, repeating
from soak.injection import KillPoint
from soak.invariants import Invariant, eventually
from soak.processes import Launcher, Run

# The lock is held by the command and by what it detaches, so a second run meets it while any of the first lives.
_RUN_ALONE = """exec 9>"$HOME/runs/$RESOLVERD_ERROR_ID"; flock -n 9 || echo "$RESOLVERD_ERROR_ID" >> "$HOME/overlaps"
setsid sleep 600 &
"""
_FIX_PART = """sed -i "s/^$RESOLVERD_MATCH_PART bent/$RESOLVERD_MATCH_PART straight/" parts.txt"""
# By the first word of a report's message.
PLAYBOOKS: dict[str, dict[str, object]] = {
    "quick": {"run": "true"},
    "mendable": {"run": f"{_RUN_ALONE}sleep 0.02"},
    "slow": {"run": f"{_RUN_ALONE}sleep 0.3"},
    "hopeless": {"run": f"{_RUN_ALONE}false"},
    "postponed": {"run": 'test -e "$HOME/ready" || { echo not ready yet; exit 75; }'},
    "bent": {
        "match": {"message": r"^bent '(?P<part>\w+)'"},
        "isolated": True,
        "run": _RUN_ALONE + _FIX_PART,
        "verify": 'grep -q "^$RESOLVERD_MATCH_PART straight" parts.txt',
    },
}
# A fix may meet the user's edit and go to a branch.
_OUTCOMES = {"hopeless": ("failed",), "unheard-of": ("failed",), "bent": FINISHED}


class World:
    def __init__(self, root: Path, launcher: Launcher, seed: str, *, short: bool, first_step: int) -> None:
        self.root, self.short, self.random = root, short, random.Random(seed)
        self.launcher, self.first_step = launcher, first_step
        # All that resolverd writes is on `disk`, so that one mount or one copy covers it.
        self.home, self.disk = root / "home", root / "disk"
        self.state, self.temporary = self.disk / "state", root / "tmp"
        self.counts: Counter[str] = Counter()
        self.repos: list[Path] = []
        self.filings: list[Filing] = []
        self._awaited: dict[str, Filing] = {}
        self._numbers, self._logs = itertools.count(1), itertools.cycle(range(100))
        self._clock = root / "clock"
        for folder in (self.home / "runs", self.home / "playbooks", self.disk, self.temporary, root / "logs"):
            folder.mkdir(parents=True)
        self._clock.write_bytes(struct.pack("d", 0))
        (self.home / ".gitconfig").write_text("[user]\nname = Soak\nemail = soak@example.com\n")
        for name, keys in PLAYBOOKS.items():
            playbook = {"order": 10, "match": {"message": f"^{name} "}} | keys
            (self.home / f"playbooks/{name}.yaml").write_text(json.dumps(playbook))
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "XDG_CONFIG_HOME": str(self.home / ".config"),
            "TMPDIR": str(self.temporary),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        self.configure()

    def configure(self, name: str = "config", **keys: object) -> None:
        settings = {
            "repos": [{"path": f"{self.disk}/code/*", "trust": True}],
            "state_dir": str(self.state),
            "playbook_dirs": [str(self.home / "playbooks")],
            # Giving up on a report that is killed again and again would pass for an answer.
            "max_attempts": 10_000,
        }
        (self.home / f"{name}.yaml").write_text(json.dumps(settings | keys))

    def sh(self, script: str, cwd: Path) -> str:
        return subprocess.check_output(["sh", "-ec", script], cwd=cwd, env=self.env, text=True)

    def repo(self, files: dict[str, str] | None = None) -> Path:
        repo = self.disk / "code" / f"repo{len(self.repos)}"
        (repo / FOLDER / "pending").mkdir(parents=True)
        for name, text in ({"README.md": "Hello.\n", ".gitignore": "*.swp\n"} | (files or {})).items():
            (repo / name).write_text(text)
            # A landing waits for a file's second to pass.
            os.utime(repo / name, (time.time() - 60,) * 2)
        self.sh("git init -q --template= -b main; git add -A; git commit -qm Start", repo)
        self.repos.append(repo)
        return repo

    def draft(self, repo: Path, kind: str = "mendable", *, about: str = "", name: str = "") -> Filing:
        number = next(self._numbers)
        fields = {
            "error_id": f"e{number}",
            "timestamp": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            "severity": ("low", "medium", "high")[number % 3],
            "error_message": f"{kind} '{about or f'p{number}'}'",
            "reporters_own": {"number": [number, "é"]},
        }
        return Filing(repo / FOLDER, name or f"error_{number:06}.json", fields, _OUTCOMES.get(kind, ("resolved",)))

    def file(self, repo: Path, kind: str = "mendable", index_method: str = "locking", *, about: str = "") -> Filing:
        filing = self.draft(repo, kind, about=about)
        filing.write(index_method)
        self.filings.append(filing)
        self._awaited[filing.name] = filing
        self.counts["reports"] += 1
        return filing

    def poll(self) -> list[str]:
        """Checks each awaited report once, as its reporter would. Returns the names still awaited."""
        for name, filing in self._awaited.copy().items():
            if filing.status() in FINISHED:
                self._awaited.pop(name, None)
        return list(self._awaited)

    def reporters_polling(self) -> contextlib.AbstractContextManager[None]:
        return repeating(self.poll, every=0.01)

    def await_outcomes(self, seconds: float = 45) -> None:
        eventually(self.poll, Invariant.STUCK, seconds)

    def set_clock(self, offset: float) -> None:
        with self._clock.open("r+b") as file:
            file.write(struct.pack("d", offset))

    def start(
        self,
        command: str,
        *words: str,
        config: str = "config",
        kill_point: KillPoint | None = None,
        shifted: bool = False,
    ) -> Run:
        log = self.root / "logs" / f"{command}-{next(self._logs if command == 'once' else self._numbers)}"
        arguments = [command, *words, "--config", str(self.home / f"{config}.yaml")]
        return self.launcher.start(arguments, self.env, log, kill_point, self._clock if shifted else None)

    def daemon(self, *, config: str = "config", shifted: bool = False) -> Run:
        run = self.start("run", config=config, shifted=shifted)
        eventually(lambda: '"started"' not in run.output and f"no start: {run.output}", Invariant.CRASH)
        return run
