"""Starts and stops the dashboard. It has a thread, an event loop and a router of its own."""

import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import NamedTuple, Self

import anyio
import uvicorn

from athena.dashboard.app import build
from athena.dashboard.login import HOST, Login
from athena.model.errors import AthenaError
from athena.registry import switches
from athena.router.approval import require_a_person
from athena.router.router import open_router

_FINISH_S = 30


class _Running(NamedTuple):
    login: Login
    server: uvicorn.Server
    stopped: threading.Event
    """Not the thread: once Ctrl-C has interrupted a join, Python takes a live thread for ended."""


class Dashboard:
    def __init__(self, port: int = 0, on_login: Callable[[str], None] = lambda link: None) -> None:
        """Port 0 takes a free one. `on_login` is given the next link whenever a browser has used one."""
        self.port = port
        self._on_login = on_login
        self._running: _Running | None = None

    @property
    def link(self) -> str:
        """Logs one browser in. Whoever reads it first can approve and configure, so keep it from agents."""
        if self._running is None:
            raise AthenaError("The dashboard is not running. Call start() first.")
        return self._running.login.link

    def start(self) -> str:
        """Returns the link, once it can be opened."""
        require_a_person()
        if self._running is None:
            listener = _listen(self.port)
            self.port = listener.getsockname()[1]
            login, ready, stopped = Login(self.port, self._on_login), Future[uvicorn.Server](), threading.Event()
            threading.Thread(target=_run, args=(listener, login, ready, stopped), daemon=True).start()
            self._running = _Running(login, ready.result(), stopped)
        return self.link

    def wait(self) -> None:
        """Block until it is shut down."""
        if running := self._running:
            running.stopped.wait()

    def shutdown(self) -> None:
        """Ends every login. An action that is under way, such as a merge, may finish first."""
        if running := self._running:
            running.server.should_exit = True
            self.wait()
            self._running = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise AthenaError(f"Port {port} cannot be used: {cause}. Choose another, or leave the port out.") from None
    # Connections inherit this. Without it, each response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run(listener: socket.socket, login: Login, ready: Future[uvicorn.Server], stopped: threading.Event) -> None:
    try:
        with listener:
            anyio.run(_serve, listener, login, ready)
    except Exception as error:
        if ready.done():
            raise
        ready.set_exception(error)
    finally:
        stopped.set()


async def _serve(listener: socket.socket, login: Login, ready: Future[uvicorn.Server]) -> None:
    async with open_router() as router:
        await router.store.read(switches.is_paused)  # A registry that cannot be used fails the start.
        config = uvicorn.Config(
            build(router, login),
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_FINISH_S,
        )
        ready.set_result(server := uvicorn.Server(config))
        await server.serve([listener])
