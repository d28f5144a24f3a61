"""Which diffs the guard refuses, and which output counts as the reported error."""

import pytest

from resolverd.config.settings import Settings
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.guard.check_config import launchers_of
from resolverd.fixes.guard.rules import GuardRules, violations_in_files
from resolverd.fixes.proof.matching import is_related, shows_the_fault
from resolverd.reports.report import make_report
from resolverd.util.process.run import Command

PY = """import pytest
from till import total

LIMIT = 12


@pytest.mark.parametrize("n", [1, 2])
def test_total(n):
    assert total(3, 4) == LIMIT
"""
JS = """import { total } from './till.js';

describe('till', () => {
  it('multiplies', () => {
    expect(total(3, 4)).toBe(12);
  });
});
"""
PACKAGE = '{"scripts": {"test": "jest"}, "dependencies": {"a": "1"}}'
RUST = "fn a() {}\n#[cfg(test)]\nmod t {\n    #[test]\n    fn b() {\n        assert_eq!(1, 2);\n    }\n}\n"


def refused(path, old, new, launchers=(), **settings):
    rules = GuardRules(
        settings=Settings(**settings), report_folder="reports", launchers=launchers, secrets=["known-value"]
    )
    return bool(violations_in_files([FileChange(path, old, new)], rules))


@pytest.mark.parametrize(
    ("path", "old", "find", "put", "expected"),
    [
        ("test_a.py", PY, "LIMIT\n", "LIMIT\n\n\ndef test_more():\n    assert total(1, 1) == 1\n", False),
        ("test_a.py", PY, "== LIMIT\n", "== LIMIT\n    assert total(0, 1) == 0\n", False),
        ("a.ts", "let a;\n", "let", "// @ts-nocheck\nlet", True),
        ("a.py", "a = 1\n", "a = 1", "# ruff: noqa\na = 1", True),
        ("a.py", "a = 1\n", "a = 1", "a = 1  # noqa: E501", False),
        ("test_a.py", PY, "import total", "import label, total", False),
        ("test_a.py", PY, "[1, 2]", "[1, 2, 3]", False),
        ("test_a.py", PY, '"n"', "'n'", False),
        ("test_a.py", PY, "    assert", "    # must not skip\n    assert page(skip=10)\n    assert", False),
        ("test_a.py", "CASES = [1]\n", "[1]", "[1, 2]\n\n\ndef run():\n    pass", False),
        ("a.test.js", JS, "    expect", "    expect(f({ skip: 1 }).todo).toThrow(/a \\(b/);\n    expect", False),
        ("docs/specs/till.md", "a\n", "a", "b", False),
        ("src/tools/test-connection.js", "a\n", "a", "b", False),
        ("tests/test_new.py", "x\n", "x", 'x\npassword = "q8Zr2LmX9vKp4Ws7"', False),
        ("app.py", "x\n", "x", 'cache_key = "user_profile_v2_2024"', False),
        ("vite.config.js", "export default {}", "{}", "{base: '/'}", False),
        ("vite.config.js", "export default {}", "{}", "{test: {exclude: ['a']}}", True),
        ("test_a.py", PY, "LIMIT = 12", "LIMIT = 12\n@pytest.fixture(autouse=True)\ndef mine():\n    pass", True),
        ("a.test.js", JS, "    expect", "    if (xs.some(x => x)) return;\n    expect", True),
        ("test_a.py", PY, "[1, 2]", "[1]", True),
        ("test_a.py", PY, "== LIMIT", "> 0", True),
        ("test_a.py", PY, "LIMIT = 12", "LIMIT = 7", True),
        ("test_a.py", PY, "== LIMIT\n", "== LIMIT\nLIMIT = 7\n", True),
        ("test_a.py", PY, "    assert", "    return\n    assert", True),
        ("test_a.py", PY, "def test", "@pytest.mark.skip\ndef test", True),
        ("test_a.py", PY, "== LIMIT\n", "== LIMIT\n\n\ndef test_total():\n    pass\n", True),
        ("test_a.py", PY, "== LIMIT\n", "== LIMIT\ndel test_total\n", True),
        ("test_a.py", PY, "from till", "from fake", True),
        ("a.test.js", JS, "  });\n", "  });\n\n  it('adds (', () => {\n    expect(1).toBe(1);\n  });\n", False),
        ("a.test.js", JS, "{ total }", "{ label, total }", False),
        ("a.test.js", JS, "toBe(12)", "toBe(7)", True),
        ("a.test.js", JS, "  it(", "  it.skip(", True),
        ("a.test.js", JS, "  });\n", "  });\n  it.only('mine', () => {});\n", True),
        ("a.test.js", JS, "    expect", "    return;\n    expect", True),
        ("a.test.js", JS, "    expect(total(3, 4)).toBe(12);", "/*\n    expect(total(3, 4)).toBe(12);\n*/", True),
        (
            "a.test.js",
            JS,
            "    expect(total(3, 4)).toBe(12);",
            "try {\nexpect(total(3, 4)).toBe(12);\n} catch {}",
            True,
        ),
        ("a.test.js", JS, "describe", "jest.mock('./till.js');\ndescribe", True),
        ("tests/expected.txt", "12\n", "12", "7", True),
        ("src/lib.rs", RUST, "fn a", "pub fn a", False),
        ("src/lib.rs", RUST, "1, 2", "1, 1", True),
        ("till.py", '"""\n>>> total(3, 4)\n12\n"""\n', "12", "7", True),
        ("testimonials.py", "a = 1\n", "1", "2", False),
        ("web/package.json", PACKAGE, '"1"', '"2"', False),
        ("web/package.json", PACKAGE, "jest", "true", True),
        ("pyproject.toml", "[project]\nname = 'a'\n", "'a'", "'b'", False),
        ("pyproject.toml", "[project]\n", "]\n", "]\n[tool.pytest.ini_options]\naddopts = '-k no'\n", True),
        ("app.py", "x\n", "x", 'password = request.form["password"]', False),
        ("app.py", "x\n", "x", 'API_KEY = "q8Zr2LmX9vKp4Ws7"', True),
        ("app.py", "x\n", "x", 'DB = "postgres://app:hunter22@db.example.com/x"', True),
        ("app.py", "x\n", "x", "print('known-value')", True),
    ],
    ids=lambda value: str(value)[-18:],
)
def test_which_edits_are_refused(path, old, find, put, expected):
    head, _, tail = old.rpartition(find)
    assert find in old
    assert refused(path, old, head + put + tail) == expected


