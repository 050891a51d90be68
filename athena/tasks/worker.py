"""The process that carries out one queue's tasks."""

import fcntl
import os
import signal
import sys
from contextlib import suppress

import anyio
from anyio.abc import TaskGroup
from sqlalchemy import Connection

from athena.config import load_config
from athena.model.errors import UsageError
from athena.model.task import Task, TaskState
from athena.registry import tasks
from athena.router.router import Router, open_router
from athena.tasks.board import Board
from athena.tasks.course import see_through
from athena.tasks.housekeeping import tidy_when_due
from athena.tasks.workers import bell_path, revive

_IDLE_S = 8.0
_LOOK_S = 1.0


class Worker:
    def __init__(self, router: Router, queue: str, lock: int) -> None:
        """`lock` is the queue's, and held."""
        self._router = router
        self._store = router.store
        self._queue = queue
        self._lock = lock
        self._carrying: dict[str, anyio.CancelScope] = {}

    async def serve(self, idle_s: float) -> None:
        """Until it has been idle that long, the queue is paused, or a signal comes. Its tasks then stay `running`."""
        os.ftruncate(self._lock, 0)
        os.write(self._lock, str(os.getpid()).encode())
        async with anyio.create_task_group() as group:
            group.start_soon(_cancel_on_signal, group.cancel_scope)
            group.start_soon(self._listen)
            busy_at = anyio.current_time()
            while not (board := await self._store.read(Board.read)).paused:
                await self._step(board, group)
                if self._carrying or self._queue in board.queues_with_work():
                    busy_at = anyio.current_time()
                elif anyio.current_time() - busy_at > idle_s:
                    await self._step_down()
                    break
                await self._store.changed(_LOOK_S)
            group.cancel_scope.cancel()

    async def _listen(self) -> None:
        with suppress(FileExistsError):
            os.mkfifo(bell_path(self._store, self._queue), 0o600)
        with open(bell_path(self._store, self._queue), "r+b", buffering=0) as bell:
            while True:
                await anyio.wait_readable(bell)
                bell.read(4096)
                self._store.announce()

    async def _step(self, board: Board, group: TaskGroup) -> None:
        running = {task.handle: task for task in board.running if task.queue == self._queue}
        for handle in self._carrying.keys() - running.keys():
            self._carrying[handle].cancel()
        # A broken configuration starts nothing new, and loses nothing: the tasks wait for it to be mended.
        with suppress(UsageError):
            limit = load_config().policy.max_concurrent
            if self._doomed(board) or any(board.ready(self._queue, limit)):
                running |= {task.handle: task for task in await self._store.write(self._claim, limit)}
            # Those that this process does not carry yet were just claimed, or left by a worker that died.
            for handle in running.keys() - self._carrying.keys():
                self._carrying[handle] = anyio.CancelScope()
                group.start_soon(self._carry, running[handle])

    def _doomed(self, board: Board) -> list[Task]:
        return [task for task in board.active if task.state == TaskState.QUEUED and board.lost(task)]

    def _claim(self, connection: Connection, limit: int) -> list[Task]:
        board = Board.read(connection)
        for task in self._doomed(board):
            task.state, task.reason = TaskState.FAILED, f"It depends on {board.lost(task)[0]}, which did not complete."
            tasks.save(connection, task)
        claimed = list(board.ready(self._queue, limit))
        for task in claimed:
            task.awaiting_quota, task.reason = [], None
            tasks.save(connection, task)
        return claimed

    async def _carry(self, task: Task) -> None:
        try:
            with self._carrying[task.handle]:
                await see_through(self._router, task)
        finally:
            del self._carrying[task.handle]
            self._store.announce()

    async def _step_down(self) -> None:
        """Let go first and look after, or a task submitted between the two would find a lock and no worker."""
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        await revive(self._store)
        await tidy_when_due(self._store)


async def _cancel_on_signal(scope: anyio.CancelScope) -> None:
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        await anext(signals)
        scope.cancel()


async def _serve_detached(queue: str) -> None:
    async with open_router() as router:
        await Worker(router, queue, sys.stdin.fileno()).serve(_IDLE_S)


if __name__ == "__main__":
    anyio.run(_serve_detached, sys.argv[1])
