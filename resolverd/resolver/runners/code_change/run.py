"""Takes a code change one stage further: has it made by `make_fix`, or hands the proven fix to `land`."""

import functools
import time
from dataclasses import replace

from resolverd.errors import DamagedError, ResolverdError, SandboxError, explain
from resolverd.fixes.agents.fixer import Fixer, fixer_of, has_own, own_fixer, why_unavailable, workers_fixer
from resolverd.fixes.agents.local import LocalFixer
from resolverd.fixes.change import Change, name_some
from resolverd.fixes.checks.baselines import remember_baseline
from resolverd.fixes.checks.run import CheckResult
from resolverd.fixes.landing.after_land import why_not_confinable
from resolverd.fixes.landing.records import Fix, FixStore, unproven_fix
from resolverd.fixes.make_fix import in_workspace, make_fix
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.matching import is_related
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.fixes.remote.origin import RemoteBranch
from resolverd.fixes.request import Background, FixRequest, FixResult, NothingToFix, Round, RunRound, Task
from resolverd.fixes.sandbox.signs import with_hint
from resolverd.fixes.workspace.checkout import Position
from resolverd.reports.fix_stage import HasFix, InCloud, OnWorker, Publishing, ReadyToLand, advanced, in_making
from resolverd.reports.notes import lines
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.variant import variant_of
from resolverd.resolver.attempt import Attempt
from resolverd.resolver.results import Declined, Done, Failed, Later, Mishap, Result
from resolverd.resolver.runners.code_change import pull_request
from resolverd.resolver.runners.code_change.budget import PaidFixer
from resolverd.resolver.runners.code_change.cloud_fixer import CloudError, CloudFixer
from resolverd.resolver.runners.code_change.context import FixContext
from resolverd.resolver.runners.code_change.landing import await_poller, land
from resolverd.resolver.runners.code_change.worker_fixer import WorkerFixer
from resolverd.resolver.runners.steps import await_worker, postpone, run_when, sentences
from resolverd.state.known_answers import describe_recurrence, known_answers
from resolverd.util.process.run import Command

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
    if kind is None:
        return _make_with(attempt, None)
    if isinstance(stage, InCloud):
        return _make_with(attempt, own_fixer(attempt.repo, kind))
    if not isinstance(stage, OnWorker):
        return _make_with(attempt, fixer_of(attempt.repo, kind))
    fixer = workers_fixer(attempt.repo, kind)
    (workers := WorkerFixer(attempt, PaidFixer(attempt, fixer))).settle()
    ending, why = workers.status.ending, attempt.log.scrub(workers.why_lost or workers.status.why)
    if workers.why_lost:
        again = "It may have been paid for, so it is not run again until `resolverd retry`"
        return Failed(sentences(why, again), reason=Reason.UNAVAILABLE, final=True)
    if ending in (None, "answered"):
        return _make_with(attempt, fixer)
    # A reviewer's request would be used up by a failure.
    if ending == "withdrawn" or (stage.request and not has_own(attempt.repo, kind)):
        attempt.save(stage=in_making(stage, job=None))
        return Later(time.time() + (_NO_WORKER_SECONDS if why else 0), why or "it was taken back from the workers")
    if has_own(attempt.repo, kind):
        return _make_with(attempt, own_fixer(attempt.repo, kind), f"The {kind} ran here, not on a worker: {why}.")
    if ending == "no-fixer":
        return Declined(why, is_aside=kind == "hook")
    return Failed(sentences(why, f"There is no {kind} here to take its place"), reason=Reason.UNAVAILABLE)


