"""Which playbooks a report has left to try, and the lane that the next one runs in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from resolverd.config.builtin_playbooks import CHECKUP, EARLIER_FIX
from resolverd.config.playbook import Playbook, PlaybookMatch, match_playbooks, required_files_exist
from resolverd.config.repos import Repo
from resolverd.fixes.agents.fixer import may_take
from resolverd.reports.fingerprint import fingerprint, normalised
from resolverd.reports.fix_stage import HasFix
from resolverd.reports.outcome import Outcome, Reason
from resolverd.reports.policy import Lane
from resolverd.reports.progress import Progress, Tried
from resolverd.reports.report import Report, make_report, short_hash
from resolverd.state.ledger.history import HistoryEntry
from resolverd.util.text import last_lines

# How many faults in a row one report may uncover.
_MOST_STEPS = 8
_CHECKUP_MATCH = PlaybookMatch(CHECKUP, {})


@dataclass(frozen=True, slots=True)
class MatchCache:
    """What follows from a report's text alone, kept from its queueing so that its playbook starts sooner.

    It holds for one `Repo`. A repo whose settings or playbooks change is a new one, and its reports are queued anew.
    """

    # Of the fields that it was made from, since a report can be edited while it waits.
    checksum: int
    # Before the `exists` test, which is not cached because files change.
    matches: tuple[PlaybookMatch, ...]
    fingerprint: str


@dataclass(frozen=True, kw_only=True, slots=True)
class Retry:
    """A person has asked for the report again."""

    # The reports with a stored fix or failure that bears on it: itself, then others of its fault.
    keys: tuple[str, ...] = ()
    was_resolved: bool = False


@dataclass(frozen=True, slots=True)
class Plan:
    match_cache: MatchCache
    matches: tuple[PlaybookMatch, ...]
    # Changes whenever a report that we could not try deserves another look.
    setup_hash: str
    has_checkup: bool = False
    is_for_recipes_only: bool = False
    # `decide` sets the rest, from history. An outcome that a duplicate has earned already:
    shared: Outcome | None = None
    # The report whose outcome it will share if its own command bears that out.
    to_confirm: HistoryEntry | None = None
    retry: Retry | None = None
    # Playbooks that are not to be run on it, and why.
    ruled_out: tuple[Tried, ...] = ()
    # The report of the same error whose fix did not hold.
    recurs: HistoryEntry | None = None
    first_seen: float | None = None
    # Two reports share an outcome only if their plans have the same hash.
    plan_hash: str | None = None

    @property
    def is_self_test(self) -> bool:
        return any(each.playbook.is_self_test for each in self.matches)

    def remaining(self, progress: Progress | None) -> list[PlaybookMatch]:
        so_far = (*self.ruled_out, *(progress.tried if progress else ()))
        if any(each.final for each in so_far):
            return []
        spent = {each.playbook for each in so_far if not each.step}
        left = [each for each in self._with_checkup() if each.playbook.name not in spent]
        if last_fix_held(so_far):
            left = [each for each in left if _can_chain(each.playbook)]
        # The one under way stays first, whatever a reload has put before it.
        return sorted(left, key=lambda each: progress is None or each.playbook.name != progress.playbook)

    def _with_checkup(self) -> Sequence[PlaybookMatch]:
        """The matches, with the checkup before the first that is paid for."""
        if not self.has_checkup or self.shared or self.is_self_test:
            return self.matches
        place = next((place for place, each in enumerate(self.matches) if each.playbook.fixer), len(self.matches))
        return (*self.matches[:place], _CHECKUP_MATCH, *self.matches[place:])

    def next(self, progress: Progress | None) -> PlaybookMatch | None:
        return next(iter(self.remaining(progress)), None)

    def lane(self, progress: Progress | None) -> Lane:
        matched = self.next(progress)
        if matched is None:
            return Lane.ANSWER
        if matched.playbook is CHECKUP:
            return Lane.RECIPE if must_mend(progress) else Lane.CHECKUP
        has_fix = progress and progress.playbook == matched.playbook.name and isinstance(progress.stage, HasFix)
        if matched.playbook.fixer and not has_fix:
            return Lane.FIXER
        return Lane.RECIPE if matched.playbook.runner == "recipe" else Lane.CHECKS

    def may_decline(self, progress: Progress | None) -> bool:
        """Whether the next playbook has a `when`, or is a recipe with a `verify`, and has not been asked yet."""
        matched = self.next(progress)
        if matched is None or (progress and progress.playbook == matched.playbook.name):
            return False
        return bool(matched.playbook.when or (matched.playbook.verify and matched.playbook.runner == "recipe"))

    def fits(self, lane: Lane, progress: Progress | None) -> bool:
        """Whether a worker in that lane has something to do next."""
        wanted = self.lane(progress)
        # Whoever has the report already examines the checkout too, which is quicker than handing it on.
        if wanted is Lane.CHECKUP and lane in (Lane.WHEN, Lane.RECIPE, Lane.CHECKS):
            return True
        return self.may_decline(progress) if lane is Lane.WHEN else lane is wanted

    def may_go_on_after(self, progress: Progress) -> bool:
        """Whether another recipe is still tried after the one under way has mended a fault."""
        current, *others = (each.playbook for each in self.remaining(progress))
        return _can_chain(current) and any(map(_can_chain, others))

    def with_symptom(self, matches: Sequence[PlaybookMatch]) -> "Plan":
        """Puts in the recipes for a fault that a fix has uncovered. Fixers still get the report as it was filed."""
        replaced = {EARLIER_FIX.name, *(each.playbook.name for each in matches)}
        every = [*matches, *(each for each in self.matches if each.playbook.name not in replaced)]
        return replace(self, matches=tuple(sorted(every, key=lambda each: (each.playbook.order, each.playbook.name))))


def match_report(repo: Repo, report: Report, cache: MatchCache | None = None, *, at_once: bool = False) -> MatchCache:
    """Returns the cache if it still holds, else a new one. With `at_once`, raises SlowMatchError rather than wait."""
    checksum = hash((report.message, report.trace, report.category, report.severity, report.reported_root))
    if cache is None or cache.checksum != checksum:
        found = match_playbooks(repo.playbooks, report, at_once=at_once)
        usable = (each for each in found if not (kind := each.playbook.fixer) or may_take(repo, kind, report))
        cache = MatchCache(checksum, tuple(usable), fingerprint(report, repo.path))
    return cache


def make_plan(repo: Repo, report: Report, cache: MatchCache | None = None) -> Plan:
    cache = match_report(repo, report, cache)
    wanted = (each for each in cache.matches if each.playbook.mends_known_error or not report.is_for_recipes_only)
    matches = tuple(each for each in wanted if required_files_exist(each.playbook, repo.path))
    setup = [str(repo.trusted), *(each.playbook.content_hash for each in matches)]
    setup_hash = short_hash(*setup, *([repo.settings_hash] if matches else []))
    return Plan(cache, matches, setup_hash, repo.has_checkup, report.is_for_recipes_only)


def match_symptom(repo: Repo, report: Report, symptom: str) -> list[PlaybookMatch]:
    """Returns the recipes that would match the report if that were its message."""
    plan = make_plan(repo, make_report({**report.fields, "error_message": symptom, "stack_trace": ""}, report.name))
    return [replace(each, symptom=symptom) for each in plan.matches if not each.playbook.fixer]


def with_uncovered_fault(progress: Progress, playbook: Playbook, why: str, symptom: str) -> Progress:
    """Records a fix that uncovered a fault. If that is new, the playbooks that declined are asked again."""
    failures, is_checkup = [each for each in progress.tried if each.reason], playbook is CHECKUP
    step = sum(each.mended for each in failures) + 1
    why = why if is_checkup else f"Ran the playbook {playbook.name}: {why}"
    output = "" if why.endswith(symptom) else last_lines(symptom)
    tried = Tried(playbook=playbook.name, reason=Reason.NOT_FIXED, why=why, output=output, mended=True)
    # The checkup applies no remedy twice, and has yet to say why the command still fails.
    if step < _MOST_STEPS and (is_checkup or normalised(symptom) != normalised(progress.symptom)):
        # Only a playbook that can tell whether it is needed is asked again itself.
        again = replace(tried, step=step) if is_checkup or playbook.verify else tried
        return replace(progress, tried=(*failures, again), symptom=symptom)
    return replace(progress, tried=(*progress.tried, tried))


def must_mend(progress: Progress | None) -> bool:
    """Whether the checkup has found something to mend, for which it needs the checkout's lock."""
    return progress is not None and progress.playbook == CHECKUP.name and progress.seen_failing


def last_fix_held(tried: Sequence[Tried]) -> bool:
    """Whether a playbook has mended a fault, and none has failed since."""
    last = next((each for each in reversed(tried) if each.mended or each.reason), None)
    return last is not None and last.mended and not last.reason


def _can_chain(playbook: Playbook) -> bool:
    # One message can have two causes in a row: install, then build. Only our recipes are known to decline the other's.
    return playbook is CHECKUP or (bool(playbook.verify) and not playbook.changes_code and playbook.is_packaged)
