"""Reads a paused repo's reports, only so that their notes can say that it is paused."""

import contextlib

from resolverd.config.repos import Repo
from resolverd.daemon.waiting_notes import WaitingNotes
from resolverd.errors import ResolverdError
from resolverd.reports.folder.files import Folder, open_folder
from resolverd.reports.folder.read import open_paths, read_if_report
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.files import Stamp, is_recent, stamp

PAUSED = "resolverd is paused in this repo, until a person runs `resolverd resume`"


class PausedReports:
    def __init__(self, repo: Repo, ledger: Ledger) -> None:
        self._repo, self.waiting_notes = repo, WaitingNotes(repo, ledger)
        # None: it was too recent to trust.
        self._stamps: dict[str, Stamp | None] = {}

    def scan(self) -> None:
        # What cannot be read is reported once the repo is resumed.
        with contextlib.suppress(OSError, ResolverdError):
            if folder := open_folder(self._repo.report_folder, self._repo.path):
                with folder:
                    self._read_changed(folder)

    def _read_changed(self, folder: Folder) -> None:
        stamps = {path: stamp(status) for path in open_paths(folder) if (status := folder.status(path))}
        for path in stamps.keys() | self._stamps.keys():
            if path not in stamps or stamps[path] != self._stamps.get(path):
                self.waiting_notes.note_read(folder, path, read_if_report(folder, path))
                self.waiting_notes.set_cause(path, PAUSED)
        self._stamps = {path: None if is_recent(each) else each for path, each in stamps.items()}
