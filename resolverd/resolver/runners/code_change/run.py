"""Takes a code change one stage further: has it made by `make_fix`, or hands the proven fix to `land`."""

import functools
import time
from dataclasses import replace

from resolverd.config.playbook import FixerKind
from resolverd.errors import DamagedError, ResolverdError, SandboxError, explain
from resolverd.fixes.agents.fixer import Fixer, fixer_of, has_own, own_fixer, why_unavailable, workers_fixer
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.checks.baselines import remember_baseline
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.landing.after_land import why_not_confinable
from resolverd.fixes.landing.records import Fix, FixStore, unproven_fix
from resolverd.fixes.make_fix import make_fix
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.matching import is_related
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.fixes.request import Background, FixResult, NothingToFix, Round, RunRound, Task
from resolverd.fixes.workspace.checkout import Position
from resolverd.reports.fix_stage import HasFix, InCloud, OnWorker, Publishing, ReadyToLand, advanced, in_making
from resolverd.reports.notes import lines
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.variant import variant_of
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Declined, Done, Failed, Later, Mishap, Result
from resolverd.resolver.runners.code_change import pull_request
from resolverd.resolver.runners.code_change.budget import PaidFixer
from resolverd.resolver.runners.code_change.cloud_fixer import CloudError, CloudMaker
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.resolver.runners.code_change.landing import await_poller, land
from resolverd.resolver.runners.code_change.maker import LocalMaker, Maker, RecipeMaker, Start
from resolverd.resolver.runners.code_change.worker_fixer import WorkerMaker
from resolverd.resolver.runners.steps import await_worker, postpone, run_when, sentences
from resolverd.state.known_answers import describe_recurrence, known_answers

_NO_WORKER_SECONDS = 240


def run_code_change(attempt: Attempt) -> Result:
    try:
        result = land(attempt) if isinstance(attempt.progress.stage, HasFix) else _make(attempt)
    except CloudError as error:
        result = error.result
    except (ResolverdError, OSError) as error:
        # An outcome, rather than the engine's retry: each of those could be another paid run.
        # A damaged record may hold a fix or a run that is paid for, so then no other fixer is tried.
        result = Failed(attempt.log.scrub(explain(error, attempt.repo.path)), final=isinstance(error, DamagedError))
        if isinstance(error, SandboxError):
            result = replace(result, reason=Reason.UNAVAILABLE, final=True)
        if isinstance(attempt.progress.stage, ReadyToLand):
            result = replace(
                result, why=sentences(result.why, FixStore(attempt.ledger.state, attempt.key).where_kept())
            )
    stage = attempt.progress.stage
    if stage.request and not isinstance(stage, Publishing) and not isinstance(result, Later | Mishap):
        output = result.output if isinstance(result, Failed) else ""
        pull_request.turn_down(FixContext.of(attempt), stage.request, result.why, output)
        return await_poller(attempt)
    return result


def _make(attempt: Attempt) -> Result:
    stage, kind = attempt.progress.stage, attempt.playbook.fixer
    # A run elsewhere that is paid for is seen through, whatever has changed since.
    if isinstance(stage, InCloud):
        return _make_with(attempt, _maker(attempt, own_fixer(attempt.repo, kind) if kind else None))
    if isinstance(stage, OnWorker) and kind:
        return _after_handing_over(attempt, kind)
    return _begin(attempt, fixer_of(attempt.repo, kind) if kind else None)


def _begin(attempt: Attempt, fixer: Fixer | None, caveat: str = "") -> Result:
    if refusal := run_when(attempt) or await_worker(attempt):
        return refusal
    if fixer and (why := why_unavailable(fixer, attempt.ledger.budget, time.time())):
        return Failed(why, reason=Reason.UNAVAILABLE, paused=True)
    return _make_with(attempt, _maker(attempt, fixer), caveat)


def _maker(attempt: Attempt, fixer: Fixer | None) -> Maker:
    if fixer is None:
        return RecipeMaker()
    paid = PaidFixer(attempt, fixer)
    if fixer.is_on_workers:
        return WorkerMaker(attempt, paid)
    return CloudMaker(attempt, paid) if fixer.is_cloud else LocalMaker(attempt, paid)


