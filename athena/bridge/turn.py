"""Makes a change when no agent is in its folder, and keeps agents out meanwhile."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from sqlalchemy import Connection

from athena.bridge.change import Change
from athena.model.errors import AthenaError
from athena.process.custody import Custody
from athena.registry import leases
from athena.registry.store import Store
from athena.router.recovery import recover
from athena.workspace.lease import lease

_WAIT_S = 4


async def in_turn(
    store: Store, change: Change, paths: Iterable[str], work: Callable[[Change], object], *, brief: bool = False
) -> None:
    """Do the work under the lease on these paths. If it fails, what it did is taken back."""
    place, deadline = os.path.commonpath(list(paths)), anyio.current_time() + _WAIT_S

    def all_or_nothing() -> None:
        try:
            work(change)
        except BaseException:
            change.roll_back()
            raise

    def at_once(connection: Connection) -> bool:
        # Nobody can join the queue during a transaction, so brief work has the lease without the cost of a row.
        wanted = leases.Lease(None, change.id, place, True, None)
        if is_free := not any(map(wanted.conflicts_with, leases.queue(connection))):
            all_or_nothing()
        return is_free

    async def wait_briefly(holders: list[str]) -> None:
        await recover(store, holders)
        if holders and anyio.current_time() > deadline:
            raise AthenaError(
                f"{holders[0]} is working in the folder of {change.jail.shown(place)}, so nothing was changed. "
                f'Try again when it has ended, or end it with "athena cancel {holders[0]}".'
            )

    if not (brief and await store.write(at_once)):
        with Custody(change.id, store.lock_of(change.id)) as custody:
            async with lease(store, custody, Path(place), wait_briefly, exclusive=True):
                await run_sync(all_or_nothing)
