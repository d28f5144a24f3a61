"""A check, and the kinds of check. Other code asks a kind's properties, and never compares a check's name or kind.

To add a kind, define it here and have `discover.checks_for` make checks of it.
"""

import re
from dataclasses import dataclass, replace

from resolverd.util.process.run import Command
from resolverd.util.text import one_line

_READS_SOURCE = re.compile(r"lint|type-?check|format|\b(?:xo|ts[cd]|biome|prettier|standard|mypy|ruff|flake8)\b")


@dataclass(frozen=True, kw_only=True)
class CheckKind:
    # It must pass outright, and its failure counts as the reported error even if the output does not resemble it.
    must_pass: bool = False
    # It is the report's own command.
    is_reproduction: bool = False
    # If it passes before any change, the playbook declines the report.
    declines_if_passing: bool = False
    # The agent is allowed, and so expected, to run it.
    is_for_agent: bool = True
    # It may start the very script that is at fault, so the guard protects that script only if it is named like a test.
    may_start_faulty_script: bool = False
    # What notes call it. Empty: they quote its command.
    label: str = ""


REPO_CHECK = CheckKind()
# One of the repo's checks that is also the report's own command.
REPORTED_REPO_CHECK = CheckKind(must_pass=True, is_reproduction=True)
REPRODUCE = CheckKind(must_pass=True, is_reproduction=True, may_start_faulty_script=True)
# A playbook's verify needs resolverd's variables, so only resolverd runs it.
VERIFY = CheckKind(must_pass=True, declines_if_passing=True, is_for_agent=False)
# The verify of a packaged playbook, or of a user's copy of one. Its command would mean nothing to a reader.
PACKAGED_VERIFY = replace(VERIFY, label="The recipe's own check")


@dataclass(frozen=True, slots=True)
class Check:
    # Unique among one report's checks. A stored fix names the checks that proved it.
    name: str
    kind: CheckKind
    command: Command
    timeout: float
    # It is the repo's build, which makes the same files from the same source.
    is_build: bool = False
    # A pattern, relative to the root, for the JUnit XML that the command writes.
    results: str = ""

    @property
    def only_reads_source(self) -> bool:
        """Whether its name says that it runs no tests."""
        return self.is_build or bool(_READS_SOURCE.search(self.name) and "test" not in self.name)

    def __str__(self) -> str:
        return self.kind.label or f"`{one_line(str(self.command), 100)}`"
