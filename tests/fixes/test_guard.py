"""Which diffs the guard refuses or doubts, and which output counts as the reported error."""

import pytest

from resolverd.config.settings import Settings
from resolverd.fixes.change import FileChange
from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.kinds import Check
from resolverd.fixes.guard.check_config import launchers_of
from resolverd.fixes.guard.rules import GuardRules, doubts_in, violations_in_files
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


FINE, DOUBTED, REFUSED = "fine", "doubted", "refused"


def verdict(path, old, new, launchers=(), **settings):
    rules = GuardRules(
        settings=Settings(**settings), report_folder="reports", launchers=launchers, secrets=["known-value"]
    )
    files = [FileChange(path, old, new)]
    return REFUSED if violations_in_files(files, rules) else DOUBTED if doubts_in(files, rules) else FINE


@pytest.mark.parametrize(
    ("path", "old", "find", "put", "expected"),
    [
        ("test_a.py", PY, "LIMIT\n", "LIMIT\n\n\ndef test_more():\n    assert total(1, 1) == 1\n", FINE),
        ("test_a.py", PY, "LIMIT = 12", "LIMIT = 12\n@pytest.fixture(autouse=True)\ndef mine():\n    pass", DOUBTED),
        ("test_a.py", PY, "def test", "@pytest.mark.skip\ndef test", REFUSED),
        ("a.test.js", JS, "{ total }", "{ label, total }", FINE),
        ("a.test.js", JS, "describe", "jest.mock('./till.js');\ndescribe", DOUBTED),
        ("a.test.js", JS, "  it(", "  it.skip(", REFUSED),
        ("src/lib.rs", RUST, "fn a", "pub fn a", FINE),
        ("src/lib.rs", RUST, "    fn b", "    #[ignore]\n    fn b", REFUSED),
        ("till.py", '"""\n>>> total(3, 4)\n12\n"""\n', "12", "7", DOUBTED),
        ("conftest.py", "import pytest\n", "\n", "\n@pytest.fixture\ndef till():\n    return 1\n", FINE),
        ("conftest.py", "import pytest\n", "\n", "\ncollect_ignore = ['test_a.py']\n", DOUBTED),
        ("a.ts", "let a;\n", "let", "// @ts-nocheck\nlet", DOUBTED),
        ("a.py", "a = 1\n", "a = 1", "# ruff: noqa\na = 1", DOUBTED),
        ("a.py", "a = 1\n", "a = 1", "a = 1  # noqa: E501", FINE),
        ("docs/specs/till.md", "a\n", "a", "b", FINE),
        ("src/tools/test-connection.js", "a\n", "a", "b", FINE),
        ("testimonials.py", "a = 1\n", "1", "2", FINE),
        ("vite.config.js", "export default {}", "{}", "{base: '/'}", FINE),
        ("vite.config.js", "export default {}", "{}", "{test: {exclude: ['a']}}", DOUBTED),
        ("web/package.json", PACKAGE, '"1"', '"2"', FINE),
        ("web/package.json", PACKAGE, "jest", "true", DOUBTED),
        ("pyproject.toml", "[project]\nname = 'a'\n", "'a'", "'b'", FINE),
        ("pyproject.toml", "[project]\n", "]\n", "]\n[tool.pytest.ini_options]\naddopts = '-k no'\n", DOUBTED),
        ("tests/test_new.py", "x\n", "x", 'x\npassword = "q8Zr2LmX9vKp4Ws7"', FINE),
        ("app.py", "x\n", "x", 'cache_key = "user_profile_v2_2024"', FINE),
        ("app.py", "x\n", "x", 'password = request.form["password"]', FINE),
        ("app.py", "x\n", "x", 'API_KEY = "q8Zr2LmX9vKp4Ws7"', REFUSED),
        ("app.py", "x\n", "x", 'DB = "postgres://app:hunter22@db.example.com/x"', REFUSED),
        ("app.py", "x\n", "x", "print('known-value')", REFUSED),
    ],
    ids=lambda value: str(value)[-18:],
)
def test_which_edits_are_refused_or_doubted(path, old, find, put, expected):
    head, _, tail = old.rpartition(find)
    assert find in old
    assert verdict(path, old, head + put + tail) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *((path, DOUBTED) for path in (".github/workflows/ci.yml", "Makefile", "web/jest.config.ts")),
        *((path, REFUSED) for path in (".resolverd/fix-feature-bug", ".claude/settings.json", ".gitattributes")),
    ],
)
def test_settings_are_guarded_until_the_config_says_otherwise(path, expected):
    assert verdict(path, None, "x") == expected
    assert verdict(path, None, "x", unprotected_paths=[path]) == FINE


def test_protection_can_be_added_but_not_taken_from_the_report_folder():
    assert verdict("db/migrations/1.sql", None, "x", protected_paths=["migrations/"]) == REFUSED
    assert verdict("reports/a.json", None, "x", unprotected_paths=["*"]) == REFUSED
    assert verdict("tests/test_a.py", PY, None) == REFUSED
    assert verdict("tests/test_a.py", PY, None, unprotected_paths=["tests/"]) == FINE


def test_launchers_are_followed_into_a_folder(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web/package.json").write_text('{"scripts": {"test": "pnpm exec jest -c unit.json"}}')
    check = Check("check test", kinds.REPO_CHECK, Command("cd web && npm test"), 1)
    assert launchers_of([check], tmp_path) == {"web/unit.json"}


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
