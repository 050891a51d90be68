"""The bridge's tools over HTTP."""

import anyio
import pytest

from tests.bridge.scenario import work_on_a_project
from tests.mcp_server.web import ERAS, Connector, buffering_proxy, serving
from tests.world import until

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("mode", ERAS)
async def test_a_connector_works_on_a_project_behind_a_buffering_proxy(world, mode):
    world.configure(bridge={"workspace": str(world.project), "allow_shell": True})
    with buffering_proxy() as proxy, serving(world, "--tools", "bridge", proxy=proxy) as served:
        connector = Connector(served)
        async with served.client(connector.exchange(connector.code())["access_token"], mode=mode) as client:
            await work_on_a_project(client)
        assert "+ 1" not in (world.project / "shop" / "cart.py").read_text()
        assert world.survivors() == []


async def test_a_job_outlives_its_session_but_not_sigterm(world):
    world.configure(bridge={"workspace": str(world.project), "allow_shell": True, "approval": "auto"})
    world.write({"nap.py": "import os, time\nos.fork() or os.setsid()\nopen('ready', 'w')\ntime.sleep(300)\n"})
    with serving(world, "--tools", "all") as served:
        token = world.cli_json("token", "new")["token"]
        async with served.client(token, mode="legacy") as client:
            job_id = (await client.call_tool("run_job", {"command": "python3 nap.py"})).structured_content["job_id"]
        await anyio.to_thread.run_sync(until, (world.project / "ready").exists)
        async with served.client(token, mode="legacy") as client:
            assert (await client.call_tool("job_status", {"job_id": job_id})).structured_content["state"] == "running"
        served.process.terminate()
        assert (served.process.wait(20), world.survivors()) == (0, [])
