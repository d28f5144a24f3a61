"""Whether a failing test is about the report."""

import pytest

from resolverd.fixes.change import FileChange
from resolverd.fixes.proof.matching import shows_the_fault, wants_a_new_name
from resolverd.fixes.proof.tie import Tie, TieFacts, names_in, tie_between
from resolverd.reports.report import make_report

CRASH = "ValueError: invalid literal for int() with base 10: '1,200'"
NO_NAME = "AttributeError: 'NoneType' object has no attribute 'name'"
WRONG = "AssertionError: they differ"
PRICE, LABEL = "assert shop.price('1,200') == 1200", "assert shop.label('tea') == 'Tea'"


def tie(message, error, source, trace="", **fields):
    report = make_report({"error_message": message, **fields}, "r.json")
    facts = TieFacts(
        errors=[error],
        trace=trace,
        test_source=source,
        edited_functions=["label" if "label" in source else "price"],
        edited_paths=["shop.py"],
        defined={"price", "label"} & {name.lower() for name in names_in(report)},
    )
    return tie_between(report, facts)


@pytest.mark.parametrize(
    ("message", "error", "source", "expected"),
    [
        pytest.param(CRASH, CRASH, PRICE, Tie.FIRM, id="the same error"),
        pytest.param(CRASH, CRASH.replace("1,200", "3,5"), "price(x)", Tie.FIRM, id="with another value"),
        pytest.param(CRASH, CRASH.replace("1,200", "5 USD"), "price(x)", Tie.WEAK, id="with an unlike value"),
        pytest.param(f"MCP error -32603: {CRASH}", CRASH, PRICE, Tie.FIRM, id="wrapped by the reporter"),
        pytest.param(CRASH, f"AssertionError: 1 == 0, <Result {CRASH}>", "run()", Tie.FIRM, id="wrapped by the test"),
        pytest.param(CRASH, WRONG, PRICE, Tie.WEAK, id="its value, but not its error"),
        pytest.param(CRASH, WRONG, LABEL, Tie.NONE, id="another bug"),
        pytest.param(CRASH, "ValueError: the label is empty", LABEL, Tie.NONE, id="only the same type"),
        pytest.param(NO_NAME, NO_NAME.replace("'name'", "'size'"), LABEL, Tie.NONE, id="another attribute"),
        pytest.param("KeyError: 'vat'", "KeyError: 'tea'", LABEL, Tie.NONE, id="another key"),
        pytest.param("KeyError: 'vat'", "KeyError: 'vat'", LABEL, Tie.FIRM, id="the same key"),
        pytest.param("panicked at a.rs:4:2:\nout of range", "out of range", "f()", Tie.FIRM, id="a panic"),
        pytest.param("AssertionError: 7 != 12", "AssertionError: 7 != 12", "f()", Tie.FIRM, id="the same assertion"),
        pytest.param("AssertionError: 7 != 12", "AssertionError: 7 != 9", LABEL, Tie.WEAK, id="another assertion"),
        pytest.param("price('1,200') returns 1", WRONG, PRICE, Tie.FIRM, id="the same call"),
        pytest.param("price('1,200') returns 1", WRONG, "price('2,500')", Tie.FIRM, id="a like value"),
        pytest.param("price('x') returns 1", WRONG, "price('a')", Tie.FIRM, id="another word"),
        pytest.param("price('1,200') returns 1", WRONG, "price(' 5')", Tie.WEAK, id="another bug of that function"),
        pytest.param("price('1,200') returns 1", WRONG, LABEL, Tie.NONE, id="another function"),
        pytest.param("Prices with a thousands separator are cut", WRONG, PRICE, Tie.FIRM, id="a name in plain words"),
        pytest.param("Prices with a thousands separator are cut", WRONG, LABEL, Tie.WEAK, id="and another's test"),
        pytest.param("The shop drops the cents of an amount", WRONG, LABEL, Tie.WEAK, id="only the module"),
        pytest.param("MCP error -32603: the sum is wrong", WRONG, PRICE, Tie.FIRM, id="nothing to go by"),
    ],
)
def test_what_ties_a_test_to_the_report(message, error, source, expected):
    assert tie(message, error, source) is expected


@pytest.mark.parametrize(("file", "expected"), [("dist/shop.js", Tie.FIRM), ("till.py", Tie.WEAK)])
def test_a_report_with_no_names_is_tied_by_its_files(file, expected):
    assert tie("The cents of an amount are dropped", WRONG, PRICE, affected_files=[file]) is expected


@pytest.mark.parametrize(("function", "expected"), [("price", Tie.FIRM), ("label", Tie.NONE)])
def test_an_error_with_another_value_must_come_from_the_reported_place(function, expected):
    frame = 'File "shop.py", line 2, in {}'.format
    error = CRASH.replace("1,200", "a,b")
    assert tie(CRASH, error, f"{function}(x)", frame(function), stack_trace=frame("price")) is expected


@pytest.mark.parametrize(("function", "expected"), [("price", Tie.FIRM), ("label", Tie.WEAK)])
def test_an_error_with_no_value_must_come_from_the_reported_place_too(function, expected):
    error, frame = "ZeroDivisionError: division by zero", 'File "shop.py", line 2, in {}'.format
    assert tie(error, error, f"{function}(x)", frame(function), stack_trace=frame("price")) is expected
    assert tie(f"price([]) raises {error}", error, f"{function}(x)", frame(function)) is expected


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("AttributeError: module 'till' has no attribute 'product'", True),
        ("TypeError: till.product is not a function", True),
        ("TypeError: total() got an unexpected keyword argument 'count'", True),
        (NO_NAME, False),
        ("IndexError: list index out of range", False),
    ],
)
def test_only_a_name_that_the_change_adds_is_a_new_name(error, expected):
    old = "def total(item, count):\n    return item.name\n"
    assert wants_a_new_name(error, [FileChange("till.py", old, f"{old}product = total\n")]) == expected


def test_source_that_a_traceback_echoes_is_not_an_error():
    error = "TypeError: cannot measure this box"
    output = f"        except AttributeError:\n>           raise TypeError(MESSAGE)\nE           {error}\n"
    assert shows_the_fault(make_report({"error_message": error}, "r.json"), output, "")
