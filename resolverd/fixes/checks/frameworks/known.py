"""The test runners whose results can be read."""

from resolverd.fixes.checks.frameworks import cargo, go, gradle, junit, maven, node, pytest, unittest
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
