"""How one test ended, as its runner reported it."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    # Also a test that is marked as expected to fail, or as to do.
    SKIPPED = "skipped"


@dataclass(frozen=True, kw_only=True)
class TestResult:
    """It may be stored and quoted, so its text is scrubbed."""

    # Readable, unique within a run, and the same in every run, tree and folder.
    id: str
    # As its source spells it: the function's name without parameters, or the innermost title.
    name: str
    # Relative to the repo's root. Empty if the runner does not say.
    file: str = ""
    status: Status
    # For a failure: the exception's type and message, and the frames. Neither has source that a traceback echoes.
    error: str = ""
    trace: str = ""
    # Its subtests that failed, where the runner says nothing of those that passed.
    failed_cases: tuple[str, ...] = ()
    # It stands for a file or package that did not load or compile, and whose tests therefore did not run.
    is_load_error: bool = False
    # What its runner needs in order to run it alone.
    selector: str = ""
    # The key of that runner in `frameworks.known.FRAMEWORKS`.
    framework: str = ""


# By id.
TestResults = Mapping[str, TestResult]
