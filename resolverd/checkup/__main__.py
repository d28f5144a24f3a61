"""Gives one report's checkout its checkup, for the daemon: `python -Pm resolverd.checkup FOLDER`.

The folder has report.json and request.json, and gets examination.json.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path

from resolverd.checkup.finding import Request
from resolverd.checkup.mend import check_up
from resolverd.reports.report import parse_report


def main(folder: Path) -> None:
    file = folder / "report.json"
    request = Request(**json.loads((folder / "request.json").read_bytes()))
    examination = check_up(Path.cwd(), parse_report(file.read_bytes(), file.name, file), request)
    (folder / "examination.json").write_text(json.dumps(asdict(examination)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
