"""Runs the server on stdin and stdout until the client leaves."""

from mcp.server.stdio import stdio_server

from athena.mcp_server.core import ToolSet, open_core


async def serve_stdio(tool_set: ToolSet) -> None:
    async with open_core(tool_set) as core, stdio_server() as (reader, writer):
        await core.server.run(reader, writer, core.server.create_initialization_options())
