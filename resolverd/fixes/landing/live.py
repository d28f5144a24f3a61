"""Runs commands in the user's checkout without costing them the uncommitted work that those are known to rewrite."""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.fixes.change import FileChange, name_some
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.rewrites import Rewrites, recall_rewrites, remember_rewrites
from resolverd.fixes.checks.run import CheckResult, run_check
from resolverd.fixes.checks.test_result import TestResult
from resolverd.fixes.landing.edits import Content, Edit, EditedError, make_edits, read_content
from resolverd.fixes.landing.saved_work import saving
from resolverd.fixes.landing.uncommitted import how_lost, keeps_every_line
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.git import GitError
from resolverd.fixes.workspace.mounts import checkout_confinement
from resolverd.fixes.workspace.trees import Difference, Entry
from resolverd.shell import Shell
from resolverd.state.ledger.attempts import NO_SANDBOX
from resolverd.util.files import stamp_of
from resolverd.util.gitdir import git_dir
from resolverd.util.text import decode, one_line

_MOST_NOTED = 5


class LiveCheckout:
    """The checkout as a place to run commands. The caller holds its lock."""

    def __init__(self, checkout: Checkout | None, shell: Shell, rewritten: Iterable[str] = ()) -> None:
        """There is no `checkout` outside git. `rewritten` adds to the files that the repo's checks last rewrote."""
        self.shell, self._checkout, self._rewritten = shell, checkout, tuple(rewritten)
        self._notes: dict[str, str] = {}

    @classmethod
    def of(cls, repo: Repo, state: StateDir, scratch: Path, shell: Shell) -> "LiveCheckout":
        return cls(Checkout(repo, state, scratch, shell.stop) if git_dir(repo.path) else None, shell)

    @functools.cached_property
    def confined_shell(self) -> Shell:
        """For whatever may run a fixer's code."""
        if self._checkout is None or self._checkout.sandbox is None:
            return self.shell
        return replace(self.shell, confiner=checkout_confinement(self._checkout.sandbox, self._checkout))

    @property
    def sandbox_name(self) -> str:
        return self._checkout.sandbox_name if self._checkout else NO_SANDBOX

    @property
    def notes(self) -> list[str]:
        """A sentence for each uncommitted file that was rewritten, the first few of them."""
        notes = list(self._notes.values())
        rest = name_some(list(self._notes)[_MOST_NOTED:])
        return [*notes[:_MOST_NOTED], *([f"The log says the same of {rest}."] if rest else [])]

    def run_check(
        self, check: Check, stage: str = "in the live checkout", only: Sequence[TestResult] = ()
    ) -> CheckResult:
        # The lock comes first, or what the user edits during the wait would be taken for the check's doing.
        with self.shell.checks_lock(), self.protected(str(check)):
            return run_check(self.confined_shell, check, stage, only)

    def run_as_reported(self, check: Check) -> CheckResult:
        """Runs the report's own command on the user's own code. A pass counts only outside the sandbox."""
        result = self.run_check(check)
        if not result.passed or self.confined_shell is self.shell:
            return result
        with self.shell.checks_lock(), self.protected(str(check)):
            return run_check(self.shell, check, "in the live checkout, outside the sandbox")

    @contextlib.contextmanager
    def protected(self, command: str) -> Iterator[list[str]]:
        """Puts back the work that the block's command rewrites. Yields a list, which then has those files' paths."""
        checkout, put_back = self._checkout, list[str]()
        if checkout is None:
            yield put_back
            return
        rewrites = {**dict.fromkeys(self._rewritten, ()), **recall_rewrites(checkout.home)}
        position, work = checkout.position(), _work_in(checkout, rewrites)
        stamps = {path: stamp_of(checkout.path / path) for path in work}
        saved = {path: content for path in work if path in rewrites and (content := _content(checkout, path))}
        with saving(checkout.path, list(_ways_back(checkout, saved, rewrites))):
            yield put_back
            # A stash or a checkout changes these files too, and git then has the work.
            if (now := checkout.position()).stash != position.stash or now.branch != position.branch:
                return
            for path, difference in work.items():
                if stamp_of(checkout.path / path) == stamps[path]:
                    continue
                if path not in saved:
                    self._note_if_lost(checkout, command, path, difference)
                elif self._put_back(checkout, command, path, difference.old, saved[path]):
                    put_back.append(path)
        _learn_outputs(checkout, [path for path in rewrites if path not in work])

    def _put_back(self, checkout: Checkout, command: str, path: str, committed: Entry | None, work: Content) -> bool:
        now = _content(checkout, path)
        base = checkout.trees.read(committed) if committed and committed.is_file else b""
        if now and (now.data == work.data or keeps_every_line(base, work.data, now.data)):
            return False
        note = f"{command} rewrites {one_line(path)}, so your uncommitted version was put back."
        try:
            make_edits(checkout.path, [Edit(path, now, work)])
        except EditedError:
            self._note_earlier_text(checkout, command, path, work.data)
            return False
        # Somebody may have saved the file while the command ran.
        self._note(path, f"{note} What it replaced: {_kept(checkout, now.data)}" if now else note)
        return True

    def _note_if_lost(self, checkout: Checkout, command: str, path: str, difference: Difference) -> None:
        """Keeps the work in a file that no check is known to rewrite. It stays as it is, since a person may have."""
        committed, work = (checkout.trees.read(each) if each and each.is_file else None for each in difference)
        now = _content(checkout, path)
        if work:
            file = FileChange(path, decode(work), decode(now.data) if now else None)
            if how_lost(None if committed is None else decode(committed), file, [file]):
                self._note_earlier_text(checkout, command, path, work)

    def _note_earlier_text(self, checkout: Checkout, command: str, path: str, work: bytes) -> None:
        what = f"{one_line(path)} was rewritten while {command} ran."
        self._note(path, f"{what} Its uncommitted text from before: {_kept(checkout, work)}")

    def _note(self, path: str, sentence: str) -> None:
        self.shell.log.note(sentence)
        self._notes.setdefault(path, sentence)


def _work_in(checkout: Checkout, rewrites: Rewrites) -> dict[str, Difference]:
    """Returns the uncommitted files, against HEAD, except those that hold what a command generated."""
    uncommitted = checkout.trees.diff(checkout.head() or checkout.trees.empty(), checkout.snapshot(when_quiet=False))
    return {path: each for path, each in uncommitted.items() if each.new and each.new.oid not in rewrites.get(path, ())}


def _ways_back(checkout: Checkout, saved: Mapping[str, Content], rewrites: Rewrites) -> Iterator[Edit]:
    for path, work in saved.items():
        yield Edit(path, None, work)
        for oid in rewrites[path]:
            with contextlib.suppress(GitError):  # Old blobs are pruned.
                yield Edit(path, Content(work.mode, checkout.trees.read(Entry(work.mode, oid))), work)


def _learn_outputs(checkout: Checkout, generated: list[str]) -> None:
    """Remembers what those files hold now, so that output with a time in it is not taken for work the next time."""
    if generated and (known := recall_rewrites(checkout.home)):
        now = checkout.trees.entries(checkout.snapshot(when_quiet=False), generated)
        remember_rewrites(checkout.home, {path: [now[path].oid] if path in now else [] for path in known})


def _content(checkout: Checkout, path: str) -> Content | None:
    try:
        return read_content(checkout.path, path)
    except EditedError:
        return None


def _kept(checkout: Checkout, data: bytes) -> str:
    """Stores the data in the user's repo, where no ref leads to it. Returns the command that prints it."""
    return f"git show {checkout.user_trees.write(data)[:12]}"
