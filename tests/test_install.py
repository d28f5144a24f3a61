"""The package as users get it."""

import subprocess
import sys
import zipfile

from support.world import PROJECT, contents


def test_the_demo_mends_its_repos_and_leaves_nothing(world):
    (world.root / "tmp").mkdir()
    world.env["TMPDIR"] = str(world.root / "tmp")
    world.config(broken="on purpose")
    before = contents(world.root)
    shown = world.cli("demo").stdout
    assert "scripted" in shown and "resolverd undo" in shown and "the change was refused" in shown
    assert shown.count("[fails]") == 6 and shown.count("[passes]") == 4 and contents(world.root) == before


def test_the_wheel_carries_the_playbooks_and_runs_the_demo(world):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", world.root], cwd=PROJECT, check=True
    )
    (wheel,) = world.root.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(world.root / "site")
    assert contents(world.root / "site/resolverd/data/playbooks") == contents(PROJECT / "playbooks")
    assert "[passes]" in world.cli("demo", cwd=world.root / "site").stdout


def test_reading_and_writing_reports_needs_no_heavy_library():
    heavy = "{'pydantic', 'yaml', 'structlog', 'rich', 'filelock'}"
    script = f"import sys, resolverd.cli, resolverd.reports.folder.claim; print(*{heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
