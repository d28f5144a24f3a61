"""`resolverd triage`: groups, root causes and the report."""

import gzip
import re

import pytest
from markdown_it import MarkdownIt
from support.world import PROJECT, TOKEN

LOGS = PROJECT / "tests/data/build-logs"


def triage(world, text, *arguments):
    return world.cli("triage", *arguments, input=text).stdout


def distinct_errors(count, each=1):
    return "".join(
        f"m{number % 50}/f{number}.ts({line},1): error TS{4000 + number}: Wrong.\n"
        for number in range(count)
        for line in range(1, each + 1)
    )


def test_one_missing_module_is_the_root_cause_of_its_cascade(world):
    found = world.json("triage", LOGS / "tsc-cascade-elaborated.log")
    top = found["groups"][0]
    assert (top["root_cause"], top["rank"], top["count"], top["knock_on"]) == (
        "Missing module @acme/http",
        "critical",
        24,
        20,
    )
    assert sorted(at for group in found["groups"] for at in group["diagnostics"]) == list(range(27))


def test_two_tools_that_miss_one_module_make_one_group_and_blockers_come_first(world):
    groups = world.json("triage", LOGS / "npm-build-mixed.log", "--root", "/home/dev/app")["groups"]
    assert (groups[0]["title"], groups[0]["count"], groups[0]["command"]) == (
        "Missing module date-fns",
        2,
        "npm install",
    )
    assert [each["rank"] for each in groups] == ["critical", "high", "high", "medium", "medium", "medium", "low"]
    fixable = next(each for each in groups if each["fixable"])
    assert fixable["docs"] == "https://eslint.org/docs/latest/rules/prefer-const"
    assert fixable["command"] == "npx eslint --fix src/main.ts"


def test_the_report_grows_with_the_log_up_to_a_limit(world):
    for number in range(99):
        (world.root / f"m{number % 50}").mkdir(exist_ok=True)
        (world.root / f"m{number % 50}/f{number}.ts").write_text("let source;\n" * 9)
    short, medium, large = (triage(world, distinct_errors(count)) for count in (9, 99, 5000))
    assert short.count("\n") < 40
    assert "###" not in short
    assert medium.count("\n### ") == 99
    assert ">    1 | let source;" in medium
    assert medium.count("\n") <= 2000
    assert large.count("\n### ") == 10
    assert large.count("\n") <= 2000
    for part in ("4990 other groups", "4,790 in 4,790 more groups", "2,000 in 20 more modules", "top three fixes"):
        assert part in large


def test_source_is_shown_only_from_inside_the_root(world):
    root = world.root / "app"
    root.mkdir()
    for name in ("outside.ts", "app/.env.ts"):
        (world.root / name).write_text("private words\n")
    (root / "link.ts").symlink_to("../outside.ts")
    (root / "pnpm-lock.yaml").touch()
    files = ["../outside.ts", "link.ts", ".env.ts", world.root / "outside.ts"] * 3
    log = "".join(f"{file}(1,1): error TS2307: Cannot find module 'm{n}'.\n" for n, file in enumerate(files))
    report = triage(world, log, "--root", root)
    assert "private words" not in report
    assert "\npnpm install\n" in report


@pytest.mark.parametrize("count", [1, 20, 120])
def test_log_text_stays_text(world, count):
    hostile = f"`` ` <img src=x> [click](http://evil.test) **bold** ``` \x1b]0;title\x07 {TOKEN}"
    log = f"a`<b>.ts(1,1): error TS2307: Cannot find module '<i>$(id)'. {hostile}\n" * count
    report = triage(world, f"{log}$(id).py:1:1: F401 [*] {hostile}\nFATAL ERROR: \n```\n# {hostile}\n")
    html = MarkdownIt().render(report)
    assert not re.search(r"<img|<b>|<i>|evil.test\"|<strong>bold|<h1>`", html)
    assert "\x1b" not in report
    assert TOKEN not in report
    assert "$(id)" not in report.partition("```sh")[2]


def test_what_cannot_be_parsed_is_shown_raw_and_called_so(world):
    log = "step one\n" * 300 + "FATAL ERROR: heap out of memory\n" + "frame\n" * 100
    report = triage(world, log)
    assert "Raw excerpt" in report
    assert "heap out of memory" in report
    assert "lines left out" in report
    assert world.json("triage", input="the widget broke")["status"] == "unparsed"


def test_a_clean_or_empty_log_yields_nothing(world):
    clean = world.json("triage", LOGS / "npm-build-success.log")
    assert (clean["status"], clean["diagnostics"], clean["groups"]) == ("clean", [], [])
    assert "the log is empty" in triage(world, " \n")


@pytest.mark.parametrize(
    ("data", "says"),
    [(bytes(range(256)) * 9, "is binary"), (gzip.compress(b"a.c:1: error: x"), "unpack it")],
    ids=["bytes", "gzip"],
)
def test_a_binary_file_gets_a_plain_message(world, data, says):
    (world.root / "log").write_bytes(data)
    assert says in world.cli("triage", "log").stdout
    assert world.json("triage", "log")["diagnostics"] == []


def test_a_missing_log_is_bad_usage(world):
    assert "check the path" in world.cli("triage", "nowhere.log", code=2).stderr
    assert "is a folder" in world.cli("triage", ".", code=2).stderr


def test_markdown_is_rendered_on_a_terminal(world):
    shown = world.on_a_terminal("triage", LOGS / "tsc-plain.log")
    assert "TS2305" in shown
    assert "**" not in shown
    assert "\x1b[" in shown
