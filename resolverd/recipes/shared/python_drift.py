"""How a virtual environment differs from what its projects declare. It changes nothing."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from resolverd.recipes.shared.commands import call
from resolverd.recipes.shared.python_project import Declaration, PythonProject, table

_FOR_DEVELOPMENT = re.compile(r"(?:^|[-_/.])(?:dev|develop|development|tests?|testing|local)(?:$|[-_.])")
# Runs in the environment, and finds modules without importing them. The earlier of two copies is the one in use.
_PROBE = """
import importlib.metadata, importlib.util, json, platform, sys
found = [(each.metadata, each) for each in importlib.metadata.distributions()][::-1]
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({
    "python": platform.python_version(),
    "versions": {meta["Name"]: meta["Version"] for meta, _ in found if meta and meta.get("Name")},
    "requires": {meta["Name"]: meta.get_all("Requires-Dist") or [] for meta, _ in found if meta and meta.get("Name")},
    "origins": {name: spec.origin for name, spec in specs.items() if spec and spec.origin},
}))
"""


@dataclass(frozen=True)
class Installed:
    """What an environment holds. Distributions go by their canonical names."""

    python: str
    versions: dict[str, str]
    requires: dict[str, list[str]]
    # The file that each module that was asked about would be imported from.
    origins: dict[str, str]

    @classmethod
    def read(cls, env: Path, modules: Iterable[str] = ()) -> "Installed | None":
        """Returns None if the environment's Python does not run."""
        try:
            found = json.loads(call(env, env / "bin/python", "-IB", "-c", _PROBE, *modules).stdout.splitlines()[-1])
        except (OSError, ValueError, IndexError):
            return None
        versions, requires = (
            {str(canonicalize_name(name)): value for name, value in found[key].items()}
            for key in ("versions", "requires")
        )
        return cls(found["python"], versions, requires, found["origins"])

    @classmethod
    def from_files(cls, prefix: Path) -> "Installed | None":
        """For a Python that only a report names, and that must not be run."""
        if not (sites := sorted(prefix.glob("lib/python3*/*-packages"))):
            return None
        names = (
            each.name.removesuffix(".dist-info").partition("-") for site in sites for each in site.glob("*.dist-info")
        )
        versions = {str(canonicalize_name(name)): version for name, _, version in names}
        return cls(f"{sites[0].parent.name.removeprefix('python')}.0", versions, {name: [] for name in versions}, {})

    def parse(self, line: str) -> Requirement | None:
        """The requirement, if it can be read and applies to this Python."""
        try:
            wanted = Requirement(re.split(r"\s#|\s--|\\", line)[0].strip())
        except InvalidRequirement:
            return None
        ours = {"python_full_version": self.python, "python_version": self.python.rpartition(".")[0], "extra": ""}
        return wanted if not wanted.marker or wanted.marker.evaluate(ours) else None


@dataclass(frozen=True)
class Unmet:
    """A distribution that is not installed as it should be, and the declaration whose install would mend that."""

    name: str
    declaration: Declaration
    # Empty if it is missing.
    installed: str = ""
    wanted: str = ""

    def __str__(self) -> str:
        if self.installed:
            return f"{self.name} {self.installed} is installed where {self.wanted}"
        return f"{self.name} is not installed"


def is_plain(project: PythonProject, declared: Declaration) -> bool:
    """Whether the project's usual install has it."""
    if declared.kind == "file":
        files = [name for name in project.manifests if name.endswith(".txt")]
        return declared.section in ("requirements.txt", "requirements/base.txt") or files == [declared.section]
    return declared.kind == "main" or (
        project.manager != "pip" and (declared.kind, declared.section) == ("group", "dev")
    )


def for_development(project: PythonProject) -> list[Declaration]:
    """What a person would install to work on the project: the usual, and the sections for development and tests."""
    return [each for each in _required(project) if is_plain(project, each) or _FOR_DEVELOPMENT.search(each.section)]


def unmet_in(installed: Installed, project: PythonProject) -> Iterator[Unmet]:
    locked: dict[str, set[str]] = {}
    for each in project.locked:
        if "version" in each and not {"editable", "virtual", "directory"} & set(each.get("source", ())):
            locked.setdefault(canonicalize_name(each["name"]), set()).add(each["version"])
    queue = [(each.name, each.requirement, each, "") for each in for_development(project)]
    seen: set[tuple[str, str]] = set()
    for name, line, declared, needed_by in queue:
        wanted, version = installed.parse(line), installed.versions.get(name)
        if (name, line) in seen or (wanted is None and ";" in line):
            continue
        seen.add((name, line))
        if version is None:
            if needed_by or is_plain(project, declared):
                yield Unmet(name, declared)
            continue
        if name in locked and version not in locked[name]:
            yield Unmet(name, declared, version, f"the lockfile has {min(locked[name])}")
        elif wanted and not project.locked and not wanted.specifier.contains(version, prereleases=True):
            where = needed_by or (declared.section if declared.kind == "file" else "pyproject.toml")
            yield Unmet(name, declared, version, f"{where} asks for {wanted.specifier}")
        needs = filter(None, map(installed.parse, installed.requires[name]))
        queue += [(canonicalize_name(each.name), str(each), declared, name) for each in needs]


def _required(project: PythonProject) -> list[Declaration]:
    """Poetry's own tables also list Python itself, and what only an extra or another platform needs."""
    poetry = table(project.pyproject, "tool", "poetry", "dependencies")
    conditional = {canonicalize_name(name) for name, value in poetry.items() if not isinstance(value, str)}
    return [each for each in project.direct if each.name not in {"python", project.name, *conditional}]
