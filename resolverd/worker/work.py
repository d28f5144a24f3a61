"""One job on a worker: rebuilds the snapshot in a clone's workspace, and runs `make_fix` there."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from resolverd.config.playbook import Playbook, PlaybookMatch
from resolverd.config.state_dir import StateDir
from resolverd.errors import ResolverdError
from resolverd.fixes.agents.fixer import Fixer, own_fixer, why_missing
from resolverd.fixes.agents.local import LocalFixer
from resolverd.fixes.change import Change
from resolverd.fixes.make_fix import in_workspace, make_fix
from resolverd.fixes.proof.verdict import Rejected
from resolverd.fixes.remote.origin import Origin
from resolverd.fixes.request import MOST_ROUNDS, Round, Task
from resolverd.fixes.workers.bundle import Bundle, commit_of
from resolverd.fixes.workers.messages import MAX_BUNDLE_BYTES, Answer, Job
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.fixes.workspace.git import GitError
from resolverd.redact import secrets_in
from resolverd.reports.report import make_report
from resolverd.resolver.attempt import variables_for_commands
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.shell import Shell
from resolverd.state.ledger.attempt_log import AttemptLog
from resolverd.util.files import write_atomically
from resolverd.util.process.run import StoppedError
from resolverd.util.process.tree import new_owner
from resolverd.worker.answers import Answers
from resolverd.worker.clones import Clone

_LOG_BYTES = 48 << 10


class UnpaidError(ResolverdError):
    """The fixer did not start or could not log in, so another worker may have the job."""


class Work:
    """`run` has a thread to itself. The others read `doing`, and set `stop`."""

    def __init__(self, name: str, job: Job, worker: str, state: StateDir, may_pay: Callable[[], bool]) -> None:
        self._name, self._job, self._state, self._may_pay = name, job, state, may_pay
        self._answers, self._answer = Answers(state), Answer(worker=worker)
        self._bundle = Bundle.parse(job.bundle)
        self.doing, self.stop = "fetching the snapshot", threading.Event()

    def say(self, doing: str) -> None:
        self.doing = doing

    def is_wanted(self) -> bool:
        return not self.stop.is_set()

    def run(self, clones: Sequence[Clone]) -> Answer:
        """Raises only if no round has ended. After one, whatever goes wrong, home is sent what there is."""
        with self._state.scratch(self._name) as scratch:
            try:
                self._make(self._with_snapshot(clones, scratch), scratch)
            except (StoppedError, ResolverdError, OSError):
                if self._answer.last_round is None:
                    raise
            self._store(log=(scratch / "log").read_bytes()[-_LOG_BYTES:].decode(errors="replace"))
        return self._answer

    def _with_snapshot(self, clones: Sequence[Clone], scratch: Path) -> Clone:
        """Returns the first clone that has the bundle's base, or else whose origin does."""
        base, why = self._bundle.base, ""
        trees = [Checkout(each.repo, self._state, scratch, self.stop).trees for each in clones]
        for may_fetch in (False, True):
            for clone, own in zip(clones, trees, strict=True):
                try:
                    if base and may_fetch:
                        Origin(own.git).fetch_commit(base)
                except GitError as error:
                    why = f" ({error})"
                if own.are_whole(base):
                    return clone
        raise ResolverdError(f"its clone lacks the commit {base}{why}", "push that to the clone's origin")

    def _make(self, clone: Clone, scratch: Path) -> None:
        job, repo = self._job, clone.repo
        fixer, report = own_fixer(repo, job.kind), make_report(job.background.fields, job.report_name)
        if why := why_missing(fixer):
            raise ResolverdError(why)
        matched = PlaybookMatch(Playbook.model_construct(name=job.playbook), dict(job.groups))
        with contextlib.closing(AttemptLog(scratch / "log", secrets_in(fixer.variables))) as log:
            shell = Shell(
                cwd=repo.path,
                env=variables_for_commands(repo, report, report.fields, matched, scratch, log),
                owner=new_owner(),
                log=log,
                stop=self.stop,
                notes_file=scratch / "notes",
                checks_lock=functools.partial(clone.checks_lock, self.stop),
            )
            context = FixContext.open(repo, report, matched.playbook, shell, self._state, self._name, scratch)
            checkout, start = context.checkout, self._bundle.unpack(context.checkout.trees.git)
            self._answer = replace(self._answer, sandbox=checkout.sandbox_name)
            request = replace(
                context.request_on(
                    checkout.trees.git.text("rev-parse", "--verify", "--end-of-options", f"{job.snapshot}^{{tree}}")
                ),
                start=start,
                background=job.background,
                require_regression_test=job.require_regression_test,
                last_round=min(max(job.rounds, 1), MOST_ROUNDS),
            )
            local = LocalFixer(fixer, job.timeout or fixer.settings.timeout, scratch)
            edit = in_workspace(functools.partial(self._pay_for_round, local, fixer), checkout)
            result = make_fix(
                request, lambda task: self._keep(checkout, start, edit(task), log.secrets), checkout, shell, self
            )
            if isinstance(result, Rejected):
                raise ResolverdError(result.why)

    def _pay_for_round(self, local: LocalFixer, fixer: Fixer, task: Task) -> Round:
        local.write_brief(task)
        if not self._answer.rounds and not self._may_pay():
            raise StoppedError
        self._answer = replace(self._answer, rounds=self._answer.rounds + 1)
        self._store()
        done, outage = local.run(task, max(self._job.usd_left - (local.cost_usd or 0), 0.01))
        detail = (outage.kind, task.runner.shell.log.scrub(outage.detail)) if outage else None
        if outage and outage.is_free(fixer.preset) and self._answer.rounds == 1 and not local.cost_usd:
            raise UnpaidError(task.runner.shell.log.scrub(f"{outage.kind} failure: {outage.detail}"))
        self._answer = replace(self._answer, usd=local.cost_usd, outage=detail)
        return replace(done, cost=local.cost, unavailable=detail[1] if detail else "")

    def _keep(self, checkout: Checkout, start: str, done: Round, secrets: Sequence[str]) -> Round:
        """Stores the round's change before it is proven here, since home proves it anyway."""
        trees, base, told, text = checkout.trees, self._bundle.commit, replace(done, tree=None), ""
        if done.tree and done.tree != start:
            bundle = Bundle.of(trees.git, commit_of(trees, done.tree, base), base)
            write_atomically(patch := self._answers.patch_file(self._name), trees.patch(start, done.tree))
            if len(bundle.pack) > MAX_BUNDLE_BYTES:
                why = f"is over the {MAX_BUNDLE_BYTES >> 20} MiB that can be sent"
            else:
                why = "holds one of the worker's secrets" if _adds_any(Change(trees, start, done.tree), secrets) else ""
            text = "" if why else bundle.as_text()
            told = replace(told, failed=True, trouble=f"its change {why}, so it stays there: {patch}") if why else told
        self._store(last_round=told, bundle=text)
        return done

    def _store(self, **changes: object) -> None:
        self._answer = replace(self._answer, **changes)  # type: ignore[arg-type]
        self._answers.put(self._name, self._answer)


def _adds_any(change: Change, secrets: Sequence[str]) -> bool:
    """Home's guard does not know them, and the server would store them."""
    for sides in change.differences.values() if secrets else ():
        old, new = (change.trees.read(each) if each and each.is_blob else b"" for each in sides)
        if any(secret in new and secret not in old for secret in map(os.fsencode, secrets)):
            return True
    return False