@pytest.mark.parametrize("path", [".github/workflows/ci.yml", "Makefile", "tests/conftest.py", "web/jest.config.ts"])
def test_what_launches_checks_is_protected_until_the_config_says_otherwise(path):
    assert refused(path, None, "x")
    assert not refused(path, None, "x", unprotected_paths=[path])


def test_protection_can_be_added_but_not_taken_from_the_report_folder():
    assert refused("db/migrations/1.sql", None, "x", protected_paths=["migrations/"])
    assert refused("reports/a.json", None, "x", unprotected_paths=["*"])
    assert refused("tests/test_a.py", PY, None)
    assert not refused("tests/test_a.py", PY, None, unprotected_paths=["tests/"])


def test_launchers_are_followed_through_package_scripts_but_the_app_is_not_one(tmp_path):
    (tmp_path / "package.json").write_text('{"scripts": {"pretest": "node build.js", "test": "CI=1 sh all.sh"}}')
    for name in ("build.js", "all.sh", "app.py", "unused.sh"):
        (tmp_path / name).touch()
    check = Check("check test", kinds.REPO_CHECK, Command("npm test && python app.py"), 1)
    assert launchers_of([check], tmp_path) == {"build.js", "all.sh"}


@pytest.mark.parametrize(
    ("kind", "protected"), [(kinds.REPO_CHECK, {"load.sh", "check.sh"}), (kinds.REPRODUCE, {"check.sh"})]
)
def test_a_script_that_only_the_report_runs_is_protected_only_if_named_like_a_test(tmp_path, kind, protected):
    for name in ("load.sh", "check.sh"):
        (tmp_path / name).touch()
    assert launchers_of([Check("a", kind, Command("sh load.sh; sh check.sh"), 1)], tmp_path) == protected


def report(message, **fields):
    return make_report({"error_message": message, **fields}, "r.json")


@pytest.mark.parametrize(
    ("reported", "output", "expected"),
    [
        (report("AssertionError: -1 != 5"), "E  AssertionError: -1 != 5", True),
        (report("AssertionError: -1 != 5"), "E  AssertionError: 2 != 3", False),
        (report("Command failed with exit code 1"), "error Command failed with exit code 1.", False),
        (report("build broke: TS2307"), "a.ts(1,1): error TS2307: no", True),
        (report("Failed to list calendar events"), "ok 1 - can list calendar events\nnot ok 2 - dates", False),
        (report("negative", affected_files=["calc.py"]), "calc.py      10      2    80%", False),
        (report("test_refund is red"), "FAILED tests/x.py::test_refund", True),
        (report("wrong", affected_files=["dist/totals.js"]), "at src/totals.ts:3", True),
        (report("wrong", affected_files=["calc.py"]), "tests/test_calc.py:3", False),
        (report("wrong", stack_trace="/usr/lib/python3/unittest/case.py"), "/usr/lib/python3/unittest/case.py", False),
    ],
)
def test_a_failure_is_related_by_message_code_test_or_file(reported, output, expected):
    assert is_related(reported, output) == expected


@pytest.mark.parametrize(
    ("message", "output", "expected"),
    [
        ("wrong total", "E       assert 7 == 12", True),
        ("wrong total", "AssertionError [ERR_ASSERTION]: 7 !== 12", True),
        ("wrong total", "", True),
        ("wrong total", "    assert product(3, 4) == 12\nImportError: cannot import name 'product'", False),
        ("wrong total", "TypeError: till.product is not a function", False),
        ("wrong total", "error TS2305: Module has no exported member 'product'", False),
        ("wrong total", "AssertionError: Expected:\n+ 'undefined'\n- 'function'", False),
        (
            "Error in tool: 'NoneType' object has no attribute 'name'",
            "AttributeError: 'NoneType' object has no attribute 'name'",
            True,
        ),
        ("wrong total", "ZeroDivisionError: division by zero", False),
        ("MCP error: division by zero", "ZeroDivisionError: division by zero", True),
        ("TypeError: till.product is not a function", "TypeError: till.product is not a function", True),
        ("TypeError: till.product is not a function", "TypeError: till.other is not a function", False),
    ],
)
def test_a_regression_test_must_fail_for_the_old_codes_behaviour(message, output, expected):
    assert shows_the_fault(report(message), output, "") == expected
