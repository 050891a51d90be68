"""The small helper process that forks wardens, which is far quicker than starting an interpreter for each.

It is also their backstop: it keeps each order's socket and lock, so that when a warden is killed it can end what was
left, and only then tell the owner and let the lock go. A few wardens that have finished stay for the next orders.
It exits when its owner and its last warden have.
"""

import os
import signal
import socket
import traceback
from contextlib import suppress
from typing import NamedTuple, Self

import psutil

from athena.process import tree
from athena.process.warden import Warden, adopt_orphans, child_exits, readable, reap, tell

ORDER_BYTES = 128
"""An order is a marker padded to this size, with descriptors: stdin, stdout, stderr, the owner's socket, the lock."""


_MOST_IDLE = 8


class _Order(NamedTuple):
    marker: str
    stdio: list[int]
    owner: socket.socket
    locks: list[int]

    @classmethod
    def receive(cls, source: socket.socket) -> Self | None:
        message, descriptors, _, _ = socket.recv_fds(source, ORDER_BYTES, 5)
        if not message:
            return None
        return cls(message.decode().strip(), descriptors[:3], socket.socket(fileno=descriptors[3]), descriptors[4:])

    def pass_on(self, warden: socket.socket) -> None:
        send_order(warden, self.marker, [*self.stdio, self.owner.fileno(), *self.locks])

    def close_stdio(self) -> None:
        while self.stdio:
            os.close(self.stdio.pop())

    def close(self) -> None:
        self.close_stdio()
        self.owner.close()
        for lock in self.locks:
            os.close(lock)


def send_order(target: socket.socket, marker: str, descriptors: list[int]) -> None:
    socket.send_fds(target, [marker.encode().ljust(ORDER_BYTES)], descriptors)


class Forker:
    def __init__(self) -> None:
        self._adopts = adopt_orphans()
        self._exits, _ = child_exits()
        self._owner: socket.socket | None = socket.socket(fileno=0)
        self._wardens: dict[int, socket.socket] = {}
        self._busy: dict[int, _Order] = {}
        self._idle: list[int] = []
        self._deserted: list[_Order] = []

    def serve(self) -> None:
        while self._owner or self._wardens or self._deserted:
            busy = {self._wardens[pid].fileno(): pid for pid in self._busy}
            ready = readable([self._exits, *busy, *([0] if self._owner else [])], 0.02 if self._deserted else None)
            if self._exits in ready:
                os.read(self._exits, 4096)
            for descriptor in ready & busy.keys():
                self._hear(busy[descriptor])
            self._reap()
            if self._owner and 0 in ready:
                self._take_order(self._owner)
            while len(self._idle) > (_MOST_IDLE if self._owner else 0):
                self._wardens[self._idle.pop()].close()
            self._deserted = [order for order in self._deserted if not self._cleared(order)]

    def _take_order(self, owner: socket.socket) -> None:
        if (order := _Order.receive(owner)) is None:
            self._owner = None
            return
        try:
            pid = self._idle.pop() if self._idle else self._fork(order)
        except OSError as error:
            tell(order.owner, error=[error.errno, error.strerror, None], clear="confirmed")
            order.close()
            return
        self._busy[pid] = order
        with suppress(OSError):  # It has just been killed, which `_reap` will deal with.
            order.pass_on(self._wardens[pid])
        order.close_stdio()

    def _fork(self, first: _Order) -> int:
        ours, theirs = socket.socketpair()
        with theirs:
            if pid := os.fork():
                self._wardens[pid] = ours
                return pid
            try:
                for inherited in (
                    ours,
                    self._owner,
                    first,
                    *self._wardens.values(),
                    *self._busy.values(),
                    *self._deserted,
                ):
                    if inherited:
                        inherited.close()
                _be_a_warden(theirs)
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)

    def _hear(self, pid: int) -> None:
        """A warden says when it has finished. If its socket closes instead, it was killed."""
        with suppress(OSError):
            if self._wardens[pid].recv(1):
                self._busy.pop(pid).close()
                self._idle.append(pid)

    def _reap(self) -> None:
        for pid, _ in reap():
            if pid in self._wardens:
                self._wardens.pop(pid).close()
                self._idle = [each for each in self._idle if each != pid]
                self._deserted += [self._busy.pop(pid)] if pid in self._busy else []

    def _cleared(self, order: _Order) -> bool:
        """Kill what a dead warden left. True once there is nothing."""
        if strays := self._adopted() if self._adopts else tree.marked(order.marker):
            tree.send(signal.SIGKILL, strays)
            return False
        tell(order.owner, clear="confirmed" if self._adopts else "best_effort")
        order.close()
        return True

    def _adopted(self) -> set[psutil.Process]:
        strays = set()
        for child in psutil.Process().children():
            if child.pid not in self._wardens:
                strays.add(child)
                with suppress(psutil.Error):
                    strays.update(child.children(recursive=True))
        return strays


def _be_a_warden(forker: socket.socket) -> None:
    os.setsid()
    adopts, (exits, _) = adopt_orphans(), child_exits()
    with suppress(ConnectionError):  # The forker has been killed.
        while order := _Order.receive(forker):
            Warden(order.owner, order.marker, exits, adopts=adopts).run(order.stdio, order.close_stdio)
            order.close()
            forker.send(b"!")
