import signal

import pytest
from hypothesis import settings
from support.world import World

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")

# A shell starts a background job with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path.resolve())
    yield made
    made.stop_all()


@pytest.fixture
def app(world):
    return world.repo("app")
