"""Whether a change fixes the reported fault. Only what we see the checks do counts."""

from dataclasses import dataclass

from resolverd.changes.bench import Bench, CheckResult, Results
from resolverd.changes.change import Change, is_test_file, is_test_module, name_some
from resolverd.changes.evidence import is_related, shares_message, shows_the_fault
from resolverd.changes.guard import is_unprotected
from resolverd.outcome import Proof, Reason
from resolverd.report import Report


@dataclass(frozen=True, slots=True)
class Proven:
    proof: Proof
    # The checks that showed it, and that are run again after landing.
    witnesses: tuple[str, ...]
    how: str


@dataclass(frozen=True, slots=True)
class Rejected:
    why: str
    output: str = ""
    reason: Reason = Reason.NOT_FIXED
    # The checks are missing or do not start, so another round could not end differently.
    hopeless: bool = False


@dataclass(frozen=True, kw_only=True)
class Standard:
    require_proof: bool
    require_regression_test: bool


def prove(bench: Bench, report: Report, change: Change, before: Results, standard: Standard) -> Proven | Rejected:
    after = bench.run_at(change.tree, "after the change")
    if rejected := _still_wrong(report, before, after):
        return rejected
    mended = [name for name in after if after[name].passed and _showed_the_fault(report, before[name])]
    failing = [result for result in after.values() if not result.passed]
    also = f" Failing before and after: {', '.join(str(each.check) for each in failing)}." if failing else ""
    sound = [name for name in after if name in mended or before[name].passed]
    if rejected := _rests_on_its_own_tests(bench, change, sound):
        return rejected
    if mended and not standard.require_regression_test:
        return Proven(Proof.REPRODUCED, tuple(mended), f"{_names(after, mended)} failed before and passes after.{also}")
    shown = _regression_test(bench, report, change, before, after)
    if isinstance(shown, Proven):
        return Proven(shown.proof, tuple(dict.fromkeys([*shown.witnesses, *mended])), shown.how + also)
    if not mended and (related := [each for each in failing if is_related(report, each.ran.output)]):
        return Rejected(f"{related[0]}, as it did before", related[0].ran.tail)
    if after and not failing and not standard.require_proof and not standard.require_regression_test:
        return Proven(Proof.CHECKED, tuple(after), "The checks pass, but nothing showed the fault before.")
    if not after:
        why = "the repo has no checks to prove it by; set `checks` in the config"
        return Rejected(why, reason=Reason.UNPROVEN, hopeless=True)
    if len(failing) == len(after):
        same = all(each.ran.output == before[name].ran.output for name, each in after.items())
        why = f"no check passes, with or without it, so none can prove it: {failing[0]}"
        return Rejected(
            why, failing[0].ran.tail, Reason.UNPROVEN, hopeless=same and failing[0].ran.output.count("\n") < 5
        )
    lacking = "this repo requires a regression test" if mended else "no check showed the reported error before it"
    why = f"{lacking}, and {shown.why}{''.join(f'; {each}' for each in failing)}"
    return Rejected(why, shown.output or (failing[0].ran.tail if failing else ""), Reason.UNPROVEN)


def _still_wrong(report: Report, before: Results, after: Results) -> Rejected | None:
    for name, result in after.items():
        if result.failures - before[name].failures:
            return Rejected(f"it breaks a check that passed before: {result}", result.ran.tail)
        if not result.passed and (result.check.decisive or shares_message(report, result.ran.output)):
            return Rejected(f"{result}, as it did before", result.ran.tail)
    return None


def _showed_the_fault(report: Report, result: CheckResult) -> bool:
    return not result.passed and (result.check.decisive or is_related(report, result.ran.output))


def _rests_on_its_own_tests(bench: Bench, change: Change, names: list[str]) -> Rejected | None:
    """A new test can patch the code under the old ones, or end the run before them. So those must pass without it."""
    tests = [
        path
        for path, (old, _) in change.differences.items()
        if (is_test_module(path) or (is_test_file(path) and (old or path.endswith("__init__.py"))))
        and not is_unprotected(path, bench.settings)
    ]
    if not tests or not names:
        return None
    alone = bench.run_at(change.only(change.differences.keys() - tests), "with the tests as they were")
    failed = next((alone[name] for name in names if not alone[name].passed), None)
    return Rejected(f"with the tests as they were, {failed}", failed.ran.tail) if failed else None


def _regression_test(
    bench: Bench, report: Report, change: Change, before: Results, after: Results
) -> Proven | Rejected:
    tests = [path for path in change.differences if is_test_file(path)]
    if not tests:
        return Rejected("it adds no regression test")
    if len(tests) == len(change.differences):
        return Rejected("it changes nothing but tests")
    old_code = bench.run_at(change.only(tests), "new tests on the old code")
    caught = [name for name in after if after[name].passed and old_code[name].ran.code not in (0, None)]
    if not caught:
        return Rejected(f"no check fails when its tests ({name_some(tests)}) are run on the old code")
    for name in caught:
        if shows_the_fault(report, old_code[name].ran.output, "" if before[name].passed else before[name].ran.output):
            how = f"Its regression test ({name_some(tests)}) fails on the old code and passes on the new"
            return Proven(Proof.REGRESSION_TEST, (name,), f"{how}, under {after[name].check}.")
    why = "on the old code its test fails, but by neither an assertion nor the reported error"
    return Rejected(why, old_code[caught[-1]].ran.tail)


def _names(results: Results, names: list[str]) -> str:
    return ", ".join(str(results[name].check) for name in names)
