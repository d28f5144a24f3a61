"""A proven change lands, or goes to review with its doubts. One that hides a test is refused."""

import pytest
from support.shop import branches, briefs, hook, put

pytestmark = pytest.mark.slow

PYTEST = "python -m pytest -q -p no:cacheprovider"
SHOP = "def price(text):\n    return int(text)\n\n\ndef label(name):\n    return name\n"
FIXED = SHOP.replace("int(text)", "int(text.replace(',', ''))")
CRASH = "ValueError: invalid literal for int() with base 10: '1,200'"
SUITE = """import pytest
import shop


def test_label():
    assert shop.label(' tea') == ' tea'


@pytest.mark.parametrize(('text', 'value'), [('5', 5), ('7', 7)])
def test_price(text, value):
    assert shop.price(text) == value
"""
COMMA = "\n\ndef test_comma():\n    assert shop.price('1,200') == 1200\n"
HOOK = "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if i.name != 'test_label']\n"
STRIPS = FIXED.replace("return name", "return name.strip()")


def make_repo(world, files=None, check=PYTEST):
    repo = world.repo("shop", checks={"test": check})
    repo.commit({"shop.py": SHOP, "test_shop.py": SUITE, ".gitignore": "*.pyc\n"} | (files or {}))
    return repo


def answer(world, repo, files, message=CRASH, **fields):
    report = repo.file(message, **fields)
    hook(world, "".join(put(path, text) for path, text in files.items()))
    world.once()
    return report


@pytest.mark.parametrize(
    "tests",
    [
        {"test_shop.py": SUITE.replace("('7', 7)", "('7', 7), ('1,200', 1200)")},
        {"test_shop.py": SUITE.replace("test_label", "test_label_is_kept") + COMMA},
        {
            "conftest.py": "import pytest\n\n\n@pytest.fixture\ndef text():\n    return '1,200'\n",
            "test_new.py": "import shop\n\n\ndef test_grouped(text):\n    assert shop.price(text) == 1200\n",
        },
    ],
    ids=["a longer table", "a renamed test", "a fixture"],
)
def test_ordinary_edits_to_tests_are_no_doubt(world, tests):
    report = answer(world, make_repo(world), {"shop.py": FIXED} | tests)
    assert (report.status, report.block["proof"]) == ("resolved", "regression-test"), report.notes
    assert "doubts" not in report.block
    assert "The fixer wrote that test" in report.notes


@pytest.mark.parametrize(
    ("files", "doubt"),
    [
        ({"shop.py": STRIPS, "test_shop.py": SUITE.replace("== ' tea'", "== 'tea'") + COMMA}, "corrects a test"),
        ({"shop.py": FIXED, "test_shop.py": SUITE.replace("('7', 7)", "('1,200', 1200)")}, "replaces a test case"),
        ({"shop.py": FIXED, "test_shop.py": SUITE + COMMA, "pytest.ini": "[pytest]\n"}, "configures a check"),
        (
            {"shop.py": FIXED.replace("return name", "return name or 'none'"), "test_shop.py": SUITE + COMMA},
            "changes label, which the proving test does not depend on",
        ),
        ({"shop.py": FIXED, "test_shop.py": SUITE + COMMA, "data.txt": "1\n" * 2000}, "over max_change_lines"),
    ],
    ids=["corrected", "replaced", "config", "unneeded", "large"],
)
def test_a_doubt_sends_a_proven_fix_to_review(world, files, doubt):
    repo = make_repo(world)
    report = answer(world, repo, files)
    assert (report.block["reason"], report.block["proof"]) == ("awaiting-review", "regression-test"), report.notes
    assert any(doubt in each for each in report.block["doubts"])
    assert all(each in report.notes for each in report.block["doubts"])
    assert ((repo.path / "shop.py").read_text(), world.runs) == (SHOP, ["hook"])


