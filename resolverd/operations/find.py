"""Finds reports across the repos."""

import contextlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from resolverd.config.discovery import current_repo, is_repo
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.errors import ResolverdError, UsageError, explain
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports import policy
from resolverd.reports.folder.claim_file import ClaimView, peek
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, read_all, read_if_report
from resolverd.reports.report import report_key, short_key
from resolverd.state.daemons import live_daemons
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.spelling import real_path
from resolverd.util.text import one_line, plural
from resolverd.util.worktrees import main_checkout, name_parts

_MAX_CANDIDATES = 20


@dataclass(frozen=True, slots=True)
class FoundReport:
    """A report's file, and the repo that it is in."""

    repo: Repo
    filed: FiledReport

    @property
    def key(self) -> str:
        return report_key(self.repo.path, self.filed.report.digest)

    @property
    def file(self) -> Path:
        return self.repo.report_folder / self.filed.path

    @property
    def location(self) -> ReportLocation:
        return ReportLocation(self.repo.path, self.repo.report_folder, self.filed.path, self.filed.report)


@dataclass
class ReportList:
    """Open reports, the most urgent first, then finished ones, the newest first."""

    found: list[FoundReport] = field(default_factory=list)
    # Those that were looked in.
    repos: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class NotFoundError(UsageError):
    """No report has that name."""


class AmbiguousError(UsageError):
    def __init__(self, wanted: str, candidates: Sequence[FoundReport]) -> None:
        super().__init__(f"{one_line(wanted)!r} fits {len(candidates)} reports; name one by its key:")
        # Whole keys, since it may be their start that was ambiguous.
        self.details = [
            f"{each.key}  {one_line(each.filed.report.error_id, 40)}  {one_line(str(each.file))}"
            for each in candidates[:_MAX_CANDIDATES]
        ]


def open_ledger(setup: Setup) -> contextlib.closing[Ledger]:
    return contextlib.closing(Ledger(setup.state))


def listings_to_read(setup: Setup, *, required: bool = True) -> list[Listing]:
    """The repos asked for; else those in use, and any other with reports that `analyze` counts."""
    in_use = listings_in_use(setup, required=False)
    return [*in_use, *former_listings(setup, in_use)] or listings_in_use(setup, required=required)


def former_listings(setup: Setup, in_use: Sequence[Listing]) -> list[Listing]:
    """The other repos that the ledger knows. Nothing names them now, so that earns them no trust."""
    if setup.arguments:
        return []
    known: list[Path] = []
    with contextlib.suppress(ResolverdError), open_ledger(setup) as ledger:  # Those in use can be read without it.
        known = ledger.history.repos()
    others = set(known).difference(listing.path for listing in in_use)
    # A link may be all that a move has left behind.
    there = (path for path in sorted(others) if is_repo(path) and real_path(path) == path)
    return [Listing(path, None, exact=False, main=main_checkout(path)) for path in there]


def listings_in_use(setup: Setup, *, required: bool = True) -> list[Listing]:
    """The repos asked for; else the configured ones, a live daemon's and the current one; else those in the ledger."""
    if setup.arguments:
        setup.require_repos()
        return list(setup.listings().values())
    here = current_repo()
    others = setup.expand([str(here)] if here else [])
    others |= daemon_listings(setup)
    if not others and not setup.config.repos:
        with open_ledger(setup) as ledger:
            # A playbook ran there, so it was named exactly or trusted.
            others = setup.expand([str(path) for path in ledger.attempts.repos() if path.is_dir()])
        if not others and required:
            setup.require_repos()
    return list((others | setup.listings()).values())


def daemon_listings(setup: Setup) -> dict[Path, Listing]:
    """The repos that live daemons were given as arguments."""
    return setup.expand([path for daemon in live_daemons(setup.state) for path in daemon.repos])


def each_folder(setup: Setup, listings: Sequence[Listing], problems: list[str]) -> Iterator[tuple[Repo, Folder]]:
    for listing in listings:
        try:
            repo = setup.repo(listing)
            folder = open_folder(repo.report_folder, repo.path)
        except (ResolverdError, OSError) as error:
            problems.append(explain(error, listing.path))
            continue
        if folder:
            with folder:
                yield repo, folder


