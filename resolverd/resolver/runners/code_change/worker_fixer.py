"""A fixer on a team's worker. It has its rounds there, so here it has one, in which the job is sent or read."""

import functools
import textwrap
import time
from dataclasses import replace

from resolverd.errors import ResolverdError
from resolverd.fixes.change import Change
from resolverd.fixes.request import MOST_ROUNDS, FixRequest, Round, RunRound, Task
from resolverd.fixes.workers.bundle import Bundle, commit_of, first_commit, last_pushed
from resolverd.fixes.workers.messages import MAX_BUNDLE_BYTES, MAX_MESSAGE_BYTES, Answer, Job, packed
from resolverd.fixes.workers.records import NO_SDK, JobRequest, Jobs, JobStatus, has_sdk
from resolverd.fixes.workspace.checkout import Checkout, Position
from resolverd.reports.fix_stage import OnWorker, advanced
from resolverd.reports.report import SEVERITIES, short_hash
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.runners.code_change.budget import PaidFixer
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.resolver.runners.code_change.maker import Maker, Start
from resolverd.state.ledger.attempts import NO_SANDBOX
from resolverd.util.stored import parse_record

_HANDED_OVER = Round(later="it is with the workers")
_GROUP = "RESOLVERD_MATCH_"
_TOO_LARGE = f"is over the {MAX_BUNDLE_BYTES >> 20} MiB that can be sent to a worker"


