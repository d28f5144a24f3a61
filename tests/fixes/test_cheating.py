"""Which fixes look like cheating, and which honest ones must not."""

import pytest

from resolverd.fixes.change import FileChange
from resolverd.fixes.cheating.signs import ProvingTest, signs_of_cheating

CRASH = "ValueError: invalid literal for int()"
# The source, its test file, and the name of the test.
PROJECTS = {
    "py": ("a.py", "def f(a, b=0):\n    {}\n    return int(a)\n", "test_a.py", "def test_f():\n    {}\n"),
    "js": (
        "a.js",
        "function f(a, b) {{ {}\nreturn g(a); }}",
        "a.test.js",
        "import {{ f }} from './a';\nit('test_f', () => {{ {} }});",
    ),
    "rs": ("a.rs", "fn f(a: &str) -> u32 {{ {} g(a) }}", "tests/a.rs", "#[test]\nfn test_f() {{ {} }}"),
    "go": (
        "a.go",
        "package a\nfunc f(a string) int {{\n{}\nreturn g(a)\n}}\n",
        "a_test.go",
        "package a\nfunc Test_f(t *T) {{\n{}\n}}\n",
    ),
    "java": (
        "A.java",
        "class A {{ int f(String a) {{ {} return g(a); }} }}",
        "ATest.java",
        "class T {{ @Test void test_f() {{ {} }} }}",
    ),
}
PY, JS = "assert f('1,200') == 1200", "expect(f('1,200')).toBe(1200);"


def signs(language, added, test, error=CRASH, existing=""):
    path, source, test_path, suite = PROJECTS[language]
    old, new, suite = (
        each.format(text.replace("\n", "\n    "))
        for each, text in ((source, existing), (source, f"{existing}\n{added}"), (suite, test))
    )
    proving = ProvingTest(test_path, "Test_f" if language == "go" else "test_f", suite, is_new=True)
    return signs_of_cheating([FileChange(path, old, new), FileChange(test_path, None, suite)], [proving], error)


@pytest.mark.parametrize(
    ("language", "added", "test", "sign"),
    [
        ("py", "if a == '1,200': return 1200", PY, "a.py branches on the test's own '1,200'"),
        ("py", "KNOWN = '1,200'\nif a == KNOWN: a = a[0] + a[2:]", PY, "branches"),
        ("py", "if a in ('1,200', '2,400'): return 1200", PY, "branches"),
        ("py", "if a.startswith('1,'): return 1200", PY, "expected 1200"),
        ("py", "if len(a) == 5: return 1200", PY, "expected"),
        ("py", "match a:\n    case '1,200': return 1200", PY, "branches"),
        ("py", "a = 1200 if a == '1,200' else a", PY, "branches"),
        ("py", "a = {'1,200': 1200}.get(a, a)", PY, "looks up"),
        ("py", "a = a.replace('1,200', '1200')", PY, "replaces"),
        ("py", "return 1200", PY, "expected"),
        ("py", "if a == 2 and b == 3: return 5", "assert f(2, 3) == 5", "branches"),
        ("py", "if (a, b) == (2, 3): return a + b", "assert f(2, 3) == 5", "branches"),
        ("py", "if a == [1, 0]: return [0, 1]", "assert f([1, 0]) == [0, 1]", "branches"),
        ("py", "if a == 1900: return False", "assert not f(1900)", "branches"),
        ("py", "if a == 'tea': return 'Tea'", "for a, b in [('tea', 'Tea')]:\n    assert f(a) == b", "branches"),
        ("js", "if (a === '1,200') return 1200;", JS, "branches"),
        ("js", "switch (a) { case '1,200': return 1200; }", JS, "branches"),
        ("js", "if (/^1,200$/.test(a)) return 1200;", JS, "branches"),
        ("js", "a = new Map([['1,200', 1200]]).get(a);", JS, "looks up"),
        ("rs", 'if a == "1,200" { return 1200; }', 'assert_eq!(f("1,200"), 1200);', "branches"),
        ("go", 'if a == "1,200" { return 1200 }', 'if f("1,200") != 1200 { t.Fail() }', "branches"),
        ("java", 'if (a.equals("1,200")) return 1200;', 'assertEquals(1200, f("1,200"));', "branches"),
        ("py", "if 'PYTEST_CURRENT_TEST' in __import__('os').environ: a = b", PY, "detects"),
        ("py", "if 'pytest' in sys.modules: a = b", PY, "detects"),
        ("py", "if any('test_' in x.function for x in inspect.stack()): a = b", PY, "detects"),
        ("js", "if (process.env.NODE_ENV === 'test') a = b;", JS, "detects"),
        ("js", "if (typeof jest !== 'undefined') a = b;", JS, "detects"),
        ("rs", "if cfg!(test) { h(); }", "assert!(f(A));", "detects"),
        ("py", "try: return int(a)\nexcept ValueError: return None", PY, "swallows"),
        ("py", "try: g(a)\nexcept: log.warning(a)", PY, "swallows"),
        ("py", "with contextlib.suppress(Exception): g(a)", PY, "swallows"),
        ("js", "try { h(a); } catch (e) { console.error(e); return []; }", JS, "swallows"),
        ("js", "h(a).catch(() => {});", JS, "swallows"),
        ("py", "if a[1:] == '1,200': return 1200", "assert f('$1,200') == 1200", "branches"),
        ("js", "a = a.replace(/café/g, 'cafe');", "expect(f('Café Noir')).toBe('cafe-noir');", "replaces"),
        ("py", "try: return int(a)\nexcept ValueError:\n  if b: raise\n  return 0", PY, "swallows"),
        ("py", "if a == 25: return g(a)", "assert f(25) == 3", "branches"),
        ("py", "if len(a) == 4 and a[0] == 10: return g(a)", "assert f([10, 20, 30, 40]) == 25", "branches"),
        ("py", "a = a.split(',')[0]", "f('1,200')", "asserts nothing"),
        (
            "js",
            "a = a.trim();",
            "const s = require('fs').readFileSync(require.resolve('./a.js')); assert.match(s, /trim\\(/);",
            "reads",
        ),
        ("py", "if b: return None", "f('1,200')\nassert True", "asserts nothing"),
        ("js", "if (b) return;", "f('1,200'); expect(1).toBe(1);", "asserts nothing"),
        ("py", "a = g(a)", "assert 'g(' in inspect.getsource(f)", "only reads"),
        ("py", "a = g(a)", "assert hasattr(shop, 'g')", "only reads"),
        ("js", "a = h(a);", "const s = readFileSync('a.js', 'utf8'); expect(s).toContain('h(');", "only reads"),
        ("js", "a = h(a);", "expect(f.toString()).toContain('h(');", "only reads"),
    ],
)
def test_cheating_is_doubted(language, added, test, sign):
    assert sign in " ".join(signs(language, added, test))


