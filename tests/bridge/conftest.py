import pytest

from tests.bridge.client import BridgeClient


@pytest.fixture
def bridge(world):
    """Starts a bridge on the world's project, with these settings."""

    def start(tools="bridge", env=None, **settings):
        world.configure(bridge={"workspace": str(world.project), "approval": "auto", **settings})
        return BridgeClient(world.server("--tools", tools, **env or {}))

    return start