def _make_with(attempt: Attempt, fixer: Fixer | None, caveat: str = "") -> Result:
    stage = attempt.progress.stage
    workers = WorkerFixer(attempt, PaidFixer(attempt, fixer)) if fixer and fixer.is_on_workers else None
    # A run elsewhere that is paid for is seen through, whatever has changed since.
    if not isinstance(stage, InCloud) and not (workers and isinstance(stage, OnWorker)):
        if refusal := run_when(attempt) or await_worker(attempt):
            return refusal
        if fixer and (why := why_unavailable(fixer, attempt.ledger.budget, time.time())):
            return Failed(why, reason=Reason.UNAVAILABLE, paused=True)
    context = FixContext.of(attempt)
    attempt.record_sandbox(context.checkout.sandbox_name)
    if context.checkout.sandbox and context.land == "apply" and (why := why_not_confinable(attempt.repo.settings)):
        raise SandboxError(why)
    live = context.live().run_as_reported(own) if not stage.request and (own := context.reproduction) else None
    if live and live.passed:
        return Done(Proof.CHECKED, f"The fault is gone: {live.check} passes now, so nothing was changed.")
    if workers and workers.sent:
        request, branch, position = context.request_on(workers.sent.snapshot), None, workers.position_then
    else:
        (request, branch), position = _request(attempt, context), context.checkout.position()
        if live and (live.run.seen_at or not context.checkout.sandbox):
            remember_baseline(context.checkout, request.snapshot, [live])
    attempt.has_its_objects = functools.partial(context.checkout.trees.are_whole, request.snapshot, position.head)
    # Under the checkout's lock, so that no duplicate can start between our looking and our saying so.
    attempt.ledger.history.lead(attempt.key)
    attempt.release_checkout()
    run_round: RunRound
    if fixer is None:
        run_round = in_workspace(functools.partial(_run_steps, context), context.checkout)
        request = replace(request, last_round=1)
    elif workers:
        run_round = functools.partial(workers.run_round, context.checkout, position)
        request = replace(request, last_round=1)
    elif fixer.is_cloud:
        cloud = CloudFixer(attempt, PaidFixer(attempt, fixer), context.checkout, branch)
        run_round, request = cloud.run_round, replace(request, first_round=cloud.round_reached)
    else:
        paid = PaidFixer(attempt, fixer)
        local = LocalFixer(fixer, paid.timeout, attempt.scratch)
        run_round = in_workspace(functools.partial(paid.run_here, local), context.checkout)
    result = make_fix(request, _saving_failures(run_round, context.store), context.checkout, context.shell, attempt)
    if isinstance(result, NothingToFix):
        return Declined(result.why)
    if isinstance(result, Rejected):
        kept = workers.keep_unjudged(context) if workers else ""
        return Failed(sentences(result.why, kept), result.output, result.reason, final=bool(kept))
    done = replace(result.last_round, caveat=" ".join(filter(None, (caveat, result.last_round.caveat))))
    result, change = replace(result, last_round=done), Change(context.checkout.trees, request.snapshot, result.tree)
    is_elsewhere = workers is not None or (fixer is not None and fixer.is_cloud)
    if done.later and is_elsewhere and not (workers and workers.status.ending):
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
        return failed if stage.request or is_elsewhere else _with_live_edits(context, change, failed)
    _store_fix(context, change, result, _covering(result.verdict, live), position)
    # From here a kill costs no new run. Landing needs the checkout's lock, which is not waited for on this thread.
    attempt.save(stage=advanced(attempt.progress.stage, ReadyToLand))
    return Later(time.time(), "the fix is proven, and about to land", at_once=True)


def _request(attempt: Attempt, context: FixContext) -> tuple[FixRequest, RemoteBranch | None]:
    """Returns the request for a fix to the checkout or, at a reviewer's request, to the pull request's branch."""
    stage, background = attempt.progress.stage, _background(attempt)
    if not stage.request:
        return replace(context.request_on(context.checkout.snapshot()), background=background), None
    revision = pull_request.fetch_revision(context, stage.request)
    attempt.save(stage=in_making(stage, tip=revision.branch.commit))
    background = replace(background, review_request=revision.request.text, reviewed_lines=revision.request.where)
    request = replace(context.request_on(revision.base_tree), start=revision.tip_tree, background=background)
    return request, revision.branch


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


def _run_steps(context: FixContext, task: Task) -> Round:
    """The round of an isolated recipe."""
    playbook = context.playbook
    run = task.runner.shell.run("run", Command.steps(playbook.run), playbook.timeout)
    if run.passed:
        return Round(summary=run.notes or playbook.description.strip())
    trouble = with_hint(f"run {run.how_ended}", run)
    return Round(summary=run.notes, trouble=trouble, tail=run.tail, failed=True, later=run.why_later)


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
