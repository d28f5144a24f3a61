"""The paths that are due a look in each repo. None stands for the whole report folder."""

from collections.abc import Iterable
from pathlib import Path


class Hints:
    def __init__(self) -> None:
        self._paths: dict[Path, set[str | None]] = {}
        # The earliest time asked for in a repo serves for all its paths.
        self._due: dict[Path, float] = {}

    def __bool__(self) -> bool:
        return bool(self._due)

    def add(self, repo: Path, paths: Iterable[str | None], not_before: float) -> None:
        self._paths.setdefault(repo, set()).update(paths)
        self._due[repo] = min(self._due.get(repo, not_before), not_before)

    def take(self, now: float) -> dict[Path, set[str | None]]:
        due = [repo for repo, moment in self._due.items() if moment <= now]
        for repo in due:
            del self._due[repo]
        return {repo: self._paths.pop(repo) for repo in due}