def _after_handing_over(attempt: Attempt, kind: FixerKind) -> Result:
    """Carries on with a job for the workers, or decides what follows one that has ended with no answer."""
    stage, workers = attempt.progress.stage, WorkerMaker(attempt, PaidFixer(attempt, workers_fixer(attempt.repo, kind)))
    workers.settle()
    if lost := workers.why_lost():
        again = "It may have been paid for, so it is not run again until `resolverd retry`"
        return Failed(sentences(attempt.log.scrub(lost), again), reason=Reason.UNAVAILABLE, final=True)
    ending, why = workers.status.ending, attempt.log.scrub(workers.status.why)
    if ending in (None, "answered"):
        return _make_with(attempt, workers)
    # A reviewer's request would be used up by a failure.
    if ending == "withdrawn" or (stage.request and not has_own(attempt.repo, kind)):
        attempt.save(stage=in_making(stage, job=None))
        return Later(time.time() + (_NO_WORKER_SECONDS if why else 0), why or "it was taken back from the workers")
    if has_own(attempt.repo, kind):
        return _begin(attempt, own_fixer(attempt.repo, kind), f"The {kind} ran here, not on a worker: {why}.")
    if ending == "no-fixer":
        return Declined(why, is_aside=kind == "hook")
    return Failed(sentences(why, f"There is no {kind} here to take its place"), reason=Reason.UNAVAILABLE)


def _make_with(attempt: Attempt, maker: Maker, caveat: str = "") -> Result:
    stage = attempt.progress.stage
    context = FixContext.of(attempt)
    attempt.record_sandbox(context.checkout.sandbox_name)
    if context.checkout.sandbox and context.land == "apply" and (why := why_not_confinable(attempt.repo.settings)):
        raise SandboxError(why)
    live = context.live().run_as_reported(own) if not stage.request and (own := context.reproduction) else None
    if live and live.passed:
        return Done(Proof.CHECKED, f"The fault is gone: {live.check} passes now, so nothing was changed.")
    if (start := maker.earlier_start(context)) is None:
        start = _start(attempt, context)
        if live and (live.run.seen_at or not context.checkout.sandbox):
            remember_baseline(context.checkout, start.request.snapshot, [live])
    snapshot, position = start.request.snapshot, start.position
    attempt.has_its_objects = functools.partial(context.checkout.trees.are_whole, snapshot, position.head)
    # Under the checkout's lock, so that no duplicate can start between our looking and our saying so.
    attempt.ledger.history.lead(attempt.key)
    attempt.release_checkout()
    request, run_round = maker.rounds(context, start)
    result = make_fix(request, _saving_failures(run_round, context.store), context.checkout, context.shell, attempt)
    if isinstance(result, NothingToFix):
        return Declined(result.why)
    if isinstance(result, Rejected):
        kept = maker.keep_unjudged(context)
        return Failed(sentences(result.why, kept), result.output, result.reason, final=bool(kept))
    done = replace(result.last_round, caveat=" ".join(filter(None, (caveat, result.last_round.caveat))))
    result, change = replace(result, last_round=done), Change(context.checkout.trees, snapshot, result.tree)
    if done.later and maker.will_call_back:
        return Later(time.time(), done.later, at_once=True)
    if done.later:
        if stage.job:
            attempt.save(stage=in_making(attempt.progress.stage, job=None))
        return postpone(attempt.progress.since, done.later, done.tail)
    if not isinstance(result.verdict, Proven):
        failed = _failure(done, result.verdict, context.keep(change, done.summary) if change.differences else "")
        # Before edits to the checkout can make it count as unproven: the guard or a check may have refused it.
        if change.differences and failed.reason is Reason.UNPROVEN:
            _store_unproven(context, change, done)
        else:
            context.store.withdraw_unproven(context.playbook.name)
        return failed if stage.request or maker.is_elsewhere else _with_live_edits(context, change, failed)
    _store_fix(context, change, result, _covering(result.verdict, live), position)
    # From here a kill costs no new run. Landing needs the checkout's lock, which is not waited for on this thread.
    attempt.save(stage=advanced(attempt.progress.stage, ReadyToLand))
    return Later(time.time(), "the fix is proven, and about to land", at_once=True)


def _start(attempt: Attempt, context: FixContext) -> Start:
    """A fix starts from the checkout or, at a reviewer's request, from the pull request's branch."""
    stage, background = attempt.progress.stage, _background(attempt)
    if not stage.request:
        request = replace(context.request_on(context.checkout.snapshot()), background=background)
        return Start(request, context.checkout.position())
    revision = pull_request.fetch_revision(context, stage.request)
    attempt.save(stage=in_making(stage, tip=revision.branch.commit))
    background = replace(background, review_request=revision.request.text, reviewed_lines=revision.request.where)
    request = replace(context.request_on(revision.base_tree), start=revision.tip_tree, background=background)
    return Start(request, context.checkout.position(), revision.branch)


def _background(attempt: Attempt) -> Background:
    relevant = (each for each in attempt.progress.tried if not each.is_aside)
    tried = "\n".join(f"{each.label}: {lines(each.cause, each.remedy, each.why, each.output)}" for each in relevant)
    if earlier := attempt.plan.recurs:
        diff = FixStore(attempt.ledger.state, earlier.key).diff() or ""
        tried = f"{describe_recurrence(earlier)}\n{earlier.notes}\n{diff[:6000]}\n{tried}"
    options = attempt.playbook.hook or attempt.playbook.agent
    return Background(
        fields=attempt.redacted_fields,
        tried=lines(*_rejections(attempt), tried),
        known_answers=known_answers(attempt.ledger, attempt.report, attempt.key),
        advice=options.advice if options else "",
        bug_classes=attempt.repo.foundation.bug_fix.error_classification,
    )


