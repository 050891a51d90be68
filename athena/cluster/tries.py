"""One try of a task on a worker: fetch, run the course, push a branch of the try's own, and report."""

import socket
from contextlib import suppress

import anyio
from temporalio import activity
from temporalio.service import RPCError

import aegis
from athena.cluster import travel
from athena.cluster.clone import Clone, patiently
from athena.cluster.contact import Contact
from athena.cluster.course import Ground, RemoteCourse, lay_ground
from athena.cluster.records import Progress, RemoteTask, RemoteWork, Report
from athena.cluster.server import report_of, standing, submission_of
from athena.config import load_config
from athena.model.errors import AthenaError
from athena.model.execution import Execution, State
from athena.model.task import Submission, Task, TaskState
from athena.registry import switches
from athena.router.merge import reopened
from athena.router.router import Router
from athena.router.site import find_worktree
from athena.tasks.board import Board
from athena.tasks.course import BRIEFED_CHARACTERS, failing
from athena.tasks.intake import record_decision

_LOOK_S = 0.1

_Brief = tuple[Submission, list[RemoteTask], Execution | None]
"""What was asked, the tasks that it depends on, and the execution that it continues."""


class Try:
    def __init__(self, router: Router, task: RemoteTask, stopping: anyio.Event) -> None:
        self._router = router
        self._task = task
        self._stopping = stopping
        self._info = info = activity.info()
        assert info.workflow_run_id
        unique = f"{info.workflow_run_id[-8:]}_{int(info.activity_id)}_{info.attempt}"
        self._name = f"{task.handle}.try-{unique}"
        self._contact = Contact(self._progress)
        self._course: RemoteCourse | None = None
        self._ground: Ground | None = None
        self._pushed = False
        if info.heartbeat_details:
            task.interruptions = Progress.model_validate(info.heartbeat_details[0]).interruptions
        self._if_lost = task.interruptions + 1

    async def run(self) -> Report:
        """Raises only when the report could no longer be accepted."""
        task = self._task
        task.worker, task.reason, task.quota_reset, task.awaiting_quota = socket.gethostname(), None, None, []
        try:
            async with self._contact.kept():
                await self._work()
                return await self._report()
        finally:
            with anyio.CancelScope(shield=True):
                await self._end_executions("Its worker lost contact with Temporal.")
                await self._clear_up()

    @property
    def _launched(self) -> list[str]:
        return self._course.launched if self._course else []

    async def _progress(self) -> Progress:
        execution = None
        with suppress(AthenaError):
            execution = await self._router.get(self._launched[0]) if self._launched else None
        shown = execution and travel.packed(execution, self._task)
        return Progress(worker=socket.gethostname(), interruptions=self._if_lost, execution=shown)

    async def _work(self) -> None:
        task = self._task
        here = Task.model_validate(task.model_dump() | {"handle": self._name, "executions": []})
        async with anyio.create_task_group() as group:
            group.start_soon(self._end_when_asked, group.cancel_scope)
            with failing(here):
                await self._follow(here)
            group.cancel_scope.cancel()
        for name in ("state", "reason", "executions", "previous", "interruptions", "quota_waits", "awaiting_quota"):
            setattr(task, name, getattr(here, name))
        paused = await self._router.store.read(switches.is_paused)
        if task.state == TaskState.CANCELLED and (self._stopping.is_set() or paused):
            task.state, task.previous, task.executions = TaskState.QUEUED, task.executions[0], []
            task.interruptions += 1
        if task.awaiting_quota:
            task.quota_reset = (await self._router.store.read(Board.read, here)).quota_reset(here)

    async def _follow(self, here: Task) -> None:
        task = self._task
        brief: _Brief | None = await patiently(RPCError, task.contact_timeout_s)(self._read_brief)
        if brief is None:
            return
        submission, dependencies, earlier = brief
        if task.interruptions and not (decision := await self._may_run_again(submission)).allowed:
            here.state, here.reason = TaskState.AWAITING_HUMAN_REVIEW, f"It was interrupted. {decision.detail}"
            return
        if task.source:
            clone = await Clone.open(self._router.store, task.source.url, task.contact_timeout_s)
            self._ground = await lay_ground(clone, task, dependencies, afresh=submission.race or not earlier)
        self._course = RemoteCourse(self._router, here, submission, self._ground, dependencies, earlier)
        await self._course.run()

    async def _read_brief(self) -> _Brief | None:
        """None if it was cancelled: while no worker ran, its workflow could not take the activity back."""
        task, client = self._task, activity.client()
        if (await standing(client, task.handle)).cancelling:
            return None
        text = await submission_of(client, task.handle, self._info.workflow_run_id)
        dependencies = [(await standing(client, handle)).task for handle in task.depends_on]
        report = await report_of(client, task)
        return Submission.model_validate_json(text), dependencies, report.execution if report else None

    async def _may_run_again(self, submission: Submission) -> aegis.Decision:
        decision = aegis.evaluate(question := aegis.Rerun(submission.profile, self._task.interruptions))
        await record_decision(self._router.store, load_config(), self._task.handle, question, decision)
        return decision

    async def _end_when_asked(self, preparation: anyio.CancelScope) -> None:
        """Once an agent has started, the course goes on to its end, so that what was done is pushed."""
        while True:
            if self._contact.cancelled.is_set() or self._stopping.is_set():
                if not self._launched:
                    preparation.cancel()
                await self._end_executions("Its worker was stopped." if self._stopping.is_set() else None)
            await anyio.sleep(_LOOK_S)

    async def _end_executions(self, reason: str | None) -> None:
        async def end(execution_id: str) -> None:
            with suppress(AthenaError):  # It was never recorded.
                await self._router.cancel(execution_id, reason)

        async with anyio.create_task_group() as group:
            for execution_id in self._launched:
                group.start_soon(end, execution_id)

    async def _report(self) -> Report:
        task = self._task
        if task.latest is None or task.latest not in self._launched:
            return Report(task=task)
        execution = await self._router.get(task.latest)
        task.answer, task.reported_in = execution.output[:BRIEFED_CHARACTERS], self._info.workflow_run_id
        try:
            await self._push(execution)
        except AthenaError as error:
            task.state = TaskState.FAILED
            kept = f"Its work is only on {task.worker}, in {execution.folder}."
            task.reason = load_config().redactor.text(f"{kept} {error}")[:1000]
            self._ground = None  # So that its worktree is not cleared up.
        pages = travel.pages(self._router.store, execution, task)
        return Report(task=task, execution=travel.packed(execution, task), pages=pages)

    async def _push(self, execution: Execution) -> None:
        """Never to the task's own branch: this try may have been replaced already."""
        task, ground = self._task, self._ground
        if not (ground and execution.branch and task.writes):
            return
        if (tip := await ground.clone.repository.resolve(f"refs/heads/{execution.branch}")) is None:
            raise AthenaError(f"The branch {execution.branch} is gone.")
        await ground.clone.move(f"athena/{self._name}", None, tip)
        task.works = [*ground.needed, RemoteWork(branch=task.own_branch, start=ground.start, end=tip)]
        task.branch, task.try_name, self._pushed = task.own_branch, self._name, True

    async def _clear_up(self) -> None:
        for execution_id in self._launched if self._ground else ():
            with suppress(AthenaError, OSError):
                execution = await self._router.get(execution_id)
                safe = (self._pushed and execution_id == self._task.latest) or not execution.changed_files
                await remove_worktree(self._router, execution, delete_branch=safe)


async def remove_worktree(router: Router, execution: Execution, *, delete_branch: bool) -> None:
    """Work that was not pushed stays on its branch in the clone."""
    if execution.worktree and execution.state.ended and execution.state != State.TERMINATION_UNCONFIRMED:
        async with reopened(router.store, execution) as run:
            if worktree := await find_worktree(router.store, execution.worktree, run.custody):
                await worktree.remove(delete_branch=delete_branch)
