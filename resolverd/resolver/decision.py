"""Decides what a report needs next. It is pure: it is given the facts and the time, and never reads, waits or writes.

The daemon asks before it queues a report, a worker asks again under the claim, and a dry run only asks.
"""

from dataclasses import dataclass, replace

from resolverd.config.playbook import Playbook
from resolverd.fixes.remote.pulls import PullState
from resolverd.reports import outcome
from resolverd.reports.fix_stage import Fixing, FixStage, Merged, NotStarted, Publishing, Revising
from resolverd.reports.outcome import Reason
from resolverd.reports.policy import REPORTER_SECONDS, Lane, Need, Wait
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import Report, Status
from resolverd.resolver import outcomes
from resolverd.resolver.duplicates import apply_history
from resolverd.resolver.facts import Facts, Review
from resolverd.resolver.plan import MatchCache, Plan

_POLL_SECONDS = 4
# After this the reporter is told that the fix is on a branch, without the pull request.
_PUBLISHING_SECONDS = 60
_FOREIGN_CLAIM_SECONDS = 3600
# A fixer that is turned on takes the reports that failed this recently. Nobody is waiting for older ones.
_RECENT_FAILURE_SECONDS = 3600
NO_PLAN = Plan(MatchCache(0, (), ""), (), "")


@dataclass(frozen=True, slots=True)
class Decision:
    need: Need | Wait
    plan: Plan = NO_PLAN
    # Where the work goes on from. None: from the start, and any claim is spent.
    progress: Progress | None = None
    # It failed too long before a fixer was turned on.
    is_kept_from_fixers: bool = False

    @property
    def lane(self) -> Lane:
        return self.plan.lane(self.progress) if self.need is Need.WORK else Lane.ANSWER


def decide(facts: Facts | None, now: float) -> Decision:
    """Returns what a report that no living process has claimed needs next. There are no facts if it is gone."""
    if facts is None:
        return Decision(Need.NOTHING)
    decision = by_status(facts, now)
    if decision.need is not Need.WORK:
        return decision
    progress = decision.progress
    # The decision did not reach this duplicate, which was busy or out of sight. It is no reason to pay for a fixer.
    if facts.review and (leader := facts.review.leader) and leader.reason in outcome.DECIDED:
        return replace(decision, plan=replace(facts.plan, matches=(), shared=outcomes.shared(leader)))
    # A dead owner's commands must be ended first, whatever is awaited.
    if progress and not progress.owner and _waits_for_poller(facts, progress.stage, now):
        return replace(decision, need=Wait(now))
    if facts.past and facts.past.waits_for_leader:
        why = "a fixer is at work on an earlier report of the same error or command, whose outcome may settle this one"
        return replace(decision, need=Wait(now, why))
    plan = apply_history(facts.plan, facts.past) if facts.past else facts.plan
    if plan.shared:
        progress = _confirming_merged_fix(facts, progress, now)
    if progress and not isinstance(progress.stage, NotStarted | Fixing):
        # It has a fix of its own, a cloud run that is paid for, or a reviewer's request, and sees that through.
        plan = replace(plan, matches=facts.plan.matches, shared=None, ruled_out=())
    else:
        plan = replace(plan, ruled_out=(*plan.ruled_out, *_refused_in_review(facts, plan)))
    plan = plan.with_symptom(facts.symptom_matches) if progress and progress.symptom else plan
    return replace(decision, plan=plan, progress=_past_unavailable_fixers(facts, plan, progress, now))


def by_status(facts: Facts, now: float) -> Decision:
    """The first half of the decision: whether the report needs work at all."""
    report, plan = facts.report, facts.plan
    if facts.modified_at is None:
        return Decision(_when_due(facts.progress, now), plan, facts.progress)
    if facts.is_archived or report.status is Status.RESOLVED:
        return Decision(Need.MOVE, plan)
    if report.status is Status.FAILED:
        if resumed := resume_point(facts, now):
            return Decision(resumed, plan) if isinstance(resumed, Wait) else Decision(Need.WORK, plan, resumed)
        if not _was_never_tried(report) or plan.setup_hash in outcome.setup_hashes(report):
            return Decision(Need.NOTHING, plan)
        if too_old := _too_old_for_fixers(report, plan, now):
            return Decision(Need.WORK, plan, Progress(since=now, tried=too_old), is_kept_from_fixers=True)
        return Decision(Need.WORK, plan)
    # The file's time tells when somebody took it. The report's own is when it was filed, perhaps days before.
    abandoned_at = facts.modified_at + _FOREIGN_CLAIM_SECONDS
    if report.status is Status.IN_PROGRESS and not outcome.is_our_claim(report) and now < abandoned_at:
        return Decision(Wait(abandoned_at), plan, facts.progress)
    return Decision(_when_due(facts.progress, now), plan, facts.progress)


