"""The test runners whose results can be read."""

from resolverd.fixes.checks.frameworks import cargo, go, gradle, junit, maven, node, pytest, pytest_xml, unittest
from resolverd.fixes.checks.frameworks.base import Framework

FRAMEWORKS: dict[str, Framework] = {
    "pytest": pytest,
    "unittest": unittest,
    "node": node,
    "cargo": cargo,
    "go": go,
    "maven": maven,
    "gradle": gradle,
    "results": junit,
}
# Another way to ask a runner that turned the first one down.
FALLBACKS: dict[str, Framework] = {"pytest": pytest_xml}
