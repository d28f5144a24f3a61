"""state_dir may be a folder of the user's."""

import contextlib
import json
import os
import sqlite3

from support.world import PROJECT, contents, wait_for

from resolverd.fixes.checks.rewrites import remember_rewrites

HASH, OTHER_HASH, THIRD_HASH = "0123456789abcdef", "1123456789abcdef", "2123456789abcdef"
# As release ace0dd3 leaves them when it is killed.
LEFT_BY_THE_RELEASE = (
    *(f"scratch/{HASH}/{name}" for name in ("report.json", "notes", "brief.md", "snapshot-index")),
    "scratch/letter-7/message.json",
    *(f"workspaces/{HASH}/{name}" for name in ("0.lock", "0/index", "0/tree/app/a.py", "objects/info/alternates")),
)


def write_long_ago(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text('{"pid": 12}\n')
    for path in root.rglob("*"):
        os.utime(path, (1e9, 1e9))


def test_the_users_files_stay_whatever_their_names(world, app):
    elsewhere = world.root / "elsewhere"
    write_long_ago(elsewhere, ["report.json"])
    write_long_ago(world.root / "objects", ["objects/info/alternates", "objects/ab/cdef"])
    names = [
        *("scratch/thesis/report.json", f"scratch/{HASH}/report.json", f"scratch/{HASH}/a.tex"),
        *("scratch/letter-1/notes", "workspaces/todo.txt", "workspaces/site/objects/ab/cdef", f"workspaces/{HASH}/0/a"),
        *(f"workspaces/{THIRD_HASH}/HEAD", f"workspaces/{THIRD_HASH}/objects/info/alternates"),
        *("daemons/mine.json", "daemons/12.json", "events.log", "logs/build-1.log"),
    ]
    write_long_ago(world.state, names)
    (world.state / "scratch" / OTHER_HASH).symlink_to(elsewhere)
    (world.state / "workspaces" / OTHER_HASH).symlink_to(world.root / "objects")
    before = contents(world.state)
    world.daemon()
    world.cli("prune")
    assert {name: contents(world.state).get(name) for name in names} == {name: before[name] for name in names}
    assert (world.state / "scratch" / OTHER_HASH / "report.json").exists()
    assert (world.state / "workspaces" / OTHER_HASH / "objects/ab/cdef").exists()
    assert [each["event"] for each in world.json("logs")["events"]] == ["started"]


def test_the_users_logs_are_no_sign_of_a_lost_ledger(world, app):
    write_long_ago(world.state, ["logs/build-1.log"])
    assert "it was lost" not in world.cli("doctor").stdout


def test_what_killed_runs_left_is_removed(world, app):
    app.file()
    world.gated_playbook()
    daemon = world.daemon()
    wait_for(lambda: world.runs)
    daemon.kill()
    write_long_ago(world.state, LEFT_BY_THE_RELEASE)
    remember_rewrites(world.state / "workspaces" / HASH, {"dist/app.js": []})
    os.utime(world.state / "workspaces" / HASH, (1e9, 1e9))
    world.cli("prune")
    assert [*world.state.glob("scratch/*"), *world.state.glob("workspaces/*")] == []


def test_a_dead_daemons_file_is_removed(world, app):
    sample = (PROJECT / "tests/data/release-ace0dd3/daemon.json").read_text()
    file = world.state / f"daemons/{json.loads(sample)['pid']}.json"
    file.parent.mkdir(parents=True)
    file.write_text(sample)
    daemon = world.daemon()
    assert os.listdir(file.parent) == [f"{daemon.process.pid}.json"]


def test_another_programs_database_is_refused_and_left_alone(world, app):
    world.state.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(file := world.state / "ledger.sqlite3")) as accounts:
        accounts.execute("CREATE TABLE invoices (total)")
    before = file.read_bytes()
    app.file()
    assert "another program's database" in world.once(code=2).stderr
    assert file.read_bytes() == before
