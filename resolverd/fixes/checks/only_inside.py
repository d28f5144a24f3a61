"""Finds the checks that fail only because of the sandbox, by running them outside it.

What runs outside is the snapshot, which is the user's own code, in a workspace that no confined fixer has written to.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from resolverd.fixes.change import name_some
from resolverd.fixes.checks.run import CheckResult, CheckRunner, open_runner
from resolverd.fixes.checks.test_result import Status, TestResult
from resolverd.fixes.workspace.checkout import Checkout
from resolverd.shell import Shell

# The stage of such a run, in the log.
OUTSIDE = "outside the sandbox"
REMEDY = "open what it needs with `sandbox_allow`: `read`, `write` or `network`"


@dataclass(frozen=True)
class Comparison:
    inside: CheckResult
    outside: CheckResult

    @property
    def tests(self) -> list[str]:
        """Those that fail only inside."""
        return [each.id for each in self.inside.failed_tests if self.outside.passes([each])]

    @property
    def skipped(self) -> list[str]:
        """The tests that skip themselves only inside."""
        return [each.id for each in skipped_in(self.inside) if self.outside.passes([each])]

    @property
    def differs(self) -> bool:
        return not self.inside.passed and (self.outside.passed or bool(self.tests))

    @property
    def is_whole(self) -> bool:
        """Whether it shows nothing at all inside."""
        tests = (self.inside.tests or {}).values()
        return self.differs and not any(each.status is Status.PASSED for each in tests)

    def __str__(self) -> str:
        which = f" ({name_some(self.tests, 3)})" if self.tests else ""
        return f"{self.inside.check}{which} passes outside the sandbox and fails only inside it"


def skipped_in(result: CheckResult) -> list[TestResult]:
    # Rust decides that when it compiles.
    return [
        each for each in (result.tests or {}).values() if each.status is Status.SKIPPED and each.framework != "cargo"
    ]


def compare_outside(
    runner: CheckRunner, checkout: Checkout, shell: Shell, snapshot: str, results: Iterable[CheckResult]
) -> list[Comparison]:
    """`shell` has the lock on the repo's checks, which those outside need."""
    inside = {result.check.name: result for result in results}
    if not inside or checkout.sandbox is None:
        return []
    focus = {
        name: [*result.failed_tests, *skipped_in(result)] if result.passed or result.failed_tests else []
        for name, result in inside.items()
    }
    with open_runner(checkout, shell, runner.settings, runner.checks, is_confined=False) as unconfined:
        outside = unconfined.run_at(snapshot, OUTSIDE, focus)
    found = {name: Comparison(result, outside[name]) for name, result in inside.items()}
    # A flaky check would look the same, as would a test that fails only after others.
    if differing := {name: focus[name] for name, each in found.items() if each.differs}:
        again = runner.run_at(snapshot, "in the sandbox, again", differing)
        return [each for name, each in found.items() if name not in differing or not again[name].passed]
    return list(found.values())