def all_reports(setup: Setup, *, required: bool = True) -> ReportList:
    listings = listings_to_read(setup, required=required)
    reports = ReportList(repos=[listing.path for listing in listings])
    for repo, folder in each_folder(setup, listings, reports.problems):
        reports.found += _read_folder(repo, folder, reports.problems)
    reports.found.sort(key=_sort_key)
    return reports


def reports_in(repo: Repo) -> list[FoundReport]:
    with open_folder(repo.report_folder, repo.path) or contextlib.nullcontext() as folder:
        return _read_folder(repo, folder, problems=[]) if folder else []


def follow_moves(setup: Setup, ledger: Ledger) -> None:
    """Has the ledger follow any repo that was moved while no daemon was looking."""
    from resolverd.resolver.moves import follow_move

    for listing in listings_to_read(setup):
        with contextlib.suppress(ResolverdError, OSError):  # Whatever reads its reports names the problem.
            follow_move(setup.repo(listing), ledger, at_work=False)


def find_report(setup: Setup, wanted: str) -> FoundReport:
    """Finds a report by its error id, key or file name; failing that, by the start of one."""
    if not wanted.strip():
        raise UsageError("the ID is empty; `resolverd list` shows the reports")
    reports = all_reports(setup)
    as_path = real_path(wanted) if "/" in wanted else None
    matches = [each for each in reports.found if wanted in names_of(each) or each.file == as_path]
    matches = matches or [each for each in reports.found if any(name.startswith(wanted) for name in names_of(each))]
    if len(matches) > 1:
        raise AmbiguousError(wanted, matches)
    if not matches:
        unread = f" ({reports.problems[0]})" if reports.problems else ""
        raise NotFoundError(f"no report is called {one_line(wanted)!r}; `resolverd list` shows them{unread}")
    return matches[0]


def read_again(repo: Repo, path: str, key: str) -> FoundReport | None:
    """Returns None if the report with that key is no longer at that path."""
    with open_folder(repo.report_folder, repo.path) or contextlib.nullcontext() as folder:
        filed = read_if_report(folder, path) if folder else None
    found = FoundReport(repo, filed) if filed else None
    return found if found and found.key == key else None


def claim_on(found: FoundReport) -> ClaimView | None:
    """Returns None too if the claim cannot be read, since nobody can work under a damaged one."""
    with contextlib.suppress(ResolverdError, OSError):
        if folder := open_folder(found.repo.report_folder, found.repo.path):
            with folder:
                return peek(folder, found.filed.report.digest)
    return None


def distinct_names(paths: Iterable[str], width: int = 24) -> dict[str, str]:
    """Each checkout's label, its parts cut to `width`; for those that would look alike, as much path as differs."""
    parts = {path: [one_line(part, width) for part in name_parts(Path(path))] for path in paths}
    names = {path: ":".join(each) for path, each in parts.items()}
    for depth in range(1, max((path.count("/") for path in names), default=0) + 2):
        uses = Counter(names.values())
        for path in [path for path, name in names.items() if uses[name] > 1]:
            names[path] = ":".join([*parts[path][:-1], one_line("/".join(path.split("/")[-depth:]))])
    return names


def count_checkouts(mains: Sequence[object]) -> str:
    """Counts checkouts in words, as "2 repos and 1 worktree", given each one's main checkout or None."""
    counts = Counter("worktree" if main else "repo" for main in mains)
    return " and ".join(plural(count, noun) for noun, count in sorted(counts.items()))


def names_of(found: FoundReport) -> tuple[str, ...]:
    report = found.filed.report
    stem = report.name[:-5]
    return report.error_id, found.key, short_key(found.key), report.name, stem, f"{stem}.md", found.filed.path


def _read_folder(repo: Repo, folder: Folder, problems: list[str]) -> list[FoundReport]:
    # A report in both folders is one report, and the archived copy, which comes last, is the newer.
    by_digest = {filed.report.digest: filed for filed in read_all(folder, problems)}
    return [FoundReport(repo, filed) for filed in by_digest.values()]


def _sort_key(found: FoundReport) -> tuple[float, ...]:
    report, filed_at = found.filed.report, found.filed.filed_at
    return (1, 0, -filed_at) if report.status.finished else (0, *policy.rank(report, filed_at))
