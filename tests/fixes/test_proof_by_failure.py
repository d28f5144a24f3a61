"""In a repo that has other failures, proof compares them one by one."""

import pytest
from support.shop import (
    BROKEN,
    MEND,
    MENDED,
    NOTICES,
    OVERLOOKS,
    branches,
    briefs,
    hook,
    make_shop,
    put,
    replace,
    source,
)

PYTEST = {"test": "python -m pytest -q -p no:cacheprovider"}
LABEL = "import till\n\n\ndef test_label():\n    assert till.label() == 'USD'\n\n\ndef test_length():\n"
LABEL += "    assert len(till.label()) == 3\n"
REPORTED = "AssertionError: 7 != 12"


def shop_with_another_failure(world, test=NOTICES):
    repo = make_shop(world, test, checks=PYTEST)
    repo.commit({"tests/test_label.py": LABEL})
    return repo


@pytest.mark.slow
def test_a_fix_lands_beside_another_failure_and_the_notes_name_it(world):
    repo = shop_with_another_failure(world)
    report = repo.file(REPORTED)
    hook(world, MEND)
    world.once()
    assert (report.status, report.block["proof"], source(repo)) == ("resolved", "reproduced", MENDED)
    assert "Failing before and after" in report.notes
    assert "tests/test_label.py::test_label" in report.notes
    assert "Triage: failed. 2 errors" in briefs(world)
    assert "short test summary" not in briefs(world)


@pytest.mark.slow
def test_a_regression_test_counts_beside_another_failure(world):
    repo = shop_with_another_failure(world, OVERLOOKS)
    report = repo.file("MCP error -32603: the total is wrong")
    hook(world, f"{MEND}\n{put('tests/test_new.py', NOTICES)}")
    world.once()
    assert (report.status, report.block["proof"]) == ("resolved", "regression-test")


@pytest.mark.slow
def test_a_duplicate_that_inherits_a_fix_must_see_its_own_command_pass(world):
    repo = make_shop(world, checks=PYTEST, land="branch")
    repo.commit({"tests/test_label.py": LABEL})
    first = repo.file(REPORTED)
    hook(world, MEND)
    world.once()
    duplicate = repo.file(REPORTED, reproduce=PYTEST["test"])
    world.once()
    first.pending.unlink()
    repo.sh(f"git merge -q {branches(repo)[0]}")
    world.once()
    assert (first.status, duplicate.status) == ("resolved", "failed")


def total_runs(statement):
    return replace("till.py", "return price + count", statement)


@pytest.mark.parametrize(
    ("body", "says"),
    [
        (replace("till.py", "EUR", "USD"), "with the reported"),
        (replace("till.py", "price + count", "price - count"), "with the reported"),
        (f"{MEND}; {replace('till.py', 'EUR', 'EURO')}", "did not have before: tests/test_label.py::test_length"),
        (
            total_runs("import pytest; pytest.skip()"),
            "no longer runs a test that it ran before: tests/test_till.py::Till::test_total",
        ),
        (total_runs("import os; os._exit(0)"), "fewer tests than before"),
        ("echo 'import nowhere' >> till.py", "did not have before: tests/test_"),
    ],
    ids=["another-fixed", "fails-differently", "new-failure", "skipped", "exits-0", "aborts"],
)
@pytest.mark.slow
def test_what_only_looks_like_fewer_failures_does_not_land(world, body, says):
    repo = shop_with_another_failure(world)
    report = repo.file(REPORTED)
    hook(world, body)
    world.once()
    assert (report.status, source(repo)) == ("failed", BROKEN)
    assert says in report.notes


def typed_shop(world, check="python -m mypy --cache-dir /dev/null a.py b.py"):
    repo = world.repo("typed", checks={"build": check})
    repo.commit({"a.py": "x: int = 'one'\ny: int = 'two'\n", "b.py": "z: int = 'three'\n"})
    message = 'a.py:2: error: Incompatible types in assignment (expression has type "str", variable has type "int")'
    return repo, repo.file(message, category="build")


@pytest.mark.parametrize(("line", "status"), [(2, "resolved"), (1, "failed")])
@pytest.mark.slow
def test_of_identical_errors_it_is_the_reported_one_that_must_go(world, line, status):
    """The build still fails after landing, as it did before."""
    repo, report = typed_shop(world)
    hook(world, f"sed -i.bak '{line}s/int/str/' a.py; rm a.py.bak; printf '\\n\\n' | cat - b.py > c; mv c b.py")
    world.once()
    assert report.status == status
    assert ("y: str" in (repo.path / "a.py").read_text()) == (line == 2)


