"""Gets an execution a folder to work in, and a slot."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

from athena.router.recovery import recover
from athena.router.run import Run
from athena.workspace.lease import lease


@asynccontextmanager
async def workplace(run: Run) -> AsyncIterator[None]:
    async with leased(run, run.folder, exclusive=run.request.access.writes):
        if run.record.scratch:
            run.folder.mkdir(mode=0o700, exist_ok=True)
        try:
            yield
        finally:
            if run.record.scratch:
                with suppress(OSError):  # If it is not empty, something there may be wanted.
                    run.folder.rmdir()


def leased(run: Run, folder: Path, *, exclusive: bool, slot: bool = True) -> AbstractAsyncContextManager[None]:
    async def on_wait(holders: list[str]) -> None:
        if holders != run.record.waiting_on:
            run.record.waiting_on = holders
            await run.save()
        await recover(run.store, holders)

    slots = run.config.policy.max_concurrent if slot else None
    return lease(run.store, run.custody, folder, on_wait, exclusive=exclusive, max_concurrent=slots)
