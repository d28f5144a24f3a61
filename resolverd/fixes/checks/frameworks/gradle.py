"""Gradle, by the reports of its test tasks."""

import json

from resolverd.fixes.checks.frameworks import junit, jvm
from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request, fits
from resolverd.fixes.checks.frameworks.calls import Edit

_REPORTS = jvm.in_modules("build/test-results/*/TEST-*.xml")
# `--tests` has to follow a test task's name, and fails in each module that lacks the test. A task that Gradle holds
# to be up to date writes no report.
_SCRIPT = """
def only = new groovy.json.JsonSlurper().parse(new File(initscript.sourceFile.parentFile, "only.json"), "UTF-8")
allprojects {
    tasks.withType(Test).configureEach { task ->
        task.outputs.upToDateWhen { false }
        task.outputs.cacheIf { false }
        only.each { task.filter.includeTestsMatching(it) }
        if (only) task.filter.failOnNoMatchingTests = false
    }
    if (only) tasks.matching { it.name ==~ /.*CoverageVerification|koverVerify.*/ }.configureEach { it.enabled = false }
}
"""


def plan(request: Request) -> Plan | None:
    calls = [call for call in request.calls if call.of("gradlew?")]
    if not calls:
        return None
    names = [f"{owner}.{method}".rstrip(".") for owner, method in jvm.selection(request)]
    is_focused = fits(names)
    (request.folder / "only.json").write_text(json.dumps(names if is_focused else []))
    (script := request.folder / "results.gradle").write_text(_SCRIPT)
    edits = []
    for call in calls:
        flags = [] if "--continue" in call.texts else ["--continue"]
        edits.append(Edit(call.words[-1], [*flags, "--init-script", str(script)]))
    return Plan(edits=edits, calls=calls, is_focused=is_focused, old_reports=junit.reports(request, *_REPORTS))


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    if f"nitialization script '{request.folder}" in output:
        return Reading(None, is_refused=True)
    if "finished with non-zero exit value" in output:
        return Reading(None)
    return jvm.read(request, plan, output, _REPORTS)
