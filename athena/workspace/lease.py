"""Readers share a folder. A writer has it, and all above and below it, alone."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import anyio

from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.registry import leases
from athena.registry.store import Store

_LOOK_AROUND_S = 0.2

OnWait = Callable[[list[str]], Awaitable[None]]
"""Called again and again with the holders in the way, and last with none. It is where a dead holder gets cleared."""


@asynccontextmanager
async def lease(
    store: Store, custody: Custody, folder: Path, on_wait: OnWait, *, exclusive: bool, max_concurrent: int | None = None
) -> AsyncIterator[None]:
    """Wait for a resolved folder, and for a slot if `max_concurrent` is given. A holder has one lease at a time."""
    granted = await store.write(leases.join, leases.Lease(None, custody.name, str(folder), exclusive, max_concurrent))
    try:
        if not granted:
            await _wait(store, custody.name, on_wait)
            await on_wait([])
        yield
    finally:
        if not custody.survivors:
            with anyio.CancelScope(shield=True):
                await store.write(leases.leave, custody.name)
            store.announce()


async def _wait(store: Store, holder: str, on_wait: OnWait) -> None:
    look_at = 0.0
    while not await store.read(leases.is_granted, holder):
        if anyio.current_time() < look_at:
            await store.changed(_LOOK_AROUND_S)
            continue
        queue = await store.read(leases.queue)
        if (mine := next((lease for lease in queue if lease.holder == holder), None)) is None:
            raise AthenaError("Its place in the queue was cleared.")
        await on_wait([lease.holder for lease in leases.blockers(mine, queue)])
        look_at = anyio.current_time() + _LOOK_AROUND_S
