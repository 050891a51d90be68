"""What a server has behind its tools, whichever transport carries them."""

import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Literal

import anyio
from anyio.abc import TaskGroup

from athena.config import state_dir
from athena.mcp_server import execution_tools, task_tools
from athena.mcp_server.server import make_server

if TYPE_CHECKING:
    from athena.router.router import Router

ToolSet = Literal["agents", "bridge", "all"]

_SETTLE_S = 0.5


class Core:
    """Loads the router, and with it the database library, at the first call: a client waits for `tools/list`."""

    def __init__(self, tasks: TaskGroup, tool_set: ToolSet) -> None:
        self._tasks = tasks
        self._router: Router | None = None
        tools = (*execution_tools.TOOLS, *task_tools.TOOLS) if tool_set != "bridge" else ()
        self.server = make_server(tools, self.router)

    def router(self) -> "Router":
        from athena.router.router import Router

        self._router = self._router or Router(self._tasks)
        return self._router

    async def keep_house(self) -> None:
        """Once the client has had its tools, and if Athena has ever been used: resume the queue, and tidy up."""
        await anyio.sleep(_SETTLE_S)
        while not (state_dir() / "athena.db").exists():
            await anyio.sleep(10 * _SETTLE_S)
        from athena.tasks.housekeeping import keep_house

        await keep_house(self.router().store)

    async def close(self) -> None:
        if self._router:
            await self._router.close()


@asynccontextmanager
async def open_core(tool_set: ToolSet = "agents") -> AsyncIterator[Core]:
    """On leaving the block, or on a signal, whatever this server still runs is ended and recorded."""
    async with anyio.create_task_group() as tasks:
        core = Core(tasks, tool_set)
        tasks.start_soon(_exit_on_signal, core)
        tasks.start_soon(core.keep_house)
        try:
            yield core
        finally:
            await core.close()
            tasks.cancel_scope.cancel()


async def _exit_on_signal(core: Core) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        await anext(signals)
        await core.close()
        os._exit(0)  # The SDK reads stdin in a thread, which nothing can interrupt.
