"""What callers and people do with a cluster's tasks. None of it needs a worker to be running."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

import anyio
from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError, RPCStatusCode

import aegis
from athena.cluster import travel
from athena.cluster.intake import as_text, draft, handle_for
from athena.cluster.records import MEMO, WORKFLOW, RemoteTask
from athena.cluster.remote import Remote, listed
from athena.cluster.server import Standing, reaching, report_of, standing, submission_of
from athena.cluster.view import view
from athena.config import ClusterSettings
from athena.model.errors import AthenaError, UsageError
from athena.model.task import OPEN_TASK_STATES, Submission, Task, TaskState, TaskView
from athena.registry import executions
from athena.router.router import Router
from athena.tasks.desk import CANCEL_WAIT_S, Desk

_LOOK_S = 0.25
_SLOWEST_LOOK_S = 2.0
_CLOSING_S = 2
_AT_ONCE = 50


class ClusterDesk(Desk):
    """`accept`, `retry` and `discard` are the local desk's, on an execution and a branch that were brought here."""

    def __init__(self, router: Router, settings: ClusterSettings) -> None:
        super().__init__(router)
        self._settings = settings
        self._seen_run: dict[str, str] = {}

    async def submit(self, submission: Submission, origin: aegis.Origin = "caller") -> tuple[TaskView, bool]:
        """One call to Temporal makes the task, so none is half submitted."""
        key = submission.idempotency_key
        if not await self._exists(handle := handle_for(self._settings, key)):
            task = await draft(self._store, self._settings, submission, origin)
            unsure = f'It may have been submitted. Submit it again with the key "{key}", which cannot make a second.'
            await asyncio.gather(*map(self._standing, task.depends_on))
            with suppress(WorkflowAlreadyStartedError):
                async with reaching(self._settings, unsure) as client:
                    await _start(client, task, as_text(submission), replacing=False)
                await self._audit(task, "submitted")
                return TaskView(task, task.state, "Queued.", None, task.depends_on), True
        if (await self._standing(handle)).task.request_sha256 != submission.sha256:
            raise UsageError(f"idempotency_key was already used for a different request ({handle}). Use a new key.")
        return await self.get(handle), False

    async def get(self, handle: str) -> TaskView:
        found = await self._brought_here(handle)
        latest = await self._store.read(executions.find, found.task.latest) if found.task.latest else None
        async with reaching(self._settings) as client:
            return await view(client, found, latest)

    async def newest(self, limit: int, *, only_open: bool) -> list[Task]:
        query = f"WorkflowType = '{WORKFLOW}' AND TaskQueue = '{self._settings.queue}'"
        query += " AND ExecutionStatus = 'Running'" if only_open else ""
        handles: dict[str, None] = {}
        async with reaching(self._settings) as client:
            async for run in client.list_workflows(query):
                if len(handles) == limit:
                    break
                handles[run.id] = None
        found: list[Task] = []
        for first in range(0, len(handles), _AT_ONCE):
            batch = await asyncio.gather(*map(self._standing, list(handles)[first : first + _AT_ONCE]))
            found += [each.task for each in batch if each.task.state in OPEN_TASK_STATES or not only_open]
        return sorted(found, key=lambda task: -task.created_at)

    async def wait(
        self, handle: str, timeout_s: float, on_progress: Callable[[TaskView], Awaitable[None]] | None = None
    ) -> TaskView:
        began, seen = anyio.current_time(), await self.get(handle)
        with anyio.CancelScope(deadline=began + timeout_s):
            while seen.state.active:
                if on_progress:
                    await on_progress(seen)
                await anyio.sleep(min(max(_LOOK_S, (anyio.current_time() - began) / 20), _SLOWEST_LOOK_S))
                seen = await self.get(handle)
        return seen

    async def cancel(self, handle: str, reason: str | None = None) -> TaskView:
        """Returns once its worker has confirmed that its processes are dead, or says that it has not."""
        task, why = await self._task(handle), self._router.cancellation(reason)
        if task.state == TaskState.AWAITING_HUMAN_REVIEW:
            task.state, task.reason = TaskState.CANCELLED, why
            return await self._save(task, "cancelled")
        if task.state.active:
            await self._ask_to_cancel(task.handle, why)
            with anyio.move_on_after(CANCEL_WAIT_S) as waiting:
                while (found := await self._standing(task.handle)).open:
                    if found.task.state == TaskState.CANCELLED:  # Nothing runs, but it takes a worker to close it.
                        waiting.deadline = min(waiting.deadline, anyio.current_time() + _CLOSING_S)
                    await anyio.sleep(_LOOK_S)
        return await self.get(handle)

    async def accept(self, handle: str) -> TaskView:
        task = await self._at_rest(handle, "accepted", TaskState.COMPLETED)
        if not task.merged:
            await travel.fetch_branch(self._store, self._settings, _remote(task))
        return await super().accept(handle)

    async def discard(self, handle: str) -> TaskView:
        """Its branch on the remote goes too, unless someone has added to it."""
        task = _remote(await self._at_rest(handle, "discarded", TaskState.COMPLETED))
        if task.source and task.branch:
            if (url := listed(self._settings, task.source.url)) is None:
                raise AthenaError(f"{task.source.url} is not among repositories under [cluster]. Add it there.")
            await Remote(url, self._store).remove(task.own_branch, task.published, task.try_name)
        return await super().discard(handle)

    def _queue_for_retry(self, task: Task) -> str:
        if task.state == TaskState.QUEUED:
            raise AthenaError(f"{task.handle} is queued already, and a worker may take it at any moment.")
        return task.queue

    async def _task(self, handle: str) -> Task:
        found = await self._brought_here(handle)
        self._seen_run[found.task.handle] = found.run_id
        return found.task

    async def _save(self, task: Task, event: str) -> TaskView:
        """As a new run of its workflow, whose memo is right from the start."""
        task = _remote(task)
        if task.branch is None:
            task.works, task.published, task.try_name = [], None, None
        async with reaching(self._settings) as client:
            text = await submission_of(client, task.handle) if event in ("retried", "cancelled") else ""
            if event == "retried" and not text:
                raise AthenaError(f"The request of {task.handle} was discarded. Submit it again.")
            if (await standing(client, task.handle)).run_id != self._seen_run[task.handle]:
                raise AthenaError(f"Someone else has changed {task.handle} meanwhile, so it was not {event}.")
            await _start(client, task, text, replacing=True)
        await self._audit(task, event)
        return await self.get(task.handle)

    async def _exists(self, handle: str) -> bool:
        async with reaching(self._settings, "Nothing was submitted.") as client:
            with suppress(UsageError):
                return bool(await standing(client, handle))
        return False

    async def _standing(self, handle: str) -> Standing:
        async with reaching(self._settings) as client:
            return await standing(client, handle.strip().lower())

    async def _brought_here(self, handle: str) -> Standing:
        """With its latest execution in this machine's registry, and its branch in the user's repository."""
        task = (found := await self._standing(handle)).task
        if task.latest and not travel.is_adopted(self._store, task.latest):
            async with reaching(self._settings) as client:
                report = await report_of(client, task)
            if report:
                await travel.adopt(self._store, self._settings, report, task)
        return found

    async def _ask_to_cancel(self, handle: str, why: str) -> None:
        async with reaching(self._settings, "It may not have been cancelled.") as client:
            try:
                await client.get_workflow_handle(handle).cancel(reason=why)
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # It has ended meanwhile.
                    raise


async def _start(client: Client, task: RemoteTask, submission: str, *, replacing: bool) -> None:
    reuse, conflict = WorkflowIDReusePolicy, WorkflowIDConflictPolicy
    await client.start_workflow(
        WORKFLOW,
        args=[task, submission],
        id=task.handle,
        task_queue=task.queue,
        memo={MEMO: task},
        id_reuse_policy=reuse.ALLOW_DUPLICATE if replacing else reuse.REJECT_DUPLICATE,
        id_conflict_policy=conflict.TERMINATE_EXISTING if replacing else conflict.FAIL,
    )


def _remote(task: Task) -> RemoteTask:
    assert isinstance(task, RemoteTask)
    return task
