"""Installs the /report instruction file for coding agents."""

from collections.abc import Iterator, Sequence
from importlib import resources
from pathlib import Path

from resolverd.errors import UsageError
from resolverd.reporter.siblings import source_of
from resolverd.util.files import create_atomically

CLIENTS = {"cursor": ".cursor", "claude": ".claude"}


def write_skills(words: Sequence[str]) -> Iterator[tuple[Path, bool]]:
    """Writes the file for each client and folder among `words`. Yields each file, and False if it existed already."""
    clients = [word for word in words if word in CLIENTS] or list(CLIENTS)
    folders = [Path(word).expanduser() for word in words if word not in CLIENTS] or [source_of(Path.cwd())]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise UsageError(f"{missing[0]}: not a folder; name a repo, or one of {', '.join(CLIENTS)}")
    text = resources.files("resolverd").joinpath("skill.md").read_bytes()
    for file in (folder / CLIENTS[client] / "skills/report/SKILL.md" for folder in folders for client in clients):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            create_atomically(file, text, 0o644)
        except FileExistsError:
            yield file, False
        else:
            yield file, True
