"""What callers and people do with tasks."""

from collections.abc import Awaitable, Callable

import anyio
from sqlalchemy import Connection

import aegis
from athena.config import load_config, load_config_or_defaults
from athena.model.errors import AthenaError
from athena.model.execution import State
from athena.model.task import OPEN_TASK_STATES, Submission, Task, TaskState, TaskView
from athena.registry import audit, executions, leases, tasks
from athena.router.approval import require_a_person
from athena.router.audit import entries
from athena.router.merge import merge, reopened
from athena.router.plan import make_plan
from athena.router.recovery import recover
from athena.router.router import Router
from athena.router.site import find_worktree
from athena.tasks import submissions
from athena.tasks.context import Context
from athena.tasks.intake import draft
from athena.tasks.view import view
from athena.tasks.workers import ensure_worker, revive

CANCEL_WAIT_S = 20

_TICK_S = 0.25
_AT_REST = (TaskState.AWAITING_HUMAN_REVIEW, TaskState.FAILED, TaskState.CANCELLED)


class Desk:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._store = router.store

    async def submit(self, submission: Submission, origin: aegis.Origin = "caller") -> tuple[TaskView, bool]:
        """The task, which is on disk by now, and whether it is new."""
        store, key, fingerprint = self._store, submission.idempotency_key, submission.sha256
        if earlier := await store.read(tasks.with_key, key, fingerprint):
            return await self.get(earlier.handle), False
        plan = await make_plan(submissions.as_request(submission), origin, load_config(), store)
        context = Context.here(plan.config, store)
        task = await draft(store, submission, plan, context.queue)
        context.keep(store)
        submissions.keep(store, task.handle, submission.model_copy(update={"working_directory": task.folder}))
        recorded = await store.write(tasks.add, task, key, fingerprint)
        if recorded is not task:
            submissions.drop(store, task.handle)
            return await self.get(recorded.handle), False
        await self._audit(task, "submitted")
        ensure_worker(store, recorded.queue)
        store.flush()
        return await view(self._router, task), True

    async def get(self, handle: str) -> TaskView:
        await revive(self._store)
        return await view(self._router, await self._task(handle))

    async def newest(self, limit: int, *, only_open: bool) -> list[Task]:
        await revive(self._store)
        found = await self._store.read(tasks.newest, limit, OPEN_TASK_STATES if only_open else None)
        for task in found:
            if task.state == TaskState.RUNNING:  # Unless it awaits approval, or its worker has gone.
                task.state = (await view(self._router, task)).state
        return found

    async def wait(
        self, handle: str, timeout_s: float, on_progress: Callable[[TaskView], Awaitable[None]] | None = None
    ) -> TaskView:
        """The task when it has ended or awaits a person, or as it is after the timeout."""
        deadline, look_at = anyio.current_time() + timeout_s, 0.0
        while (await self._task(handle)).state.active and (now := anyio.current_time()) < deadline:
            if now >= look_at:
                look_at, seen = now + _TICK_S, await self.get(handle)
                if not seen.state.active:
                    break
                if on_progress:
                    await on_progress(seen)
            await self._store.changed(min(_TICK_S, deadline - now))
        return await self.get(handle)

    async def cancel(self, handle: str, reason: str | None = None) -> TaskView:
        """Returns once its processes are dead. Cancelling what has ended changes nothing."""
        why = self._router.cancellation(reason)

        def cancel(connection: Connection, handle: str) -> Task:
            if (task := tasks.get(connection, handle)).state in OPEN_TASK_STATES:
                task.state, task.reason = TaskState.CANCELLED, why
                tasks.save(connection, task)
                for execution_id in task.executions:
                    executions.ask_to_cancel(connection, execution_id, why)
            return task

        task = await self._store.write(cancel, (await self._task(handle)).handle)
        with anyio.move_on_after(CANCEL_WAIT_S):
            for execution_id in task.executions:
                ended = await self._router.wait(execution_id, CANCEL_WAIT_S)
                # A merge holds a lease in the execution's name until its checks are dead.
                while (
                    ended.state == State.COMPLETED
                    and await self._store.read(leases.is_granted, execution_id) is not None
                ):
                    await recover(self._store, [execution_id])
                    await self._store.changed(_TICK_S)
        return await self.get(handle)

    async def accept(self, handle: str) -> TaskView:
        """A person takes the work as it is: its branch is merged into their files, whatever the verdict."""
        task = await self._at_rest(handle, "accepted", TaskState.COMPLETED)
        if not task.executions:
            raise AthenaError(f"{task.handle} never ran, so there is nothing to accept.")
        if task.branch and not task.merged:
            async with reopened(self._store, await self._router.get(task.executions[0])) as run:
                await merge(run, "person")
            task.merged = True
        task.state, task.reason, task.accepted = TaskState.COMPLETED, "A person accepted it.", True
        submissions.drop(self._store, task.handle)
        return await self._save(task, "accepted")

    async def retry(self, handle: str) -> TaskView:
        """Queue it again, from where its last try left off, with this process's configuration and environment."""
        task = await self._at_rest(handle, "retried", TaskState.QUEUED)
        task.queue = self._queue_for_retry(task)
        for handle in task.depends_on:
            if (needed := await self._task(handle)).state in (TaskState.FAILED, TaskState.CANCELLED):
                raise AthenaError(f"{task.handle} depends on {handle}, which is {needed.state}. Retry that first.")
        task.previous = task.executions[0] if task.executions else task.previous
        if task.conflicted and task.previous:
            await self._set_aside(task.previous)
            task.previous, task.branch, task.conflicted = None, None, False
        task.state, task.executions, task.reason = TaskState.QUEUED, [], None
        task.interruptions, task.quota_waits, task.awaiting_quota = 0, 0, []
        return await self._save(task, "retried")

    async def discard(self, handle: str) -> TaskView:
        """Remove its worktree and its branch. The diff stays with its execution."""
        task = await self._at_rest(handle, "discarded", TaskState.COMPLETED)
        tips = ""
        for execution_id in task.executions or filter(None, [task.previous]):
            execution = await self._router.get(execution_id)
            if execution.worktree and execution.branch:
                async with reopened(self._store, execution) as run:
                    if worktree := await find_worktree(self._store, execution.worktree, run.custody):
                        await worktree.remove()
                        tips += f" {worktree.place.branch} was at {(await worktree.works())[-1].end[:12]}."
                        await worktree.remove(delete_branch=True)
        submissions.drop(self._store, task.handle)
        task.state = TaskState.COMPLETED if task.merged else TaskState.CANCELLED
        task.branch, task.reason = None, f"A person discarded {'its branch' if task.merged else 'it'}.{tips}"
        return await self._save(task, "discarded")

    async def _set_aside(self, execution_id: str) -> None:
        """Free the task's branch and folder for a fresh start. The work moves to its execution's own branch."""
        async with reopened(self._store, await self._router.get(execution_id)) as run:
            if (site := run.record.worktree) and (worktree := await find_worktree(self._store, site, run.custody)):
                await worktree.remove()
                site.branch, site.path = f"athena/{execution_id}", site.path.with_name(execution_id)
                await worktree.rename(site.branch, site.path)
                await run.save()

    def _queue_for_retry(self, task: Task) -> str:
        submissions.load(self._store, task.handle)
        context = Context.here(load_config(), self._store)
        context.keep(self._store)
        return context.queue

    async def _task(self, handle: str) -> Task:
        return await self._store.read(tasks.get, handle.strip().lower())

    async def _at_rest(self, handle: str, verb: str, also: TaskState) -> Task:
        require_a_person()
        task = await self._task(handle)
        if task.state not in (*_AT_REST, also):
            raise AthenaError(f"{task.handle} is {task.state}, so it cannot be {verb}.")
        for execution_id in task.executions:
            await recover(self._store, [execution_id])
            if await self._store.read(leases.is_granted, execution_id) is not None:
                raise AthenaError(f'The processes of {execution_id} may still live. See "athena show {execution_id}".')
        return task

    async def _save(self, task: Task, event: str) -> TaskView:
        def save(connection: Connection) -> None:
            if tasks.get(connection, task.handle).state == TaskState.RUNNING:
                raise AthenaError(f"{task.handle} has started meanwhile, so it was not {event}.")
            tasks.save(connection, task)

        await self._store.write(save)
        await self._audit(task, event)
        return await self.get(task.handle)

    async def _audit(self, task: Task, event: str) -> None:
        await self._store.write(audit.add, entries(load_config_or_defaults(), "task", task.handle, event=event))
