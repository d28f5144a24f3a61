import os

import pytest


@pytest.fixture(autouse=True)
def in_the_world(world, monkeypatch):
    """The checkup runs in this process, and must meet the test's home folder and variables, not the real ones."""
    for name in os.environ.keys() - {"CI", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    for name, value in world.env.items():
        monkeypatch.setenv(name, value)