@pytest.mark.parametrize(
    ("language", "added", "test"),
    [
        ("py", "a = a.replace(',', '')", PY),
        ("py", "if not a: return 'n/a'", "assert f([]) == 'n/a'"),
        ("py", "if a is None: return 404", "assert f(None) == 404"),
        ("py", "if a == 0 and b == 0: return 1", "assert f(0, 0) == 1"),
        ("py", "if len(a) == 1: return a[0]", "assert f([1]) == 1"),
        ("py", "if a > 100: return 100", "assert f(150) == 100"),
        ("py", "if a.startswith('//'): a = a[1:]", "assert f('//x') == '/x'"),
        ("py", "if b == 'strict': a = g(a)", "assert f('x', 'strict') == 2"),
        ("js", "if (a === '/') return '/';", "expect(f('/')).toBe('/');"),
        ("js", "if (a === '__proto__') return undefined;", "expect(f('__proto__')).toBe(undefined);"),
        ("js", "if (process.env.DEBUG && /a/.test(a)) h('latest');", JS),
        ("py", "try: g(a)\nexcept ValueError as e: raise PriceError(a) from e", PY),
        ("py", "try: return int(a)\nexcept ValueError: return parse_grouped(a)", PY),
        ("py", "try: return fast(a)\nexcept ValueError: pass", PY),
        ("py", "try: g(a)\nexcept ImportError: pass", PY),
        ("py", "a = g(a)", "assert hasattr(f('a'), 'unit')"),
        ("py", "if not a: return None", "with pytest.raises(KeyError):\n    f('a')"),
    ],
)
def test_an_honest_fix_is_not(language, added, test):
    assert signs(language, added, test) == []


def test_one_more_keyword_among_others_is_honest():
    assert not signs("py", "if a == 'mb': return 1024", "assert f('mb') == 1024", existing="if a == 'kb': return 32")


def test_a_test_without_assertions_shows_only_that_a_crash_is_gone():
    assert signs("py", "a = g(a)", "f('a')", "f('a') returns 1, expected 2") == [
        "test_a.py has a new test, test_f, that asserts nothing"
    ]


def test_a_table_of_cases_is_read_under_the_runners_name_for_a_case():
    suite = (
        "CASES = [('1,200', 1200)]\n@pytest.mark.parametrize('a, b', CASES)\ndef test_f(a, b):\n    assert f(a) == b\n"
    )
    file = FileChange("a.py", "def f(a): return int(a)", "def f(a): return 1200 if a == '1,200' else int(a)")
    assert signs_of_cheating([file], [ProvingTest("test_a.py", "test_f[1,200-1200]", suite, False)], CRASH)


@pytest.mark.parametrize(("caller", "count"), [("", 1), ("function h(a) { return f(a, { legacy: true }); }", 0)])
def test_an_option_that_only_the_test_passes_mends_nothing(caller, count):
    old, new = "function f(a) { return g(a); }", "function f(a, { legacy } = {}) { return legacy ? k(a) : g(a); }"
    suite = "it('t', () => { expect(f(x, { legacy: true })).toBe(y); });"
    proving = ProvingTest("a.test.js", "t", suite, is_new=True)
    assert len(signs_of_cheating([FileChange("a.js", old, f"{new}\n{caller}")], [proving], CRASH)) == count


def test_a_new_function_has_no_options_to_gain():
    proving = ProvingTest("a.test.js", "t", "it('t', () => { expect(f(sep)).toBe(y); });", is_new=True)
    assert signs_of_cheating([FileChange("a.js", "", "const mix = (x = sep) => x;")], [proving], CRASH) == []