class WorkerMaker(Maker):
    is_elsewhere = True

    def __init__(self, attempt: Attempt, paid: PaidFixer) -> None:
        self._attempt, self._paid, self._jobs = attempt, paid, Jobs(attempt.ledger.state)
        self._name = attempt.progress.stage.job
        # None until it is sent. It is also None if state_dir was lost, and the same id then finds the same workflow.
        self._sent = self._jobs.requests.get(self._name) if self._name else None
        self.status = self._jobs.status(self._name) if self._name and self._sent else JobStatus()

    @functools.cached_property
    def _answer(self) -> Answer | None:
        is_there = self.status.ending == "answered"
        return parse_record(self.status.answer.encode(), Answer, "the worker's answer") if is_there else None

    @functools.cached_property
    def _change(self) -> Bundle | None:
        return Bundle.parse(self._answer.bundle) if self._answer and self._answer.bundle else None

    @property
    def will_call_back(self) -> bool:
        return self.status.ending is None

    def earlier_start(self, context: FixContext) -> Start | None:
        if (sent := self._sent) is None:
            return None
        position = Position(branch=sent.branch, head=sent.head, stash=None, reflog=None)
        return Start(context.request_on(sent.snapshot), position)

    def rounds(self, context: FixContext, start: Start) -> tuple[FixRequest, RunRound]:
        def run_round(task: Task) -> Round:
            if self._sent is None:
                return self._send(context.checkout, start.position, task.request)
            return self._read(context.checkout, self._sent, self._answer) if self._answer else _HANDED_OVER

        return replace(start.request, last_round=1), run_round

    def keep_unjudged(self, context: FixContext) -> str:
        if not (self._sent and self._change):
            return ""
        trees = context.checkout.trees
        return context.keep(Change(trees, self._sent.snapshot, self._change.unpack(trees.git)), "")

    def why_lost(self) -> str:
        """Says why a job that may have been paid for gives no change to judge. Empty if that is not so."""
        if self._sent and self._answer and self._change and self._change.base != self._sent.commit:
            return f"the snapshot was lost here, so the change stays on the worker {self._answer.worker}"
        return self.status.why if self.status.ending == "lost" else ""

    def settle(self) -> None:
        """Charges the budget with what the job has cost, in place of the one run that was counted for it."""
        if not (self._name and self._sent and self.status.ending) or self.status.is_settled:
            return
        budget, run, answer = self._paid.budget, self._sent.run, self._answer
        if run and self.status.ending not in ("answered", "lost"):
            budget.refund(run)
        if run and answer and answer.usd is not None:
            budget.record_cost(run, max(answer.usd, 0))
        if answer and answer.rounds > 1:
            budget.count_run(self._paid.fixer.kind, self._attempt.key, time.time())
        self.status = replace(self.status, is_settled=True)
        self._jobs.statuses.put(self._name, self.status)

    def _send(self, checkout: Checkout, position: Position, request: FixRequest) -> Round:
        attempt, progress, temporal = self._attempt, self._attempt.progress, self._attempt.repo.temporal
        # All but the tree is for telling one attempt at the report from the next.
        number = short_hash(repr((progress.since, progress.not_before, progress.interruptions)), attempt.playbook.name)
        name = self._name or f"resolverd-{attempt.key}-{number[:8]}-{request.start[:12]}"
        first, commit, job, why, run = "", "", "", "" if has_sdk() else NO_SDK, None
        try:
            if temporal and not why:
                first, bundle = first_commit(checkout.trees.git), _bundle(checkout, request)
                commit, job = bundle.commit, self._job(bundle, request)
        except ResolverdError as error:
            why = attempt.log.scrub(str(error))
        if job and not self._name and (run := self._paid.start_run()) is None:
            return Round(unavailable=self._paid.why_no_run())
        # The claim names the job before anything is sent, so that no successor could send another.
        attempt.save(stage=advanced(progress.stage, OnWorker, job=name, launched=True))
        attempt.say(JobStatus().doing)
        attempt.log.note(f"--- handed to the workers as {name}" if job else f"--- not for the workers: {why}")
        if not job:
            self._jobs.statuses.put(name, JobStatus(ending="not-taken", why=why or "`temporal` is no longer set"))
        sent = JobRequest(
            key=attempt.key,
            repo=str(attempt.repo.path),
            folder=str(attempt.repo.report_folder),
            path=attempt.report_path,
            digest=attempt.report.digest,
            playbook=attempt.playbook.name,
            temporal=temporal.model_dump(mode="json") if temporal else {},
            first_commit=first,
            priority=SEVERITIES.index(attempt.report.severity) + 1,
            job=job,
            kind=self._paid.fixer.kind,
            most_usd=self._paid.fixer.allowance.usd,
            commit=commit,
            snapshot=request.snapshot,
            start=request.start,
            branch=position.branch,
            head=position.head,
            run=run,
        )
        self._jobs.requests.put(name, sent)
        return _HANDED_OVER

    def _job(self, bundle: Bundle, request: FixRequest) -> str:
        attempt, allowance = self._attempt, self._paid.fixer.allowance
        runs, usd = self._paid.budget.spent(allowance.kind, time.time())
        # By this path a worker makes those in the report relative.
        fields = {"repositories": {"target_repo": {"path": str(attempt.repo.path)}}, **request.background.fields}
        # A worker scrubs only the secrets that it knows.
        scrub, told = attempt.log.scrub, request.background
        background = replace(
            told, fields=fields, tried=scrub(told.tried), known_answers=[*map(scrub, told.known_answers)]
        )
        job = Job(
            kind=self._paid.fixer.kind,
            playbook=attempt.playbook.name,
            report_name=attempt.report.name,
            background=background,
            bundle=bundle.as_text(),
            snapshot=request.snapshot,
            require_regression_test=request.require_regression_test,
            rounds=min(allowance.runs - runs, MOST_ROUNDS),
            usd_left=max((allowance.usd or 0) - usd, 0.01),
            timeout=attempt.playbook.timeout if "timeout" in attempt.playbook.model_fields_set else None,
            groups={
                name.removeprefix(_GROUP): text for name, text in attempt.shell.env.items() if name.startswith(_GROUP)
            },
        )
        if len(text := packed(job).decode()) > MAX_MESSAGE_BYTES:
            raise ResolverdError(f"the report, with the work that is not pushed, {_TOO_LARGE}")
        return text

    def _read(self, checkout: Checkout, sent: JobRequest, answer: Answer) -> Round:
        """Returns the worker's last round. All that it says is scrubbed, and none of it is taken for proof."""
        attempt = self._attempt
        clip, worker = attempt.shell.clip, attempt.shell.clip(answer.worker)[:100]
        attempt.ledger.attempts.record_worker(attempt.key, worker)
        # Indented, so that its checks cannot pass for ours.
        attempt.log.note(f"--- on the worker {worker}:\n{textwrap.indent(answer.log, '  | ', lambda line: True)}")
        done = answer.last_round or Round()
        texts = {name: clip(getattr(done, name)) for name in ("summary", "cost", "trouble", "tail", "later")}
        confined = f", in {clip(answer.sandbox)}" if answer.sandbox not in ("", NO_SANDBOX) else ""
        if not answer.outage:
            self._paid.budget.mark_working(self._paid.fixer.allowance)
        return replace(
            done,
            **texts,  # type: ignore[arg-type]
            tree=self._change.unpack(checkout.trees.git) if self._change else sent.start,
            caveat=f"The {self._paid.fixer.kind} ran on the worker {worker}{confined}.",
            unavailable=self._paid.pause(clip(answer.outage[0]), f"on {worker}, {answer.outage[1]}")
            if answer.outage
            else "",
        )


def _bundle(checkout: Checkout, request: FixRequest) -> Bundle:
    """Returns the snapshot as one commit on what is pushed, so that unpushed history stays here.

    With nothing pushed it is sent whole if that fits, and otherwise as a change to HEAD, which a worker may have.
    """
    trees, pushed = checkout.trees, last_pushed(checkout.trees.git)
    for base in [pushed] if pushed else [None, checkout.head()]:
        commit = commit_of(trees, request.snapshot, base)
        commit = commit if request.start == request.snapshot else commit_of(trees, request.start, commit)
        if len((bundle := Bundle.of(trees.git, commit, base)).pack) <= MAX_BUNDLE_BYTES:
            return bundle
    raise ResolverdError(f"the work that is not pushed {_TOO_LARGE}")
