"""The results of pytest and unittest, from real runs."""

import sys

import pytest
from support.checks import Project, outcomes

from resolverd.util.process.run import Command

PYTEST = f"{sys.executable} -m pytest -q -p no:cacheprovider"
UNITTEST = f"{sys.executable} -m unittest"
SUITE = """
import pathlib, pytest

def test_good(): pass

def test_bare():
    assert 1 + 1 == 3

def test_chained():
    try:
        {}["key"]
    except (KeyError, AttributeError) as error:
        raise ValueError("no price") from error

@pytest.mark.parametrize("query", ["token=alpha1", "token=beta22", __file__])
def test_query(query):
    assert "alpha" not in query

@pytest.mark.xfail
def test_expected(): assert False

def test_parts(subtests):
    with subtests.test():
        assert 0

class TestOther:
    def test_good(self): pathlib.Path("ran").touch()
"""
CASES = '''
import unittest

class Cases(unittest.TestCase):
    def test_good(self):
        """Says something ... ok"""
        print("FAIL", flush=True)
    def test_good_too(self): pass
    def test_parts(self):
        for number in (1, 2):
            with self.subTest(number=number):
                self.assertEqual(number, 2)
    def test_raises(self):
        raise ValueError("no " + "price")
    @unittest.skip("later")
    def test_skipped(self): pass
    @unittest.expectedFailure
    def test_surprise(self): pass

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")
    def test_never(self): pass
'''


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as made:
        yield made


@pytest.mark.slow
@pytest.mark.parametrize("flags", ["-x --junitxml=own.xml", "-n 1"])
def test_pytest_gives_every_outcome_and_runs_only_what_is_asked(project, flags):
    project.write({"api/test_a.py": SUITE, "api/test_broken.py": "import missing"})
    command = f"cd api && PYTHONPATH=src {PYTEST} {flags}"
    run = project.run(command)
    secret = [test for test in run.tests.values() if "token" in test.id]
    assert sorted(test.status for test in secret) == ["failed", "passed"]
    assert "alpha1" not in repr([(test.id, test.selector) for test in secret])
    assert {name: status for name, status in outcomes(run).items() if "token" not in name} == {
        "api/test_a.py::test_good": "passed",
        "api/test_a.py::test_bare": "failed",
        "api/test_a.py::test_chained": "failed",
        "api/test_a.py::test_query[api/test_a.py]": "passed",
        "api/test_a.py::test_expected": "skipped",
        "api/test_a.py::test_parts": "failed",
        "api/test_a.py::TestOther::test_good": "passed",
        "api/test_broken.py": "failed",
    }
    assert run.tests["api/test_a.py::test_bare"].error == "AssertionError: assert (1 + 1) == 3"
    chained, broken = run.tests["api/test_a.py::test_chained"], run.tests["api/test_broken.py"]
    assert chained.error == "ValueError: no price\nKeyError: 'key'"
    assert 'File "api/test_a.py", line 13, in test_chained' in chained.trace
    assert (broken.is_load_error, broken.error) == (True, "ModuleNotFoundError: No module named 'missing'")
    assert "FAILED test_a.py::test_bare" in run.command.output

    (project.root / "api/ran").unlink()
    project.write({"api/test_broken.py": "def test_mended(): pass"})
    focused = project.run(command, [run.tests["api/test_a.py::test_good"], secret[0], broken])
    assert focused.is_focused
    assert {test.name for test in focused.tests.values()} == {"test_good", "test_query", "test_mended"}
    assert not (project.root / "api/ran").exists()


@pytest.mark.slow
def test_two_runs_of_pytest_count_and_one_that_a_test_starts_does_not(project):
    starts = (
        "import os, subprocess\ndef test_outer():\n    assert 'PYTHONPATH' not in os.environ\n"
        f"    subprocess.run('{PYTEST} inner.py', shell=True, check=True)"
    )
    project.write({"test_a.py": starts, "inner.py": "def test_inner(): pass", "test_b.py": "def test_b(): pass"})
    project.write({"all.sh": f"{PYTEST} test_a.py && {PYTEST} test_b.py"})
    run = project.run("sh all.sh")
    assert outcomes(run) == {"test_a.py::test_outer": "passed", "test_b.py::test_b": "passed"}
    only = [run.tests["test_b.py::test_b"]]
    assert outcomes(project.run("sh all.sh", only)) == {"test_b.py::test_b": "passed"}
    project.write({"test_b.py": ""})
    assert project.run("sh all.sh", only).tests == {}


@pytest.mark.slow
def test_a_crash_gives_no_results_and_no_second_run(project):
    project.write({"test_a.py": "import os\ndef test_a(): open('runs', 'a').write('x'); os._exit(0)"})
    assert project.run(PYTEST).tests is None
    assert (project.root / "runs").read_text() == "x"


@pytest.mark.slow
def test_a_conftest_that_does_not_load_is_a_load_error(project):
    project.write({"conftest.py": "import missing"})
    [test] = project.run(PYTEST).tests.values()
    assert (test.id, test.is_load_error) == ("conftest.py", True)
    assert test.error == "ModuleNotFoundError: No module named 'missing'"


def test_unittest_gives_every_outcome_and_runs_only_what_is_asked(project):
    project.write({"tests/test_a.py": CASES, "tests/test_broken.py": "import missing"})
    command = Command.argv([*UNITTEST.split(), "discover", "-s", "tests", "-q"])
    run = project.run(command)
    assert outcomes(run) == {
        "test_a.Cases.test_good": "passed",
        "test_a.Cases.test_good_too": "passed",
        "test_a.Cases.test_parts": "failed",
        "test_a.Cases.test_raises": "failed",
        "test_a.Cases.test_skipped": "skipped",
        "test_a.Cases.test_surprise": "failed",
        "test_a.Unready.setUpClass": "failed",
        "test_broken": "failed",
    }
    raises, broken = run.tests["test_a.Cases.test_raises"], run.tests["test_broken"]
    assert (raises.file, raises.error) == ("tests/test_a.py", "ValueError: no price")
    assert (broken.file, broken.is_load_error) == ("tests/test_broken.py", True)

    project.write({"tests/test_broken.py": "from unittest import *\nclass B(TestCase):\n    def test_b(self): pass"})
    focused = project.run(command, [run.tests["test_a.Cases.test_good"], broken])
    assert focused.is_focused
    assert outcomes(focused) == {"test_a.Cases.test_good": "passed", "test_broken.B.test_b": "passed"}


@pytest.mark.slow
def test_pytest_is_asked_for_xml_when_a_script_hides_the_plugin(project):
    project.write({"test_a.py": "def test_a():\n    assert 1 == 2", "all.sh": f"PYTHONPATH=src {PYTEST} $1 | cat"})
    run = project.run("sh all.sh")
    [test] = run.tests.values()
    assert (test.name, test.file, test.error) == ("test_a", "test_a.py", "AssertionError: assert 1 == 2")
    plain = project.run("sh all.sh -pno:junitxml", [test])
    assert (plain.tests, plain.is_focused) == (None, False)
    assert "1 failed" in plain.command.output
