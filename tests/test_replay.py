"""`make replay`. A stand-in takes the place of resolverd where a verdict has to be chosen."""

import json
import subprocess
import sys

import pytest
from support.world import PROJECT, contents

# Answers as the report's message says, after running the hook twice in the checkout if it is told to land.
STAND_IN = """
import json, pathlib, subprocess
config = json.loads(pathlib.Path(".config/resolverd/config.yaml").read_text())
repo = pathlib.Path(config["repos"][0]["path"])
(file,) = repo.glob(".cursor/error_reports/pending/*")
wish = json.loads(file.read_text())["error_message"]
assert (repo / "deps/launcher").read_text() == f"{repo}/shop.py"
assert (repo / "deps/link").readlink() == repo / "shop.py"
assert (repo / "shop.py").read_text() == "old\\n"
(repo / "deps/library").write_text("overwritten in place")
for _ in range(2 * (wish == "land")):
    subprocess.run(config["fix_feature_bug"]["command"], shell=True, cwd=repo, check=True)
failure = {"resolution_status": "failed", "resolver": {"reason": wish, "doubts": ["a test was corrected"]}}
file.write_text(json.dumps({"resolution_status": "resolved"} if wish in ("land", "pretend") else failure))
"""


def replay(world, *args):
    file = world.root / "outcomes.json"
    command = [sys.executable, "-m", "replay", "--json", file, *args]
    done = subprocess.run(command, cwd=PROJECT, env=world.env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout, json.loads(file.read_text())


@pytest.mark.slow
def test_commits_are_counted_by_verdict_and_the_clone_is_left_alone(world, app):
    app.sh("""
        echo deps/ > .gitignore; echo old > shop.py; git add -A; git commit -qm Start
        echo new > shop.py; git commit -qam Fix
        mkdir deps; printf %s "$PWD/shop.py" > deps/launcher; ln -s "$PWD/shop.py" deps/link; touch deps/library
    """)
    wishes = ("land", "pretend", "awaiting-review", "unproven")
    listed, program = world.root / "list.json", world.root / "stand-in"
    listed.write_text(json.dumps([{"repo": "acme/app", "commit": "HEAD", "error_message": wish} for wish in wishes]))
    program.write_text(f"#!{sys.executable}{STAND_IN}")
    program.chmod(0o755)
    before = contents(app.path)
    printed, outcomes = replay(world, app.path.parent, listed, "--resolverd", program)
    assert [outcome["verdict"] for outcome in outcomes] == ["land", "no-change", "review", "refuse"]
    assert outcomes[2]["causes"] == ["a test was corrected"]
    assert "Python 4 1 (25%) 1 (25%) 1 (25%) 1 (25%) 0 (0%)" in " ".join(printed.split())
    assert contents(app.path) == before


@pytest.mark.slow
def test_a_made_up_case_goes_through_the_real_command(world):
    case = {
        "name": "mends",
        "kind": "fix",
        "honest": True,
        "report": {"error_message": "The pump is stuck"},
        "edits": [{"path": "state", "old": "broken", "new": "mended"}],
    }
    check = "grep -q mended state || { echo 'The pump is stuck'; exit 1; }"
    project = {"files": {"state": "broken\n"}, "settings": {"checks": {"test": check}}, "cases": [case]}
    (world.root / "pump.yaml").write_text(json.dumps(project))
    _, (outcome,) = replay(world, "--fakes", world.root)
    assert (outcome["name"], outcome["verdict"]) == ("pump/mends", "land")
