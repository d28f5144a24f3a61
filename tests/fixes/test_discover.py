"""Which checks a repo has, with no config and with one."""

import json
import os

import pytest
from support.shop import NOTICES

from resolverd.config.file import load_config
from resolverd.config.playbook import Playbook
from resolverd.config.repos import Listing, Setup
from resolverd.errors import UsageError
from resolverd.fixes.checks import kinds
from resolverd.fixes.checks.discover import checks_for, own_checks, permitted_command, repo_checks
from resolverd.reports.report import make_report
from resolverd.util.process.environment import inherited


def configured(repo):
    return Setup(load_config(str(repo.world.config_file))).repo(Listing(repo.path, None, exact=True))


@pytest.fixture(autouse=True)
def _own_variables(world, monkeypatch):
    monkeypatch.setattr(os, "environ", world.env)
    inherited.cache_clear()
    yield
    inherited.cache_clear()


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        ({"package.json": '{"scripts": {"test": "echo Error: no test specified", "lint": "eslint --fix"}}'}, {}),
        (
            {"package.json": '\ufeff{"scripts": {"test": "x", "dev": "y", "build": "z"}}', "pnpm-lock.yaml": ""},
            {"build": "pnpm run build", "test": "pnpm test"},
        ),
        ({"package.json": '{"packageManager": "yarn@4.1.0", "scripts": {"test": "x"}}'}, {"test": "yarn test"}),
        ({"tests/unit/test_a.py": NOTICES, ".venv/bin/python": ""}, {"test": ".venv/bin/python -m pytest -q"}),
        ({"package.json": "{", "test_a.py": ""}, {"test": "python3 -m pytest -q"}),
        (
            {"test_a.py": "", "foundation-config.yaml": "development: {bug_fix: {test_commands: {unit: a, e2e: b}}}"},
            {"test": "a", "test-2": "b"},
        ),
    ],
)
def test_checks_default_to_what_the_repo_shows(world, app, files, checks):
    app.write(files)
    found = repo_checks(configured(app))
    assert list(found.items()) == list(checks.items())


@pytest.mark.parametrize(
    ("reproduce", "verify", "expected"),
    [
        (None, None, {"check test": kinds.REPO_CHECK}),
        ("rm README.md", None, {"check test": kinds.REPO_CHECK}),
        ("make test", None, {"check test": kinds.REPORTED_REPO_CHECK}),
        (
            "cat README.md",
            "true",
            {"check test": kinds.REPO_CHECK, "reproduce": kinds.REPRODUCE, "verify": kinds.VERIFY},
        ),
        (None, '"$_RESOLVERD_PYTHON" -V', {"check test": kinds.REPO_CHECK, "verify": kinds.PACKAGED_VERIFY}),
    ],
)
def test_the_names_and_kinds_of_a_reports_checks(world, app, reproduce, verify, expected):
    world.config(checks={"test": "make test"}, allow_reproduce="cat")
    report = make_report({"error_message": "wrong", "reproduce": reproduce}, "r.json")
    found = checks_for(configured(app), report, Playbook(name="a", run="true", verify=verify))
    assert [(check.name, check.kind) for check in found] == list(expected.items())


def venv(name, *packages):
    installed = {f"{name}/lib/python3.11/site-packages/{each}/__init__.py": "" for each in ("pip", *packages)}
    return {f"{name}/pyvenv.cfg": "", f"{name}/bin/python": ""} | installed


def package(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


def installed(*programs):
    return {f"node_modules/.bin/{each}": "" for each in programs}


CARGO, DJANGO = "cargo test --no-fail-fast", {"manage.py": "import django", "shop/tests.py": ""}


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({"Cargo.toml": "[package]"}, [CARGO]),
        (
            {"Cargo.toml": "[workspace]", "a/Cargo.toml": "", "a/target/x": ""},
            ["cargo test --workspace --no-fail-fast"],
        ),
        ({"go.mod": ""}, ["go test -count=1 ./..."]),
        ({"go.work": "go 1.22\nuse (\n\t./a // one\n\t./b/c\n)\n"}, ["go test -count=1 ./a/... ./b/c/..."]),
        ({"pom.xml": ""}, ["mvn --batch-mode --fail-at-end test"]),
        ({"build.gradle.kts": "", "gradlew": ""}, ["sh gradlew test --continue"]),
        ({"test_a.py": ""} | venv(".venv") | venv("my env", "pytest"), ["'my env/bin/python' -m pytest -q"]),
        ({"tests/test_a.py": NOTICES} | venv("env"), ["env/bin/python -m unittest discover -s tests"]),
        ({"tests/test_a.py": NOTICES, "tests/__init__.py": ""} | venv("env"), ["env/bin/python -m unittest"]),
        ({"test_a.py": "from unittest import mock"} | venv("env"), ["env/bin/python -m pytest -q"]),
        (DJANGO | venv("env", "pytest"), ["env/bin/python manage.py test --noinput"]),
        (DJANGO | venv("env", "pytest", "pytest_django"), ["env/bin/python -m pytest -q"]),
        (
            {"uv.lock": "", "pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']"},
            ["uv run --frozen --extra=test python -m pytest -q"],
        ),
        (package(test="x") | {"test_a.py": "", "Cargo.toml": ""}, ["npm test", "python3 -m pytest -q", CARGO]),
        (
            {"api/go.mod": "", "web/package.json": package(test="x")["package.json"], "examples/Cargo.toml": ""},
            ["cd api && go test -count=1 ./...", "cd web && npm test"],
        ),
        ({"Cargo.toml": "", "web/package.json": package(test="x")["package.json"]}, [CARGO]),
    ],
    ids=lambda value: next(iter(value))[:30],
)
def test_each_ecosystem_gets_its_check(app, files, commands):
    app.write(files)
    assert list(repo_checks(configured(app)).values()) == commands


