"""Reports as reporters spell them, and the pure decisions about them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolverd.errors import ResolverdError
from resolverd.reports import markdown, policy
from resolverd.reports.report import dump_report, make_report, parse_report
from resolverd.util import jsonfile

REPORT = '{\n  "error_id": "1",\n  "severity": "high",\n  "error_message": "café // “x”"\n}\n'


def read(data, name="r.json"):
    return parse_report(data, name, name)


@pytest.mark.parametrize(
    "data",
    [
        *(REPORT.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32", "cp1252")),
        f"\ufeff{REPORT}".encode("utf-16-be"),
        REPORT.replace("\n", "\r\n").encode(),
        REPORT.replace('"\n}', '",\n}').encode(),
        REPORT.encode() + b"\x1a",
        f"```json\n{REPORT}```".encode(),
    ],
)
def test_a_report_reads_the_same_however_it_was_saved(data):
    assert read(data) == read(REPORT.encode())


@pytest.mark.parametrize(
    "text",
    [
        r"C:\new\temp\app.py",
        r"\\server\share\new",
        r"no match for \bfoo\b\s+\d\\n",
        r"C:\users\u1234\/",
        "C:\\temp\\",
        "a\n\tC:\\src\\\\x",
    ],
)
def test_text_that_was_pasted_in_unescaped_is_written_back_as_it_was(text):
    report = read(f'{{"error_message": "{text}", "url": "http://x"}}'.encode())
    assert json.loads(dump_report(report.fields)) == {"error_message": text, "url": "http://x"}


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (r"C:\new\table.py", r"C:\new\table.py"),
        (r"src\new\table.py", r"src\new\table.py"),
        (r"\\nas\temp", r"\\nas\temp"),
        (r"\bword\b", r"\bword\b"),
        (r"C:\\new\\table.py", r"C:\new\table.py"),
        (r"Traceback:\n\tin \"app.py\"\ncaf\u00e9", 'Traceback:\n\tin "app.py"\ncafé'),
        (r"open \"D:\data\new\"", r'open "D:\data\new"'),
    ],
)
def test_beside_an_unescaped_string_only_paths_and_regexes_are_taken_as_unescaped(written, meant):
    assert read(rf'{{"error_message": "C:\app", "stack_trace": "{written}"}}'.encode()).trace == meant


def test_comments_and_the_values_of_a_repeated_key_are_written_back():
    data = b'{"error_message": "x", // Ask Ana.\n "resolution_notes": "Mine.", "resolution_notes": ""}'
    written = dump_report(read(data).fields)
    assert json.loads(written)["//"] == [{"resolution_notes": "Mine."}, "// Ask Ana."]
    assert dump_report(read(written).fields) == written


def test_loose_fields_are_read_as_meant():
    loose = {"error_message": ["a", "b"], "category": "?", "severity": None, "affected_files": "a.py", "error_id": 7}
    report = read(json.dumps(loose | {"resolution_status": " In Progress", "agent_context": "x"}).encode())
    assert (report.message, report.category, report.severity, report.error_id) == ("a\nb", "runtime", "medium", "7")
    assert (report.status, report.affected_files, report.command) == ("in_progress", ["a.py"], "")


def test_a_report_keeps_its_identity_under_its_free_name_only():
    report = read(REPORT.encode())
    assert read(REPORT.encode(), report.free_name).digest == report.digest != read(REPORT.encode(), "s.json").digest


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
)


@given(values, st.sampled_from(["", "  "]))
def test_any_json_survives_a_rewrite(value, indent):
    assert json.loads(jsonfile.dump(jsonfile.load(json.dumps([value]).encode(), "x"), indent)) == [value]


@given(st.dictionaries(st.sampled_from(["error_message", "timestamp", "resolver", "severity", "reproduce"]), values))
def test_any_value_in_any_field_is_read_or_refused_with_a_cause(fields):
    try:
        report = read(json.dumps(fields).encode())
    except ResolverdError as refusal:
        assert str(refusal).startswith("r.json: ")
    else:
        assert report.message
        assert isinstance(report.reproduce, list)
        assert isinstance(report.reason, str)


@given(st.text(), st.text(alphabet="`\n ab<!->"))
def test_rendering_a_markdown_copy_again_changes_nothing(theirs, notes):
    report = make_report({"error_message": "x", "resolution_status": "failed", "resolution_notes": notes}, "r.json")
    page = markdown.render(f"# Title\n{theirs.replace(chr(13), '')}", report)
    assert markdown.render(page, report) == page


def test_notes_cannot_leave_their_code_block():
    assert markdown.fenced("```\n# Heading").startswith("````text\n")


def test_pauses_double_and_end_before_the_reporter_gives_up():
    times = [0]
    while following := policy.retry_time(0, times[-1]):
        times.append(following)
    assert times[:5] == [0, 1, 2, 4, 8]
    assert 200 < times[-1] < policy.REPORTER_SECONDS
