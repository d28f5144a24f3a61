import importlib
import os
import sys
from pathlib import Path

from resolverd.errors import explain
from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.reports.report import parse_report


def main(recipe: str, step: str) -> int:
    file = Path(os.environ["RESOLVERD_REPORT"])
    case = RecipeContext(Path.cwd(), parse_report(file.read_bytes(), file.name, file))
    try:
        notes, code = getattr(importlib.import_module(f"resolverd.recipes.{recipe}"), step)(case), 0
    except StepFailed as no:
        notes, code = str(no), 1
    except OSError as error:
        notes, code = explain(error, case.root), 1
    Path(os.environ["RESOLVERD_NOTES"]).write_bytes((notes or "").encode("utf-8", "replace"))
    return code


sys.exit(main(*sys.argv[1:]))
