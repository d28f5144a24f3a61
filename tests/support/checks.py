"""A folder in which a check's command is run for its results."""

import os
from threading import Event

from resolverd.fixes.checks.kinds import REPO_CHECK, Check
from resolverd.fixes.checks.run_command import run_command
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.process.run import Command
from resolverd.util.process.tree import new_owner


def outcomes(run):
    assert run.tests is not None, run.command.output
    return {name: str(test.status) for name, test in run.tests.items()}


class Project:
    def __init__(self, folder):
        self.root, self.state = folder / "repo", folder / "state folder"
        self.root.mkdir()
        self.state.mkdir()
        self.log = AttemptLog(self.state / "log", [])
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "CI": "true", "PYTHONDONTWRITEBYTECODE": "1"}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.log.close()

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
            (self.root / name).chmod(0o755)

    def run(self, command, only=(), results=""):
        notes = self.state / "notes"
        shell = Shell(cwd=self.root, env=self.env, owner=new_owner(), log=self.log, stop=Event(), notes_file=notes)
        command = Command(command) if isinstance(command, str) else command
        run = run_command(shell, Check("test", REPO_CHECK, command, 300, results=results), "test", only)
        assert sorted(os.listdir(self.state)) == ["log", "notes"]
        return run
