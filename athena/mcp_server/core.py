"""What a server has behind its tools, whichever transport carries them."""

import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Literal

import anyio
from anyio.abc import TaskGroup

from athena.config import BridgeSettings, state_dir
from athena.mcp_server import execution_tools, task_tools
from athena.mcp_server.instructions import agent_instructions, bridge_instructions
from athena.mcp_server.server import make_server
from athena.mcp_server.tool import Tool

if TYPE_CHECKING:
    from athena.router.router import Router

ToolSet = Literal["agents", "bridge", "all"]

_SETTLE_S = 0.5
_AGENT_TOOLS = (*execution_tools.TOOLS, *task_tools.TOOLS)


class Core:
    """Loads the router, and with it the database library, at the first call: a client waits for `tools/list`."""

    def __init__(self, tasks: TaskGroup, tool_set: ToolSet, settings: BridgeSettings | None) -> None:
        self._tasks = tasks
        self._router: Router | None = None
        self._close_bridge: Callable[[], Awaitable[None]] | None = None
        tools, advice = list[Tool](), []
        if tool_set != "bridge":
            tools += _AGENT_TOOLS
            advice.append(agent_instructions())
        if settings:
            from athena.bridge.bridge import Bridge
            from athena.mcp_server.bridge_tools import bridge_tools

            bridge = Bridge(settings, self.router().store, tasks)
            self._close_bridge = bridge.close
            tools += bridge_tools(bridge)
            advice.append(bridge_instructions(bridge.jail.root, settings.approval))
        self.server = make_server(tools, self.router, "\n\n".join(advice), partial(_why_off, tool_set))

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
        if self._close_bridge:
            await self._close_bridge()
        if self._router:
            await self._router.close()


@asynccontextmanager
async def open_core(tool_set: ToolSet = "agents") -> AsyncIterator[Core]:
    """On leaving the block, or on a signal, whatever this server still runs is ended and recorded."""
    settings = None if tool_set == "agents" else _prepare_bridge()
    async with anyio.create_task_group() as tasks:
        core = Core(tasks, tool_set, settings)
        tasks.start_soon(_exit_on_signal, core)
        tasks.start_soon(core.keep_house)
        try:
            yield core
        finally:
            await core.close()
            tasks.cancel_scope.cancel()


def _prepare_bridge() -> BridgeSettings:
    """Raises UsageError, outside any task group, if the bridge must not start."""
    from athena.bridge.settings import load_bridge_settings
    from athena.bridge.terms import prepare_workspace

    prepare_workspace(settings := load_bridge_settings())
    return settings


def _why_off(tool_set: ToolSet, name: str) -> str | None:
    """For a tool that Athena has and this server does not list."""
    from athena.mcp_server.bridge_tools import needs_of

    needs = needs_of(name)
    if needs is None and all(tool.name != name for tool in _AGENT_TOOLS):
        return None
    setting = f"set {' and '.join(needs)} under [bridge], and " if needs else ""
    option = " with --tools all" if needs is None or tool_set == "agents" else ""
    return f"{name} was off when this server started. A person can {setting}restart the server{option}."


async def _exit_on_signal(core: Core) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        await anext(signals)
        await core.close()
        os._exit(0)  # The SDK reads stdin in a thread, which nothing can interrupt.
