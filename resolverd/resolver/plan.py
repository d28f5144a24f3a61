"""Which playbooks a report would climb through, and where the next one runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from resolverd.config.playbook import Playbook, PlaybookMatch, match_playbooks, required_files_exist
from resolverd.config.playbook_loader import packaged
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import may_take
from resolverd.reports.fingerprint import fingerprint
from resolverd.reports.outcome import Outcome
from resolverd.reports.policy import Lane
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import Report, make_report, short_hash
from resolverd.state.ledger.history import HistoryEntry

# The stages of a code change that come after its proof. None needs a fixer.
LANDING, PROPOSED, MERGED = "landing", "proposed", "merged"
# The step that asks whether a fix for another report covers this one.
EARLIER_FIX = "earlier-fix"
# How the notes begin when a fix does nothing until its server is started again.
RESTART = "Restart the MCP server"


@dataclass(frozen=True, slots=True)
class MatchCache:
    """Holds for one `Repo`. A repo whose settings or playbooks change is a new one, and its reports are queued anew."""

    # Of all the fields that went into it, since a report can be edited while it waits.
    checksum: int
    # Whatever files their `exists` asks for, since those come and go.
    matches: tuple[PlaybookMatch, ...]
    fingerprint: str


def match_playbooks_cached(repo: Repo, report: Report, earlier: MatchCache | None = None) -> MatchCache:
    checksum = hash((report.message, report.trace, report.category, report.severity, report.reported_root))
    if earlier and earlier.checksum == checksum:
        return earlier
    matches = match_playbooks(repo.playbooks, report)
    usable = (each for each in matches if not (kind := each.playbook.fixer) or may_take(repo, kind, report))
    return MatchCache(checksum, tuple(usable), fingerprint(report, repo.path))


@dataclass(frozen=True, slots=True)
class Plan:
    match_cache: MatchCache
    matches: tuple[PlaybookMatch, ...]
    # Changes whenever a report that we could not try deserves another look.
    setup_hash: str
    # The rest is what memory adds. An answer that a duplicate has earned already:
    shared: Outcome | None = None
    # Playbooks that are not to be run on it, and why.
    settled: tuple[Tried, ...] = ()
    # The report of the same error whose fix did not hold.
    recurs: HistoryEntry | None = None
    first_seen: float | None = None
    particulars: str | None = None

    @property
    def is_self_test(self) -> bool:
        return any(each.playbook.is_self_test for each in self.matches)

    def remaining(self, progress: Progress | None) -> list[PlaybookMatch]:
        so_far = (*self.settled, *(progress.tried if progress else ()))
        if any(each.final for each in so_far):
            return []
        left = [each for each in self.matches if each.playbook.name not in {tried.playbook for tried in so_far}]
        if last_fix_held(so_far):
            left = [each for each in left if follows_on(each.playbook)]
        # The one under way stays first, whatever a reload has put before it.
        return sorted(left, key=lambda each: progress is None or each.playbook.name != progress.playbook)

    def next(self, progress: Progress | None) -> PlaybookMatch | None:
        return next(iter(self.remaining(progress)), None)

    def lane(self, progress: Progress | None) -> Lane:
        matched = self.next(progress)
        if matched is None:
            return Lane.ANSWER
        proven = progress and progress.playbook == matched.playbook.name and progress.handle.get("stage")
        return Lane.FIXER if matched.playbook.fixer and not proven else Lane.RECIPE


def awaits_restart(earlier: HistoryEntry) -> bool:
    """Only the first repeat is reminded: after that, the latest answer is the reminder itself."""
    return earlier.playbook != EARLIER_FIX and (earlier.notes or "").startswith(RESTART)


def last_fix_held(tried: Sequence[Tried]) -> bool:
    """A fix has held up, and nothing has failed since."""
    last = next((each for each in reversed(tried) if each.mended or each.reason), None)
    return last is not None and last.mended and not last.reason


def follows_on(playbook: Playbook) -> bool:
    """One message can have two causes in a row: install, then build. Ours are known to decline what is not theirs."""
    return bool(playbook.verify) and not playbook.changes_code and playbook.file.parent == packaged("playbooks")


def with_symptom(plan: Plan, repo: Repo, report: Report, symptom: str) -> Plan:
    """Recipes are chosen afresh for a fault that a fix has uncovered. Fixers still get the report as it was filed."""
    if not symptom:
        return plan
    uncovered = make_plan(
        repo, make_report({**report.fields, "error_message": symptom, "stack_trace": ""}, report.name)
    )
    recipes = {
        each.playbook.name: replace(each, symptom=symptom) for each in uncovered.matches if not each.playbook.fixer
    }
    others = [each for each in plan.matches if each.playbook.name not in (*recipes, EARLIER_FIX)]
    ordered = sorted([*recipes.values(), *others], key=lambda each: (each.playbook.order, each.playbook.name))
    return replace(plan, matches=tuple(ordered))


def make_plan(repo: Repo, report: Report, earlier: MatchCache | None = None) -> Plan:
    match_cache = match_playbooks_cached(repo, report, earlier)
    matches = tuple(each for each in match_cache.matches if required_files_exist(each.playbook, repo.path))
    circumstances = [str(repo.trusted), *(each.playbook.content_hash for each in matches)]
    if matches:
        circumstances.append(repo.settings_hash)
    return Plan(match_cache, matches, short_hash(*circumstances))
