"""Runs the server on stdin and stdout until the client leaves or a signal comes."""

import os
import signal
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from mcp.server.stdio import stdio_server

from athena.mcp_server import execution_tools
from athena.mcp_server.server import make_server

if TYPE_CHECKING:
    from athena.router.router import Router


class _Core:
    """Loads the router, and with it the database library, at the first call: a client waits for `tools/list`."""

    def __init__(self, tasks: TaskGroup) -> None:
        self._tasks = tasks
        self._router: Router | None = None

    def router(self) -> "Router":
        from athena.router.router import Router

        self._router = self._router or Router(self._tasks)
        return self._router

    async def close(self) -> None:
        if self._router:
            await self._router.close()


async def serve_stdio() -> None:
    async with anyio.create_task_group() as tasks:
        core = _Core(tasks)
        server = make_server(execution_tools.TOOLS, core.router)
        tasks.start_soon(_exit_on_signal, core)
        try:
            async with stdio_server() as (reader, writer):
                await server.run(reader, writer, server.create_initialization_options())
        finally:
            await core.close()
            tasks.cancel_scope.cancel()


async def _exit_on_signal(core: _Core) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        await anext(signals)
        await core.close()
        os._exit(0)  # The SDK reads stdin in a thread, which nothing can interrupt.
