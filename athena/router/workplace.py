"""Gets an execution a folder to work in, and a slot."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from pathlib import Path

import anyio

from athena.model.errors import AthenaError
from athena.model.input import split_command
from athena.router.attempt import bench
from athena.router.observer import Observer
from athena.router.recovery import recover
from athena.router.run import Run
from athena.router.site import open_worktree
from athena.verifier.runner import Runner
from athena.verifier.shell import Command
from athena.workspace.lease import lease
from athena.workspace.worktree import Worktree


def workplace(run: Run) -> AbstractAsyncContextManager[Observer | None]:
    """Readers get no observer: they are spared the checkpoints."""
    return _in_a_worktree(run) if run.record.worktree else _in_place(run)


def leased(run: Run, folder: Path, *, exclusive: bool, slot: bool = True) -> AbstractAsyncContextManager[None]:
    async def on_wait(holders: list[str]) -> None:
        if holders != run.record.waiting_on:
            run.record.waiting_on = holders
            await run.save()
        await recover(run.store, holders)

    slots = run.config.policy.max_concurrent if slot else None
    return lease(run.store, run.custody, folder, on_wait, exclusive=exclusive, max_concurrent=slots)


@asynccontextmanager
async def _in_place(run: Run) -> AsyncIterator[Observer | None]:
    writes = run.request.access.writes
    async with leased(run, run.folder, exclusive=writes):
        if run.record.scratch:
            run.folder.mkdir(mode=0o700, exist_ok=True)
        try:
            yield await Observer.begin(run) if writes else None
        finally:
            if run.record.scratch:
                with suppress(OSError):  # If it is not empty, something there may be wanted.
                    run.folder.rmdir()


@asynccontextmanager
async def _in_a_worktree(run: Run) -> AsyncIterator[Observer | None]:
    site = run.record.worktree
    assert site
    # One lease after the other: holding a slot while waiting for the user's folder could deadlock.
    async with leased(run, site.root, exclusive=False, slot=False):
        worktree = await open_worktree(run.store, site, run.custody)
    async with leased(run, worktree.place.path, exclusive=True):
        if run.plan.earlier:
            await worktree.save("Save unfinished work\n")
        observer = await Observer.begin(run) if run.request.access.writes else None
        try:
            if observer:
                await _set_up(run, observer)
            yield observer
        finally:
            if not run.custody.survivors:
                with anyio.CancelScope(shield=True):
                    await _commit(run, worktree, observer)


async def _set_up(run: Run, observer: Observer) -> None:
    if setup := run.config.worktrees.setup:
        observer.checks_ran()
        result = await Runner(bench(run), ()).run(Command(split_command(setup)), "person")
        if result.status != "pass":
            raise AthenaError(f"The setup command under [worktrees] failed. {result.evidence}")


async def _commit(run: Run, worktree: Worktree, observer: Observer | None) -> None:
    title = " ".join(run.record.prompt.split())[:70]
    await worktree.save(
        f"{title}\n\nAthena-Execution: {run.id}\n", await observer.litter() if observer else (), park=True
    )
