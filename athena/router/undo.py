"""Takes back what an execution changed. The undo is recorded as an execution, so it can be undone in turn."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from athena.config import load_config_or_defaults
from athena.model.errors import AthenaError
from athena.model.execution import Ending, Execution, State
from athena.model.ids import new_id
from athena.model.task import Task, TaskState
from athena.process.custody import Custody
from athena.registry import audit, executions, leases, tasks
from athena.registry.store import Store
from athena.router.audit import entries
from athena.router.observer import record_changes
from athena.router.recovery import recover
from athena.router.site import find_worktree
from athena.workspace import undo
from athena.workspace.checkpoint import Checkpoints
from athena.workspace.lease import lease
from athena.workspace.replay import forget_applied


async def preview(store: Store, execution: Execution) -> undo.Plan:
    folder, before, after = _span(execution)
    async with _holding(store, folder) as (_, checkpoints):
        return await undo.plan(checkpoints, before, after)


async def carry_out(store: Store, execution: Execution) -> tuple[undo.Plan, Execution]:
    folder, before, after = _span(execution)
    config = load_config_or_defaults()
    async with _holding(store, folder) as (custody, checkpoints):
        record = Execution(
            execution_id=custody.name,
            state=State.RUNNING,
            profile="workspace_mutation",
            provider="undo",
            prompt=f"Undo {execution.execution_id}",
            working_directory=str(folder),
            created_at=time.time(),
            before=await checkpoints.take(since=before),
        )
        # Recorded first, so that an undo which is cut short can be undone too.
        await store.write(executions.add, record)
        await store.write(audit.add, entries(config, "undo", execution.execution_id, by=record.execution_id))
        done = await undo.apply(checkpoints, before, after)
        await record_changes(record, checkpoints, await checkpoints.take(since=before), store, config.redactor)
        record.conclude(Ending(state=State.COMPLETED))
        await store.write(executions.save, record)
        if execution.worktree:
            await _unmerge(store, execution, custody)
    return done, record


async def _unmerge(store: Store, execution: Execution, custody: Custody) -> None:
    """The work is on its branch alone again, so that it can be accepted or built on later."""
    if execution.worktree and (worktree := await find_worktree(store, execution.worktree, custody)):
        for work in await worktree.works():
            forget_applied(worktree.repository, work)

    def undone(task: Task) -> None:
        task.merged, task.reason = False, "Its merge was undone."

    if execution.task_handle:
        await store.write(tasks.change, execution.task_handle, [TaskState.COMPLETED], undone)


def _span(execution: Execution) -> tuple[Path, str, str]:
    name = execution.execution_id
    if not execution.state.ended:
        raise AthenaError(f"{name} is still {execution.state}. Cancel it first.")
    if execution.worktree and execution.merge:
        return execution.worktree.root, *execution.merge
    if execution.branch:
        raise AthenaError(f"{name} did not touch your files. Its work is on the branch {execution.branch}.")
    if not (execution.before and execution.after and execution.changed_files):
        raise AthenaError(f"{name} changed no files, so there is nothing to undo.")
    return execution.folder, execution.before, execution.after


@asynccontextmanager
async def _holding(store: Store, folder: Path) -> AsyncIterator[tuple[Custody, Checkpoints]]:
    async def refuse_to_wait(holders: list[str]) -> None:
        await recover(store, holders)
        if holders and not await store.read(leases.is_granted, name):
            raise AthenaError(f"{holders[0]} is using {folder}. Wait for it or cancel it, then try again.")

    name = new_id("ex")
    with Custody(name, store.lock_of(name)) as custody:
        async with lease(store, custody, folder, refuse_to_wait, exclusive=True):
            yield custody, await Checkpoints.open(folder, store.folder, custody)
