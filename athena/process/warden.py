"""A warden runs one command, and outlives every process that the command starts.

It talks to its owner in JSON lines. The owner sends the plan, and later a grace period to ask for a stop; its end of
the socket closing means that it died. The warden answers with `started` or `error`, then `exit`, then `clear`.
"""

import ctypes
import errno
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import termios
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from athena.process import tree
from athena.process.sandbox.cell import Cell
from athena.process.sandbox.rules import Sandbox

_UNASKED_GRACE_S = 0.5
_LOOK_EVERY_S = 0.1
_PR_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def adopt_orphans() -> bool:
    """Have orphaned descendants become this process's children. False where the system cannot."""
    if sys.platform != "linux" or os.environ.get("ATHENA_NO_SUBREAPER"):
        return False
    return bool(_libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def child_exits() -> tuple[int, int]:
    """A pipe whose first end becomes readable whenever a child exits."""
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    return reader, writer


def readable(descriptors: list[int], timeout_s: float | None) -> set[int]:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poller.poll(timeout_s and timeout_s * 1000)}


def reap() -> Iterator[tuple[int, int]]:
    """The pid and exit code of each child that has ended."""
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            yield ended[0], os.waitstatus_to_exitcode(ended[1])


def tell(owner: socket.socket, **message: object) -> None:
    with suppress(OSError):  # A dead owner changes nothing about the job.
        owner.sendall(json.dumps(message).encode() + b"\n")


class Warden:
    def __init__(self, owner: socket.socket, marker: str, exits: int, *, adopts: bool) -> None:
        self._owner = owner
        self._marker = marker
        self._exits = exits
        self._adopts = adopts
        self._command: subprocess.Popen[bytes] | None = None
        self._cell = Cell()
        self._exited = False
        self._seen: set[psutil.Process] = set()

    def run(self, stdio: list[int], on_start: Callable[[], None]) -> None:
        started = self._start(stdio)
        on_start()
        if started:
            self._end_all(self._watch())
        self._cell.vacate()
        tell(self._owner, clear="confirmed" if self._adopts else "best_effort")
        self._cell.remove_temp()

    def _start(self, stdio: list[int]) -> bool:
        with self._owner.makefile("rb") as file:
            if not (line := file.readline()).endswith(b"\n"):
                return False
        plan = json.loads(line)
        try:
            if plan["sandbox"]:
                plan["argv"] = self._cell.build(Sandbox(*plan["sandbox"]), plan["argv"], plan["cwd"], plan["env"])
            self._command = subprocess.Popen(
                plan["argv"],
                cwd=plan["cwd"],
                env={**plan["env"], tree.MARKER: self._marker},
                stdin=stdio[0],
                stdout=stdio[1],
                stderr=stdio[2],
                start_new_session=True,
                preexec_fn=(lambda: self._before_exec(plan["pty"])) if plan["pty"] or self._cell.enter else None,
            )
        except OSError as error:
            tell(self._owner, error=[error.errno, error.strerror, error.filename])
            return False
        except subprocess.SubprocessError:
            tell(self._owner, error=[errno.EPERM, "its sandbox or terminal could not be entered", None])
            return False
        tell(self._owner, started=os.getpid())
        return True

    def _before_exec(self, pty: bool) -> None:
        if pty:
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        if self._cell.enter:
            self._cell.enter()

    def _watch(self) -> float:
        """Wait until the command exits or the owner is done with it, and return the grace that the rest get."""
        while not self._exited:
            if not self._adopts:
                # A process whose parent exits is lost from the ancestry, so remember it while it is there.
                self._seen = {*filter(psutil.Process.is_running, self._seen), *self._descendants()}
            if self._wait(None if self._adopts else _LOOK_EVERY_S, self._owner):
                with suppress(OSError, ValueError):
                    return float(self._owner.recv(64))
                break
        return _UNASKED_GRACE_S

    def _end_all(self, grace_s: float) -> None:
        """SIGTERM, the grace, then SIGKILL for as long as anything lives."""
        kill_at = time.monotonic() + grace_s
        if self._anything_alive():
            tree.send(signal.SIGTERM, self._members())
        while self._anything_alive():
            if time.monotonic() >= kill_at:
                tree.send(signal.SIGKILL, self._members())
            self._wait(0.02 if time.monotonic() < kill_at + 2 else 1)

    def _wait(self, timeout_s: float | None, *others: socket.socket) -> bool:
        """Sleep until a child exits, and reap it. True if one of the others became readable."""
        ready = readable([self._exits, *(other.fileno() for other in others)], timeout_s)
        if self._exits in ready:
            os.read(self._exits, 4096)
        for pid, code in reap():
            if self._command and pid == self._command.pid and not self._exited:
                self._exited, self._command.returncode = True, code
                tell(self._owner, exit=code)
        return bool(ready - {self._exits})

    def _anything_alive(self) -> bool:
        if sys.platform == "linux" and self._adopts:
            try:
                os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
            except ChildProcessError:
                return False  # The kernel's word: a subreaper without children has no descendants.
            return True
        return not self._exited or bool(self._members())

    def _members(self) -> set[psutil.Process]:
        if self._adopts:
            return self._descendants()
        self._seen = tree.marked(self._marker, self._seen | self._descendants())
        return self._seen

    def _descendants(self) -> set[psutil.Process]:
        return set(psutil.Process().children(recursive=True))
