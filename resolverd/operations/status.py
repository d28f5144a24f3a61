"""What resolverd is doing, and what holds up the rest. It is read from disk, so the daemon need not be up."""

import contextlib
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from resolverd.config.discovery import current_repo
from resolverd.config.playbook import FIXER_KINDS
from resolverd.config.repo_lists import EVERYWHERE
from resolverd.config.repos import Listing, Repo, Setup
from resolverd.daemon.retention.configs import other_configs
from resolverd.daemon.retention.decide import find_holds
from resolverd.errors import ResolverdError, explain
from resolverd.fixes.agents.fixer import fixer_of, is_set_up
from resolverd.fixes.workers.records import job_status
from resolverd.operations.advice import headline_of
from resolverd.operations.error_rows import Section, error_rows
from resolverd.operations.find import daemon_listings, former_listings, listings_in_use
from resolverd.operations.report_index import make_row
from resolverd.operations.service.managers import has_timer, manager_for
from resolverd.redact import redact
from resolverd.reports.folder import index
from resolverd.reports.folder.claim_file import peek
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import FiledReport, open_paths, read_report
from resolverd.reports.report import SEVERITIES, Status, report_key
from resolverd.state.daemons import Daemon, live_daemons
from resolverd.state.last_good import setup_of
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.process.run import Stop
from resolverd.util.text import one_line
from resolverd.util.times import format_time
from resolverd.util.worktrees import main_checkout


def status(setup: Setup, ledger: Ledger, *, with_reports: bool = True) -> dict[str, Any]:
    now, unloaded = time.time(), unloaded_edits(setup)
    # A daemon that has met the same fault says so, and what it does meanwhile.
    own = (*setup.problems, *setup.playbook_loader.problems)
    problems = list(dict.fromkeys([*(each for each in own if not _is_among(each, [*unloaded, *own])), *unloaded]))
    running = live_daemons(setup.state, problems)
    daemons = [
        {
            "pid": each.pid,
            "version": each.version,
            "started_at": format_time(each.started_at),
            "seconds": round(now - each.started_at),
        }
        for each in running
    ]
    unavailable: dict[str, dict[str, str]] = {}
    # Each repo is followed by its worktrees.
    checkouts: dict[Path, list[dict[str, Any]]] = {}
    in_use, watched = listings_in_use(setup, required=False), _watched_by(running)
    former = former_listings(setup, in_use) if with_reports else []
    for listing in sorted([*in_use, *former], key=lambda each: bool(each.main)):
        facts = _repo_status(setup, listing, ledger, unavailable, now, with_reports)
        facts["has_daemon"] = listing.path in watched
        if listing in former:
            if not (facts["needs_you"] or facts["running"] or any(facts["waiting"].values())):
                continue
            facts["state"] = "unwatched"
        checkouts.setdefault(listing.main or listing.path, []).append(facts)
    spent = {kind: ledger.budget.spent(kind, now) for kind in FIXER_KINDS}
    unsent, error = ledger.outbox.unsent([target.identity for target in setup.config.notify])
    return {
        "daemon_running": bool(daemons),
        "daemons": daemons,
        "timer": has_timer(manager_for()),
        "problems": problems,
        "paused": EVERYWHERE in setup.paused.repos,
        "repos": [facts for of_one_repo in checkouts.values() for facts in of_one_repo],
        "unavailable": list(unavailable.values()),
        "spend": {kind: {"runs": runs, "usd": round(usd, 4)} for kind, (runs, usd) in spent.items()},
        "notifications": {"unsent": unsent, "error": error},
    }


def unloaded_edits(setup: Setup) -> list[str]:
    """A warning for each edit that a daemon has not taken up."""
    warnings: list[str] = []
    for each in live_daemons(setup.state):
        warnings += each.problems
        if not each.outline and each.has_config(setup.config.file) and each.config_time != setup.config_time:
            warnings.append(f"{each.config} has changed since the daemon loaded it; restart it, as it is an older one")
    return warnings


def _is_among(problem: str, others: Sequence[str]) -> bool:
    return any(each != problem and each.startswith(problem) for each in others)


def _watched_by(daemons: Sequence[Daemon]) -> set[Path]:
    watched: set[Path] = set()
    for daemon in daemons:
        with contextlib.suppress(ResolverdError, OSError):
            watched.update(setup_of(daemon).listings())
    return watched


