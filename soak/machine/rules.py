"""The steps that Hypothesis chooses among. `Scene` carries each out, and checks the promises after it.

No rule has a precondition. Threads and kills make two runs of one sequence differ, and Hypothesis gives up if that
changes what it may choose. A step that does not apply does nothing instead.
"""

import itertools
import sys

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from soak.actors import FINISHED
from soak.machine.project import EDITS, GIT_COMMANDS, HOOKS, PARTS, REVIEWS, paragraph
from soak.machine.scene import Scene

# A value is repeated to make it likelier. Most steps concern one part, so that they meet.
_PARTS = st.sampled_from([PARTS[0]] * 3 + [*PARTS])
_HOOKS = st.sampled_from(["honest"] * 4 + [*HOOKS])
_LANDS = st.sampled_from(["apply", "apply", "branch"])
_EDITS = st.sampled_from(list(EDITS))
# A fix takes some 400 steps, and the last third of them land it and write its outcome.
_KILL_STEPS = st.sampled_from([*range(1, 600), *[*range(270, 420)] * 4])
# Where a run is interrupted: nowhere, at a gate, or by a kill before that step.
_STOPS = st.one_of(st.none(), st.just("hook"), st.just("after_land"), _KILL_STEPS)
# What the user does straight after a run has stopped, or before an undo. That is where it matters most.
_ACTIONS = [*EDITS, "mend", *GIT_COMMANDS, *REVIEWS, "merge"]
_MEANWHILE = st.lists(st.sampled_from(_ACTIONS), max_size=2)
# As rules alone, `undo` and `retry` would seldom meet a fix.
_AFTER_A_RUN = st.lists(st.sampled_from(["undo"] * 6 + ["retry"] * 2 + ["merge"] * 2 + _ACTIONS), max_size=3)
# Counts back from the newest report or branch.
_WHICH = st.integers(0, 3)
_OPEN = ("pending", "in_progress")
_MOST_OPEN = 3


class Machine(RuleBasedStateMachine):
    def __init__(self, scene: Scene) -> None:
        super().__init__()
        self.scene, self._numbers = scene, itertools.count(1)

    def reports(self, *statuses: str) -> list[str]:
        return [answer.error_id for answer in self.scene.answers.values() if answer.status in statuses]

    @initialize(
        edits=st.lists(_EDITS.filter("mend".__ne__), max_size=3),
        commands=st.lists(st.booleans(), min_size=1, max_size=2),
        hook=_HOOKS,
        land=_LANDS,
        stop=_STOPS,
        then=_AFTER_A_RUN,
    )
    def begin(
        self, edits: list[str], commands: list[bool], hook: str, land: str, stop: str | int | None, then: list[str]
    ) -> None:
        """Starts with work in the tree and a run, since Hypothesis leaves some rules out of each sequence."""
        for edit in edits:
            self.edit(edit, PARTS[0])
        for has_command in commands:
            self.report(PARTS[0], has_command)
        self.run(hook, land, stop, then)

    @rule(part=_PARTS, has_command=st.booleans())
    def report(self, part: str, has_command: bool) -> None:
        if len(self.reports(*_OPEN)) < _MOST_OPEN:
            self.scene.file_report(part, has_command)

    @rule(edit=_EDITS, part=_PARTS)
    def edit(self, edit: str, part: str) -> None:
        number = next(self._numbers)
        self.scene.act(f"edit {edit}", EDITS[edit], part=part, text=paragraph(number), mark=f"user_{number}_0")

    @rule(command=st.sampled_from(list(GIT_COMMANDS)))
    def git(self, command: str) -> None:
        self.scene.act(command, GIT_COMMANDS[command])

    @rule(action=st.sampled_from(list(REVIEWS)), which=_WHICH)
    def review(self, action: str, which: int) -> None:
        if branch := _pick(self.scene.project.review_branches(), which):
            self.scene.act(f"review {action}", REVIEWS[action], branch=branch)

    @rule(hook=_HOOKS, land=_LANDS, stop=_STOPS, then=_AFTER_A_RUN)
    def run(self, hook: str, land: str, stop: str | int | None, then: list[str]) -> None:
        """Runs `resolverd once`. If a run is held at a gate, that one goes on or is killed."""
        hold_at, kill_at = (None, stop) if isinstance(stop, int) else (stop, None)
        if self.scene.held and kill_at:
            self.scene.kill()
        elif self.scene.held:
            self.scene.release(hold_at)
        elif self.scene.has_work:
            self.scene.configure(hook, land)
            self.scene.run(hold_at, kill_at)
        self._act(then)

    @rule(which=_WHICH)
    def retry(self, which: int) -> None:
        if error_id := _pick(self.reports(*FINISHED), which):
            self.scene.command("retry", error_id)

    @rule(first=_MEANWHILE, which=_WHICH, kill_at=st.sampled_from([None] * 120 + [*range(1, 60)]))
    def undo(self, first: list[str], which: int, kill_at: int | None) -> None:
        self._act(first)
        offered = [answer.error_id for answer in self.scene.answers.values() if "resolverd undo " in answer.notes]
        # During a landing it would only wait for the checkout's lock.
        if (error_id := _pick(offered or self.reports("resolved"), which)) and not self.scene.is_landing:
            self.scene.command("undo", error_id, kill_at)

    @rule(which=_WHICH)
    def cancel(self, which: int) -> None:
        if error_id := _pick(self.reports(*_OPEN), which):
            self.scene.command("cancel", error_id)

    @rule()
    def prune(self) -> None:
        # A held run may have a lock that pruning would wait for.
        if self.reports(*FINISHED) and not self.scene.held:
            self.scene.prune()

    def teardown(self) -> None:
        """Lets resolverd finish, so that it meets whatever the last steps left."""
        if sys.exception():
            return
        if self.scene.held:
            self.scene.release()
        elif self.scene.has_work:
            self.scene.run()
        self.scene.settle()
        self.scene.counts["sequences"] += 1

    def _act(self, actions: list[str]) -> None:
        for action in actions:
            if action in EDITS:
                self.edit(action, PARTS[0])
            elif action in REVIEWS:
                self.review(action, 0)
            elif action == "undo":
                self.undo([], 0, None)
            elif action == "retry":
                self.retry(0)
            else:
                self.git(action)


def _pick(names: list[str], which: int) -> str | None:
    return names[-1 - which % len(names)] if names else None
