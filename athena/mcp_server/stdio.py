"""Runs the server on stdin and stdout until the client leaves."""

from mcp.server.stdio import stdio_server

from athena.mcp_server.core import open_core


async def serve_stdio() -> None:
    async with open_core() as core, stdio_server() as (reader, writer):
        await core.server.run(reader, writer, core.server.create_initialization_options())
