"""What a reporter can be told at once: whether a daemon will come, and whether the error has an answer already."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

from resolverd.config.file import default_config, load_config
from resolverd.config.repos import Setup
from resolverd.errors import ResolverdError
from resolverd.reporter.waiting import ReportLocation
from resolverd.reports.folder.directories import RESOLVED
from resolverd.reports.report import report_key
from resolverd.state.daemons import Daemon, daemons_elsewhere, live_daemons
from resolverd.state.known_answers import index_archives, known_answers
from resolverd.state.ledger.ledger import Ledger


@dataclass(frozen=True, slots=True)
class Outlook:
    is_watched: bool = False
    is_paused: bool = False
    known_answer: str | None = None

    def warning(self, repo: Path) -> str | None:
        if self.is_paused:
            return f"resolverd is paused in {repo.name}; `resolverd resume` ends that"
        return None if self.is_watched else f"no daemon watches {repo.name}; start one with `resolverd run {repo}`"


def outlook_for(at: ReportLocation, config: str | None = None) -> Outlook:
    """The report is filed by now, so a broken config or ledger costs only this."""
    own = None
    with contextlib.suppress(ResolverdError, OSError):
        own = Setup(load_config(config))
    watcher = _watcher(at.repo, live_daemons(own.state) if own else []) or _watcher(at.repo, daemons_elsewhere())
    setup, answer = watcher or own, None
    if setup:
        with contextlib.suppress(ResolverdError, OSError), contextlib.closing(Ledger(setup.state)) as ledger:
            # A daemon keeps the answers up to date by itself.
            if not watcher and (at.folder / RESOLVED).exists() and (listing := setup.listings().get(at.repo)):
                index_archives([setup.repo(listing)], ledger.history)
            answer = next(iter(known_answers(ledger, at.report, report_key(at.repo, at.report.digest))), None)
    return Outlook(watcher is not None, bool(setup and setup.is_paused(at.repo)), answer)


def _watcher(repo: Path, daemons: list[Daemon]) -> Setup | None:
    for daemon in daemons:
        with contextlib.suppress(ResolverdError, OSError):
            config = load_config(daemon.config) if daemon.config_time else default_config(Path(daemon.config))
            if repo in (setup := Setup(config, daemon.repos)).listings():
                return setup
    return None