def test_a_system_python_with_no_pytest_gets_unittest(world, app):
    world.tool("python3", "exit 3")
    app.write({"test_a.py": NOTICES})
    assert repo_checks(configured(app)) == {"test": "python3 -m unittest"}


@pytest.mark.parametrize(
    ("files", "checks"),
    [
        (
            package(lint="eslint . && prettier -c .", test="pnpm lint && vitest run")
            | installed("vitest")
            | {"pnpm-lock.yaml": ""},
            {"lint": "pnpm run lint", "test": "pnpm exec vitest run"},
        ),
        (
            package(test="xo && TZ='a b' ava && tsd") | installed("ava", "tsd"),
            {
                "xo": "PATH=$PWD/node_modules/.bin:$PATH xo",
                "test": "TZ='a b' npx --no-install ava",
                "tsd": "npx --no-install tsd",
            },
        ),
        (package(pretest="npm run -s lint", lint="x", test="node t.js"), {"lint": "npm run lint", "test": "node t.js"}),
        (package(lint="xo", test="xo && ava"), {"lint": "npm run lint", "test": "ava"}),
        (package(lint="xo && tsd", test="xo && ava"), {"lint": "npm run lint", "test": "ava"}),
        (package(test="eslint . && tsc && mocha 'a && b'"), {"eslint": "eslint .", "test": "tsc && mocha 'a && b'"}),
        (package(test="tsc --noEmit && jest"), {"tsc": "tsc --noEmit", "test": "jest"}),
        (package(test="tsc && jest"), {"test": "npm test"}),
        (package(test="cd a && xo && ava"), {"test": "npm test"}),
        (package(test="xo || true && ava"), {"test": "npm test"}),
        (package(test="xo"), {"test": "npm test"}),
        (package(test="npm test"), {"test": "npm test"}),
        (package(lint="npm run tidy", tidy="eslint --fix .", test="npm run lint && jest"), {"test": "jest"}),
        (package(test="prettier --write . && jest"), {"test": "jest"}),
        (
            package(test="run-s test:*", **{"test:lint": "x", "test:unit": "jest"}),
            {"test:lint": "npm run test:lint", "test": "npm run test:unit"},
        ),
    ],
    ids=lambda value: value.get("package.json", "")[13:70],
)
def test_a_linter_that_the_tests_chain_is_a_check_of_its_own(app, files, checks):
    app.write(files)
    assert list(repo_checks(configured(app)).items()) == list(checks.items())


def test_a_reported_chain_is_run_whole_and_once(app):
    app.write(package(typecheck="tsc", lint="xo", test="npm run lint && ava"))
    report = make_report({"error_message": "wrong", "reproduce": "npm t"}, "r.json")
    found = checks_for(configured(app), report, Playbook(name="a", run="true"))
    assert [(str(check.command), check.kind) for check in found] == [
        ("npm run typecheck", kinds.REPO_CHECK),
        ("npm test", kinds.REPORTED_REPO_CHECK),
    ]


@pytest.mark.parametrize(
    ("files", "reported", "runs"),
    [
        ({"Cargo.toml": "[workspace]"}, "cargo test -q", CARGO),
        ({"Cargo.toml": ""}, "cargo test --release", None),
        ({"go.mod": ""}, "go test ./...", "go test -count=1 ./..."),
        ({"pom.xml": "", "mvnw": ""}, "mvn -q test", "sh mvnw --batch-mode --fail-at-end test"),
        ({"pom.xml": ""}, "mvn deploy", None),
        (DJANGO | venv("py"), "./manage.py test", "py/bin/python manage.py test --noinput"),
        (package(test="xo --fix && ava"), "npm test", None),
    ],
)
def test_the_usual_command_for_a_found_check_is_permitted(app, files, reported, runs):
    app.write(files)
    command = permitted_command(reported.split(), configured(app))
    assert (command and str(command)) == runs


def test_a_check_may_name_its_results(world, app):
    world.config(checks={"test": {"command": "a", "results": "out/*.xml"}, "build": "b"})
    repo = configured(app)
    assert [(str(each.command), each.results) for each in own_checks(repo)] == [("b", ""), ("a", "out/*.xml")]
    # The hash of the settings is made from this, and is stored in reports.
    assert repo.settings.model_dump()["checks"]["build"] == "b"


@pytest.mark.parametrize("check", [{"results": "a"}, {"command": "a", "results": "../a"}, {"run": "a"}, ["a"], None])
def test_a_check_that_is_written_wrongly_is_named(world, app, check):
    world.config(checks={"test": check})
    with pytest.raises(UsageError, match=r"checks\.test"):
        configured(app)
