"""A lint or format failure, mended by the repo's own linter on the files that the error names."""

import os
import re
import shutil
from pathlib import Path

from resolverd.recipes.context import RecipeContext, StepFailed
from resolverd.recipes.linters import LINTERS, Batch, Linter
from resolverd.recipes.outside import in_repo, must, upwards
from resolverd.util.text import plural, text_of

_MOST_FILES = 30
_RUFF_TALLY = re.compile(r"Found (\d{1,9}) errors\.\s{1,5}\[\*\] (\d{1,9}) fixable")
_STATED = re.compile(r"\b(\d{1,9}) files would be reformatted|Code style issues found in (\d{1,9}) files")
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


def when(case: RecipeContext) -> None:
    work = _work(case)
    if (count := len({file for _, batch in work for file in batch.files})) > _MOST_FILES:
        raise StepFailed(f"{count} files are named, which looks like a tree that was never formatted")
    for stated in (int(one or other) for one, other in _STATED.findall(case.text)):
        if stated > count:
            raise StepFailed(
                f"the linter faults {stated} files and the report names {count}, so a retry would still fail"
            )
    for _, batch in work:
        _check_version(case, batch)
    needed = [linter.needs_fix(batch) for linter, batch in work]
    # After the linter's own look, which says more if the fault that is left lies in a named file.
    if (tally := _RUFF_TALLY.search(case.text)) and int(tally[1]) > int(tally[2]):
        raise StepFailed(f"ruff can fix only {tally[2]} of its {tally[1]} errors, so a retry would still fail")
    if not any(needed):
        raise StepFailed("the linter finds nothing wrong with those files now")


def run(case: RecipeContext) -> str:
    work = _work(case)
    for linter, batch in work:
        must([batch.program, *linter.fix, *batch.files], batch.folder)
    programs = " and ".join(dict.fromkeys(linter.program for linter, _ in work))
    return f"Let {programs} fix {plural(len({file for _, batch in work for file in batch.files}), 'file')}."


def verify(case: RecipeContext) -> None:
    for linter, batch in _work(case):
        if linter.needs_fix(batch):
            raise StepFailed(f"{linter.program} still finds fault with the files")


def _work(case: RecipeContext) -> list[tuple[Linter, Batch]]:
    listed = case.git("ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    known = set(os.fsdecode(listed).split("\0"))
    work = []
    for linter in (each for each in LINTERS if re.search(each.sign, case.text)):
        folders: dict[Path, list[str]] = {}
        found = re.finditer(linter.names, case.text.replace(" --> ", "\n--> "), re.MULTILINE)
        names = [next(filter(None, each.groups())).strip() for each in found]
        # A reporter may keep only the linter's last line, and list the files apart.
        affected = [path for path in case.report.affected_files if _is_for(linter, path)]
        for name in dict.fromkeys(names or affected):
            path = case.locate(in_repo(case, name) or name, known)
            if path is None or not case.is_plain_file(path):
                raise StepFailed(f"{name} is not one source file of this repo")
            folders.setdefault(_configured(case, linter.program, path), []).append(str(case.root / path))
        if not folders:
            raise StepFailed(f"the error names no file for {linter.program} to fix")
        for folder, files in folders.items():
            work.append((linter, Batch(_program(case, linter.program, folder), folder, files, case.text)))
    if not work:
        raise StepFailed("the error is not from ruff, ESLint or Prettier")
    return work


def _is_for(linter: Linter, path: str) -> bool:
    return path.endswith((".py", ".pyi", ".ipynb")) == (linter.program == "ruff")


def _configured(case: RecipeContext, program: str, path: str) -> Path:
    for folder in upwards(case, (case.root / path).parent):
        if any(sign in text_of(file) for name, sign in _CONFIGS[program].items() for file in folder.glob(name)):
            return folder
    raise StepFailed(f"the repo does not configure {program} for {path}")


def _program(case: RecipeContext, name: str, start: Path) -> Path:
    places = (".venv/bin", "venv/bin") if name == "ruff" else ("node_modules/.bin",)
    own = [str(folder / place) for folder in upwards(case, start) for place in places]
    # ruff is often installed once for a whole machine. The others load plugins from the repo.
    if found := shutil.which(name, path=os.pathsep.join(own)) or (name == "ruff" and shutil.which(name)):
        return Path(found)
    raise StepFailed(f"{name} is not installed in the repo")


def _check_version(case: RecipeContext, batch: Batch) -> None:
    """Another version formats differently, so its fix would fail the same check elsewhere."""
    name = batch.program.name
    for folder in upwards(case, batch.folder):
        texts = [(text_of(file), pin) for pattern, pin in _PINS.items() for file in folder.glob(pattern)]
        if pinned := {each for text, pin in texts for each in re.findall(pin.format(name), text, re.MULTILINE)}:
            installed = must([batch.program, "--version"], batch.folder).split()[-1].removeprefix("v")
            if installed not in pinned:
                raise StepFailed(f"{name} {installed} is installed, but the repo pins {', '.join(sorted(pinned))}")
            return
