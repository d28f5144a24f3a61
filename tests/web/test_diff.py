"""Reading git's diffs for the page."""

import pytest

from resolverd.web.diff import read_diff


def diff_of(repo, before, after):
    repo.commit(before)
    repo.commit(after)
    return repo.sh("git diff-tree -p --no-renames HEAD~ HEAD")


@pytest.mark.parametrize("name", ["héllo.py", "a b/c b/d.py", 'say "hi"\\.py', "tab\t.py", "b/日本語"])
def test_a_name_is_as_on_disk(app, name):
    assert [each.name for each in read_diff(diff_of(app, {}, {name: "x\n"})).files] == [name]


def test_lines_that_look_like_headers_or_cannot_be_seen_are_shown(app):
    before = {"f": "-- a/b\n-- /dev/null\nsame\fline\n"}
    after = {"f": "++ b/c\ndiff --git a/x b/x\nsame\fline\na\u202eb", "image": b"\0\1"}
    diff = read_diff(diff_of(app, before, after))
    assert [(line.kind, line.text) for line in diff.files[0].lines[1:]] == [
        ("removed", "--- a/b"),
        ("removed", "--- /dev/null"),
        ("added", "+++ b/c"),
        ("added", "+diff --git a/x b/x"),
        ("", " same⟨U+000C⟩line"),
        ("added", "+a⟨U+202E⟩b"),
        ("hunk", "\\ No newline at end of file"),
    ]
    assert diff.files[1].remarks == ["new file mode 100644", "binary, not shown"]
    assert not diff.is_cut


def test_a_diff_that_was_stored_in_part_is_known_to_be_cut(app):
    text = diff_of(app, {}, {"é": "one\ntwo\nthree\n"})
    ends = [end for end in range(1, len(text)) if text[end - 1] != "\n" or end > text.index("@@")]
    assert all(read_diff(text[:end]).is_cut for end in ends)
