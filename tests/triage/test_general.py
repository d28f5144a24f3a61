"""The general readers find the error in the logs of tools that have no reader of their own."""

import textwrap
import time

import pytest
from support.log_prefixes import PREFIXES
from support.world import PROJECT

from resolverd.triage.analyse import analyse
from resolverd.triage.parse import parse_text
from resolverd.triage.summary import describe, summarise_output

ROOT = "/home/dev/app"
FOLDER = PROJECT / "tests/data/other-logs"
# How each log's only error is described, or how that begins.
REAL = {
    "bash-nf": "x.sh:2: nope: command not found",
    "cargo-dep": "error: failed to get `nopezz` as a dependency of package `a v0.1.0 (/home/dev/app/rs)`: failed",
    "cargo-test-panic": "src/lib.rs:3:5: assertion `left == right` failed",
    "cmake": 'CMakeLists.txt:3: By not providing "FindNope.cmake" in CMAKE_MODULE_PATH this project has asked',
    "cxx-throw": "std::runtime_error: what(): no disk",
    "esbuild-unresolved": 'src/main.js:2:22: Could not resolve "./prices.js"',
    "git-cmd": "git: 'stauts' is not a git command.",
    "git-merge": "CONFLICT (content): Merge conflict in f",
    "java-cause": 'M.java:2: java.lang.NumberFormatException: For input string: "x"',
    "ld": "l.c:(.text+0x5): undefined reference to `f'",
    "make-sep": "Makefile:2: missing separator.",
    "mocha-assertion": "test/cart.spec.js:4:12: AssertionError: Expected values to be strictly equal: 2 !== 3",
    "next16-syntax-error": "app/page.js:2:31: Error: Expected '}', got 'ident'",
    "node-esm": "ERR_MODULE_NOT_FOUND: Cannot find package 'nope'",
    "node-spec-crash": "a.js:1:1: Error: Cannot find module 'nope'",
    "node-syntax": "s.js:2: SyntaxError: Unexpected token ';'",
    "node-test-load-error": "test/load.test.cjs:2:1: Error: Cannot find module '../dist/server.js'",
    "node-throw": "th.js:1: boom",
    "npm-eresolve": 'ERESOLVE: unable to resolve dependency tree: peer redux@"^4" from redux-thunk@2.4.1',
    "npm-missing": 'Missing script: "biuld"',
    "npm-notfound": "sh: 1: nope: not found",
    "py-chain": "c.py:5: RuntimeError: bad config",
    "py-lib": "j.py:2: json.decoder.JSONDecodeError: Expecting value",
    "py-syntax": "s.py:1: SyntaxError: invalid syntax",
    "py-usage": "u.py: error: the following arguments are required: x",
    "python-traceback": "py/cart.py:2: KeyError: 'cost'",
    "rollup-missing-export": 'src/entry.js:2:9: RollupError: src/entry.js (2:9): "total" is not exported',
    "rust-unwrap": "u.rs:3:12: called `Option::unwrap()` on a `None` value",
    "terraform": "main.tf:2: Error: Reference to undeclared input variable",
}
PLACED = [name for name, error in REAL.items() if error.partition(":")[2][:1].isdigit() and name != "bash-nf"]
PASTED = {
    "quoted": lambda text: "".join(f"> {line}".rstrip() + "\n" for line in text.splitlines()),
    "fenced": lambda text: f"I get this:\n\n```\n{text.strip()}\n```\nAny idea?",
    "indented-and-trimmed": lambda text: textwrap.indent(text, "    ").strip(),
}


def log(name):
    return (FOLDER / f"{name}.log").read_text()


def errors(text):
    return [describe(each) for each in analyse(parse_text(text, ROOT)).diagnostics if each.severity == "error"]


@pytest.mark.parametrize("name", REAL)
def test_a_real_log_gives_its_one_error(name):
    assert [each[: len(REAL[name])] for each in errors(log(name))] == [REAL[name]]


