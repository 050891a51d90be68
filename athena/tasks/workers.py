"""Starts workers on demand. A queue has one at a time: whoever holds its lock."""

import fcntl
import os
import sys
from contextlib import suppress
from pathlib import Path

from athena.process.helper import detach
from athena.process.nesting import depth
from athena.registry import tasks
from athena.registry.files import open_private
from athena.registry.store import Store
from athena.tasks.board import Board

WORKER_MODULE = "athena.tasks.worker"


def lock_path(store: Store, queue: str) -> Path:
    return store.private("queues") / f"{queue}.lock"


def bell_path(store: Store, queue: str) -> Path:
    """A pipe that the worker listens to, so that it can poll seldom and still start a task at once."""
    return store.private("queues") / f"{queue}.bell"


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def has_worker(store: Store, queue: str) -> bool:
    with open_private(lock_path(store, queue), "ab") as lock:
        return not try_lock(lock.fileno())


def ensure_worker(store: Store, queue: str) -> None:
    """Unless this process lacks the submitter's secrets, or is inside an execution, with which the worker would die."""
    from athena.tasks.context import Context

    with suppress(OSError):  # Nobody listens.
        bell = os.open(bell_path(store, queue), os.O_WRONLY | os.O_NONBLOCK)
        with open(bell, "wb", buffering=0) as file:
            file.write(b"!")
    with open_private(lock_path(store, queue), "ab") as lock:
        if try_lock(lock.fileno()) and not depth() and (env := Context.of(queue, store).environment()):
            # The worker inherits the lock as its stdin, so nobody starts a second while it loads.
            with open_private(store.private("queues") / "workers.log", "ab") as log:
                detach([sys.executable, "-m", WORKER_MODULE, queue], env, lock.fileno(), log.fileno())


async def revive(store: Store) -> None:
    """Start a worker for each queue that has work and none, as after a crash or a reboot."""
    if deserted := [queue for queue in await store.read(tasks.active_queues) if not has_worker(store, queue)]:
        for queue in (await store.read(Board.read)).queues_with_work().intersection(deserted):
            ensure_worker(store, queue)
