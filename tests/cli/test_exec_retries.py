"""`resolverd exec`: its own retry decides what becomes of its report."""

import json
import shlex

import pytest
from support.shop import MEND, hook, make_shop

from resolverd.fixes.checks.spelling import plainly_spelt

NEEDS = 'echo ran >> ../runs; for part in {}; do [ -e $part ] || {{ echo "Error: no $part"; exit 3; }}; done'


def execute(world, repo, script, *options, code=0):
    done = world.cli("exec", *options, "--", "sh", "-c", script, cwd=repo.path, code=code)
    (file,) = repo.folder.glob("*/*.json")
    return done, json.loads(file.read_text())


def runs(repo):
    return len((repo.path / "../runs").read_text().split())


@pytest.mark.parametrize("daemon", [False, True])
def test_one_report_goes_on_while_each_fix_uncovers_another_fault(world, app, daemon):
    for part in ("oil", "fuel"):
        world.playbook(part, match={"message": f"no {part}"}, run=f"touch {part}")
    if daemon:
        world.daemon()
    _, report = execute(world, app, NEEDS.format("oil fuel"))
    assert (report["resolution_status"], report["resolver"]["proof"], runs(app)) == ("resolved", "reproduced", 3)
    assert report["resolution_notes"].endswith("again, and it passed.")
    assert "not retried" not in report["resolution_notes"]
    assert not list(app.path.glob(".git/resolverd/retry-*"))


def test_a_fix_after_which_the_command_still_fails_resolves_nothing(world, app):
    world.playbook(run="touch wax", verify="test -e wax")
    _, report = execute(world, app, NEEDS.format("oil"), code=3)
    assert (report["resolution_status"], runs(app)) == ("failed", 2)
    assert "exited 3" in report["resolution_notes"]


def test_a_playbook_that_doubts_itself_is_overruled_by_a_retry_that_passes(world, app):
    world.playbook(run="touch oil", verify="false")
    assert execute(world, app, NEEDS.format("oil"))[1]["resolution_status"] == "resolved"


def test_a_landed_fix_that_the_retry_belies_is_not_resolved_and_can_be_undone(world):
    shop = make_shop(world)
    hook(world, MEND)
    _, report = execute(world, shop, "echo 'AssertionError: 7 != 12'; exit 1", code=1)
    assert (report["resolver"]["reason"], world.runs) == ("unproven", ["hook"])
    assert "resolverd undo" in report["resolution_notes"]


def test_a_report_that_somebody_else_resolves_is_failed_again_if_the_retry_fails(world, app):
    world.playbook(run=f'HOME={world.home} resolverd resolve "$RESOLVERD_ERROR_ID" --notes "Oiled it."')
    _, report = execute(world, app, NEEDS.format("oil"), code=3)
    assert (report["resolution_status"], report["resolver"]["reason"]) == ("failed", "not-fixed")
    assert "Oiled it." in report["resolution_notes"]


@pytest.mark.parametrize("options", [[], ["--no-retry"]])
def test_a_later_pass_closes_the_commands_failed_report(world, app, options):
    execute(world, app, NEEDS.format("oil"), *options, code=3)
    world.cli("exec", "--", "true", cwd=app.path)
    assert not app.archive()
    app.write({"oil": ""})
    done, report = execute(world, app, NEEDS.format("oil"))
    assert (report["resolution_status"], app.queue()) == ("resolved", [])
    assert world.json("show", report["error_id"])["key"][:8] in done.stderr


def test_no_retry_runs_the_command_once_even_if_it_is_a_check(world, app):
    world.config(checks={"test": shlex.join(["sh", "-c", NEEDS.format("oil")])})
    world.playbook(run="touch oil")
    _, report = execute(world, app, NEEDS.format("oil"), "--no-retry", code=3)
    assert (report["resolution_status"], runs(app)) == ("resolved", 1)
    assert "not retried" in report["resolution_notes"]


def test_it_says_what_it_waits_for(world, app):
    log = world.root / "exec.log"
    world.playbook(run=f"until grep -q 'is running' {log}; do sleep 0.05; done; touch oil", timeout=30)
    app.sh(f"resolverd exec -- test -e ./oil.x -o -e oil 2> {log}")
    assert "mend: its `run` is running" in log.read_text()


@pytest.mark.parametrize(
    ("argv", "hint"),
    [
        (["npm test | tail"], "resolverd exec -- sh -c 'npm test | tail'"),
        (["CI=a b", "npm", "test"], "CI='a b' resolverd exec -- npm test"),
    ],
)
def test_a_line_for_a_shell_gets_a_hint_and_no_report(world, app, argv, hint):
    assert hint in world.cli("exec", "--", *argv, cwd=app.path, code=127).stderr
    assert not app.folder.exists()


@pytest.mark.parametrize(
    ("check", "same", "others"),
    [
        (
            ".venv/bin/python -m pytest -q",
            ["pytest", "uv run pytest -q", "poetry run python3 -m pytest -x -vv --tb=short"],
            ["pytest tests/a.py", "pytest -k a", "pytest -p evil", "uv run --with evil pytest", "/tmp/pytest"],
        ),
        ("npm test", ["npm run test", "npm t", "npm run -s test"], ["npm run test:e2e", "yarn test", "npm test -- a"]),
        ("cd web && pnpm run lint", ["cd ./web/ && pnpm lint"], ["pnpm lint", "cd api && pnpm lint"]),
    ],
)
def test_everyday_spellings_of_a_check_are_that_check(check, same, others):
    plain = plainly_spelt(check.split())
    assert [each for each in (*same, *others) if plainly_spelt(each.split()) == plain] == same
