"""Gives a checkout its checkup for each report in turn, for the daemon: `python -Pm resolverd.checkup FOLDER...`.

Each folder has report.json and request.json, and gets examination.json.
"""

import json
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from resolverd.checkup.finding import Request
from resolverd.checkup.mend import check_up
from resolverd.reports.report import parse_report


def main(folders: Iterable[Path]) -> None:
    for folder in folders:
        file = folder / "report.json"
        request = Request(**json.loads((folder / "request.json").read_bytes()))
        examination = check_up(Path.cwd(), parse_report(file.read_bytes(), file.name, file), request)
        (folder / "examination.json").write_text(json.dumps(asdict(examination)))
        if examination.can_mend:  # The remedy will change what the rest would find.
            return


if __name__ == "__main__":
    main(map(Path, sys.argv[1:]))
