"""The emergency stop."""

import os
import signal
from contextlib import suppress
from typing import NamedTuple

import anyio
import psutil
from sqlalchemy import Connection

from athena.config import load_config_or_defaults
from athena.registry import audit, executions, leases, switches
from athena.registry.store import Store
from athena.router.audit import entries
from athena.router.recovery import recover_all
from athena.tasks.workers import has_worker, lock_path, revive

_ASK_S = 10
_KILL_S = 5


class Stopped(NamedTuple):
    ended: list[str]
    alive: list[str]
    """Whatever could not be confirmed dead."""


async def stop_everything(store: Store) -> Stopped:
    """Pause the queue and the bridge, and end all that runs."""
    workers = _worker_names(store)
    found = [*await store.write(_pause), *workers]
    if not await _quiet(store, _ASK_S):
        for queue in _workers(store):
            _kill_worker(store, queue)
        await _quiet(store, _KILL_S)
    alive = await _alive(store)
    return Stopped([each for each in found if each not in alive], alive)


async def resume(store: Store) -> None:
    await store.write(switches.set_paused, False)
    await store.write(audit.add, entries(load_config_or_defaults(), "stop", "queue", paused=False))
    await revive(store)


def _pause(connection: Connection) -> list[str]:
    """Returns what was at work."""
    switches.set_paused(connection, True)
    audit.add(connection, entries(load_config_or_defaults(), "stop", "queue", paused=True))
    # A worker interrupts its own when it sees the pause, so that their tasks can go on later.
    for execution_id in executions.unfinished(connection):
        if (execution := executions.find(connection, execution_id)) and not execution.task_handle:
            executions.ask_to_cancel(connection, execution_id, 'Cancelled by "athena stop".')
    return _holders(connection)


async def _quiet(store: Store, timeout_s: float) -> bool:
    with anyio.move_on_after(timeout_s) as waiting:
        while await _alive(store):
            await store.changed(0.05)
    return not waiting.cancelled_caught


async def _alive(store: Store) -> list[str]:
    await recover_all(store)
    return [*await store.read(_holders), *_worker_names(store)]


def _holders(connection: Connection) -> list[str]:
    return sorted({*executions.unfinished(connection), *(lease.holder for lease in leases.queue(connection))})


def _worker_names(store: Store) -> list[str]:
    return [f"the worker of queue {queue}" for queue in _workers(store)]


def _workers(store: Store) -> list[str]:
    return [lock.stem for lock in store.private("queues").glob("*.lock") if has_worker(store, lock.stem)]


def _kill_worker(store: Store, queue: str) -> None:
    lock = lock_path(store, queue)
    with suppress(ValueError, psutil.Error):
        worker = psutil.Process(int(lock.read_text()))
        if any(os.path.samefile(file.path, lock) for file in worker.open_files() if os.path.exists(file.path)):
            worker.send_signal(signal.SIGKILL)
