import secrets
from contextlib import closing

import pytest

from harness.bench.cluster import Temporal
from tests.cluster.team import Team


@pytest.fixture(scope="session")
def temporal(tmp_path_factory):
    with closing(Temporal(tmp_path_factory.mktemp("temporal"))) as server:
        yield server


@pytest.fixture
def team(world, temporal):
    with closing(Team(world, temporal.port, queue=secrets.token_hex(4))) as team:
        yield team
