import pytest
from support.team import Server, Team


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("temporal"))
    try:
        server.start()
        yield server
    finally:
        server.kill()


@pytest.fixture
def team(world, shared_server):
    made = Team(world, shared_server)
    yield made
    made.stop_all()


@pytest.fixture
def team_with_own_server(world):
    """Its server has not been started."""
    made = Team(world, Server(world.root))
    yield made
    made.stop_all()
    made.server.kill()
