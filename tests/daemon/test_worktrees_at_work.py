"""Reports in linked worktrees, from filing to the fix."""

import pytest
from support.shop import BROKEN, MEND, MENDED, hook, make_shop, report_test_failure, source
from support.web_server import WebServer
from support.world import Filing, Repo, is_running, wait_for

from resolverd.reporter.filing import file_draft
from resolverd.reporter.lookup import find_nearby
from resolverd.reporter.models import Draft


@pytest.mark.parametrize("place", [".trees/one", "../one", "../../home/.codex/worktrees/1f2e/app"])
def test_a_report_stays_in_its_worktree_unless_it_is_another_repos(world, app, place, monkeypatch):
    monkeypatch.setenv("HOME", str(world.home))
    api, tree = world.repo("api"), app.worktree(place)
    other = app.worktree(tree.path.with_name("other"))
    app.worktree(".trees/api")
    for draft, target in [
        (Draft(message=f"No module in {tree.path}/a.js"), tree),
        (Draft(message=f"No module in {app.path}/a.js, or in {other.path}/a.js"), tree),
        (Draft(message="mcp__app__list failed"), tree),
        (Draft(message="Stuck", target="app"), tree),
        (Draft(message="Stuck", target="api"), api),
        (Draft(message=f"No module in {api.path}/a.js"), api),
    ]:
        filed = file_draft(draft, tree.path).location
        assert filed.repo == target.path
        assert find_nearby(filed.report.error_id, app.path).repo == target.path
    assert tree.sh("git status --porcelain") == ""


@pytest.mark.slow
def test_exec_has_the_repos_settings_and_lists_name_both(world):
    main = world.repo("app", enabled_playbooks=["mend"], checks={"test": "./absent"})
    world.playbook(opt_in=True, run="touch mended")
    tree = main.worktree(world.home / ".codex/worktrees/1f2e/app")
    assert "being resolved here" in world.cli("exec", "--", "cat", "mended", cwd=tree.path).stderr
    world.daemon()
    fresh = main.worktree(".trees/fresh")
    assert "no daemon" not in world.cli("exec", "--", "cat", "mended", cwd=fresh.path).stderr
    assert not (main.path / "mended").exists()
    listed = world.cli("list").stdout
    assert " app:1f2e " in listed
    assert " app:fresh " in listed
    places = [(each["path"], each["worktree_of"]) for each in world.json("status")["repos"]]
    assert places == [(str(main.path), None), (str(tree.path), str(main.path)), (str(fresh.path), str(main.path))]
    examined = world.cli("doctor", code=1).stdout
    assert (examined.count("needs ./absent"), "2 worktrees in order" in examined) == (1, True)


@pytest.mark.slow
def test_worktrees_that_go_during_a_run_end_it_and_leave_no_problem(world, app):
    world.playbook(run=f"echo $$ >> {world.trail}; {world.await_gate}")
    daemon = world.daemon()
    trees = [app.worktree(f"../{name}") for name in ("removed", "deleted", "moved")]
    *_, report = [tree.file() for tree in trees]
    wait_for(lambda: len(world.runs) == 3)
    first = world.runs
    app.sh("git worktree remove ../removed; rm -r ../deleted; git worktree move ../moved ../there")
    wait_for(lambda: not any(map(is_running, first)))
    app.sh("git worktree prune")
    world.gate.touch()
    Filing(Repo(world, app.path.with_name("there")), report.name, report.id).wait()
    assert [each["problems"] for each in world.json("status")["repos"]] == [[], []]
    assert daemon.stop() == 0
    assert daemon.events("problem") == []
    assert sorted(path.name for path in app.path.parent.iterdir()) == ["app", "there"]


@pytest.mark.slow
def test_a_fix_lands_in_its_own_checkout_and_a_nested_one_is_not_copied(world):
    main = make_shop(world, workspace={"copy": ["**/.env"]})
    main.commit({".gitignore": "*.pyc\nnode_modules/\n"})
    tree = main.worktree("trees/one")
    tree.write({"node_modules/a/index.js": "", ".env": ""})
    hook(world, f"test ! -e trees; {MEND}")
    report = report_test_failure(main)
    world.once()
    assert (report.status, source(main), source(tree)) == ("resolved", MENDED, BROKEN)
    main.sh("git checkout -q till.py")
    report = report_test_failure(tree)
    world.once()
    assert (report.status, source(main), source(tree)) == ("resolved", BROKEN, MENDED)
    world.cli("undo", report.id)
    assert source(tree) == BROKEN


@pytest.mark.slow
def test_the_intake_files_in_the_senders_worktree(world, app):
    world.playbook()
    server = WebServer(world)
    assert "worktree" not in server.post(answer_wait_ms=0).json()
    tree = app.worktree(world.home / ".codex/worktrees/1f2e/app")
    world.cli("report", "--endpoint", server.url, "-m", "Jammed", cwd=tree.path)
    assert [each["error_message"] for each in tree.archive().values()] == ["Jammed"]
    assert server.post(repo="app:1f2e", answer_wait_ms=0).json()["worktree"] == "1f2e"
    assert "worktree" not in server.post(answer_wait_ms=0).json()
    assert "app:1f2e" in server.get("/").text
