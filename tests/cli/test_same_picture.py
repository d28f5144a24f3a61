"""`list`, `show` and `status` give the page's picture, and take the names that they print."""

import re

import pytest
from support.shop import MEND, agent, hook, make_shop, report_test_failure
from support.world import days_ago

pytestmark = pytest.mark.slow


def table(world, *arguments):
    header, *rows = (re.split(r"  +", line) for line in world.cli(*arguments).stdout.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def failed(reason):
    return {"resolution_status": "failed", "resolver": {"reason": reason}}


def test_list_has_one_row_an_error_with_what_needs_a_person_first(world, app):
    for days in (3, 1, 0):
        app.file("A typo", severity="low", timestamp=days_ago(days), **failed("awaiting-review"))
    app.file("Never mind", severity="critical", **failed("cancelled"))
    app.file(
        'Traceback (most recent call last):\n  File "a", line 1\nKeyError: 1', severity="high", **failed("not-fixed")
    )
    rows = table(world, "list")
    assert [(row["STATE"], row["COUNT"], row["ERROR"]) for row in rows] == [
        ("not-fixed", "1", "KeyError: 1"),
        ("awaiting-review", "3", "A typo"),
        ("cancelled", "1", "Never mind"),
    ]
    assert rows[1]["AGE"] == "3 d"
    assert len(table(world, "list", "--all")) == len(world.json("list")["reports"]) == 5
    assert "2 errors need you" in world.on_a_terminal("list")
    assert world.json("status")["repos"][0]["needs_you"] == {"awaiting-review": 1, "not-fixed": 1}


def test_a_fixers_words_reach_the_person_in_every_duplicate(world):
    shop = make_shop(world)
    hook(world, 'echo "Only a person can rotate the key." > "$RESOLVERD_NOTES"; exit 1')
    first, second = report_test_failure(shop), report_test_failure(shop)
    world.once()
    assert "duplicate_of" in first.block | second.block
    ours, theirs = (world.json("show", each.id)["advice"] for each in (first, second))
    assert "Only a person can rotate the key." in ours["why"]
    assert ours["why"] == theirs["why"]
    assert re.match(r"Not fixed: .*\nWhy: .*\nNext: .*`resolverd retry \w{8}`", world.cli("show", first.id).stdout)


def test_a_reached_cap_says_what_lifts_it(world):
    report = report_test_failure(make_shop(world))
    world.config(agent={"command": "x", "max_runs_per_day": 0})
    world.once()
    advice = world.json("show", report.id)["advice"]
    assert "raise max_runs_per_day" in advice["why"]
    assert "by itself" in advice["next_step"]


def test_show_marks_a_fix_that_was_taken_back(world):
    report = report_test_failure(make_shop(world))
    agent(world, MEND)
    world.once()
    assert "taken back" not in world.cli("show", report.id).stdout
    world.cli("undo", report.id)
    shown = world.cli("show", report.id).stdout
    assert shown.startswith("Undone: ")
    assert "Diff (taken back" in shown


def test_one_identifier_is_printed_and_taken_everywhere(world):
    repo = world.repo("unlisted", listed=False)
    said = world.cli("exec", "--", "false", cwd=repo.path, code=1).stderr
    key = re.search(r"filed (\w{8}):", said)[1]
    assert table(world, "list")[0]["KEY"] == world.json("logs")["events"][-1]["key"] == key
    assert f"key       {key}\n" in world.cli("show", key).stdout
    assert world.json("wait", key, code=1)["key"].startswith(key)
    filed = world.cli("report", "-m", "Stuck", "--timeout", 0, cwd=repo.path)
    assert f"`resolverd wait {re.search(r'Key: +(.*)', filed.stdout)[1]}`" in filed.stderr


def test_a_repo_is_given_by_name_or_by_path(world):
    work, personal, web = world.repo("work/api"), world.repo("personal/api"), world.repo("web")
    reports = [each.file() for each in (work, personal, web)]
    (personal.path / "web").mkdir()
    world.playbook()
    for given in ("work/api", work.path):
        assert [row["ID"] for row in table(world, "list", "--repo", given)] == [reports[0].id]
    assert world.json("list", "--repo", "../../work/api", cwd=personal.path)["reports"][0]["error_id"] == reports[0].id
    refusal = world.cli("pause", "api", code=2).stderr
    assert str(work.path) in refusal and str(personal.path) in refusal
    assert "work/api" in world.cli("resume", "apu", code=2).stderr
    assert str(personal.path) in world.cli("pause", "personal/api").stdout
    world.cli("once", "web", cwd=personal.path)
    assert [each.status for each in reports] == ["pending", "pending", "resolved"]
    for command in ("resume", "trust", "prune", "checkup", "doctor"):
        world.cli(command, "personal/api")


def test_what_analyze_counts_is_found(world, app):
    other = world.repo("other", listed=False)
    world.playbook()
    kept, deleted = other.file(), other.file("The valve leaks")
    world.cli("once", other.path)
    deleted.archived.unlink()
    assert world.json("analyze")["reports"] == 2
    assert [row["ID"] for row in table(world, "list")] == [kept.id]
    (gone,) = table(world, "list", "--gone")
    shown = world.cli("show", gone["KEY"]).stdout
    assert shown.startswith("Gone: The valve leaks")
    assert "Ran the playbook mend" in shown
    assert world.json("show", deleted.id).keys() == world.json("show", kept.id).keys()
    assert world.json("logs", gone["KEY"])["lines"]
    assert [repo["path"] for repo in world.json("status")["repos"]] == [str(app.path)]


def test_status_calls_a_repo_watched_only_while_a_daemon_has_it(world, app):
    world.repo("other")
    assert "watched" not in world.cli("status").stdout
    world.daemon("app")
    shown = world.cli("status").stdout
    assert re.search(r"app .* watched\nother .* no daemon\n", shown)
    assert "Nothing watches other" in shown
