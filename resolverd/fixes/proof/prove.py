"""Decides whether a change fixes the reported error. Only what the checks are seen to do counts."""

from collections.abc import Sequence
from dataclasses import replace

from resolverd.fixes.change import is_test_file, name_some
from resolverd.fixes.checks.run import CheckRunner, Results
from resolverd.fixes.guard.rules import is_unprotected
from resolverd.fixes.proof.baseline import Baseline
from resolverd.fixes.proof.doubts import doubts_about
from resolverd.fixes.proof.evidence import by_existing_checks, by_new_tests, tests_to_repeat
from resolverd.fixes.proof.matching import is_related
from resolverd.fixes.proof.old_tests import lost_tests, with_old_config, with_old_tests
from resolverd.fixes.proof.parts import Parts
from resolverd.fixes.proof.repeat import run_forgiving
from resolverd.fixes.proof.suppressions import only_silenced
from resolverd.fixes.proof.trial import Evidence, Trial
from resolverd.fixes.proof.verdict import Proven, Rejected
from resolverd.reports.outcome import Proof, Reason
from resolverd.reports.report import Report
from resolverd.triage.summary import describe

_FLAKY = "since it did not end the same way each time on the same code"


def open_trial(runner: CheckRunner, report: Report, parts: Parts, before: Results) -> Trial:
    """Runs the checks on the change."""
    paths = parts.change.differences
    tests_may_go = any(is_test_file(path) and is_unprotected(path, runner.settings) for path in paths)
    baseline = Baseline(report, before, tests_may_go)
    after = run_forgiving(runner, parts.change.tree, "after the change", baseline)
    return Trial(runner=runner, report=report, parts=parts, baseline=baseline, after=after)


def prove(trial: Trial, *, require_regression_test: bool) -> Proven | Rejected:
    verdict = _prove(trial, require_regression_test)
    flaky = ", ".join(str(result.check) for name, result in trial.before.items() if name in trial.runner.flaky)
    if isinstance(verdict, Rejected):
        return replace(verdict, why=f"{verdict.why}; {flaky} is flaky, {_FLAKY}") if flaky else verdict
    return replace(verdict, how=f"{verdict.how} {flaky} is flaky, {_FLAKY}.") if flaky else verdict


def _prove(trial: Trial, require_regression_test: bool) -> Proven | Rejected:
    for result in trial.after.values():
        if objection := trial.baseline.objection_to(result):
            return Rejected(objection, result.run.digest)
    if isinstance(replaced := lost_tests(trial), Rejected):
        return replaced
    trial.runner.spare_the_build(trial.change.tree, tests_to_repeat(trial))
    fixed = list(by_existing_checks(trial))
    if isinstance(corrected := with_old_tests(trial, fixed), Rejected):
        return corrected
    if rejected := with_old_config(trial, fixed) or only_silenced(trial, fixed):
        return rejected
    doubts = [*corrected, *replaced]
    if fixed and not require_regression_test and not any(each.doubts for each in fixed):
        return _proven(trial, fixed, doubts)
    if isinstance(by_test := by_new_tests(trial), Evidence):
        return _proven(trial, [by_test, *(each for each in fixed if not each.doubts)], doubts)
    if fixed and not require_regression_test:
        return _proven(trial, fixed, doubts)
    if trial.after and not (trial.runner.settings.require_proof or require_regression_test or trial.failing):
        return _proven(trial, [], doubts)
    return _unproven(trial, by_test, has_reproduced=bool(fixed))


def _proven(trial: Trial, evidence: Sequence[Evidence], doubts: Sequence[str]) -> Proven:
    shown = "reliably showed" if trial.runner.flaky else "showed"
    how = [_what_was_seen(trial, each) for each in evidence] or [
        f"The checks pass, but nothing {shown} the fault before."
    ]
    for result in trial.failing:
        errors = result.failures if result.summary.failures else []
        which = f": {'; '.join(map(describe, errors[:5]))}" if errors else ""
        more = f"; and {len(errors) - 5} more" if len(errors) > 5 else ""
        how.append(f"Failing before and after: {result.check}{which.rstrip('.')}{more}.")
    proving = {
        each.name: [test for same in evidence if same.name == each.name for test in same.tests] for each in evidence
    }
    doubts = [*(doubt for each in evidence for doubt in each.doubts), *doubts, *doubts_about(trial, evidence)]
    return Proven(
        proof=evidence[0].proof if evidence else Proof.CHECKED,
        how=" ".join(how),
        proving=proving or dict.fromkeys(trial.after, ()),
        doubts=list(dict.fromkeys(map(trial.runner.checkout_shell.log.scrub, doubts))),
        still_failing={str(result.check.command): result.summary for result in trial.failing},
        tests_before={name: result.summary.tests for name, result in trial.before.items() if result.summary.tests},
    )


def _what_was_seen(trial: Trial, evidence: Evidence) -> str:
    after = trial.after[evidence.name]
    if evidence.proof is Proof.REGRESSION_TEST:
        tests = name_some([each.id for each in evidence.tests] or [file.path for file in trial.parts.tests], 3)
        seen = f"Its regression test ({tests}) fails on the old code and passes on the new, under {after.check}."
        return f"{seen} The fixer wrote that test."
    if after.passed:
        return f"The existing check {after.check} failed before and passes after."
    return f"The reported failure is gone from the existing check {after.check}, and no new one has appeared."


def _unproven(trial: Trial, by_test: Rejected, *, has_reproduced: bool) -> Rejected:
    failing = trial.failing
    if not trial.after:
        why = "the repo has no checks to prove it by; set `checks` in the config"
        return Rejected(why, reason=Reason.UNPROVEN, hopeless=True)
    if not has_reproduced and (related := [each for each in failing if is_related(trial.report, each.run.output)]):
        return Rejected(f"{related[0]}, as it did before, and {by_test.why}", related[0].run.digest)
    if len(failing) == len(trial.after) and not any(each.summary.is_itemised or each.tests for each in failing):
        same = all(each.run.output == trial.before[name].run.output for name, each in trial.after.items())
        why = f"no check passes, with or without it, so none can prove it: {failing[0]}"
        hopeless = same and failing[0].run.output.count("\n") < 5
        return Rejected(why, failing[0].run.digest, Reason.UNPROVEN, hopeless)
    unseen = f"no check showed the reported error {'every time ' if trial.runner.flaky else ''}before it"
    lacking = "this repo requires a regression test" if has_reproduced else unseen
    why = f"{lacking}, and {by_test.why}{''.join(f'; {each}' for each in failing)}"
    return Rejected(why, by_test.output or (failing[0].run.digest if failing else ""), Reason.UNPROVEN)
