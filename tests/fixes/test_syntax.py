"""What the parser finds in each language."""

import pytest

from resolverd.fixes.syntax.definitions import functions_in, words_of_code
from resolverd.fixes.syntax.definitions import tests_in as find_tests
from resolverd.fixes.syntax.inline_tests import has_inline_tests, with_tests_of

CODE = "pub fn add(a: u8) -> u8 {\n    a\n}\n"
TESTS = "\n/// Checks.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() {}\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "names"),
    [
        ("a.py", "# é\ndef f():\n    def g(): pass\nclass A:\n    @property\n    def m(self): pass\n", ["f", "A.m"]),
        ("a.ts", "export const f = (a: T) => 1;\nclass A { m() {} p = () => {} }", ["f", "A.m", "A.p"]),
        ("a.jsx", "function F() { return <a b={() => 1} />; }\nexports.g = function () {};", ["F", "g"]),
        ("a.rs", "fn f() {}\nimpl A { fn m(&self) {} }", ["f", "A.m"]),
        ("a.go", "package a\nfunc f() {}\nfunc (a *A) M() {}\n", ["f", "A.M"]),
        ("A.java", "class A { int m() { return 1; } }", ["A.m"]),
        ("a.rb", "def f\nend\n", []),
    ],
)
def test_outermost_functions_are_found_with_their_offsets(path, text, names):
    found = functions_in(path, text)
    assert [each.qualified_name for each in found] == names
    assert all(text[each.start : each.end] == each.text and each.name in each.text for each in found)


@pytest.mark.parametrize(
    ("path", "before", "test", "after", "name"),
    [
        ("a.py", "@fixture\ndef test_data(): 'é'\n", "@mark.slow\ndef test_a(): pass", "\n", "test_a"),
        ("a.js", "/a/.test('b'); describe('s', () => { ", "it.each([1])('it\\'s', () => {})", " })", "it's"),
        ("a.rs", "fn helper() {}\n", "#[tokio::test]\n#[ignore]\nasync fn a() {}", "", "a"),
        ("a.go", "package a\nfunc TestMain(m *M) {}\n", "func TestA(t *T) {}", "\n", "TestA"),
        ("A.java", "class A { void helper() {} ", "@Test void a() {}", " }", "a"),
    ],
)
def test_a_test_is_found_with_its_decorators(path, before, test, after, name):
    assert [(each.name, each.text) for each in find_tests(path, before + test + after)] == [(name, test)]


@pytest.mark.parametrize(
    ("path", "one", "other", "alike"),
    [
        ("a.py", "def f(a):\n  return 'x'", 'def f(a: int,) -> str:\n    """Doc."""\n    return "x"  # why', True),
        ("a.py", "if a:\n  b()\n  c()", "if a:\n  b()\nc()", False),
        ("a.py", "a = (1,)", "a = (1)", False),
        ("a.py", "a = 'x y'", "a = 'x  y'", False),
        ("a.ts", "const f = (a) => a.b", "type T = 1;\nconst f = (a: T): U => a!.b as U; // why", True),
        ("a.rs", "let a: u8 = 1;", "let a: u16 = 1;", False),
        ("a.rb", "a  b", "a\nb", True),
    ],
)
def test_texts_that_behave_alike_have_the_same_words(path, one, other, alike):
    assert (words_of_code(path, one) == words_of_code(path, other)) == alike


@pytest.mark.parametrize("path", ["a.py", "a.ts", "a.rs", "a.go", "A.java"])
@pytest.mark.parametrize("text", ["", "def (]{ \0 \udc80 it(", "a = " + "[" * 2000 + "1" + "]" * 2000], ids=len)
def test_broken_or_deeply_nested_text_is_read(path, text):
    assert functions_in(path, text) == find_tests(path, text) == []
    assert words_of_code(path, text).count("[") == text.count("[")


def test_inline_tests_are_replaced_added_and_removed():
    fixed, more = CODE.replace("    a", "    a + 1"), TESTS.replace("one", "two")
    assert has_inline_tests("a.rs", CODE + TESTS)
    assert not has_inline_tests("a.rs", CODE + '// #[cfg(test)]\nconst A: &str = "#[test]";')
    assert with_tests_of("a.rs", CODE + TESTS, CODE + TESTS) == CODE + TESTS
    assert with_tests_of("a.rs", CODE + TESTS, fixed + more) == CODE + more
    assert with_tests_of("a.rs", CODE, fixed + TESTS) == CODE + TESTS
    assert with_tests_of("a.rs", fixed + TESTS, CODE).strip() == fixed.strip()
    assert with_tests_of("a.py", "a = 1", "b = 2") == "a = 1"


def test_an_inline_test_stays_in_its_module():
    merged = with_tests_of("a.rs", "mod m { fn f() {} }", "mod m { #[test] fn a() {} #[test] fn b() {} }")
    assert [each.qualified_name for each in find_tests("a.rs", merged)] == ["m.a", "m.b"]
