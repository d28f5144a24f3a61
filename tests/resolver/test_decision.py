"""What a report needs next, decided from facts alone."""

from dataclasses import replace

import pytest

from resolverd.config.playbook import Playbook, PlaybookMatch
from resolverd.fixes.remote.pulls import Pull, PullState, ReviewRequest
from resolverd.reports import outcome
from resolverd.reports.fix_stage import Fixing, InCloud, Merged, NotStarted, Publishing, ReadyToLand, Revising
from resolverd.reports.notes import NextStep, Notes
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.policy import Lane, Need, Wait
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import make_report
from resolverd.resolver.decision import decide
from resolverd.resolver.duplicates import apply_history
from resolverd.resolver.facts import Facts, Past, Review
from resolverd.resolver.plan import MatchCache, Plan, Retry
from resolverd.state.ledger.history import HistoryEntry
from resolverd.util.times import DAY

NOW = 1e9
RECIPE = PlaybookMatch(Playbook(name="restart-db", run=("true",)), {"port": "5432"})
HOOK = PlaybookMatch(Playbook(name="hook", hook={}), {})
PLAN = Plan(MatchCache(0, (), ""), (RECIPE, HOOK), "this-setup")
PAST = Past(first_seen=NOW, max_paid_reports=3)
VARIANT = apply_history(PLAN, PAST).plan_hash
REQUEST = ReviewRequest(id="7", user="reviewer", text="Rename it", where="", is_acknowledged=True)


def report(status="pending", **fields):
    return make_report({"error_message": "It is stuck", "resolution_status": status, **fields}, "error_1.json")


def failed(reason, notes_now=None, **how):
    fields = outcome.finished(report(), Outcome(notes=Notes(NextStep.SKIP), reason=reason, **how), NOW)
    return make_report(fields | ({"resolution_notes": notes_now} if notes_now else {}), "error_1.json")


def facts(**changes):
    return Facts(**{"report": report(), "plan": PLAN, "modified_at": NOW, "arrived_at": NOW, "past": PAST} | changes)


def entry(**changes):
    known = {"key": "0123456789", "status": "resolved", "playbook": "hook", "notes": "Retry.", "particulars": VARIANT}
    return HistoryEntry(**dict.fromkeys(HistoryEntry._fields) | known | changes)


def pull(**changes):
    names = ("repo", "key", "path", "digest", "repository", "branch", "base_branch", "local_branch", "base", "title")
    made = Pull(**dict.fromkeys(names, ""), body="", status="", is_steerable=True, commit="c", tried="c", pushed="c")
    return replace(replace(made, told=made.state_summary), **changes)


def at(stage, **changes):
    return Progress(since=NOW, playbook="hook", stage=stage, **changes)


def names(plan, progress=None):
    return [each.playbook.name for each in plan.remaining(progress)]


OURS = make_report(outcome.claimed(report(), "Wait", new_attempt=True), "error_1.json")
PAUSED = failed(Reason.UNAVAILABLE, playbook="hook", paused=(), setup_hash="this-setup")
IN_REVIEW = failed(Reason.AWAITING_REVIEW, playbook="hook")
LEADER = entry(status="failed", reason="awaiting-review")
NEEDS = {
    "gone": (None, Need.NOTHING),
    "new": (facts(), Need.WORK),
    "archived already": (facts(is_archived=True), Need.MOVE),
    "resolved by somebody": (facts(report=report("resolved")), Need.MOVE),
    "claimed by somebody": (facts(report=report("in_progress")), Wait(NOW + 3600)),
    "abandoned by somebody": (facts(report=report("in_progress"), modified_at=NOW - 3600), Need.WORK),
    "claimed by us, who died": (facts(report=OURS), Need.WORK),
    "overwritten under our claim": (facts(report=report("in_progress"), modified_at=None), Need.WORK),
    "postponed": (facts(progress=Progress(since=NOW, not_before=NOW + 10)), Wait(NOW + 10)),
    "postponed before the clock went back": (facts(progress=Progress(since=NOW, not_before=NOW + DAY)), Need.WORK),
    "failed for good": (facts(report=failed(Reason.NOT_FIXED)), Need.NOTHING),
    "no playbook in this set-up": (facts(report=failed(Reason.NO_PLAYBOOK, setup_hash="this-setup")), Need.NOTHING),
    "no playbook in another": (facts(report=failed(Reason.NO_PLAYBOOK, setup_hash="other")), Need.WORK),
    "notes rewritten by hand": (facts(report=failed(Reason.NO_PLAYBOOK, "Mine", setup_hash="other")), Need.NOTHING),
    "its fixer is paused": (facts(report=PAUSED), Wait(NOW + 4)),
    "its fixer is back": (facts(report=PAUSED, fixer_is_available=True), Need.WORK),
    "a duplicate is being fixed": (facts(past=replace(PAST, waits_for_leader=True)), Wait(NOW)),
    "in the cloud": (facts(progress=at(InCloud(agent="a")), remote_run_is_pending=True), Wait(NOW)),
    "in the cloud, owner dead": (
        facts(progress=at(InCloud(agent="a"), owner=9), remote_run_is_pending=True),
        Need.WORK,
    ),
    "back from the cloud": (facts(progress=at(InCloud(agent="a"))), Need.WORK),
    "being published": (facts(progress=at(Publishing(proposed_at=NOW)), pull=pull(tried="")), Wait(NOW)),
    "published": (facts(progress=at(Publishing(proposed_at=NOW)), pull=pull()), Need.WORK),
    "slow to publish": (facts(progress=at(Publishing(proposed_at=NOW - 60)), pull=pull(tried="")), Need.WORK),
}


