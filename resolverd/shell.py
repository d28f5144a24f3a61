"""Runs commands on one report's behalf: with the report's variables, marked as its own, and logged."""

import contextlib
import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.files import write_scratch
from resolverd.util.process.run import Command, RunLimits, Stop, run
from resolverd.util.process.tree import ProcessTree
from resolverd.util.text import decode, last_lines

if TYPE_CHECKING:
    from resolverd.triage.model import Parsed

MAX_NOTES = 8000
_OWN_PYTHON = '"$_RESOLVERD_PYTHON" -Pm resolverd.recipes '
# Python's exit code for a module that is missing, and the shell's for a program that is.
_NOT_STARTED = (1, 126, 127)


@dataclass(frozen=True)
class CommandResult:
    """A command that has ended."""

    # None: resolverd ended it.
    code: int | None
    # For notes, such as "exited 1".
    how_ended: str
    output: str
    # The middle of the output was left out, to keep the log small.
    is_truncated: bool
    # What it wrote to RESOLVERD_NOTES.
    notes: str
    # None for a result that was recalled rather than run.
    tree: ProcessTree | None
    cwd: Path
    # The path at which it saw that folder, if it ran in the sandbox.
    seen_at: Path | None = None

    @property
    def passed(self) -> bool:
        return self.code == 0

    @property
    def why_later(self) -> str:
        """Why it asked to be run again later, by exit code 75. Empty if it did not."""
        if self.code != os.EX_TEMPFAIL:
            return ""
        return self.notes or last_lines(self.output, 1) or "it asked to be run later"

    @property
    def tail(self) -> str:
        return last_lines(self.output)

    @property
    def roots(self) -> tuple[str, str]:
        """The two ways in which the output may spell the folder that it ran in."""
        return os.path.realpath(self.seen_at or self.cwd), str(self.seen_at or self.cwd)

    @functools.cached_property
    def parsed(self) -> "Parsed":
        from resolverd.triage.parse import parse_text

        return parse_text(self.output, *self.roots)

    @property
    def digest(self) -> str:
        """The triage of its output, or the end of it where there is nothing to triage."""
        if not self.output:
            return ""
        from resolverd.triage.summary import summarise_output

        return summarise_output(self.parsed, self.output)


class Confined(NamedTuple):
    command: Command
    env: Mapping[str, str]
    # Given the output once it has exited. Raises SandboxError if that was only the sandbox's own failure.
    require_started: Callable[[str], None] = lambda output: None


class Confiner(Protocol):
    @property
    def folder(self) -> Path:
        """The path at which commands see the shell's folder."""

    def around(
        self, command: Command, env: Mapping[str, str], shared: Sequence[Path]
    ) -> contextlib.AbstractContextManager[Confined]: ...


@dataclass(frozen=True, kw_only=True)
class Shell:
    cwd: Path
    env: Mapping[str, str]
    owner: int
    log: AttemptLog
    stop: Stop
    notes_file: Path
    # Whatever runs the repo's checks does so inside this block, which first waits for any other run of them.
    checks_lock: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
    confiner: Confiner | None = None
    # What confined commands may write for us to read, besides the notes.
    shared: Sequence[Path] = ()

    @property
    def seen_at(self) -> Path:
        """The path at which commands see `cwd`."""
        return self.confiner.folder if self.confiner else self.cwd

    def within(self, cwd: Path, variables: Mapping[str, str]) -> "Shell":
        return replace(self, cwd=cwd, env={**self.env, **variables})

    def run(
        self,
        label: str,
        command: Command,
        timeout: float,
        *,
        leave_running: bool = False,
        idle_timeout: float | None = None,
        also_to: Callable[[bytes], None] = lambda chunk: None,
        give_up: Callable[[], bool] = lambda: False,
        if_slow: Callable[[], None] = lambda: None,
    ) -> CommandResult:
        def output(chunk: bytes) -> None:
            self.log.feed(chunk)
            also_to(chunk)

        write_scratch(self.notes_file, b"")
        self.log.note(f"--- {label}: {command}")
        with self._confined(command) as confined:
            try:
                ended = run(
                    confined.command,
                    cwd=self.cwd,
                    env=confined.env,
                    owner=self.owner,
                    limits=RunLimits(timeout, idle_timeout, give_up),
                    stop=self.stop,
                    output=output,
                    if_slow=if_slow,
                    leave_running=leave_running and not self.confiner,
                )
            finally:
                is_truncated, logged = self.log.is_truncated, self.log.end_command()
            if ended.code is not None:
                confined.require_started(logged)
        notes, seen_at = self._read_notes(), self.confiner.folder if self.confiner else None
        result = CommandResult(ended.code, ended.how, logged, is_truncated, notes, ended.tree, self.cwd, seen_at)
        self.log.note(f"--- {label} {result.how_ended}" + (f": {result.notes}" if result.notes else ""))
        # Our own recipes always write to their notes, if they start at all.
        if str(command).startswith(_OWN_PYTHON) and ended.code in _NOT_STARTED and not self.notes_file.stat().st_size:
            raise ImportError(last_lines(logged, 1))
        return result

    def clip(self, text: str) -> str:
        """Returns the text fit for notes: scrubbed first, so that the cut cannot hide a secret from its pattern."""
        clean = self.log.scrub(text[: MAX_NOTES * 8]).strip()
        return clean if len(clean) <= MAX_NOTES else f"{clean[:MAX_NOTES]} [cut]"

    def _confined(self, command: Command) -> contextlib.AbstractContextManager[Confined]:
        env = {**self.env, "RESOLVERD_NOTES": str(self.notes_file)}
        if self.confiner:
            return self.confiner.around(command, env, (self.notes_file, *self.shared))
        return contextlib.nullcontext(Confined(command, env))

    def _read_notes(self) -> str:
        if not os.path.isfile(self.notes_file) or not os.path.getsize(self.notes_file):
            return ""
        with self.notes_file.open("rb") as file:
            return self.clip(decode(file.read(MAX_NOTES * 8)))
