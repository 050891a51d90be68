"""The owner's ends of a child's standard streams: pipes, or a terminal."""

import asyncio
import fcntl
import os
import sys
import termios
from collections.abc import Callable
from contextlib import suppress

Sink = Callable[[bytes], None]

_CHUNK = 256 * 1024
_END_OF_INPUT = b"\x04"


class Outlet:
    """Hands what a child writes to a sink as it arrives, and keeps none of it."""

    def __init__(self, descriptor: int, sink: Sink) -> None:
        self._descriptor = descriptor
        self._sink = sink
        self._loop = asyncio.get_running_loop()
        self._widened = False
        os.set_blocking(descriptor, False)
        self._loop.add_reader(descriptor, self._pass_on)

    def close(self) -> None:
        # Bounded, because an outside process that was handed the pipe could write to it for ever.
        for _ in range(64):
            if not self._pass_on():
                break
        self._loop.remove_reader(self._descriptor)
        os.close(self._descriptor)

    def _pass_on(self) -> bool:
        try:
            data = self._read()
        except BlockingIOError:
            return False
        if data:
            self._sink(data)
        else:
            self._loop.remove_reader(self._descriptor)
        return bool(data)

    def _read(self) -> bytes:
        data = os.read(self._descriptor, _CHUNK)
        if sys.platform == "linux" and len(data) >= 65536 and not self._widened:
            self._widened = True
            with suppress(OSError):  # A user's pipes share one allowance, so only a flood gets a wide one.
                fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 4 * _CHUNK)
        return data


class Inlet:
    """Feeds a child's input without ever blocking on it."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor: int | None = descriptor
        self._pending = bytearray()
        self._ending = False
        self._loop = asyncio.get_running_loop()
        os.set_blocking(descriptor, False)

    def send(self, data: bytes, *, last: bool = False) -> None:
        self._pending += data
        self._ending = last
        self._flush()

    def close(self) -> None:
        if self._descriptor is not None:
            self._loop.remove_writer(self._descriptor)
            os.close(self._descriptor)
            self._descriptor = None

    def _flush(self) -> None:
        if self._descriptor is None:
            return
        try:
            while self._pending:
                del self._pending[: os.write(self._descriptor, self._pending)]
        except BlockingIOError:
            self._loop.add_writer(self._descriptor, self._flush)
            return
        except OSError:  # The child does not want the rest.
            self._ending = True
        self._loop.remove_writer(self._descriptor)
        if self._ending:
            self.close()


class _TerminalOutlet(Outlet):
    def __init__(self, descriptor: int, sink: Sink) -> None:
        from pexpect.fdpexpect import fdspawn

        super().__init__(descriptor, sink)
        self._terminal: fdspawn[bytes] = fdspawn(descriptor, use_poll=sys.platform == "linux")

    def _read(self) -> bytes:
        import pexpect

        try:
            return self._terminal.read_nonblocking(_CHUNK, timeout=0)
        except pexpect.TIMEOUT:
            raise BlockingIOError from None
        except pexpect.EOF:
            return b""


class _TerminalInlet(Inlet):
    def send(self, data: bytes, *, last: bool = False) -> None:
        # A terminal drops the end of a long line. After some text, the end-of-input key only hands that text over.
        lines = data.replace(_END_OF_INPUT, b"").splitlines(keepends=True)
        pieces = (line[at : at + 512] for line in lines for at in range(0, len(line), 512))
        typed = b"".join(piece if piece.endswith(b"\n") else piece + _END_OF_INPUT for piece in pieces)
        super().send(typed + _END_OF_INPUT * last, last=last)


def pipes(stdout: Sink, stderr: Sink) -> tuple[list[int], Inlet, list[Outlet]]:
    """The child's three descriptors, and the owner's ends of them."""
    (stdin, feed), (out, child_out), (err, child_err) = os.pipe(), os.pipe(), os.pipe()
    return [stdin, child_out, child_err], Inlet(feed), [Outlet(out, stdout), Outlet(err, stderr)]


def terminal(stdout: Sink, stderr: Sink) -> tuple[list[int], Inlet, list[Outlet]]:
    """The same with a terminal for stdin and stdout, set so that text passes unchanged: no echo, no editing keys."""
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[0], modes[1], modes[3] = 0, 0, termios.ICANON
    for key in (termios.VERASE, termios.VKILL):
        modes[6][key] = bytes([os.fpathconf(theirs, "PC_VDISABLE")])
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, (50, 200))
    err, child_err = os.pipe()
    outlets = [_TerminalOutlet(ours, stdout), Outlet(err, stderr)]
    return [theirs, os.dup(theirs), child_err], _TerminalInlet(os.dup(ours)), outlets