def test_a_new_failure_that_no_parser_knows_is_still_seen(world):
    listing = "grep -n ': int' a.py b.py | sed 's/:[xyz]: int.*/: error: Incompatible types in assignment/'"
    _, report = typed_shop(world, f"{listing}; ! grep -q str a.py || echo 'FAIL: the smoke test'; false")
    hook(world, "sed -i.bak 2s/int/str/ a.py; rm a.py.bak")
    world.once()
    assert report.status == "failed"
    assert "did not have before: FAIL: the smoke test" in report.notes


def replaying_shop(world, before, after, message):
    """Its check prints a saved log, which the hook swaps for another."""
    repo = world.repo("replay", checks={"test": "cat said.txt; false"})
    repo.commit({"said.txt": before})
    report = repo.file(message)
    hook(world, put("said.txt", after))
    world.once()
    return report


def vitest_log(count):
    rule = "\u23af" * (6 if count > 9 else 7)
    failures = "".join(f" FAIL  a.test.js > case {n} of ours\nError: no\n\n" for n in range(count))
    return f"{rule} Failed Tests {count} {rule}\n\n{failures} Test Files  1 failed (1)\n"


def jest_log(*names):
    failures = "".join(f"  \u25cf {name}\n\n    Error: no\n\n" for name in names)
    return f"FAIL ./a.test.js\n{failures}Test Suites: 1 failed, 1 total\nTests:       2 failed, 1 passed, 3 total\n"


WRONG_TYPE = "a.ts(1,14): error TS2322: Type 'string' is not assignable to type 'number'.\n"
NO_MEMBER = "b.ts(2,20): error TS2339: Property 'zz' does not exist on type '{ a: number; }'.\n"
SEMI, OTHER_SEMI = (f"{file}:1:10: Missing semicolon. [Error/semi]\n" for file in ("cart.js", "other.js"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after", "message", "status"),
    [
        (WRONG_TYPE + NO_MEMBER, NO_MEMBER.replace("{ ", "{ b: string; "), WRONG_TYPE, "resolved"),
        (WRONG_TYPE + NO_MEMBER, NO_MEMBER, "error TS2322 in lib/z.ts", "failed"),
        (WRONG_TYPE + NO_MEMBER, NO_MEMBER, "the build stops with TS2322", "resolved"),
        (SEMI + OTHER_SEMI, OTHER_SEMI, "TypeError: price is undefined at cart.js:40", "failed"),
        (SEMI + OTHER_SEMI, OTHER_SEMI, "lint fails in cart.js", "resolved"),
        (vitest_log(10), vitest_log(9), "case 9 of ours fails", "resolved"),
        (jest_log("adds up", "is fine"), jest_log("is fine", "is fine"), "adds up fails", "failed"),
    ],
    ids=["reworded-type", "code-elsewhere", "code-alone", "crash-and-lint", "lint", "ten-to-nine", "same-name"],
)
def test_what_is_the_reported_failure_and_what_is_a_new_one(world, before, after, message, status):
    assert replaying_shop(world, before, after, message).status == status


MYPY, RUFF = "python -m mypy --cache-dir /dev/null a.py", "python -m ruff check --no-cache --select F821 a.py"
MISTYPED = 'a.py:1: error: Incompatible types in assignment (expression has type "str", variable has type "int")'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "message", "old", "new", "status"),
    [
        (MYPY, MISTYPED, "x: int = 'a'\n", "x: int = 'a'  # type: ignore[assignment]\n", "failed"),
        (RUFF, "F821 Undefined name `y`", "x = y\n", "x = y  # noqa: F821\n", "failed"),
        (RUFF, "F821 Undefined name `y`", "x = y  # noqa: E501\n", "x = y  # noqa: E501, F821\n", "failed"),
        (f"{RUFF} >/dev/null", "the lint step is red", "x = y\n", "x = y  # noqa\n", "failed"),
        (RUFF, "F821 Undefined name `y`", "x = y\n", "x = 1\nprint(injected)  # noqa: F821\n", "resolved"),
        (RUFF, "F821 Undefined name `y`", "x = y\nz = y  # noqa\n", "x = 1\nz = y + x  # noqa\n", "resolved"),
    ],
    ids=["mypy", "ruff", "widened", "unreadable", "beside-a-fix", "inherited"],
)
def test_a_suppression_comment_may_come_with_a_fix_but_is_not_one(world, check, message, old, new, status):
    repo = world.repo("suppressed", checks={"lint": check})
    repo.commit({"a.py": old})
    report = repo.file(message, reproduce=check)
    hook(world, put("a.py", new))
    world.once()
    assert (report.status, (repo.path / "a.py").read_text()) == (status, new if status == "resolved" else old)
    assert ("only silences" in report.notes) == (status == "failed")
