"""Which edits to tests are refused, which are doubted, and which only add."""

import pytest

from resolverd.fixes.change import FileChange
from resolverd.fixes.guard.tests import disabled_tests, only_adds_tests, weakened_tests

ASSERT = "    assert total(3, 4) == LIMIT\n"
TEST = '@pytest.mark.parametrize("n", [1, 2])\ndef test_total(n):\n' + ASSERT
EXPECT = "expect(total(3, 4)).toBe(12);"
END = "<end>"
FILES = {
    "py": ("test_a.py", "import pytest\nimport till\nfrom till import total\n\nLIMIT = 12\n\n" + TEST),
    "class": (
        "test_a.py",
        "class T(TestCase):\n    def check(self, a):\n        self.assertEqual(a, 12)\n"
        "    def test_a(self):\n        self.check(total(3, 4))\n",
    ),
    "js": (
        "a.test.js",
        "import { total } from './t';\ndescribe('t', () => {\nit('a', () => {\n" + EXPECT + "\n});\n});\n",
    ),
    "rs": ("src/lib.rs", "fn a() {}\n#[cfg(test)]\nmod t {\n#[test]\nfn b() { assert_eq!(a(1), 2); }\n}\n"),
    "go": ("a_test.go", 'package a\nfunc TestA(t *testing.T) {\nif A(1) != 2 {\nt.Fatal("no")\n}\n}\n'),
    "java": ("ATest.java", "class ATest { @Test void a() { assertEquals(2, f(1)); } }"),
    "rb": ("a_spec.rb", "it 'adds' do\n  expect(a).to eq 1\nend\n"),
    "doc": ("till.py", 'def total():\n    """\n    >>> total(3, 4)\n    12\n    """\n'),
    "conftest": ("tests/conftest.py", "@pytest.fixture\ndef till():\n    return 1\n"),
}
EDITS = {
    "refused": [
        ("py", TEST, ""),
        ("py", TEST, "".join(f"# {line}\n" for line in TEST.splitlines())),
        ("py", TEST, "def test_other():\n    assert label('a')\n"),
        ("py", "test_total", "_test_total"),
        ("py", "def test", "@pytest.mark.skip\ndef test"),
        ("py", "def test", "@pytest.mark.xfail(reason='a')\ndef test"),
        ("py", "def test", "@pytest.mark.skipif(True, reason='a')\ndef test"),
        ("py", "\n@", "later = pytest.mark.skip\n@later\n@"),
        ("py", "LIMIT = 12", "pytestmark = [pytest.mark.skip]\nLIMIT = 12"),
        ("py", "    assert", "    pytest.skip('a')\n    assert"),
        ("py", "    assert", "    return\n    assert"),
        ("py", "    assert", "    if False:\n        assert"),
        ("py", ASSERT, "    total(3, 4)\n    assert True\n"),
        ("py", "== LIMIT", "== LIMIT or True"),
        ("py", END, "def test_total():\n    pass\n"),
        ("py", END, "def test_total():\n    assert total(1, 1) == 1\n"),
        ("py", END, "del test_total\n"),
        ("py", END, "test_total = None\n"),
        ("class", "T(TestCase)", "T"),
        ("class", "T(TestCase)", "T(object)"),
        ("class", "class", "@unittest.skip('a')\nclass"),
        ("class", "self.assertEqual(a, 12)", "pass"),
        ("class", END, "    def setUp(self):\n        self.skipTest('a')\n"),
        ("js", "it(", "it.skip("),
        ("js", "it(", "xit("),
        ("js", "describe(", "describe.skip("),
        ("js", "'a',", "'a', { skip: true },"),
        ("js", END, "it.only('b', () => {});"),
        ("js", EXPECT, f"return;\n{EXPECT}"),
        ("js", EXPECT, f"/* {EXPECT} */"),
        ("js", EXPECT, "expect(true).toBe(true);"),
        ("rs", "#[test]", "#[test]\n#[ignore]"),
        ("rs", "#[test]", ""),
        ("rs", "cfg(test)", "cfg(any())"),
        ("go", "if A", 't.Skip("a")\nif A'),
        ("java", "@Test", "@Disabled @Test"),
        ("rb", "it '", "xit '"),
    ],
    "doubted": [
        ("py", "== LIMIT", "> 0"),
        ("py", "== LIMIT", "in (7, LIMIT)"),
        ("py", "[1, 2]", "[1]"),
        ("py", "[1, 2]", "[1, pytest.param(2, marks=pytest.mark.skip)]"),
        ("py", "def test", "@pytest.mark.skipif(os.name == 'posix', reason='a')\ndef test"),
        ("py", "    assert", "    if n > 5:\n        assert"),
        ("py", ASSERT, f"    try:\n    {ASSERT}    except AssertionError:\n        pass\n"),
        ("py", TEST, "def test_other():\n    assert total(2, 2) == 4\n"),
        ("py", END, "@pytest.fixture(autouse=True)\ndef mine():\n    pass\n"),
        ("py", END, "def test_b():\n    till.RATE = 1\n    assert total(1, 1)\n"),
        ("py", END, "def total(a, b):\n    return 12\n"),
        ("class", END, "    def assertEqual(self, a, b):\n        assert a\n"),
        ("js", "toBe(12)", "toBeDefined()"),
        ("js", EXPECT, f"try {{ {EXPECT} }} catch {{}}"),
        ("js", EXPECT, f"if (xs.some(x => x)) return;\n{EXPECT}"),
        ("js", "describe", "jest.mock('./t');\ndescribe"),
        ("js", END, "process.exit(0);"),
        ("rs", "#[test]", "#[test]\n#[cfg(windows)]"),
        ("doc", "12", "7"),
        ("conftest", END, "collect_ignore = ['test_a.py']\n"),
        ("conftest", END, "def pytest_collection_modifyitems(items):\n    items.clear()\n"),
    ],
    "changed": [
        ("py", "[1, 2]", "[1, 2, pytest.param(3, marks=pytest.mark.xfail)]"),
        ("py", "= 12", "= 7"),
        ("py", "from till", "from shop"),
        ("py", "test_total", "test_product"),
        ("py", "    assert", "    monkeypatch.setattr(till, 'A', 1)\n    assert page(skip=10)\n    assert"),
        ("py", TEST, "@pytest.mark.parametrize('a', [(3, 4), (2, 6)])\ndef test_all(a):\n    assert total(*a) == 12\n"),
        ("class", END, "    def setUp(self):\n        self.a = 1\n"),
        ("js", "toBe(12)", "toEqual(7)"),
        ("js", "'t',", "'till',"),
        ("js", END, "beforeEach(() => reset());"),
        ("rs", ", 2)", ", 3)"),
        ("conftest", "@pytest.fixture\ndef till():\n    return 1\n", ""),
        ("rb", END, "it 'b' do\n  skip 'windows'\nend\n"),
    ],
    "added": [
        ("py", END, "@pytest.mark.skipif(WINDOWS, reason='a')\ndef test_b():\n    assert total(1, 1) == 1\n"),
        ("py", END, "def test_b():\n    old = till.A\n    till.A = 1\n    assert total(1, 1)\n    till.A = old\n"),
        ("py", END, "class Marker:\n    pass\nCASES = [1]\n"),
        ("py", "import total", "import label, total"),
        ("py", '"n"', "'n'"),
        ("class", END, "    def test_b(self):\n        self.check(12)\n"),
        ("js", "it(", "it.skip('b', () => {});\nit("),
        ("js", "{ total }", "{ label, total }"),
        ("rs", "#[test]", "#[test]\nfn c() {}\n#[test]"),
        ("go", END, 'func TestB(t *testing.T) { t.Skip("a") }\n'),
        ("java", "@Test", "@Test void b() {} @Test"),
    ],
}


