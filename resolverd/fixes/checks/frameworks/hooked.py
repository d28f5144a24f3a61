"""For runners that load one of our hooks, which a variable names. That works however deep in scripts they start.

A hook reads `request.json` beside it. It makes a file of its own when its runner starts, and fills it at the end.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from resolverd.fixes.checks.frameworks.base import Request


def install(request: Request, hooks: Mapping[str, str], wanted: object) -> None:
    """`hooks` gives the name of each copy."""
    for name, copy in hooks.items():
        shutil.copyfile(Path(__file__).with_name("hooks") / name, request.folder / copy)
    (request.folder / "request.json").write_text(json.dumps({"root": str(request.seen_at), "only": wanted}))


def reports(request: Request) -> Iterator[tuple[str, Any]]:
    """Yields the runner's name and its report for each run, in order. A run that was cut short has None."""
    for file in sorted(request.folder.glob("*.report")):
        try:
            report = json.loads(file.read_bytes())
        except ValueError:
            report = None
        yield file.suffixes[-2][1:], report
