"""What making a change and landing it both need. It gives no way to the claim, the ledger or the checkout's lock."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.playbook import Playbook
from resolverd.config.repos import Repo
from resolverd.config.state_dir import StateDir
from resolverd.fixes.change import Change
from resolverd.fixes.checks.discover import checks_for
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.checks.run import CheckRunner, open_runner
from resolverd.fixes.guard.check_config import launchers_of
from resolverd.fixes.guard.rules import GuardRules, too_large
from resolverd.fixes.landing.branch import save_change
from resolverd.fixes.landing.live import LiveCheckout
from resolverd.fixes.landing.records import Fix, FixStore
from resolverd.fixes.remote.pulls import Pulls
from resolverd.fixes.request import FixRequest
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.reports.notes import NOT_RETRIED, lines
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.report import Report
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Done, Failed
from resolverd.resolver.runners.steps import is_packaged_step, sentences
from resolverd.shell import Shell


@dataclass(frozen=True, kw_only=True)
class FixContext:
    repo: Repo
    report: Report
    playbook: Playbook
    shell: Shell
    checkout: Checkout
    checks: Sequence[Check]
    store: FixStore
    pulls: Pulls

    @classmethod
    def of(cls, attempt: Attempt) -> "FixContext":
        state = attempt.ledger.state
        return cls.open(
            attempt.repo, attempt.report, attempt.playbook, attempt.shell, state, attempt.key, attempt.scratch
        )

    @classmethod
    def open(
        cls, repo: Repo, report: Report, playbook: Playbook, shell: Shell, state: StateDir, key: str, scratch: Path
    ) -> "FixContext":
        # The packaged recipes are no fixers, and need the user's registries and logins.
        is_confined = not (playbook.run and all(map(is_packaged_step, playbook.run)))
        return cls(
            repo=repo,
            report=report,
            playbook=playbook,
            shell=shell,
            checkout=Checkout(repo, state, scratch, shell.stop, is_confined=is_confined),
            checks=checks_for(repo, report, playbook),
            store=FixStore(state, key),
            pulls=Pulls(state),
        )

    @property
    def reproduction(self) -> Check | None:
        """The report's own command, if it has one that we may run."""
        return next((check for check in self.checks if check.kind.is_reproduction), None)

    @property
    def land(self) -> str:
        return self.playbook.land or self.repo.settings.land

    def live(self, fix: Fix | None = None) -> LiveCheckout:
        return LiveCheckout(self.checkout, self.shell, fix.noise if fix else ())

    def request_on(self, snapshot: str) -> FixRequest:
        rules = GuardRules(
            settings=self.repo.settings,
            report_folder=self.checkout.report_folder,
            launchers=launchers_of(self.checks, self.repo.path),
            secrets=self.shell.log.secrets,
        )
        needs_test = self.repo.foundation.bug_fix.require_regression_test and self.playbook.fixer is not None
        return FixRequest(
            report=self.report,
            snapshot=snapshot,
            start=snapshot,
            checks=self.checks,
            rules=rules,
            require_regression_test=needs_test,
        )

    def open_runner(self) -> contextlib.AbstractContextManager[CheckRunner]:
        return open_runner(self.checkout, self.shell, self.repo.settings, self.checks)

    def keep(self, change: Change, summary: str, *, onto: str | None = None, stands_alone: bool = True) -> str:
        """Saves a change that is not landed, on a branch or as a patch. Returns a sentence that says where."""
        self.save_diff(change)
        secrets, onto = self.shell.log.secrets, (onto or self.checkout.head()) if stands_alone else None
        return save_change(change, self.checkout, self.report, self.store, self.playbook.name, secrets, onto, summary)

    def save_diff(self, change: Change) -> None:
        if not too_large(change):
            # This escape sequence holds any text. Removed as the others are, it would hide code from the reviewer.
            diff = change.trees.readable_diff(change.snapshot, change.tree).replace("\x1b]", "\N{SYMBOL FOR ESCAPE}]")
            self.store.save_diff(self.shell.log.scrub(diff))


def resolved_by(
    context: FixContext, fix: Fix, what: str, *footnotes: str, is_ours: bool = True, is_focused: bool = False
) -> Done:
    """Returns the result for a fix that has passed its recheck."""
    retried = f"{context.reproduction} passes there." if context.reproduction else NOT_RETRIED
    if context.reproduction and is_focused:
        retried = f"{context.reproduction} passes on a copy of the same files, and so do its failed tests there."
    how = fix.how if is_ours else "What failed on our snapshot passes on the code as it is now."
    return Done(
        Proof(fix.proof),
        what=lines(f"{fix.playbook}: {fix.summary}" if fix.summary and is_ours else "", what),
        evidence=f"Proof: {how} Checked again in the live checkout. {retried}",
        footnotes=lines(fix.cost and f"Cost: {fix.cost}.", *footnotes),
        changed_code=True,
    )


def final_failure(fix: Fix, why: str, output: str = "", reason: Reason = Reason.NOT_FIXED) -> Failed:
    """Returns a failure that leaves the fix to a person. Paying the next fixer for another would not help."""
    why = sentences(why, fix.summary and f"It said: {fix.summary}", fix.cost and f"Cost: {fix.cost}")
    if reason is Reason.AWAITING_REVIEW:
        return Failed(why, output, reason, final=True, proof=Proof(fix.proof), doubts=tuple(fix.doubts))
    return Failed(why, output, reason, final=True)
