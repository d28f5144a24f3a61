"""pytest's own JUnit XML, for a script that sets PYTHONPATH anew and so keeps our plugin from loading."""

import glob
import re
import shlex

from resolverd.fixes.checks.frameworks import junit
from resolverd.fixes.checks.frameworks.base import Plan, Reading, Request


def plan(request: Request) -> Plan:
    flags = [f"--junitxml={request.folder}/tests.xml", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    return Plan(endings={"PYTEST_ADDOPTS": f" {shlex.join(flags)}"})


def read(request: Request, plan: Plan, output: str) -> Reading | None:
    if re.search(r"unrecognized arguments: .*--junitxml|Unknown config option: junit_family", output):
        return Reading(None, is_refused=True)
    # A second run has written over the first one's file, or the file has only the tests before an interruption.
    if output.count(f"generated xml file: {request.folder}") > 1 or re.search(
        r"^!+ (?!stopping)", output, re.MULTILINE
    ):
        return Reading(None)
    return junit.read_new(request, plan, glob.escape(f"{request.folder}/tests.xml"))
