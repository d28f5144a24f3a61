"""All that `decide` knows about a report, as plain data. `gather_facts` reads it from the disk and the ledger."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from resolverd.config.playbook import FixerKind, PlaybookMatch
from resolverd.fixes.remote.pulls import Pull
from resolverd.reports.progress import Progress
from resolverd.reports.report import Report
from resolverd.resolver.plan import Plan, Retry
from resolverd.state.ledger.history import HistoryEntry


@dataclass(frozen=True, kw_only=True, slots=True)
class Review:
    """How the fix stands that a report is awaiting review of."""

    # The fix was made for another report, the leader, whose row may be gone from the ledger.
    is_duplicate: bool = False
    leader: HistoryEntry | None = None
    leader_is_open: bool = True
    # The repo has no .git, or a merge or the like is under way in it.
    lacks_git: bool = False
    git_is_busy: bool = False
    # The fix's lines are in the checkout, and not because its branch is being looked at.
    is_merged: bool = False
    # They are not all there, but its files have changed since they were last checked.
    may_be_merged: bool = False
    # The report's own pull request.
    pull: Pull | None = None


@dataclass(frozen=True, kw_only=True, slots=True)
class Past:
    """What is known of the report's fault from other reports."""

    # When the report reached our disk. Reporters' own times are unreliable.
    first_seen: float
    retry: Retry | None = None
    # Its own command, if it has one that we may run.
    command: str | None = None
    # A fixer is at work on a report whose fix will be this one's too.
    waits_for_leader: bool = False
    # The latest outcome of the same error, and its resolutions in the day before this report came.
    earlier: HistoryEntry | None = None
    recent_resolutions: Sequence[HistoryEntry] = ()
    # What that outcome says is still so: its fix is in the checkout, or on its branch.
    earlier_holds: bool = True
    # That outcome still asks for a review, but a person has merged its fix.
    earlier_is_merged: bool = False
    # How many of its reports a fixer has had in the last week, and how many are allowed.
    paid_reports: int = 0
    max_paid_reports: int = 0
    # Some report in the repo has been resolved since this one came.
    has_fix_since: bool = False
    pull_is_for_another_fault: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Facts:
    report: Report
    # The playbooks that match, before history is applied.
    plan: Plan
    # None for a report that was overwritten, and survives only in its claim.
    modified_at: float | None
    arrived_at: float
    is_archived: bool = False
    # From its claim, if it has one.
    progress: Progress | None = None
    # Read only for a failed report that waits for its fixer or for a review.
    fixer_is_available: bool = False
    review: Review | None = None
    # The rest is read only for a report that needs work. There is no past in an untrusted repo, or for a self-test.
    past: Past | None = None
    # The pull request for its error.
    pull: Pull | None = None
    remote_run_is_pending: bool = False
    # Why a fixer that its playbooks name cannot run now.
    unavailable: Mapping[FixerKind, str] = field(default_factory=dict)
    symptom_matches: Sequence[PlaybookMatch] = ()