def _rejections(attempt: Attempt) -> list[str]:
    """Returns what people have said against earlier fixes of this error. The words come first, in case it is cut."""
    ledger, variant = attempt.ledger, variant_of(attempt.report, attempt.repo.path)
    earlier = ledger.history.ever_rejected(attempt.repo.path, attempt.plan.match_cache.fingerprint, attempt.key)
    keys = (attempt.key, *(each.key for each in earlier if each.known_variant.agrees_with(variant)))
    every = [each for key in keys for each in reversed(FixStore(ledger.state, key).rejections())]
    said = [f"A person rejected an earlier fix of this error, and said: {each.reason}" for each in every]
    return [*said, *(f"The fix that was rejected last:\n{each.diff[:3000]}" for each in every[:1])]


def _saving_failures(run_round: RunRound, store: FixStore) -> RunRound:
    """Wraps a fixer, so that the checks which show the error are on record however its round ends."""

    def run(task: Task) -> Round:
        if not task.rejected and (seen := Baseline(task.request.report, task.before, False).seen_failures()):
            store.save_seen_failures(seen)
        return run_round(task)

    return run


def _covering(proven: Proven, live: CheckResult | None) -> Proven:
    """Has the recheck cover all that the report's own command met in the checkout. A workspace may differ."""
    if not live or not (tests := proven.proving.get(name := live.check.name)):
        return proven
    is_alike = live.failed_tests and live.summary.tests == proven.tests_before.get(name)
    both = {each.id: each for each in (*tests, *live.failed_tests)}
    return replace(proven, proving={**proven.proving, name: list(both.values()) if is_alike else []})


def _store_fix(context: FixContext, change: Change, result: FixResult, proven: Proven, position: Position) -> None:
    fix = Fix(
        playbook=context.playbook.name,
        snapshot=change.snapshot,
        tree=change.tree,
        paths=list(change.differences),
        proof=proven.proof,
        witnesses=list(proven.proving),
        proving_tests={
            name: [replace(each, error="", trace="") for each in tests]
            for name, tests in proven.proving.items()
            if tests
        },
        doubts=proven.doubts,
        how=proven.how,
        summary=sentences(result.last_round.summary, result.last_round.caveat),
        cost=result.last_round.cost,
        noise=result.changed_by_checks,
        still_failing=proven.still_failing,
        tests_before=proven.tests_before,
        branch=position.branch,
        head=position.head,
    )
    context.store.save_proven(fix, change.trees.patch(change.snapshot, change.tree))
    context.save_diff(change)
    context.store.withdraw_unproven(context.playbook.name)


def _store_unproven(context: FixContext, change: Change, done: Round) -> None:
    fix = unproven_fix(
        context.playbook.name, change.snapshot, change.tree, [*change.differences], done.summary, done.cost
    )
    context.store.save_unproven(fix, change.trees.patch(change.snapshot, change.tree))


def _with_live_edits(context: FixContext, change: Change, failed: Failed) -> Failed:
    """Adds which of the checkout's files changed meanwhile. A fixer that follows a path in the report ends up there."""
    edited = change.trees.diff(change.snapshot, context.checkout.snapshot(when_quiet=False))
    if not edited:
        return failed
    said = f"While it ran, it or somebody else changed the checkout itself, which is not checked: {name_some(edited)}"
    may_be_fixed = failed.reason is Reason.NOT_FIXED and is_related(context.report, "\n".join(edited))
    reason = Reason.UNPROVEN if may_be_fixed else failed.reason
    return replace(failed, why=sentences(failed.why, said), reason=reason, is_outdated=True)


def _failure(done: Round, rejected: Rejected | None, kept: str) -> Failed:
    """Says why there is no fix. `kept` says where the change is, and is empty if nothing was changed."""
    afterwords = (done.summary and f"It said: {done.summary}", done.cost and f"Cost: {done.cost}", done.caveat)
    if done.unavailable and not (rejected and kept):
        return Failed(sentences(done.unavailable, kept, done.caveat), done.tail, Reason.UNAVAILABLE, paused=True)
    if done.is_no_bug and not kept:
        return Failed(sentences("it found no bug in the code", *afterwords), reason=Reason.NOT_A_BUG, final=True)
    if done.needs_person and not kept:
        return Failed(sentences("it says that this needs a person", *afterwords), final=True)
    rejected = Rejected("") if done.failed or rejected is None else rejected
    why = sentences(done.trouble, rejected.why, done.unavailable, kept, *afterwords)
    return Failed(why, rejected.output or done.tail, rejected.reason)
