"""Clears up after an owner that died. Whoever next looks at its execution, or wants its folder, does this."""

from collections.abc import Iterable
from contextlib import suppress

from athena.config import load_config_or_defaults
from athena.model.errors import AthenaError
from athena.model.execution import Ending, Execution, State
from athena.process.custody import Custody, sweep
from athena.registry import approvals, executions, leases
from athena.registry.store import Store

_INTERRUPTED = Ending(state=State.INTERRUPTED, error="The Athena process that ran it died. Its processes were ended.")
_UNCONFIRMED = Ending(
    state=State.TERMINATION_UNCONFIRMED, error="The Athena process that ran it died, and its processes would not."
)


async def recover(store: Store, holders: Iterable[str]) -> None:
    for holder in holders:
        try:
            custody = Custody(holder, store.lock_of(holder))
        except BlockingIOError:
            continue  # Its owner lives, or a warden is still ending its processes.
        with custody:
            await clear_up(store, custody)


async def recover_all(store: Store) -> None:
    holders = {*await store.read(executions.unfinished), *(lease.holder for lease in await store.read(leases.queue))}
    await recover(store, holders)


async def release(store: Store, execution: Execution) -> None:
    """A person's word that the folder may be used again, whatever still lives."""
    if not execution.state.ended:
        raise AthenaError(f"{execution.execution_id} is still {execution.state}. End the process that owns it first.")
    await store.write(leases.leave, execution.execution_id)


async def clear_up(store: Store, custody: Custody) -> None:
    """With a dead owner's lock in hand: end what it left, record that, and free its lease."""
    execution = await store.read(executions.find, custody.name)
    unfinished = execution if execution and not execution.state.ended else None
    if unfinished is None and await store.read(leases.is_granted, custody.name) is None:
        return
    clear = await sweep(f"{custody.name}/")
    if unfinished:
        if clear and unfinished.before:
            with suppress(AthenaError, OSError):  # The folder may be gone, which must not keep its lease for ever.
                await _observe(store, custody, unfinished)
        unfinished.conclude(_INTERRUPTED if clear else _UNCONFIRMED)
        await store.write(approvals.withdraw, custody.name)
        await store.write(executions.save, unfinished)
    if clear:
        await store.write(leases.leave, custody.name)
        store.announce()


async def _observe(store: Store, custody: Custody, execution: Execution) -> None:
    from athena.router.observer import record_changes
    from athena.workspace.checkpoint import Checkpoints

    checkpoints = await Checkpoints.open(execution.folder, store.folder, custody)
    after = await checkpoints.take(since=execution.before)
    await record_changes(execution, checkpoints, after, store, load_config_or_defaults().redactor)