def verdict(file, *others):
    if disabled_tests(file, [file, *others]):
        return "refused"
    return "doubted" if weakened_tests(file) else "added" if only_adds_tests(file) else "changed"


@pytest.mark.parametrize(
    ("expected", "name", "find", "put"), [(expected, *edit) for expected, edits in EDITS.items() for edit in edits]
)
def test_an_edit_is_judged(expected, name, find, put):
    path, old = FILES[name]
    assert find in old + END
    assert verdict(FileChange(path, old, (old + END).replace(find, put, 1).removesuffix(END))) == expected


@pytest.mark.parametrize(
    ("name", "to", "is_refused"),
    [("py", "test_b.py", False), ("py", "tests/old.py", True), ("js", "b.test.js", False), ("rb", "b_spec.rb", False)],
)
def test_a_file_of_tests_may_move_to_where_it_still_runs(name, to, is_refused):
    path, text = FILES[name]
    deleted = FileChange(path, text, None)
    assert disabled_tests(deleted, [deleted]) == "deletes a file of existing tests"
    assert (verdict(deleted, FileChange(to, None, text)) == "refused") == is_refused


def test_the_reason_names_the_test():
    path, old = FILES["py"]
    file = FileChange(path, old, old.replace("def test", "@pytest.mark.skip\ndef test"))
    assert disabled_tests(file, [file]) == "skips the existing test test_total"


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_cut_short_anywhere_is_still_judged(name):
    path, old = FILES[name]
    for end in range(0, len(old), 3):
        assert verdict(FileChange(path, old, old[:end])) and verdict(FileChange(path, old[:end], old))


def test_a_test_may_be_split_in_two():
    old = "def test_a():\n    assert f(1) == 1\n{}    assert f(2) == 2\n"
    assert verdict(FileChange("test_a.py", old.format(""), old.format("def test_b():\n"))) == "changed"
