"""What parsing a log yields."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

ERROR, WARNING = "error", "warning"
UNKNOWN_TOOL = "unknown"
# What Jest puts in place of a test's name.
BROKEN_SUITE = "Test suite failed to run"


@dataclass(slots=True)
class Diagnostic:
    tool: str
    message: str
    # Relative to `dir`. None, here and below: the log does not print it.
    file: str | None = None
    line: int | None = None
    column: int | None = None
    code: str | None = None
    severity: str = ERROR
    test: str | None = None
    fixable: bool = False
    # In a monorepo: the package, and the folder under the root where its tool ran.
    package: str | None = None
    dir: str = ""

    @property
    def path(self) -> str | None:
        return posixpath.normpath(posixpath.join(self.dir, self.file)) if self.dir and self.file else self.file

    @property
    def place(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part is not None)
        return f"{place} in {self.package}" if place and self.package and not self.dir else place

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]


@dataclass(frozen=True, slots=True)
class Totals:
    """The counts that a tool prints at its end."""

    tool: str
    # Tests that were run to an end; None for a tool that runs none.
    tests: int | None = None
    # The tool says that it did not get through everything.
    stopped_early: bool = False
    # Failed tests. Set only by tools whose reader returns a Repeat.
    failed: int = 0


@dataclass(frozen=True, slots=True)
class Parsed:
    """What the tools' own readers found. Proofs compare these, so the general readers' guesses are not among them."""

    diagnostics: Sequence[Diagnostic]
    totals: Sequence[Totals]
    # How many diagnostics were past the limit.
    left_out: int
    # The log's last lines, less those that a tool's reader took.
    unread: Sequence[str]
    # For the general readers: the log's end and its earlier signs of failure, and the folders that paths start from.
    passages: Sequence[str] = ()
    roots: Sequence[str] = ()

    @property
    def errors(self) -> list[Diagnostic]:
        return [each for each in self.diagnostics if each.severity == ERROR]
