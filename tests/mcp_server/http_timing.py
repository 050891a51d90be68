"""Times a small call over HTTP and over stdio. Usage: python -m tests.mcp_server.http_timing"""

import statistics
import tempfile
import time
from contextlib import AsyncExitStack, closing
from pathlib import Path

import anyio
import psutil

from tests.mcp_server.web import ERAS, serving
from tests.world import World

CALLS = 1000


def cpu_ms(process):
    return 1000 * sum(process.cpu_times()[:2])


async def time_call(client):
    began = time.perf_counter()
    await client.call_tool("list_executions", {"limit": 1})
    return 1000 * (time.perf_counter() - began)


async def compare(world, mode):
    """The transports take turns, so that both meet the same load."""
    token = world.cli_json("token", "new")["token"]
    async with AsyncExitStack() as stack:
        stdio = await stack.enter_async_context(world.client(mode=mode))
        (stdio_server,) = psutil.Process().children()
        served = stack.enter_context(serving(world))
        clients = stdio, await stack.enter_async_context(served.client(token, mode=mode))
        servers = stdio_server, psutil.Process(served.process.pid)
        for client in clients * 50:
            await time_call(client)
        before = list(map(cpu_ms, servers))
        rounds = [[await time_call(client) for client in clients] for _ in range(CALLS)]
        for name, times, server, used in zip(
            ("stdio", "http"), zip(*rounds, strict=True), servers, before, strict=True
        ):
            cpu = (cpu_ms(server) - used) / CALLS
            print(f"{mode:10} {name:5} median {statistics.median(times):.2f} ms, server CPU {cpu:.2f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, closing(World(Path(root).resolve())) as world:
        for mode in ERAS:
            anyio.run(compare, world, mode)
