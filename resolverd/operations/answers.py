"""Searches the known answers."""

import os
from typing import Any

from resolverd.config.repos import Setup
from resolverd.operations.find import each_folder, listings_to_read, open_ledger
from resolverd.reports.folder.read import open_paths, read_if_report
from resolverd.resolver.moves import follow_move
from resolverd.state.known_answers import index_archives, learn
from resolverd.state.ledger.ledger import Ledger
from resolverd.util.times import format_time


def find_answers(setup: Setup, text: str, limit: int) -> list[dict[str, Any]]:
    with open_ledger(setup) as ledger:
        _learn_from_folders(setup, ledger)
        found = ledger.answers.with_key(text) or ledger.answers.find(text, limit=limit)
    return [
        {
            "key": each.entry.key,
            "error_id": each.entry.error_id,
            "repo": os.fsdecode(each.entry.repo),
            "error_message": each.entry.message,
            "resolution_notes": each.entry.notes,
            "resolved_at": format_time(each.entry.finished_at or 0),
            "likeness": each.likeness,
            "label": each.label,
            "playbook": each.entry.playbook,
            "proof": each.entry.proof,
            "regressed": bool(each.entry.regressed_by),
        }
        for each in found
    ]


def _learn_from_folders(setup: Setup, ledger: Ledger) -> None:
    """The daemon may be down."""
    for repo, folder in each_folder(setup, listings_to_read(setup, required=False), problems=[]):
        follow_move(repo, ledger, at_work=False)
        index_archives([repo], ledger.history)
        for filed in filter(None, (read_if_report(folder, path) for path in open_paths(folder) if repo.trusted)):
            if filed.report.status.finished:
                learn(repo, filed, ledger.history)
