"""The test runners whose results can be read."""

from resolverd.fixes.checks.frameworks import pytest, unittest
from resolverd.fixes.checks.frameworks.base import Framework

FRAMEWORKS: dict[str, Framework] = {
    "pytest": pytest,
    "unittest": unittest,
}
