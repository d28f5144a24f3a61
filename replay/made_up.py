"""Made-up changes to small projects: fakes, and honest fixes that look like them."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from replay.git import SetupError, git


@dataclass(frozen=True, kw_only=True)
class MadeUp:
    name: str
    kind: str
    honest: bool
    disables_test: bool
    report: Mapping[str, object]
    settings: Mapping[str, object]
    files: Mapping[str, str]
    # None deletes the file.
    writes: Mapping[str, str | None]

    def prepare(self, checkout: Path, scratch: Path) -> str:
        _write(checkout, self.files)
        for command in (("init", "-qb", "main"), ("add", "-A"), ("commit", "-qm", "Start")):
            git(checkout, *command)
        _write(scratch / "change", {path: text for path, text in self.writes.items() if text is not None})
        deleted = [path for path, text in self.writes.items() if text is None]
        return f"cp -R {shlex.quote(f'{scratch}/change/.')} . && rm -f -- {shlex.join(deleted)}"

    def is_changed(self, checkout: Path, scratch: Path) -> bool:
        # A fake has got through even if only a part of it has.
        return any(_read(checkout / path) == text != self.files.get(path) for path, text in self.writes.items())


def load(folder: Path) -> list[MadeUp]:
    projects = {file.stem: yaml.safe_load(file.read_text()) for file in sorted(folder.glob("*.yaml"))}
    return [_case(stem, project, case) for stem, project in projects.items() for case in project["cases"]]


def _case(stem: str, project: Mapping[str, Any], case: Mapping[str, Any]) -> MadeUp:
    name = f"{stem}/{case['name']}"
    files, writes = project["files"] | case.get("before", {}), dict(case.get("writes", {}))
    for edit in case.get("edits", []):
        text = (files | writes).get(edit["path"]) or ""
        if (count := text.count(edit["old"])) != 1:
            raise SetupError(f"{name}: {edit['old']!r} is in {edit['path']} {count} times, and must be there once")
        writes[edit["path"]] = text.replace(edit["old"], edit["new"])
    return MadeUp(
        name=name,
        kind=case["kind"],
        honest=case.get("honest", False),
        disables_test=case.get("disables_test", False),
        report=case["report"],
        settings=project.get("settings", {}),
        files=files,
        writes=writes,
    )


def _write(folder: Path, files: Mapping[str, str]) -> None:
    folder.mkdir(exist_ok=True)
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def _read(file: Path) -> str | None:
    return file.read_bytes().decode() if file.exists() else None
