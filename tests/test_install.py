"""The package as users get it."""

import importlib.util
import subprocess
import sys
import zipfile

import pytest
from support.world import PROJECT, contents


@pytest.mark.slow
def test_the_demo_mends_its_repos_and_leaves_nothing(world):
    (world.root / "tmp").mkdir()
    world.env["TMPDIR"] = str(world.root / "tmp")
    world.config(broken="on purpose")
    before = contents(world.root)
    shown = world.cli("demo").stdout
    assert "scripted" in shown
    assert "resolverd undo" in shown
    assert "the change was refused" in shown
    assert shown.count("[fails]") == 7
    assert shown.count("[passes]") == 5
    assert contents(world.root) == before


@pytest.mark.slow
def test_the_wheel_carries_every_file_and_runs_the_demo(world):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", world.root], cwd=PROJECT, check=True
    )
    (wheel,) = world.root.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(world.root / "unpacked")
    package = {name: data for name, data in contents(PROJECT / "resolverd").items() if "__pycache__" not in name}
    for folder in ("playbooks", "systemd", "launchd"):
        package |= {f"data/{folder}/{name}": data for name, data in contents(PROJECT / folder).items()}
    assert contents(world.root / "unpacked/resolverd") == package
    assert "[passes]" in world.cli("demo", cwd=world.root / "unpacked").stdout


def test_reading_and_writing_reports_needs_no_heavy_library():
    script = "import sys, resolverd.cli, resolverd.reports.folder.claim; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    for name in ("pydantic", "yaml", "structlog", "rich", "filelock"):
        assert importlib.util.find_spec(name), "a module that does not exist is never loaded"
        assert name not in loaded
