"""The lockfiles of npm, pnpm, bun and both kinds of yarn, read into one shape."""

import functools
import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from resolverd.errors import ResolverdError
from resolverd.recipes.context import StepFailed
from resolverd.util import jsonfile
from resolverd.util.text import text_of

SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")
_PNPM_KEY = re.compile(r"/?((?:@[^/]+/)?[^/@]+)[@/]([^(_]+)")


@dataclass(frozen=True)
class Pin:
    """A package at the version that a lockfile gives it."""

    name: str
    version: str
    url: str = ""


@dataclass(frozen=True)
class Lock:
    file: Path
    # npm, pnpm, bun, yarn, or berry for yarn 2 and later.
    tool: str
    data: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "Lock":
        if file.name == "bun.lockb":  # Only bun can read it.
            return cls(file, "bun", {})
        text = text_of(file).replace("\r\n", "\n")
        if has_conflict_markers(text):
            raise StepFailed(f"{file.name} holds conflict markers; a person must finish the merge")
        try:
            if file.suffix == ".json":
                return cls(file, "npm", dict(json.loads(text)))
            if file.name == "bun.lock":  # JSON, but for its trailing commas.
                return cls(file, "bun", dict(jsonfile.load(text.encode(), file.name)))
            if file.suffix == ".yaml":
                # Newer pnpm puts a document about itself ahead of the project's.
                return cls(file, "pnpm", dict(load_yaml(text)[-1]))
        except (ValueError, TypeError, IndexError, ResolverdError, yaml.YAMLError):
            raise StepFailed(f"{file.name} cannot be parsed") from None
        return cls(file, "berry" if "\n__metadata:" in f"\n{text}" else "yarn", _yarn_entries(text))

    @property
    def format(self) -> str:
        return str(self.data.get("lockfileVersion") or self.data.get("__metadata", {}).get("version", 1))

    @functools.cached_property
    def pins(self) -> set[Pin]:
        if self.tool == "bun":
            return {Pin(*entry[0].rsplit("@", 1)) for entry in self.data.get("packages", {}).values()}
        if self.tool == "pnpm":
            keys = (_PNPM_KEY.match(key) for key in self.data.get("packages", {}))
            return {Pin(key[1], key[2]) for key in keys if key}
        if self.tool == "npm":
            installed = [(key, entry) for key, entry in self.npm_packages.items() if "node_modules/" in key]
            named = [(key.rpartition("node_modules/")[2], entry) for key, entry in installed]
        else:
            named = [(key[: key.index("@", 1)], entry) for key, entry in self.data.items() if "@" in key[1:]]
        return {Pin(name, entry.get("version", ""), entry.get("resolved", "")) for name, entry in named}

    def lists(self, name: str) -> bool:
        return name in self._names or self.file.name == "bun.lockb"

    @functools.cached_property
    def _names(self) -> set[str]:
        return {pin.name for pin in self.pins}

    def version(self, importer: Path, name: str, wanted: str) -> str | None:
        """A direct dependency's locked version: None if it has none, and empty if that is not a plain version."""
        folder = f"{importer}/".removeprefix(self._folder)
        if self.tool == "bun":
            versions = [pin.version for pin in self.pins if pin.name == name]
            return _plain_version(versions[0]) if len(versions) == 1 else "" if self.lists(name) else None
        if self.tool == "npm":
            ends = [0, *(slash.end() for slash in re.finditer("/", folder))]
            keys = [f"{folder[:end]}node_modules/{name}" for end in reversed(ends)]
        elif self.tool == "pnpm":
            sections = self.data.get("importers", {".": self.data}).get(folder[:-1] or ".", {})
            found = next((sections[each][name] for each in SECTIONS if name in sections.get(each, {})), None)
            return None if found is None else _plain_version(found["version"] if isinstance(found, dict) else found)
        else:
            # `resolutions` and local paths change the key, so any entry of that name is the last resort.
            keys = [f"{name}@{wanted}", f"{name}@npm:{wanted}"]
            if not any(key in self.data for key in keys):
                return "" if self.lists(name) else None
        entries = self.npm_packages if self.tool == "npm" else self.data
        return next((_plain_version(entries[key].get("version", "")) for key in keys if key in entries), None)

    @functools.cached_property
    def _folder(self) -> str:
        return f"{self.file.parent}/"

    @functools.cached_property
    def npm_packages(self) -> dict[str, Any]:
        old = {f"node_modules/{name}": entry for name, entry in self.data.get("dependencies", {}).items()}
        return dict(self.data.get("packages", old))


def has_conflict_markers(text: str) -> bool:
    return any(f"\n{mark * 7} " in f"\n{text}" for mark in "<>")


def load_yaml(text: str) -> list[Any]:
    # Every scalar stays a string, so that version 1.10 does not become 1.1.
    return list(yaml.load_all(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)))


def _plain_version(version: str) -> str:
    found = re.match(r"\d+\.\d+\.\d+[^(_]*", version)
    return found[0] if found and not version.endswith("-use.local") else ""


def _yarn_entries(text: str) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    entry: dict[str, str] = {}
    for line in text.splitlines():
        if line.endswith(":") and line[0] not in " #":
            entry = {}
            entries |= {key.strip('"'): entry for key in line[:-1].split(", ")}
        elif field := re.match(r'  (version|resolved):? "?([^"]*)', line):
            entry[field[1]] = field[2]
    return entries
