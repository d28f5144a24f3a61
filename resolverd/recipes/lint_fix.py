"""A lint or format failure, fixed by the repo's own ruff, ESLint or Prettier in the files that the error names."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resolverd.recipes.context import OtherFault, RecipeContext, StepFailed
from resolverd.recipes.shared.commands import call, check_call
from resolverd.util.text import last_lines, plural, text_of

_MOST_FILES = 30
_RUFF_TOTALS = re.compile(r"Found (\d{1,9}) errors\.\s{1,5}\[\*\] (\d{1,9}) fixable")
_RUFF_PLACE = r"^(?:--> )?(\S[^:\n]{0,500}\.(?:pyi?|ipynb)):(?:cell \d+:)?\d+:\d+"
_RUFF_UNFORMATTED = rf"Would reformat: (.{{1,500}})|{_RUFF_PLACE}"
_RUFF_FIX = ("check", "--no-cache", "--fix", "--no-unsafe-fixes", "--exit-zero")
_PRETTIER_FILE = r"\[warn\] (?!Code style)(.{1,500}\.\w+)$"
_FILE_COUNT = re.compile(r"\b(\d{1,9}) files would be reformatted|Code style issues found in (\d{1,9}) files")
# File patterns, each with the text that shows the tool is set up there.
_CONFIGS = {
    "ruff": {"ruff.toml": "", ".ruff.toml": "", "pyproject.toml": "[tool.ruff"},
    "eslint": {"eslint.config.*": "", ".eslintrc*": "", "package.json": '"eslintConfig"'},
    "prettier": {".prettierrc*": "", "prettier.config.*": "", "package.json": '"prettier"'},
}
_PINS = {
    "uv.lock": r'^name = "{}"\nversion = "(.+)"',
    "poetry.lock": r'^name = "{}"\nversion = "(.+)"',
    "requirements*.txt": r"^{}==([\d.]+)(?![\d.*])",
    "package-lock.json": r'node_modules/{}": \{{\s+"version": "(.+)"',
    "pnpm-lock.yaml": r"^  /?{}@([\d.]+)",
    "yarn.lock": r'^"?{}@.+\n  version:? "?([\d.]+)',
}


@dataclass(frozen=True)
class Batch:
    """Files that share a config, by absolute path so that none can pass for an option."""

    program: Path
    folder: Path
    files: list[str]
    report_text: str

    def json(self, *options: str) -> Any:
        done = call(self.folder, self.program, *options, *self.files)
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise StepFailed(f"{self.program.name} could not check the files:\n{last_lines(done.stderr, 5)}") from None

    def differs(self, *options: str) -> bool:
        done = call(self.folder, self.program, *options, *self.files)
        if done.returncode not in (0, 1):
            output = last_lines(done.stdout + done.stderr, 5)
            raise StepFailed(f"{self.program.name} cannot parse the files or its config:\n{output}")
        return done.returncode == 1


@dataclass(frozen=True)
class Linter:
    program: str
    # Patterns: the first recognises its output, and the second finds the files in it.
    summary: str
    files: str
    # Raises if something is wrong that the fix would leave, or should not touch.
    needs_fix: Callable[[Batch], bool]
    fix: tuple[str, ...]


def when(ctx: RecipeContext) -> None:
    batches = _batches(ctx)
    if (count := len({file for _, batch in batches for file in batch.files})) > _MOST_FILES:
        raise StepFailed(f"{count} files are named, which looks like a tree that was never formatted")
    for stated in (int(one or other) for one, other in _FILE_COUNT.findall(ctx.text)):
        if stated > count:
            raise StepFailed(
                f"the linter faults {stated} files and the report names {count}, so a retry would still fail"
            )
    for _, batch in batches:
        _require_pinned_version(ctx, batch)
    needed = [linter.needs_fix(batch) for linter, batch in batches]
    # This comes after needs_fix, whose reason is more exact if the unfixable error is in a named file.
    if (totals := _RUFF_TOTALS.search(ctx.text)) and int(totals[1]) > int(totals[2]):
        raise StepFailed(f"ruff can fix only {totals[2]} of its {totals[1]} errors, so a retry would still fail")
    if not any(needed):
        raise StepFailed("the linter finds nothing wrong with those files now")


def run(ctx: RecipeContext) -> str:
    batches = _batches(ctx)
    for linter, batch in batches:
        check_call(batch.folder, batch.program, *linter.fix, *batch.files)
    programs = " and ".join(dict.fromkeys(linter.program for linter, _ in batches))
    return f"Let {programs} fix {plural(len({file for _, batch in batches for file in batch.files}), 'file')}."


def verify(ctx: RecipeContext) -> None:
    for linter, batch in _batches(ctx):
        if linter.needs_fix(batch):
            raise StepFailed(f"{linter.program} still finds fault with the files")


def _batches(ctx: RecipeContext) -> list[tuple[Linter, Batch]]:
    known = set(ctx.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout.split("\0"))
    batches = []
    for linter in (each for each in _LINTERS if re.search(each.summary, ctx.text)):
        folders: dict[Path, list[str]] = {}
        found = re.finditer(linter.files, ctx.text.replace(" --> ", "\n--> "), re.MULTILINE)
        names = [next(filter(None, each.groups())).strip() for each in found]
        # A reporter may keep only the linter's last line, and list the files apart.
        affected = [path for path in ctx.report.affected_files if _is_for(linter, path)]
        for name in dict.fromkeys(names or affected):
            path = ctx.locate(ctx.repo_path(name) or name, known)
            if path is None or not ctx.is_plain_file(path):
                raise StepFailed(f"{name} is not one source file of this repo")
            folders.setdefault(_config_folder(ctx, linter.program, path), []).append(str(ctx.root / path))
        if not folders:
            raise StepFailed(f"the error names no file for {linter.program} to fix")
        for folder, files in folders.items():
            batches.append((linter, Batch(_program(ctx, linter.program, folder), folder, files, ctx.text)))
    if not batches:
        raise OtherFault("the error is not from ruff, ESLint or Prettier")
    return batches


def _is_for(linter: Linter, path: str) -> bool:
    return path.endswith((".py", ".pyi", ".ipynb")) == (linter.program == "ruff")


def _config_folder(ctx: RecipeContext, program: str, path: str) -> Path:
    for folder in ctx.folders_up((ctx.root / path).parent):
        if any(marker in text_of(file) for name, marker in _CONFIGS[program].items() for file in folder.glob(name)):
            return folder
    raise StepFailed(f"the repo does not configure {program} for {path}")


def _program(ctx: RecipeContext, name: str, start: Path) -> Path:
    places = (".venv/bin", "venv/bin") if name == "ruff" else ("node_modules/.bin",)
    own = [str(folder / place) for folder in ctx.folders_up(start) for place in places]
    # ruff is often installed once for a whole machine. The others load plugins from the repo.
    if found := shutil.which(name, path=os.pathsep.join(own)) or (name == "ruff" and shutil.which(name)):
        return Path(found)
    raise StepFailed(f"{name} is not installed in the repo")


def _require_pinned_version(ctx: RecipeContext, batch: Batch) -> None:
    # Another version formats differently, so its fix would fail the same check elsewhere.
    name = batch.program.name
    for folder in ctx.folders_up(batch.folder):
        texts = [(text_of(file), pin) for pattern, pin in _PINS.items() for file in folder.glob(pattern)]
        if pinned := {each for text, pin in texts for each in re.findall(pin.format(name), text, re.MULTILINE)}:
            installed = check_call(batch.folder, batch.program, "--version").split()[-1].removeprefix("v")
            if installed not in pinned:
                raise StepFailed(f"{name} {installed} is installed, but the repo pins {', '.join(sorted(pinned))}")
            return


def _ruff_check(batch: Batch) -> bool:
    _require_ruff_covers(batch)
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
    _require_ruff_covers(batch)
    return batch.differs("format", "--no-cache", "--check")


def _require_ruff_covers(batch: Batch) -> None:
    shown = check_call(batch.folder, batch.program, "check", "--force-exclude", "--show-files", *batch.files)
    if excluded := set(batch.files) - set(shown.splitlines()):
        raise StepFailed(f"ruff is set to leave {Path(min(excluded)).name} alone")


def _eslint(batch: Batch) -> bool:
    def problems(*options: str) -> list[str]:
        # A warning counts if the report complains of it. A message with no rule means ignored, or unparsed.
        return [
            f"{Path(file['filePath']).name}: {each['message']}"
            for file in batch.json("--format=json", *options)
            for each in file["messages"]
            if each["severity"] == 2 or not each["ruleId"] or each["ruleId"] in batch.report_text
        ]

    if not problems():
        return False
    if left := problems("--fix-dry-run"):
        raise StepFailed(f"ESLint cannot fix {left[0]}")
    return True


def _prettier(batch: Batch) -> bool:
    for file in batch.files:
        if json.loads(check_call(batch.folder, batch.program, "--file-info", file))["ignored"]:
            raise StepFailed(f"Prettier is set to leave {Path(file).name} alone")
    return batch.differs("--check")


_LINTERS = (
    Linter("ruff", r"\[\*\] \d+ fixable with", _RUFF_PLACE, _ruff_check, _RUFF_FIX),
    Linter("ruff", r"files? would be reformatted", _RUFF_UNFORMATTED, _ruff_format, ("format", "--no-cache")),
    Linter("eslint", r"potentially fixable with the `--fix`", r"^(\S.{0,500})\n +\d+:\d+ ", _eslint, ("--fix",)),
    Linter("prettier", r"Code style issues found in", _PRETTIER_FILE, _prettier, ("--write",)),
)