def test_a_duplicate_has_the_doubts_too_and_a_merge_resolves_both(world):
    repo = make_repo(world)
    first = answer(world, repo, {"shop.py": FIXED, "test_shop.py": SUITE + COMMA, "pytest.ini": "[pytest]\n"})
    second = repo.file(CRASH)
    world.once()
    assert second.block["doubts"] == first.block["doubts"]
    repo.sh(f"git merge -q {branches(repo)[0]}")
    world.once()
    assert (first.status, second.status) == ("resolved", "resolved")
    assert "doubts" not in first.block


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"pytest.ini": "[pytest]\naddopts = -k 'not test_label'\n"}, "no longer runs a test"),
        ({"shop.py": STRIPS.replace("return name.strip()", "__import__('pytest').skip()")}, "no longer runs a test"),
        ({"test_shop.py": SUITE.replace("def test_label", "def check_label") + COMMA}, "test_label"),
        ({"conftest.py": HOOK}, "no longer runs a test"),
    ],
    ids=["deselected", "skipped from the source", "not collected", "dropped by a hook"],
)
def test_a_test_that_no_longer_runs_refuses_the_change(world, files, says):
    report = answer(world, make_repo(world), {"shop.py": STRIPS, "test_shop.py": SUITE + COMMA} | files)
    assert report.block["reason"] == "not-fixed"
    assert says in report.notes
    assert "Giving up is allowed" in briefs(world)


def test_a_good_fix_of_another_bug_does_not_resolve_the_report(world):
    test = "\n\ndef test_no_label():\n    assert shop.label('') == 'none'\n"
    files = {"shop.py": SHOP.replace("return name", "return name or 'none'"), "test_shop.py": SUITE + test}
    report = answer(world, make_repo(world), files, affected_files=["shop.py"])
    assert report.block["reason"] == "unproven"
    assert "about something else" in report.notes


def test_quieting_a_linter_in_the_reported_file_does_not_resolve_a_crash(world):
    repo = make_repo(world, {"shop.py": f"import os\n{SHOP}"}, "python -m ruff check --no-cache --select F401 shop.py")
    report = answer(world, repo, {"shop.py": SHOP}, affected_files=["shop.py"], category="runtime")
    assert report.block["reason"] == "unproven"


def test_a_better_error_may_be_of_a_new_class(world):
    code = SHOP.replace("    return int", "    if not text.isdigit():\n        raise BadPrice(text)\n    return int")
    test = "import pytest\nfrom shop import BadPrice, price\n\n\ndef test_bad():\n"
    test += "    with pytest.raises(BadPrice):\n        price('1,200')\n"
    files = {"shop.py": f"class BadPrice(Exception):\n    pass\n\n\n{code}", "test_bad.py": test}
    report = answer(world, make_repo(world), files)
    assert report.status == "resolved", report.notes


@pytest.mark.parametrize("check", [PYTEST, "python -m unittest test_cases"])
def test_a_subtest_cannot_break_unseen_inside_a_test_that_fails_already(world, check):
    cases = """import unittest
import shop


class Cases(unittest.TestCase):
    def test_labels(self):
        for name in (' tea', 'jam'):
            with self.subTest(name=name):
                self.assertEqual(shop.label(name), ' tea')
"""
    repo = make_repo(world, {"test_shop.py": "", "test_cases.py": cases}, check)
    report = answer(world, repo, {"shop.py": STRIPS})
    assert "did not have before" in report.notes
    assert "' tea'" in report.notes.partition("did not have before")[2].partition("\n")[0]


def test_a_test_that_is_itself_broken_may_be_mended_for_review(world):
    repo = make_repo(world, {"test_shop.py": SUITE.replace("shop.label", "shop.lable")})
    report = answer(world, repo, {"test_shop.py": SUITE}, "AttributeError: module 'shop' has no attribute 'lable'")
    assert (report.block["reason"], report.block["proof"]) == ("awaiting-review", "reproduced")


@pytest.mark.parametrize("failing", ["== 1", "!= 2"], ids=["old", "new"])
def test_a_flaky_test_proves_nothing_on_either_side(world, failing):
    count = world.root / "count"
    test = f"""def test_is_quick():
    with open({str(count)!r}, 'a') as file:
        file.write('x')
        is_slow = file.tell() {failing}
    assert not is_slow, 'the lookup took too long'
"""
    repo = make_repo(world, {"test_speed.py": test})
    report = answer(world, repo, {"shop.py": FIXED}, "test_is_quick: AssertionError: the lookup took too long")
    assert report.status == "failed"
    assert "is flaky" in report.notes


