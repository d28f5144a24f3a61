"""How commands are changed, and the results of cargo, Go, Maven, Gradle and a check's own XML.

Go, Maven and Gradle are stood in for by scripts that replay what the real ones wrote.
"""

import os
import shutil
from dataclasses import replace

import pytest
from support.checks import Project, outcomes
from support.world import PROJECT, TOKEN, need

from resolverd.fixes.checks import test_result
from resolverd.fixes.checks.frameworks.scrubbing import by_id
from resolverd.redact import redact

RECORDED = PROJECT / "tests/data/frameworks"
LIB = """
/// ```
/// assert_eq!(shop::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
#[test] fn good() {}
#[test] fn bad() { assert_eq!(add(1, 1), 3) }
#[test] #[ignore] fn later() {}
"""


@pytest.fixture
def project(tmp_path):
    with Project(tmp_path) as made:
        made.env["PATH"] = f"{made.root}/bin:{made.env['PATH']}"
        yield made


def stand_in(project, name, script=""):
    project.write({f"bin/{name}": f'#!/bin/sh\necho "$*" >>{project.root}/calls\n{script}'})


def calls(project):
    return (project.root / "calls").read_text().splitlines()


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cargo test -q", "test --no-fail-fast"),
        (
            "true && A='b; c' cargo +stable test --lib -- --nocapture # all",
            "+stable test --lib --no-fail-fast -- --nocapture",
        ),
        ("cd bin\ntimeout 60 cargo test 2>&1; true", "test --no-fail-fast"),
        ("cargo test -q | cat", "test -q"),
        ("cargo test $(echo -q)", "test -q"),
        ("cargo build -q", "build -q"),
        ("cargo test --no-run", "test --no-run"),
    ],
)
def test_flags_are_added_only_where_that_is_safe(project, command, words):
    stand_in(project, "cargo")
    run = project.run(command)
    assert (run.command.code, run.tests, calls(project)) == (0, None, [words])


def test_a_runner_that_turns_our_flag_down_is_run_plain(project):
    stand_in(project, "cargo", """[ $# = 1 ] || { echo "error: unexpected argument '$2' found"; exit 1; }""")
    assert project.run("cargo test").command.passed
    assert calls(project) == ["test --no-fail-fast", "test"]


@pytest.mark.slow
def test_cargo(project):
    need(shutil.which("cargo"), "cargo")
    # The launcher only reads the toolchain from there.
    project.env["RUSTUP_HOME"] = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
    manifest = '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"'
    project.write({"Cargo.toml": manifest, "src/lib.rs": LIB, "tests/it.rs": "#[test] fn good() {}"})
    run = project.run("cargo test --offline -q")
    assert outcomes(run) == {
        "shop (src/lib.rs) bad": "failed",
        "shop (src/lib.rs) good": "passed",
        "shop (src/lib.rs) later": "skipped",
        "it (tests/it.rs) good": "passed",
        "shop (doc) src/lib.rs add": "passed",
    }
    bad = run.tests["shop (src/lib.rs) bad"]
    assert (bad.file, bad.trace.strip()) == ("src/lib.rs", "at src/lib.rs:7")
    assert bad.error.startswith("AssertionError: ")
    assert outcomes(project.run("cargo test --offline -q", [bad])) == {bad.id: "failed"}
    project.write({"tests/it.rs": "#[test] fn good() { missing() }"})
    [broken] = project.run("cargo test --offline -q").tests.values()
    assert (broken.file, broken.is_load_error) == ("tests/it.rs", True)


def test_go(project):
    stand_in(project, "go", f"cat '{RECORDED}/go.jsonl'; exit 1")
    project.write({"go.mod": "module example.com/shop", "a/a_test.go": "func TestTable(t *testing.T) {}"})
    run = project.run("go test ./...")
    assert {name.removeprefix("example.com/shop/"): status for name, status in outcomes(run).items()} == {
        "a TestGood": "passed",
        "a TestGoodToo": "passed",
        "a TestLater": "skipped",
        "a TestTable": "failed",
        "a TestTable/one": "passed",
        "a TestTable/two": "failed",
        "b": "failed",
        "c TestC": "failed",
    }
    case, broken = run.tests["example.com/shop/a TestTable/two"], run.tests["example.com/shop/b"]
    assert (case.file, case.error) == ("a/a_test.go", "AssertionError: got 1, want 2")
    assert (broken.is_load_error, broken.error) == (True, "undefined: nope")
    assert "--- FAIL: TestTable/two" in run.command.output
    assert "Action" not in run.command.output

    assert project.run("go test ./...", [case]).is_focused
    assert calls(project)[-1] == "test -json -run=^TestTable$ -count=1 ./..."
    assert not project.run("go test ./...", [replace(case, selector=f"Test{n}") for n in range(20_000)]).is_focused


@pytest.mark.parametrize(
    ("program", "recording", "folder"),
    [("mvn", "maven.xml", "cart/target/surefire-reports"), ("gradle", "gradle.xml", "cart/build/test-results/test")],
)
def test_maven_and_gradle(project, program, recording, folder):
    stand_in(project, program, f"cp '{RECORDED}/{recording}' {folder}/TEST-shop.CartTest.xml; exit 1")
    source = "cart/src/test/java/shop/CartTest.java"
    project.write({source: "", f"{folder}/TEST-Old.xml": '<testsuite><testcase name="old"/></testsuite>'})
    run = project.run(f"{program} test")
    assert {name.removeprefix("shop.CartTest > "): status for name, status in outcomes(run).items()} == {
        "adds": "passed",
        "totals": "failed",
        "parses": "failed",
        "later": "skipped",
    }
    totals = run.tests["shop.CartTest > totals"]
    assert (totals.file, totals.error) == (source, "AssertionError: expected:<2> but was:<1>")
    assert "NumberFormatException: 1,200" in run.tests["shop.CartTest > parses"].error
    assert project.run(f"{program} test", [totals]).is_focused


def test_only_the_xml_that_a_run_writes_counts(project):
    xml = '<testsuites><testsuite name="s"><testcase name="{}"/></testsuite></testsuites>'
    project.write({"out/old.xml": xml.format("old"), "new": xml.format("new")})
    assert outcomes(project.run("cp -p new out/new.xml", results="out/*.xml")) == {"s > new": "passed"}
    assert project.run("true", results="out/*.xml").tests is None
    assert project.run("echo '<testsuite' >out/cut.xml", results="out/*.xml").tests is None
    assert (project.root / "out/old.xml").exists()


def test_text_is_scrubbed_and_bounded_and_ids_stay_apart():
    names = ["a", "a", "a #2", "x" * 9000 + "1", "x" * 9000 + "2", TOKEN, TOKEN[:-1] + "Z"]
    failed, error = test_result.Status.FAILED, f"{TOKEN} " * 9000
    tests = [test_result.TestResult(id=name, name=name, selector=name, status=failed, error=error) for name in names]
    results = by_id(tests, ["/repo"], redact)
    assert len(results) == len(names)
    assert TOKEN[:12] not in repr(results)
    assert max(len(repr(test)) for test in results.values()) < 6000