def resume_point(facts: Facts, now: float) -> Progress | Wait | None:
    """Returns where the work on a failed report goes on, or when to ask again. None if it waits for nothing."""
    report, review = facts.report, facts.review
    if not outcome.notes_are_ours(report):
        return None
    if review and review.is_duplicate:
        return _follow_leader(facts.plan, review, now)
    if (playbook := matching_playbook(facts.plan, report.resolver.get("playbook"))) is None:
        return None
    if playbook.fixer and outcome.is_paused(report):
        if not facts.fixer_is_available:
            return Wait(now + _POLL_SECONDS)
        return Progress(since=now, tried=outcome.tried_before(report))
    if review and not review.lacks_git:
        stage = None if review.git_is_busy else _after_review(review, facts.fixer_is_available)
        return Progress(since=now, playbook=playbook.name, stage=stage) if stage else Wait(now + _POLL_SECONDS)
    return None


def matching_playbook(plan: Plan, name: object) -> Playbook | None:
    return next((each.playbook for each in plan.matches if each.playbook.name == name), None)


def _follow_leader(plan: Plan, review: Review, now: float) -> Progress | Wait:
    leader = review.leader
    if not leader or leader.reason != Reason.AWAITING_REVIEW:
        return Progress(since=now)
    # If the fix is in the checkout but its own report was deleted, this duplicate must confirm it.
    if review.is_merged and not review.leader_is_open and matching_playbook(plan, leader.playbook):
        return Progress(since=now, playbook=leader.playbook, stage=Merged(heir_of=leader.key))
    return Wait(now)


def _confirming_merged_fix(facts: Facts, progress: Progress | None, now: float) -> Progress | None:
    """A duplicate must not be told to wait for a fix that is merged. Its leader may not be run, so it confirms it."""
    leader = facts.past.earlier if facts.past and facts.past.earlier_is_merged else None
    has_begun = progress and not isinstance(progress.stage, NotStarted)
    if not leader or has_begun or not matching_playbook(facts.plan, leader.playbook):
        return progress
    return replace(progress or Progress(since=now), playbook=leader.playbook, stage=Merged(heir_of=leader.key))


def _after_review(review: Review, fixer_is_available: bool) -> FixStage | None:
    pull = review.pull
    if review.is_merged or (pull and pull.has_arrived):
        return Merged()
    if pull and pull.state_summary != pull.told:
        return Publishing()
    if pull and pull.next_request and pull.pushed == pull.commit and fixer_is_available:
        return Revising(request=pull.next_request.id)
    return Merged(is_edited=True) if review.may_be_merged else None


def _waits_for_poller(facts: Facts, stage: FixStage, now: float) -> bool:
    if isinstance(stage, Publishing) and abs(now - stage.proposed_at) < _PUBLISHING_SECONDS:
        return facts.pull is not None and facts.pull.tried != facts.pull.commit
    return facts.remote_run_is_pending


def _past_unavailable_fixers(facts: Facts, plan: Plan, progress: Progress | None, now: float) -> Progress | None:
    """Records a fixer that is next and cannot run as tried, so that the report needs no worker to learn that."""
    while (matched := plan.next(progress)) and (kind := matched.playbook.fixer) and kind in facts.unavailable:
        if progress and not isinstance(progress.stage, NotStarted | Fixing):
            break
        why = facts.unavailable[kind]
        tried = Tried(playbook=matched.playbook.name, reason=Reason.UNAVAILABLE, why=why, paused=True)
        progress = (progress or Progress(since=now)).after_attempt(tried)
    return progress


def _refused_in_review(facts: Facts, plan: Plan) -> list[Tried]:
    """Rules out every code change if a pull request for this error was closed unmerged."""
    pull, past = facts.pull, facts.past
    if pull is None or pull.state != PullState.REFUSED or (past and (past.retry or past.pull_is_for_another_fault)):
        return []
    why = f"not run: the pull request for this error was closed unmerged ({pull.url}). `resolverd retry` overrules that"
    names = (each.playbook.name for each in plan.matches if each.playbook.changes_code)
    return [Tried(playbook=name, reason=Reason.NOT_FIXED, why=why) for name in names]


def _too_old_for_fixers(report: Report, plan: Plan, now: float) -> tuple[Tried, ...]:
    since = outcome.untried_since(report)
    if since is not None and now - since <= _RECENT_FAILURE_SECONDS:
        return ()
    why = "this failed over an hour before it could be sent there; `resolverd retry` sends it"
    return tuple(
        Tried(playbook=each.playbook.name, reason=None, why=why) for each in plan.matches if each.playbook.fixer
    )


def _when_due(progress: Progress | None, now: float) -> Need | Wait:
    # A time further off than we ever set means that the clock went back.
    if progress and now < progress.not_before <= now + REPORTER_SECONDS:
        return Wait(progress.not_before)
    return Need.WORK


def _was_never_tried(report: Report) -> bool:
    rewritten_by_hand = "notes_digest" in report.resolver and not outcome.notes_are_ours(report)
    return report.reason in outcome.UNTRIED and not rewritten_by_hand
