"""The small helper process that forks wardens, which is far quicker than starting an interpreter for each.

It is also their backstop: it keeps each warden's socket and lock, so that when a warden is killed it can end what was
left, and only then tell the owner and let the lock go. It exits when its owner and its last warden have.
"""

import os
import select
import signal
import socket
import traceback
from contextlib import suppress
from typing import NamedTuple

import psutil

from athena.process import tree
from athena.process.warden import Warden, adopt_orphans, child_exits, reap, tell

ORDER_BYTES = 128
"""An order is a marker padded to this size, with descriptors: stdin, stdout, stderr, the owner's socket, the lock."""


class _Post(NamedTuple):
    marker: str
    owner: socket.socket
    locks: list[int]

    def close(self) -> None:
        self.owner.close()
        for lock in self.locks:
            os.close(lock)


class Forker:
    def __init__(self) -> None:
        self._adopts = adopt_orphans()
        self._exits = child_exits()
        self._orders = socket.socket(fileno=0)
        self._wardens: dict[int, _Post] = {}
        self._deserted: list[_Post] = []

    def serve(self) -> None:
        sources = [self._exits[0], 0]
        while 0 in sources or self._wardens or self._deserted:
            ready, _, _ = select.select(sources, [], [], 0.02 if self._deserted else None)
            if self._exits[0] in ready:
                os.read(self._exits[0], 4096)
            if 0 in ready and not self._take_order():
                sources.remove(0)
            self._reap()
            self._deserted = [post for post in self._deserted if not self._cleared(post)]

    def _take_order(self) -> bool:
        order, descriptors, _, _ = socket.recv_fds(self._orders, ORDER_BYTES, 5)
        if not order:
            return False
        stdio = descriptors[:3]
        post = _Post(order.decode().strip(), socket.socket(fileno=descriptors[3]), descriptors[4:])
        try:
            self._wardens[os.fork() or self._become_warden(post, stdio)] = post
        except OSError as error:
            tell(post.owner, error=[error.errno, error.strerror, None], clear="confirmed")
            post.close()
        for descriptor in stdio:
            os.close(descriptor)
        return True

    def _become_warden(self, post: _Post, stdio: list[int]) -> int:
        try:
            os.setsid()
            self._orders.close()
            for other in (*self._wardens.values(), *self._deserted):
                other.close()
            Warden(post.owner, post.marker).run(stdio)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _reap(self) -> None:
        for pid, code in reap():
            if post := self._wardens.pop(pid, None):
                if code == 0:
                    post.close()
                else:
                    self._deserted.append(post)

    def _cleared(self, post: _Post) -> bool:
        """Kill what a dead warden left. True once there is nothing."""
        if strays := self._adopted() if self._adopts else tree.marked(post.marker):
            tree.send(signal.SIGKILL, strays)
            return False
        tell(post.owner, clear="confirmed" if self._adopts else "best_effort")
        post.close()
        return True

    def _adopted(self) -> set[psutil.Process]:
        strays = set()
        for child in psutil.Process().children():
            if child.pid not in self._wardens:
                strays.add(child)
                with suppress(psutil.Error):
                    strays.update(child.children(recursive=True))
        return strays