@pytest.mark.parametrize(("given", "need"), NEEDS.values(), ids=NEEDS)
def test_what_a_report_needs(given, need):
    assert decide(given, NOW).need == need


REVIEWS = {
    "untouched": (Review(pull=pull()), None),
    "merged by hand": (Review(is_merged=True), Merged()),
    "merged and pulled": (Review(pull=pull(has_arrived=True)), Merged()),
    "a rebase is under way": (Review(git_is_busy=True, pull=pull(has_arrived=True)), None),
    "closed": (Review(pull=pull(state=PullState.REFUSED)), Publishing()),
    "a request": (Review(pull=pull(requests=[REQUEST])), Revising(request="7")),
    "its leader is in review": (Review(is_duplicate=True, leader=LEADER), None),
    "its leader will confirm": (Review(is_duplicate=True, leader=LEADER, is_merged=True), None),
    "its leader was deleted": (
        Review(is_duplicate=True, leader=LEADER, is_merged=True, leader_is_open=False),
        Merged(heir_of=LEADER.key),
    ),
    "its leader has ended": (Review(is_duplicate=True, leader=entry()), NotStarted()),
}


@pytest.mark.parametrize(("review", "stage"), REVIEWS.values(), ids=REVIEWS)
def test_where_a_fix_in_review_goes_on(review, stage):
    decision = decide(facts(report=IN_REVIEW, review=review, fixer_is_available=True), NOW)
    assert isinstance(decision.need, Wait) == (stage is None)
    assert (decision.progress and decision.progress.stage) == stage


def test_a_request_waits_for_a_paused_fixer():
    assert decide(facts(report=IN_REVIEW, review=Review(pull=pull(requests=[REQUEST]))), NOW).need == Wait(NOW + 4)


@pytest.mark.parametrize(
    ("progress", "lane"),
    [
        (None, Lane.RECIPE),
        (at(Fixing()), Lane.FIXER),
        (at(ReadyToLand()), Lane.CHECKS),
        (Progress(since=NOW, tried=(Tried(playbook="restart-db", reason=None, why=""),)), Lane.FIXER),
        (Progress(since=NOW, tried=(Tried(playbook="restart-db", reason="not-fixed", why="", step=1),)), Lane.RECIPE),
        (Progress(since=NOW, tried=(Tried(playbook="hook", reason="not-a-bug", why="", final=True),)), Lane.ANSWER),
    ],
    ids=["new", "fixing", "proven", "recipe declined", "recipe uncovered a fault", "final"],
)
def test_the_lane(progress, lane):
    assert decide(facts(progress=progress), NOW).lane is lane


DECLINED = Progress(since=NOW, tried=(Tried(playbook="restart-db", reason=None, why=""),))


@pytest.mark.parametrize(
    ("progress", "lane", "tried"),
    [
        (None, Lane.RECIPE, []),
        (DECLINED, Lane.ANSWER, [(None, False), (Reason.UNAVAILABLE, True)]),
        (at(ReadyToLand()), Lane.CHECKS, []),
        (at(InCloud(agent="paid-for")), Lane.FIXER, []),
    ],
    ids=["a recipe comes first", "it is next", "it has a fix", "its run is paid for"],
)
def test_a_fixer_that_cannot_run_needs_no_worker(progress, lane, tried):
    decision = decide(facts(progress=progress, unavailable={"hook": "at its cap"}), NOW)
    assert decision.lane is lane
    assert [(each.reason, each.paused) for each in (decision.progress or Progress(since=NOW)).tried] == tried