def retention_warnings(setup: Setup, listing: Listing, repo: Repo, stop: Stop | None) -> list[str]:
    """A warning for each other config that watches the repo, and for each hold on its pruning."""
    shared = [
        f"the config {other} watches it too, so either may take a report; list the repo in only one"
        for other in (other_configs(setup, repo) if repo.trusted else ())
    ]
    return [*shared, *map(str, find_holds(setup, listing, repo, stop))]


def is_unwatched(setup: Setup, repo: Path) -> bool:
    """Whether the checkout is shown only because the command was typed in its repo, while others are watched."""
    if setup.arguments or (here := current_repo()) is None:
        return False
    if (repo != here and main_checkout(repo) != here) or repo in setup.listings():
        return False
    return bool(live_daemons(setup.state) or setup.config.repos) and repo not in daemon_listings(setup)


def _repo_status(
    setup: Setup,
    listing: Listing,
    ledger: Ledger,
    unavailable: dict[str, dict[str, str]],
    now: float,
    with_reports: bool,
) -> dict[str, Any]:
    facts: dict[str, Any] = {
        "path": str(listing.path),
        "worktree_of": listing.main and str(listing.main),
        "state": "watched",
        "waiting": dict.fromkeys(SEVERITIES, 0),
        "running": [],
        "failed": Counter(),
        # The errors, not the reports, by their reason.
        "needs_you": Counter(),
        "problems": [],
    }
    try:
        repo = setup.repo(listing)
        facts["state"] = _state(setup, repo)
        facts["problems"] += repo.refused_playbooks
        facts["problems"] += [f"{repo.path}: {line}" for line in retention_warnings(setup, listing, repo, None)]
        for fixer in (fixer_of(repo, kind) for kind in FIXER_KINDS if repo.trusted and is_set_up(repo, kind)):
            if fixer.allowance.identity not in unavailable and (why := ledger.budget.obstacle(fixer.allowance, now)):
                unavailable[fixer.allowance.identity] = {"fixer": fixer.kind, "why": str(why), "cause": why.cause}
        if with_reports and (folder := open_folder(repo.report_folder, repo.path)):
            with folder:
                _count_reports(repo, folder, ledger, facts, now)
    except (ResolverdError, OSError) as error:
        facts["state"] = "unreadable"
        facts["problems"].append(explain(error, listing.path))
    return facts


def _state(setup: Setup, repo: Repo) -> str:
    if not repo.resolving:
        return "disabled"
    if is_unwatched(setup, repo.path):
        return "unwatched"
    return "untrusted" if not repo.trusted else "paused" if setup.is_paused(repo.path) else "watched"


def _count_reports(repo: Repo, folder: Folder, ledger: Ledger, facts: dict[str, Any], now: float) -> None:
    failed = []
    for path in sorted(open_paths(folder)):
        try:
            filed = read_report(folder, path)
            if filed and filed.report.status is Status.FAILED:
                facts["failed"][one_line(filed.report.reason, 30) or "by-hand"] += 1
                failed.append(make_row(repo, repo.label, filed))
            elif filed and (running := _running(repo, folder, filed, ledger, now)):
                facts["running"].append(running)
            elif filed and not filed.report.status.finished:
                facts["waiting"][filed.report.severity] += 1
        except (ResolverdError, OSError) as error:
            facts["problems"].append(explain(error, folder.where(path)))
    errors = (each for each in error_rows(failed) if each.section is Section.NEEDS_YOU)
    facts["needs_you"].update(one_line(each.lead.reason, 30) or "by-hand" for each in errors)
    try:
        index.parse_index(folder, index.read_index(folder))
    except (ResolverdError, OSError) as error:
        facts["problems"].append(explain(error, folder.where(index.INDEX_FILE)))


def _running(repo: Repo, folder: Folder, filed: FiledReport, ledger: Ledger, now: float) -> dict[str, Any] | None:
    claim = peek(folder, filed.report.digest) if filed.report.status is Status.IN_PROGRESS else None
    if not (claim and claim.record and (claim.held or claim.record.progress.stage.is_elsewhere)):
        return None
    key = report_key(repo.path, filed.report.digest)
    # There is no such row if it runs under another state_dir.
    attempt = next((each for each in ledger.attempts.of(key) if each.result is None), None)
    job = job_status(ledger.state, claim.record.progress.stage)
    return {
        "worker": (job and job.worker) or None,
        "progress": job and job.doing,
        "key": key,
        "error_id": filed.report.error_id,
        "severity": filed.report.severity,
        "error_message": one_line(redact(filed.report.message)),
        "headline": headline_of(filed.report),
        "playbook": attempt.playbook if attempt else claim.record.progress.playbook,
        "seconds": round(now - (attempt.started_at if attempt else claim.record.progress.since)),
    }
