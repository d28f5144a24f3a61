"""Charges a fixer's rounds to the day's budget, and pauses the fixer when it cannot work."""

import time
from dataclasses import replace

from resolverd.fixes.agents.fixer import Fixer, pause_fixer
from resolverd.fixes.agents.local import LocalFixer
from resolverd.fixes.request import Round, Task
from resolverd.reports.fix_stage import in_making
from resolverd.resolver.attempt import Attempt
from resolverd.util.text import one_line


class PaidFixer:
    """A fixer, with what it may spend on one attempt."""

    def __init__(self, attempt: Attempt, fixer: Fixer) -> None:
        self.fixer, self.budget, self._attempt = fixer, attempt.ledger.budget, attempt
        playbook = attempt.playbook
        self.timeout = playbook.timeout if "timeout" in playbook.model_fields_set else fixer.settings.timeout

    def start_run(self) -> int | None:
        """Counts a round before it starts. Returns its row in the ledger, or None if none may start."""
        allowance, now = self.fixer.allowance, time.time()
        return (
            None if self.budget.obstacle(allowance, now) else self.budget.start_run(allowance, self._attempt.key, now)
        )

    def why_no_run(self, otherwise: str = "it has used its runs for the day") -> str:
        return str(self.budget.obstacle(self.fixer.allowance, time.time()) or otherwise)

    def pause(self, outage: str, detail: str) -> str:
        """Pauses the fixer. Returns why it is unavailable, and for how long."""
        why = f"{outage} failure: {one_line(self._attempt.log.scrub(detail)).rstrip('.')}"
        pause_fixer(self.fixer, why, self.budget, self._attempt.outbox_writer)
        return self.why_no_run(why)

    def run_here(self, local: LocalFixer, task: Task) -> Round:
        """Runs one round on this machine."""
        # First, so that a template which cannot be read costs no run.
        local.write_brief(task)
        if (run := self.start_run()) is None:
            return Round(unavailable=self.why_no_run(), cost=local.cost)
        self._attempt.save(stage=in_making(self._attempt.progress.stage, launched=True))
        allowance, spent = self.fixer.allowance, local.cost_usd or 0
        usd_left = max((allowance.usd or 0) - self.budget.spent(allowance.kind, time.time())[1], 0.01)
        try:
            done, outage = local.run(task, usd_left)
        finally:
            if local.cost_usd is not None:
                self.budget.record_cost(run, max(local.cost_usd - spent, 0))
        if outage is None:
            self.budget.mark_working(allowance)
            return replace(done, cost=local.cost)
        if outage.is_free(self.fixer.preset):
            self.budget.refund(run)
        return replace(done, cost=local.cost, unavailable=self.pause(outage.kind, outage.detail))
