"""The emergency stop."""

import os
import signal
from contextlib import suppress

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


async def stop_everything(store: Store) -> list[str]:
    """Pause the queue and end all that runs. Returns whatever could not be confirmed dead."""
    await store.write(_pause)
    if not await _quiet(store, _ASK_S):
        for queue in _workers(store):
            _kill_worker(store, queue)
        await _quiet(store, _KILL_S)
    return await _alive(store)


async def resume(store: Store) -> None:
    await store.write(switches.set_paused, False)
    await store.write(audit.add, entries(load_config_or_defaults(), "stop", "queue", paused=False))
    await revive(store)


def _pause(connection: Connection) -> None:
    switches.set_paused(connection, True)
    audit.add(connection, entries(load_config_or_defaults(), "stop", "queue", paused=True))
    # A worker interrupts its own when it sees the pause, so that their tasks can go on later.
    for execution_id in executions.unfinished(connection):
        if (execution := executions.find(connection, execution_id)) and not execution.task_handle:
            executions.ask_to_cancel(connection, execution_id, 'Cancelled by "athena stop".')


async def _quiet(store: Store, timeout_s: float) -> bool:
    with anyio.move_on_after(timeout_s) as waiting:
        while await _alive(store):
            await store.changed(0.05)
    return not waiting.cancelled_caught


async def _alive(store: Store) -> list[str]:
    await recover_all(store)
    holders = {*await store.read(executions.unfinished), *(lease.holder for lease in await store.read(leases.queue))}
    return [*sorted(holders), *(f"the worker of queue {queue}" for queue in _workers(store))]


def _workers(store: Store) -> list[str]:
    return [lock.stem for lock in store.private("queues").glob("*.lock") if has_worker(store, lock.stem)]


def _kill_worker(store: Store, queue: str) -> None:
    lock = lock_path(store, queue)
    with suppress(ValueError, psutil.Error):
        worker = psutil.Process(int(lock.read_text()))
        if any(os.path.samefile(file.path, lock) for file in worker.open_files() if os.path.exists(file.path)):
            worker.send_signal(signal.SIGKILL)