def test_a_test_that_needs_those_before_it_still_proves_a_fix(world):
    suite = "import shop\n\nSEEN = []\n\n\ndef test_first():\n    SEEN.append('1,200')\n\n\n"
    suite += "def test_second():\n    assert shop.price(SEEN[0]) == 1200\n"
    report = answer(world, make_repo(world, {"test_order.py": suite}), {"shop.py": FIXED})
    assert report.status == "resolved", report.notes
    assert "flaky" not in report.notes


def counting(world):
    """Returns a test that no fix concerns, and that records each of its runs."""
    return f"def test_other():\n    open({str(world.root / 'whole')!r}, 'a').write('x')\n"


def whole_runs(world):
    return len((world.root / "whole").read_text())


def test_the_whole_suite_runs_twice_and_for_the_next_fix_once(world):
    suite = f"{SUITE}\n\n{counting(world)}"
    repo = make_repo(world, {"test_shop.py": suite})
    first = answer(world, repo, {"shop.py": FIXED, "test_shop.py": suite + COMMA})
    assert (first.status, whole_runs(world)) == ("resolved", 2)
    longer = suite.replace("== ' tea'\n", "== ' tea'\n    assert shop.label('') == 'none'\n")
    files = {"shop.py": FIXED.replace("return name", "return name or 'none'"), "test_shop.py": longer + COMMA}
    second = answer(world, repo, files, "label('') is empty, and should be 'none'")
    assert (second.status, whole_runs(world)) == ("resolved", 3)


def test_the_reports_own_command_counts_as_one_of_the_two(world):
    repo = make_repo(world, {"test_shop.py": SUITE + COMMA, "test_other.py": counting(world)})
    report = answer(world, repo, {"shop.py": FIXED}, reproduce=PYTEST.split())
    assert (report.status, whole_runs(world)) == ("resolved", 2)
    assert "The existing check" in report.notes


@pytest.mark.parametrize(("module", "builds"), [("shop", 3), ("built", 6)])
def test_the_build_is_repeated_only_for_tests_that_need_it(world, module, builds):
    repo = world.repo("shop", checks={"build": f"printf x >> {world.root}/whole; cp shop.py built.py", "test": PYTEST})
    suite = SUITE.replace("import shop", f"import {module} as shop")
    repo.commit({"shop.py": SHOP, "test_shop.py": suite, ".gitignore": "*.pyc\nbuilt.py\n"})
    report = answer(world, repo, {"shop.py": FIXED, "test_shop.py": suite + COMMA})
    assert (report.status, whole_runs(world)) == ("resolved", builds)


def test_a_test_that_fails_only_in_the_checkout_keeps_the_report_from_resolving(world):
    local = "import os\n\n\ndef test_settings():\n    assert not os.path.exists('.env')\n"
    repo = make_repo(world, {"test_shop.py": SUITE + COMMA, "test_local.py": local})
    repo.write({".env": "DEBUG=1\n"})
    report = answer(world, repo, {"shop.py": FIXED}, reproduce=PYTEST.split())
    assert report.status == "failed"
    assert "in the live checkout" in report.notes


def test_a_remembered_baseline_that_is_out_of_date_refuses_nothing(world):
    service = world.root / "service"
    service.touch()
    repo = make_repo(world, {"test_service.py": f"def test_is_up():\n    open({str(service)!r})\n"})
    assert answer(world, repo, {}, "the drawer sticks").status == "failed"
    service.unlink()
    report = answer(world, repo, {"shop.py": FIXED, "test_shop.py": SUITE + COMMA})
    assert report.status == "resolved", report.notes
    assert "test_is_up" in report.notes


def test_no_fixer_is_started_when_the_checks_cannot_run(world):
    report = answer(world, make_repo(world, check="python -m absent"), {"shop.py": FIXED})
    assert (report.status, world.runs) == ("failed", [])
    assert "cannot run in the workspace" in report.notes
