"""One sequence's repo, reports and resolverd processes. Whenever resolverd stops, what it did is checked."""

import contextlib
import shutil
import signal
from pathlib import Path

from soak.actors import FINISHED, FOLDER, Filing
from soak.injection import KillPoint
from soak.invariants import Invariant, eventually, require
from soak.machine.gate import Gate, gate_script
from soak.machine.project import CHECKS, FILES, HOOKS, MESSAGES, Project
from soak.machine.promises import Answer, Stretch, check_answer, check_users_work
from soak.processes import Run
from soak.world import World

_PAST_RETENTION = 40 * 86400


def make_template(world: World) -> Path:
    """Returns a repo for each sequence to copy, with two commits and two branches."""
    repo = world.repo(FILES)
    world.sh("git branch other; echo More. >> notes.txt; git commit -qam More", repo)
    return repo


class Scene:
    def __init__(self, world: World, template: Path) -> None:
        self.world, self.counts = world, world.counts
        self.project = Project(shutil.copytree(template, world.disk / "code/shop"), world.env)
        self.answers: dict[str, Answer] = {}
        # The run that waits at a gate. It is stopped too, so that its other threads do not race the user.
        self.held: tuple[Run, Gate] | None = None
        self._filings: dict[str, tuple[Filing, str]] = {}
        # An answer that is put back unchanged, after a look at the user's edits, was true when it was given.
        self._checked: set[Answer] = set()
        self._tree = self.project.tree()
        self._was_killed = False
        self._cleanup = contextlib.ExitStack()

    @property
    def is_landing(self) -> bool:
        return self.held is not None and self.held[1].place == "after_land"

    @property
    def has_work(self) -> bool:
        """Whether a run could find anything to do, if only to clean up after a kill."""
        waiting = (each.status not in FINISHED or each.reason == "awaiting-review" for each in self.answers.values())
        return self._was_killed or any(waiting)

    def close(self) -> None:
        self.world.launcher.end_all()
        self._cleanup.close()
        if self.held:
            self.held[1].open()

    def configure(self, hook: str, land: str) -> None:
        self.counts[f"hook: {hook}"] += 1
        self.counts[f"land: {land}"] += 1
        script = f"{gate_script('hook')}; part=${{RESOLVERD_ERROR_ID%-*}}; {HOOKS[hook]}"
        self.world.configure(
            checks=CHECKS,
            fix_feature_bug={"command": script},
            after_land=[gate_script("after_land")],
            land=land,
            playbook_dirs=[],
            # Its process would be half the cost of a sequence, and this repo gives it nothing to find.
            disabled_playbooks=["checkup"],
            max_attempts=3,
            agent_workers=1,
        )

    def file_report(self, part: str, has_command: bool) -> None:
        self.counts[f"report: {'duplicate' if self._has_report_of(part) else 'first'}"] += 1
        filing = self.world.draft(self.project.path)
        error_id = f"{part}-{filing.fields['error_id']}"
        filing.fields.update(error_id=error_id, category="test", severity="high", error_message=MESSAGES[part])
        if has_command:
            filing.fields["reproduce"] = CHECKS[part]
        filing.write("locking")
        self._filings[error_id] = filing, part
        self.answers[error_id] = self._read(error_id)

    def act(self, name: str, script: str, **variables: str) -> None:
        """Runs one of the user's scripts. Git may refuse it, or stop at a conflict, as it would for them."""
        refused = self.project.sh(script, **variables).returncode
        self.counts["user: refused by git" if refused else f"user: {name}"] += 1
        if self.held:
            self.counts[f"user acts during: {self.held[1].place}"] += 1
        self._tree = self.project.tree()

    def run(self, hold_at: str | None = None, kill_at: int | None = None) -> None:
        gate = Gate(self.world.home, hold_at) if hold_at else None
        self._follow(self.world.start("once", kill_point=KillPoint(kill_at) if kill_at else None), gate)

    def release(self, hold_at: str | None = None) -> None:
        assert self.held
        (run, passed), self.held = self.held, None
        gate = Gate(self.world.home, hold_at) if hold_at else None
        run.send(signal.SIGCONT)
        passed.open()
        self._follow(run, gate)

    def kill(self) -> None:
        """Kills the held run. Its command goes on waiting, for the next resolverd to end."""
        assert self.held
        (run, gate), self.held = self.held, None
        self._cleanup.callback(gate.open)
        self._was_killed = run.kill()
        self.counts[f"kill: in {gate.place}"] += 1
        self._check()

    def command(self, name: str, error_id: str, kill_at: int | None = None) -> None:
        """Runs `retry`, `undo` or `cancel`. A held run wakes, since it may have to answer, and then goes on."""
        # A killed undo may have put the files back, and left only the reports to the next one.
        before, may_be_half_done = self._tree, self._was_killed
        if self.held:
            self.held[0].send(signal.SIGCONT)
        started = self.world.start(name, error_id, kill_point=KillPoint(kill_at) if kill_at else None)
        if self.held and self.is_landing:
            # The command may wait for the landing, so neither can be checked until both have ended.
            (run, gate), self.held = self.held, None
            gate.open()
            run.wait()
        code = started.wait(refusable=True)
        self._was_killed |= code < 0
        self.counts[f"{name}: {'killed' if code < 0 else 'refused' if code else 'done'}"] += 1
        self._check()
        if name == "undo" and code >= 0:
            self._check_undo(
                error_id, is_done=code == 0, has_changed=may_be_half_done or self._tree.files != before.files
            )
        if self.held:
            self.release()

    def prune(self) -> None:
        """Prunes with the clock past every report's retention."""
        self.world.set_clock(_PAST_RETENTION)
        self.world.start("prune", shifted=True).wait()
        for error_id, answer in list(self.answers.items()):
            if answer.status in FINISHED and not self._file_of(error_id):
                del self.answers[error_id]
                self.counts["prune: reports removed"] += 1
        self.counts["prune: runs"] += 1
        self._check()

    def settle(self) -> None:
        """Runs until every report has an outcome. One that met a mishap is postponed for a second."""

        def still_open() -> list[Answer]:
            if any(answer.status not in FINISHED for answer in self.answers.values()):
                self.run()
            return [answer for answer in self.answers.values() if answer.status not in FINISHED]

        eventually(still_open, Invariant.STUCK, every=1)

    def _follow(self, run: Run, gate: Gate | None) -> None:
        if gate and gate.stops(run):
            run.suspend()
            self.held = run, gate
        else:
            if gate:
                gate.open()
            self._was_killed = run.wait() < 0
            self.counts["kill: at a step" if self._was_killed else "run: to its end"] += 1
        self._check()

    def _check(self) -> None:
        # Answers first: a fix is in the tree before its report says so.
        answers = {error_id: self._read(error_id) for error_id in self.answers}
        stretch = Stretch(self.project, self._tree, self.project.tree())
        check_users_work(stretch)
        for answer in answers.values():
            if answer not in self._checked and answer.status in FINISHED:
                self._checked.add(answer)
                self.counts[f"outcome: {answer.reason or answer.status}"] += 1
                self.counts.update(f"claim: {name}" for name in check_answer(stretch, answer))
        self.answers, self._tree = answers, stretch.after

    def _check_undo(self, error_id: str, *, is_done: bool, has_changed: bool) -> None:
        if is_done:
            require(has_changed, Invariant.NOTES, f"undo {error_id} succeeded, and changed no file")
            require(self.answers[error_id].status != "resolved", Invariant.RETRY, f"{error_id} is undone, yet resolved")

    def _has_report_of(self, part: str) -> bool:
        return any(part == other for _, other in self._filings.values())

    def _file_of(self, error_id: str) -> Path | None:
        name = self._filings[error_id][0].name
        files = (self.project.path / FOLDER / place / name for place in ("pending", "resolved"))
        return next(filter(Path.exists, files), None)

    def _read(self, error_id: str) -> Answer:
        filing, part = self._filings[error_id]
        # A kill can leave it in both places. The outcome was given when the archive got it.
        fields = filing.read(Invariant.LOST, ("resolved", "pending", "resolved"))
        return Answer(
            error_id=error_id,
            part=part,
            has_command="reproduce" in fields,
            status=fields["resolution_status"],
            reason=fields.get("resolver", {}).get("reason", ""),
            notes=fields.get("resolution_notes", ""),
            finished_at=fields.get("resolved_at") or fields.get("failed_at", ""),
        )
