import compileall
import signal

import pytest
from hypothesis import settings
from support.world import PROJECT, World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_sessionstart(session):
    # Otherwise a command that runs under a file size limit could leave a cut-off .pyc, which breaks every later one.
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(PROJECT / "resolverd", quiet=1)


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path.resolve())
    yield made
    made.stop_all()


@pytest.fixture
def app(world):
    return world.repo("app")
