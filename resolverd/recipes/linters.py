"""The linters whose own fixes are trusted. Each says what is wrong with some files, and mends it."""

import json
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolverd.recipes.context import StepFailed
from resolverd.recipes.outside import call, must
from resolverd.util.text import last_lines


@dataclass(frozen=True)
class Batch:
    """Files that share a config, by absolute path so that none can pass for an option."""

    program: Path
    folder: Path
    files: list[str]
    complaint: str

    def json(self, *options: str) -> Any:
        done = call([self.program, *options, *self.files], self.folder)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise StepFailed(f"{self.program.name} could not check the files:\n{last_lines(done.stderr, 5)}") from None

    def differs(self, *options: str) -> bool:
        done = call([self.program, *options, *self.files], self.folder)
        if done.returncode not in (0, 1):
            said = last_lines(done.stdout + done.stderr, 5)
            raise StepFailed(f"{self.program.name} cannot parse the files or its config:\n{said}")
        return done.returncode == 1


@dataclass(frozen=True)
class Linter:
    program: str
    sign: str
    # Finds the files in its output.
    names: str
    # Raises if something is wrong that the fix would leave, or should not touch.
    needs_fix: Callable[[Batch], bool]
    fix: tuple[str, ...]


def _ruff_check(batch: Batch) -> bool:
    _ruff_covers(batch)
    found = batch.json("check", "--no-cache", "--no-fix", "--no-fix-only", "--output-format=json")
    for each in found:
        where = f"{each['code'] or 'a syntax error'} in {Path(each['filename']).name}"
        if not each["fix"] or each["fix"]["applicability"] != "safe":
            raise StepFailed(f"ruff has no safe fix for {where}: {each['message']}")
        unused = re.match(r"`(\w*)", each["message"]) if each["code"] == "F401" else None
        if unused and unused[1] not in sys.stdlib_module_names:
            raise StepFailed(f"{each['message']} ({where}), but it may be there for its side effect")
    return bool(found)


def _ruff_format(batch: Batch) -> bool:
    _ruff_covers(batch)
    return batch.differs("format", "--no-cache", "--check")


def _ruff_covers(batch: Batch) -> None:
    shown = must([batch.program, "check", "--force-exclude", "--show-files", *batch.files], batch.folder)
    if excluded := set(batch.files) - set(shown.splitlines()):
        raise StepFailed(f"ruff is set to leave {Path(min(excluded)).name} alone")


def _eslint(batch: Batch) -> bool:
    def problems(*options: str) -> list[str]:
        # A warning counts if the report complains of it. A message with no rule means ignored, or unparsed.
        return [
            f"{Path(file['filePath']).name}: {each['message']}"
            for file in batch.json("--format=json", *options)
            for each in file["messages"]
            if each["severity"] == 2 or not each["ruleId"] or each["ruleId"] in batch.complaint
        ]

    if not problems():
        return False
    if left := problems("--fix-dry-run"):
        raise StepFailed(f"ESLint cannot fix {left[0]}")
    return True


def _prettier(batch: Batch) -> bool:
    for file in batch.files:
        if json.loads(must([batch.program, "--file-info", file], batch.folder))["ignored"]:
            raise StepFailed(f"Prettier is set to leave {Path(file).name} alone")
    return batch.differs("--check")


_RUFF_PLACE = r"^(?:--> )?(\S[^:\n]{0,500}\.(?:pyi?|ipynb)):(?:cell \d+:)?\d+:\d+"
LINTERS = (
    Linter(
        "ruff",
        r"\[\*\] \d+ fixable with",
        _RUFF_PLACE,
        _ruff_check,
        ("check", "--no-cache", "--fix", "--no-unsafe-fixes", "--exit-zero"),
    ),
    Linter(
        "ruff",
        r"files? would be reformatted",
        rf"Would reformat: (.{{1,500}})|{_RUFF_PLACE}",
        _ruff_format,
        ("format", "--no-cache"),
    ),
    Linter("eslint", r"potentially fixable with the `--fix`", r"^(\S.{0,500})\n +\d+:\d+ ", _eslint, ("--fix",)),
    Linter(
        "prettier", r"Code style issues found in", r"\[warn\] (?!Code style)(.{1,500}\.\w+)$", _prettier, ("--write",)
    ),
)
