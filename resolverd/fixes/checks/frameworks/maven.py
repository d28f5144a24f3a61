"""Maven, by the reports of Surefire and Failsafe."""

from resolverd.fixes.checks.frameworks import junit, jvm
from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request, fits
from resolverd.fixes.checks.frameworks.calls import Edit

_REPORTS = jvm.in_modules("target/surefire-reports/TEST-*.xml", "target/failsafe-reports/TEST-*.xml")
_FAILURE_MODES = ("-ff", "-fn", "-fae", "--fail-fast", "--fail-never", "--fail-at-end")


def plan(request: Request) -> Plan | None:
    calls = [call for call in request.calls if call.of("mvnw?")]
    if not calls:
        return None
    names = [f"{owner}#{method}".rstrip("#") for owner, method in jvm.selection(request)]
    texts = [text for call in calls for text in call.texts]
    # Later phases run integration tests, which -Dtest does not select, and hold coverage to a threshold.
    is_focused = fits(names) and "test" in texts and {"verify", "install", "package"}.isdisjoint(texts)
    is_focused &= not any(text.startswith("-Dtest=") for text in texts)
    flags = ["--fail-at-end"] if set(_FAILURE_MODES).isdisjoint(texts) else []
    if is_focused:
        flags += [f"-Dtest={','.join(names)}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"]
        flags.append("-Djacoco.skip=true")
    edits = [Edit(call.words[-1], flags) for call in calls]
    return Plan(edits=edits, calls=calls, is_focused=is_focused, old_reports=junit.reports(request, *_REPORTS))


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    # The classes that ran before the crash have their reports.
    if "The forked VM terminated without" in output:
        return Reading(None)
    return jvm.read(request, plan, output, _REPORTS)
