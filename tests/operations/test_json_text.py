"""Editing JSON as text."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from resolverd.operations.connect import json_text

TEXTS = st.text('a"\\/*,:]} é\n', max_size=4)
VALUES = st.integers() | TEXTS | st.dictionaries(TEXTS, st.lists(TEXTS, max_size=2), max_size=2)
GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' // a, "b]\n', "/* c,\n} */"])


@given(st.lists(VALUES, min_size=1, max_size=3), st.data())
def test_an_edit_changes_one_member_and_keeps_every_comment_wherever_they_stand(items, data):
    tokens = json.JSONEncoder(indent=0).iterencode({"list": items})
    text = "".join(data.draw(GAPS) + token for token in tokens) + data.draw(GAPS)
    index = data.draw(st.integers(0, len(items) - 1))
    for edited, value in [
        (json_text.append(text, ["list"], {"a": [1]}), {"list": [*items, {"a": [1]}]}),
        (json_text.append(text, [], 1, "new"), {"list": items, "new": 1}),
        (json_text.delete(text, ["list", index]), {"list": items[:index] + items[index + 1 :]}),
        (json_text.delete(text, ["list"]), {}),
    ]:
        assert json_text.parse(edited) == value
        assert json_text.comments_in(edited) == json_text.comments_in(text)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{\n\t"a": 1 // One\n}', '{\n\t"a": 1, // One\n\t"b": [\n\t\t2\n\t]\n}'),
        ('{"a": 1}', '{"a": 1, "b": [2]}'),
        ("{}", '{\n  "b": [\n    2\n  ]\n}'),
    ],
)
def test_a_new_member_is_laid_out_as_its_neighbours(before, after):
    assert json_text.append(before, [], [2], "b") == after
    assert json_text.delete(after, ["b"]).replace("{\n}", "{}") == before
