"""Runs the server on stdin and stdout until the client leaves."""

import os
import stat
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any

import anyio
from mcp.server.stdio import stdio_server

from athena.mcp_server.core import ToolSet, open_core

_CHUNK = 65536


async def serve_stdio(tool_set: ToolSet) -> None:
    with _client() as client:
        async with open_core(tool_set) as core, stdio_server(client, client) as (reader, writer):
            await core.server.run(reader, writer, core.server.create_initialization_options())


class _Pipes:
    """Stands in for the SDK's files, whose three trips to a thread are a third of a small call's time."""

    def __init__(self, incoming: int, outgoing: int) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    async def __aiter__(self) -> AsyncIterator[str]:
        line = bytearray()
        while chunk := await self._read():
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                yield (line + end).decode(errors="replace")
                line.clear()
            line += rest
        if line:
            yield line.decode(errors="replace")

    async def write(self, text: str) -> None:
        data = memoryview(text.encode())
        while data:
            try:
                data = data[os.write(self._outgoing, data) :]
            except BlockingIOError:
                await anyio.wait_writable(self._outgoing)

    async def flush(self) -> None:
        """`write` keeps nothing back."""

    async def _read(self) -> bytes:
        await anyio.wait_readable(self._incoming)
        return os.read(self._incoming, _CHUNK)


@contextmanager
def _client() -> Iterator[Any]:
    """None for files and terminals, which cannot be polled or are shared, and are left to the SDK."""
    if not all(stat.S_IFMT(os.fstat(stream).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for stream in (0, 1)):
        yield None
        return
    incoming, outgoing = os.dup(0), os.dup(1)
    # As the SDK does, so that nothing else in this process can read from the client or print to it.
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    os.set_blocking(outgoing, False)
    try:
        yield _Pipes(incoming, outgoing)
    finally:
        os.set_blocking(outgoing, True)
