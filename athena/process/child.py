"""The one way to start a process: an argv, a given environment, and a warden."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import anyio
import psutil

from athena.model.errors import AthenaError
from athena.model.execution import Termination
from athena.process import channels, helper
from athena.process.channels import Sink
from athena.process.custody import Custody, SurvivorsError, sweep
from athena.process.sandbox.rules import Sandbox

GRACE_S = 2.0
_CONFIRM_S = 5.0


class CannotStartError(AthenaError):
    """The system refused to start a program."""

    def __init__(self, program: str, cause: OSError) -> None:
        elsewhere = f" ({cause.filename})" if cause.filename not in (None, program) else ""
        super().__init__(f"{program} could not be started: {cause.strerror}{elsewhere}.")
        self.missing = isinstance(cause, FileNotFoundError) and not elsewhere


@dataclass(frozen=True)
class Launch:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    pty: bool = False
    sandbox: Sandbox | None = None


class Child:
    """A running command. After its `start` block, `exit_code` and `termination` are final."""

    def __init__(self, launch: Launch, custody: Custody, stdout: Sink, stderr: Sink) -> None:
        self.exited = asyncio.Event()
        self.exit_code: int | None = None
        """Negative for a signal; None if the warden was killed before it could tell."""
        self.termination: Termination = "unconfirmed"
        self.grace_s = GRACE_S
        """The time between SIGTERM and SIGKILL, if it has to be stopped."""
        self._launch = launch
        self._custody = custody
        self._marker = custody.next_marker()
        self._warden: int | None = None
        self._error: Exception | None = None
        self._heard = b""
        self._answered = asyncio.Event()
        self._gone = asyncio.Event()
        self._socket, theirs = socket.socketpair()
        connect = channels.terminal if launch.pty else channels.pipes
        stdio, self.stdin, self._outlets = connect(self._guarded(stdout), self._guarded(stderr))
        self._theirs = [*stdio, theirs.detach()]

    def runs_a_tool(self) -> bool:
        """Whether a descendant lives in a session of its own, which is how agent CLIs run shell commands."""
        sessions = set()
        with suppress(psutil.Error):
            for process in psutil.Process(self._warden).children(recursive=True):
                with suppress(OSError):
                    sessions.add(os.getsid(process.pid))
        return len(sessions) > 1

    async def _begin(self) -> None:
        loop, launch = asyncio.get_running_loop(), self._launch
        plan = {"argv": list(launch.argv), "cwd": str(launch.cwd), "env": dict(launch.env), "pty": launch.pty}
        self._socket.setblocking(False)
        loop.add_reader(self._socket, self._listen)
        try:
            helper.order_warden(self._marker, [*self._theirs, *self._custody.locks])
        finally:
            for descriptor in self._theirs:
                os.close(descriptor)
        with suppress(ConnectionError):
            await loop.sock_sendall(self._socket, json.dumps(plan | {"sandbox": launch.sandbox}).encode() + b"\n")
        await self._answered.wait()
        if self._warden is None and self.termination == "unconfirmed" and self._error is None:
            self._error = AthenaError(f"{launch.argv[0]} could not be started: Athena's process helper died.")
        if self._error:
            raise self._error

    async def _finish(self) -> None:
        if not self.exited.is_set():
            with suppress(OSError):
                self._socket.send(f"{self.grace_s}\n".encode())
        with anyio.move_on_after(self.grace_s + _CONFIRM_S):
            await self._gone.wait()
        if self._gone.is_set() and self.termination == "unconfirmed" and await sweep(self._marker):
            self.termination = "best_effort"  # The warden and its backstop were both killed.
        asyncio.get_running_loop().remove_reader(self._socket)
        self._socket.close()
        self.stdin.close()
        for outlet in self._outlets:
            outlet.close()
        if self.termination == "unconfirmed":
            self._custody.survivors = True
            raise SurvivorsError(f"The processes of {self._launch.argv[0]} could not be confirmed dead.")

    def _listen(self) -> None:
        try:
            data = self._socket.recv(4096)
        except ConnectionError:
            data = b""
        *lines, self._heard = (self._heard + data).split(b"\n")
        for message in map(json.loads, lines):
            self._warden = message.get("started", self._warden)
            self.exit_code = message.get("exit", self.exit_code)
            self.termination = message.get("clear", self.termination)
            if "error" in message:
                self._error = CannotStartError(self._launch.argv[0], OSError(*message["error"]))
        self._answered.set()
        if not data or self.termination != "unconfirmed":
            asyncio.get_running_loop().remove_reader(self._socket)
            self._gone.set()
        if self._gone.is_set() or self.exit_code is not None:
            self.exited.set()

    def _guarded(self, sink: Sink) -> Sink:
        """A sink runs in an event-loop callback. Carry its error, a full disk for one, to the `start` block."""

        def guarded(data: bytes) -> None:
            try:
                if self._error is None:
                    sink(data)
            except Exception as error:
                self._error = error
                self.grace_s = 0
                with suppress(OSError):
                    self._socket.send(b"0\n")

        return guarded


@asynccontextmanager
async def start(launch: Launch, custody: Custody, stdout: Sink, stderr: Sink) -> AsyncIterator[Child]:
    """Run a command for the length of the block. However the block is left, the whole tree is dead by then.

    Raises CannotStartError, or SurvivorsError if the tree's death could not be confirmed.
    """
    await anyio.lowlevel.checkpoint_if_cancelled()
    child = Child(launch, custody, stdout, stderr)
    try:
        with anyio.CancelScope(shield=True):
            await child._begin()
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child._finish()
    if child._error:
        raise child._error


@dataclass(frozen=True)
class Captured:
    exit_code: int | None
    stdout: bytes
    stderr: bytes


async def capture(launch: Launch, custody: Custody, stdin: bytes = b"") -> Captured:
    """Run a command to its end and keep all its output, unredacted: for tools like git, never for agents or checks."""
    stdout, stderr = bytearray(), bytearray()
    async with start(launch, custody, stdout.extend, stderr.extend) as child:
        child.stdin.send(stdin, last=True)
        await child.exited.wait()
    return Captured(child.exit_code, bytes(stdout), bytes(stderr))
