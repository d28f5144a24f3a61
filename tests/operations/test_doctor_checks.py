"""`resolverd doctor --checks`, and which failures mean that a check cannot run."""

import json
import shutil

import pytest
from support.shop import NOTICES, make_shop
from support.world import contents, need

PYTEST, UNITTEST = "python -m pytest -q", "python -m unittest"


def tried(world, code):
    findings = world.json("doctor", "--checks", code=code)["findings"]
    return {each["check"]: each for each in findings if "check" in each}


def test_each_check_has_its_result_and_time_and_the_checkout_is_untouched(world):
    checks = {"build": "touch made", "after": "test -e made", "red": "echo wrong; exit 1", "gone": "absent-runner"}
    repo = make_shop(world, checks=checks)
    before, found = contents(repo.path), tried(world, code=1)
    assert {name: (each["level"], each["result"]) for name, each in found.items()} == {
        "build": ("ok", "passes"),
        "after": ("ok", "passes"),
        "red": ("warn", "fails"),
        "gone": ("fail", "cannot-run"),
    }
    assert all(each["seconds"] > 0 for each in found.values())
    assert "absent-runner is not installed" in found["gone"]["message"]
    assert contents(repo.path) == before


def test_an_untrusted_repos_checks_are_not_run(world):
    make_shop(world, checks={"test": f"touch {world.trail}"}, trust=False)
    assert tried(world, code=0) == {}
    assert not world.trail.exists()


def test_a_setup_that_fails_is_a_finding(world):
    make_shop(world, workspace={"setup": "exit 4"})
    assert "workspace.setup exited 4" in world.cli("doctor", "--checks", code=1).stdout


def causes(world, app, files, cases):
    """`cases` has each check's command, with words from its cause, or None if it merely fails."""
    app.commit(files)
    world.config(checks={str(number): command for number, command in enumerate(cases)})
    found = {each["command"]: each for each in tried(world, code=1).values()}
    for command, cause in cases.items():
        assert found[command]["result"] == ("cannot-run" if cause else "fails"), found[command]
        assert (cause or "") in found[command]["message"]


@pytest.mark.slow
def test_why_a_python_check_cannot_run(world, app):
    files = {
        ".gitignore": "*.pyc\nmodel.bin\n",
        "requirements.txt": "absent-lib==1\n",
        "till.py": "def total(a, b):\n    return open('model.bin')\n",
        "red.py": NOTICES,
        "dependency.py": "import absent_lib\n",
        "misspelt.py": "import tilll\n",
        "syntax.py": "def (\n",
        "variable.py": "import os\nos.environ['DATABASE_URL']\n",
        "key.py": "{}['DATABASE_URL']\n",
        ".gitmodules": '[submodule "cases"]\n\tpath = cases\n',
        "submodule.py": "open('cases/a')\n",
        "dotfile.py": "open('.env')\n",
    }
    cases = {
        "python -m absent_runner": "absent_runner is not installed",
        "./README.md": "README.md is not installed, or cannot be started",
        f"{PYTEST} till.py": "found no tests",
        f"{PYTEST} dependency.py": "the dependency absent_lib",
        f"{UNITTEST} dependency": "the dependency absent_lib",
        f"{PYTEST} variable.py": "the variable DATABASE_URL",
        f"{UNITTEST} dotfile": "the ignored file .env",
        f"{UNITTEST} submodule": "the submodule cases is empty",
        f"{UNITTEST} red": None,
        f"{UNITTEST} misspelt": None,
        f"{UNITTEST} syntax": None,
        f"{UNITTEST} key": None,
    }
    causes(world, app, files, cases)


@pytest.mark.slow
def test_why_a_node_check_cannot_run(world, app):
    need(shutil.which("npm"), "npm")
    files = {
        ".gitignore": "secrets.js\n",
        ".npmrc": "update-notifier=false\n",
        "package.json": json.dumps({"scripts": {"test": "absent-runner"}, "dependencies": {"absent-lib": "1"}}),
        "dependency.test.js": "require('absent-lib');\n",
        "ignored.test.js": "require('./secrets');\n",
        "misspelt.test.js": "require('./tilll');\n",
    }
    cases = {
        "npm test": "absent-runner is not installed",
        "node --test dependency.test.js": "the dependency absent-lib",
        "node ignored.test.js": "the ignored module ./secrets",
        "node --test misspelt.test.js": None,
    }
    causes(world, app, files, cases)


@pytest.mark.slow
def test_maven_cannot_run_without_its_plugins(world, app):
    need(shutil.which("mvn"), "mvn")
    names = "".join(f"<{tag}>a</{tag}>" for tag in ("groupId", "artifactId", "version"))
    pom = f"<project><modelVersion>4.0.0</modelVersion>{names}</project>"
    command = f"MAVEN_OPTS=-Duser.home={world.home} mvn --offline --batch-mode test"
    causes(world, app, {"pom.xml": pom}, {command: "cannot be downloaded"})