OTHER_COMMAND, OTHER_PORT = VARIANT[:16] + "0" * 16, "0" * 16 + VARIANT[16:]
SHARING = {
    "resolved while this was open": (entry(finished_at=NOW + 1), True),
    "resolved before this came": (entry(finished_at=NOW - 1), False),
    "resolved by hand": (entry(finished_at=NOW + 1, particulars=None), False),
    "resolved, with another command": (entry(finished_at=NOW + 1, particulars=OTHER_COMMAND), False),
    "failed, with another command": (entry(finished_at=NOW + 1, particulars=OTHER_COMMAND, reason="not-fixed"), True),
    "failed, on another port": (entry(finished_at=NOW + 1, particulars=OTHER_PORT, reason="not-fixed"), False),
    "in review since long before": (LEADER._replace(finished_at=NOW - 9 * DAY), True),
}


@pytest.mark.parametrize(("earlier", "is_shared"), SHARING.values(), ids=SHARING)
def test_whose_outcome_is_shared(earlier, is_shared):
    plan = apply_history(PLAN, replace(PAST, earlier=earlier))
    assert (plan.shared and plan.shared.duplicate_of) == (earlier.key if is_shared else None)
    assert names(plan) == ([] if is_shared else ["restart-db", "hook"])


CAME_BACK = entry(finished_at=NOW - 60, playbook="restart-db")
RESTART = entry(finished_at=NOW - 60, next_step="restart")
HISTORIES = {
    "none": ({}, ["restart-db", "hook"]),
    "an unverified recipe did not hold": ({"earlier": CAME_BACK, "recent_resolutions": [CAME_BACK]}, ["hook"]),
    "it held for over a day": (
        {"earlier": CAME_BACK._replace(finished_at=NOW - DAY - 1), "recent_resolutions": [CAME_BACK]},
        ["restart-db", "hook"],
    ),
    "under the cap": ({"paid_reports": 2}, ["restart-db", "hook"]),
    "at the cap": ({"paid_reports": 3}, ["restart-db"]),
    "retried": ({"paid_reports": 3, "retry": Retry(), "earlier": LEADER}, ["restart-db", "hook"]),
    "retried, with a command": ({"retry": Retry(), "command": "make"}, ["earlier-fix", "restart-db", "hook"]),
    "retried, with a stored fix": ({"retry": Retry(keys=("k",))}, ["earlier-fix", "restart-db", "hook"]),
    "its leader's branch is gone": ({"earlier": LEADER, "earlier_holds": False}, ["restart-db", "hook"]),
    "a fix since, and a command": ({"has_fix_since": True, "command": "make"}, ["earlier-fix", "restart-db", "hook"]),
    "a fix since, and no command": ({"has_fix_since": True}, ["restart-db", "hook"]),
    "the server awaits a restart": ({"earlier": RESTART}, ["earlier-fix", "restart-db", "hook"]),
    "it was reminded already": ({"earlier": RESTART._replace(playbook="earlier-fix")}, ["restart-db", "hook"]),
}


@pytest.mark.parametrize(("past", "playbooks"), HISTORIES.values(), ids=HISTORIES)
def test_which_playbooks_history_leaves(past, playbooks):
    assert names(decide(facts(past=replace(PAST, **past)), NOW).plan) == playbooks


@pytest.mark.parametrize(
    ("past", "playbooks"),
    [
        ({}, ["restart-db"]),
        ({"retry": Retry()}, ["restart-db", "hook"]),
        ({"pull_is_for_another_fault": True}, ["restart-db", "hook"]),
    ],
)
def test_a_closed_pull_request_rules_out_code_changes(past, playbooks):
    given = facts(pull=pull(state=PullState.REFUSED), past=replace(PAST, **past))
    assert names(decide(given, NOW).plan) == playbooks


@pytest.mark.parametrize(("age", "playbooks"), [(3600, ["restart-db", "hook"]), (3601, ["restart-db"])])
def test_a_new_fixer_is_given_only_the_last_hours_failures(age, playbooks):
    decision = decide(facts(report=failed(Reason.NO_PLAYBOOK, setup_hash="other")), NOW + age)
    assert names(decision.plan, decision.progress) == playbooks


@pytest.mark.parametrize(
    ("stage", "goes_on"), [(Fixing(), False), (InCloud(agent="a"), True), (ReadyToLand(), True), (Merged(), True)]
)
def test_work_that_is_paid_for_is_not_dropped_for_a_shared_outcome(stage, goes_on):
    plan = decide(facts(progress=at(stage), past=replace(PAST, earlier=LEADER)), NOW).plan
    assert (plan.shared is None) == goes_on