@pytest.mark.parametrize("wrapper", [*PREFIXES, *PASTED])
def test_a_margin_does_not_move_the_error(wrapper):
    def wrapped(text):
        lines = enumerate(text.splitlines(), 1)
        return PASTED[wrapper](text) if wrapper in PASTED else "".join(f"{PREFIXES[wrapper](n)}{x}\n" for n, x in lines)

    names = [name for name in PLACED if log(name).count("\n") > 3]
    places = {name: [each.partition(" ")[0].rstrip(":") for each in errors(wrapped(log(name)))] for name in names}
    assert places == {name: [REAL[name].partition(": ")[0]] for name in names}


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (
            "--- FAIL: TestAdd (0.00s)\n    --- FAIL: TestAdd/neg (0.00s)\n        a_test.go:12: got 1\nFAIL\n",
            "a_test.go:12: got 1 (in TestAdd/neg)",
        ),
        (
            "=== RUN   TestA\n    a_test.go:5: dial\n--- PASS: TestA (0s)\n=== RUN   TestB\n    a_test.go:9: got 1\n"
            "--- FAIL: TestB (0.00s)\n",
            "a_test.go:9: got 1 (in TestB)",
        ),
        (
            "panic: no shelf\n\ngoroutine 1 [running]:\npanic()\n\t/usr/local/go/src/runtime/panic.go:9 +0x1\n"
            "main.main()\n\t/home/dev/app/main.go:12 +0x1d\nexit status 2\n",
            "main.go:12: panic: no shelf",
        ),
        (
            "[WARNING] B.java:1:1: cannot check\n[ERROR] A.java:[3,9] cannot find symbol\n[INFO] BUILD FAILURE\n"
            "[ERROR] A.java:[3,9] cannot find symbol\n[ERROR] -> [Help 1]\n",
            "A.java:3:9: cannot find symbol",
        ),
        (
            "FAILURE: Build failed with an exception.\n\n* What went wrong:\nExecution failed for task ':a'.\n"
            "> Could not find a:b:1.\n\n* Try:\n> Run with --stacktrace\n",
            "Execution failed for task ':a'. Could not find a:b:1.",
        ),
        ("e: file:///home/dev/app/A.kt:3:5 Unresolved reference: x\n", "A.kt:3:5: Unresolved reference: x"),
        (
            "/x/gems/a/r.rb:2:in `require': cannot load such file -- x (LoadError)\n\tfrom a.rb:4:in `<main>'\n",
            "a.rb:4: LoadError: cannot load such file -- x",
        ),
        (
            "  1) Cart adds\n     expected 3, got 2\n     # ./spec/a_spec.rb:4:in `block'\n\n1 example, 1 failure\n",
            "spec/a_spec.rb:4: expected 3, got 2 (in Cart adds)",
        ),
        (
            "PHP Warning:  Undefined in a.php on line 2\nPHP Fatal error:  No class in /home/dev/app/a.php:3\n",
            "a.php:3: No class",
        ),
        (
            "Unhandled exception. System.IOException: Full\n   at A.Main() in /home/dev/app/A.cs:line 7\n",
            "A.cs:7: System.IOException: Full",
        ),
        (" ERR_PNPM_BAD  Wrong version\n\nTo get past this, set an option\n", "ERR_PNPM_BAD: Wrong version"),
        (
            "➤ YN0002: │ a doesn't provide b\n➤ YN0028: │ Changing the lockfile is forbidden\n"
            "➤ YN0000: Failed with errors in 0s\n",
            "YN0028: Changing the lockfile is forbidden",
        ),
        (
            "  \u00d7 No solution found:\n  ╰─▶ Because a needs b\n  help: run it frozen\n",
            "No solution found: Because a needs b",
        ),
        (
            '#8 0.412 sh: 1: tsc: not found\n#8 ERROR: process "tsc" did not complete: exit code: 127\nDockerfile:5\n',
            "sh: 1: tsc: not found",
        ),
        ("a.css\n  3:5  ✖  Unknown property\n", "a.css:3:5: Unknown property"),
        ('    f()\n  File "a.py", line 2, in f\n    {}[1]\nKeyError: 1\n', "a.py:2: KeyError: 1"),
        (
            'Traceback (most recent call last):\n  File "a.py", line 2, in f\n    g(',
            "a.py:2: The traceback ends before its exception.",
        ),
        (
            "    at f (/home/dev/app/node_modules/x/i.js:1:1)\n    at g (/home/dev/app/a.js:3:4)\n",
            "a.js:3:4: The log begins inside a stack trace, after its error.",
        ),
    ],
)
def test_each_shape_of_error_is_read(text, error):
    assert errors(text) == [error]


@pytest.mark.parametrize("lines", [5000, 200_000])
def test_an_error_far_from_the_end_is_found(lines):
    noise = "copied a file\n" * lines
    text = noise + log("python-traceback") + noise
    assert errors(text) == [REAL["python-traceback"]]
    assert summarise_output(parse_text(text, ROOT), text).startswith(f"{REAL['python-traceback']}\n…\ncopied a file")


def test_proofs_are_not_given_the_general_readers_errors():
    itemised = [name for name in REAL if parse_text(log(name), ROOT).errors]
    assert itemised == ["make-sep", "node-spec-crash", "node-test-load-error"]


@pytest.mark.parametrize(
    "unit", ["/a", "a ", "a.", "a: ", "at a (", "a.c:1 ", "\n1) x", '\nFile "a", line 1', "\nError:"]
)
def test_hostile_lines_take_little_time(unit):
    started = time.process_time()
    analyse(parse_text(f"error: {unit * (990 // len(unit))} failed\n" * 400))
    assert time.process_time() - started < 5
