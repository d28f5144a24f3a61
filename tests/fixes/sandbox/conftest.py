import pytest
from support.sandbox import need_bubblewrap


@pytest.fixture
def world(world):
    need_bubblewrap()
    world.config(sandbox="required")
    return world
