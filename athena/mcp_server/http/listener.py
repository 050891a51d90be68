"""Runs the server on a loopback port until a signal comes."""

import errno
import logging
import socket
import sys
from collections.abc import Generator
from contextlib import contextmanager

import anyio
import uvicorn
from starlette.types import ASGIApp

from athena.bridge.settings import load_bridge_settings
from athena.mcp_server.core import ToolSet, open_core
from athena.mcp_server.http.address import Address, parse_origin, parse_public_url
from athena.mcp_server.http.allowance import Allowance
from athena.mcp_server.http.app import make_app
from athena.mcp_server.http.bearer import require_strong
from athena.mcp_server.http.transport import make_transport
from athena.model.errors import AthenaError

_KEEP_ALIVE_S = 120  # Longer than a proxy keeps an idle connection, or it would reuse one that is closing.


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Generator[None, None, None]:
        yield  # The core takes them, since it must end the executions and jobs first.


def serve_http(tool_set: ToolSet, port: int | None, public_url: str | None) -> None:
    settings = load_bridge_settings()
    if token := settings.token and settings.token.get_secret_value():
        require_strong(token)
    origins = tuple(map(parse_origin, settings.allowed_origins))
    public = None if public_url is None else parse_public_url(public_url)
    _limit_logging()
    with _listen(settings.port if port is None else port) as listener:
        anyio.run(_serve, listener, Address(listener.getsockname()[1], public, origins), tool_set, token or None)


async def _serve(listener: socket.socket, address: Address, tool_set: ToolSet, token: str | None) -> None:
    async with open_core(tool_set) as core:
        transport = make_transport(core.server)
        app = await make_app(transport.handle_request, core.router().store, address, tool_set, token)
        async with transport.run():
            print(_greeting(address, tool_set), file=sys.stderr)
            await _Server(_configuration(app)).serve([listener])


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        why = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise AthenaError(f"Port {port} {why}. Choose another with --port or BRIDGE_PORT.") from None
    # asyncio leaves Nagle's algorithm on for a socket made this way, which delays each reply by 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _configuration(app: ASGIApp) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,  # URLs carry codes.
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )


def _limit_logging() -> None:
    """Anyone can cause a warning, and stderr may be a file."""
    handler, allowance = logging.StreamHandler(), Allowance(100, 60)
    handler.addFilter(lambda _: allowance.take())
    logging.basicConfig(format="athena-mcp: %(message)s", handlers=[handler])


def _greeting(address: Address, tool_set: ToolSet) -> str:
    public = f", and as {address.resource}" if address.public_url else ""
    return (
        f"Athena serves --tools {tool_set} at http://127.0.0.1:{address.port}/mcp{public}\n"
        'A client signs in with OAuth, whose code will appear here, or with a token from "athena token new".'
    )
