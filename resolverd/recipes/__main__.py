"""Runs one step of one recipe. Exits 0 if it passed, 1 or OTHER_FAULT if not, and 2 if there is no such step."""

import os
import sys
from pathlib import Path

from resolverd.errors import UsageError, explain
from resolverd.recipes import OTHER_FAULT
from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.steps import find_step
from resolverd.reports.report import parse_report


def main(arguments: list[str]) -> int:
    try:
        if len(arguments) != 2:
            raise UsageError("usage: python -Pm resolverd.recipes NAME when|run|verify")
        step = find_step(*arguments)
    except UsageError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    file = Path(os.environ["RESOLVERD_REPORT"])
    ctx = RecipeContext(Path.cwd(), parse_report(file.read_bytes(), file.name, file))
    try:
        notes, code = step(ctx), 0
    except StepFailed as failure:
        notes, code = str(failure), OTHER_FAULT if isinstance(failure, OtherFault) else 1
    except ImportError:
        raise
    except Exception as error:
        notes, code = explain(error, ctx.root), 1
    # Never empty: that tells the daemon that resolverd is being reinstalled.
    Path(os.environ["RESOLVERD_NOTES"]).write_bytes((notes or "\n").encode("utf-8", "replace"))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
