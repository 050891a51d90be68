"""A task as a Temporal workflow: wait for its dependencies, try it, publish the accepted try.

Temporal replays this code, so it reads no clock, file or setting. A change to the order of its steps needs
`workflow.patched`, or the tasks that are under way will be stuck.
"""

import asyncio
from datetime import timedelta

from temporalio import workflow
from temporalio.common import Priority, RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError, CancelledError

from athena.cluster.records import LOOK, MEMO, PUBLISH, TRY, WORKFLOW, RemoteTask, Report, tries_queue
from athena.model.execution import State
from athena.model.task import TaskState

_SECOND = timedelta(seconds=1)
# An execution has its own deadlines, and heartbeats find a lost worker.
_UNLIMITED = timedelta(days=365)
_LOOK_AGAIN = RetryPolicy(initial_interval=_SECOND, maximum_interval=5 * _SECOND)
# Aegis bounds the attempts that start an agent. This bounds those that never get that far.
_AFTER_A_LOSS = RetryPolicy(initial_interval=_SECOND, maximum_interval=10 * _SECOND, maximum_attempts=20)


@workflow.defn(name=WORKFLOW)
class TaskWorkflow:
    @workflow.init
    def __init__(self, task: RemoteTask, submission: str) -> None:
        self._task = task
        self._unconfirmed = False

    @workflow.run
    async def run(self, task: RemoteTask, submission: str) -> None:
        """What a person decides starts a new run, whose task may have ended already."""
        try:
            if self._task.state == TaskState.QUEUED:
                await self._see_through()
        except asyncio.CancelledError:
            pass  # The reason is read below.
        except ActivityError as error:
            self._give_up(error)
        if self._cancelled:
            await self._cancel()
        workflow.upsert_memo({MEMO: self._task})

    @property
    def _cancelled(self) -> bool:
        return workflow.cancellation_reason() is not None

    async def _see_through(self) -> None:
        if self._task.depends_on:
            await self._await_dependencies()
        while self._task.state == TaskState.QUEUED and not self._cancelled:
            await self._try()
            await self._publish()
            if self._task.state == TaskState.QUEUED and not self._cancelled:
                workflow.upsert_memo({MEMO: self._task})
                await self._await_quota()
        if self._task.state == TaskState.AWAITING_HUMAN_REVIEW:
            # Left open, because Temporal forgets a closed workflow after the namespace's retention.
            workflow.upsert_memo({MEMO: self._task})
            await workflow.wait_condition(lambda: self._cancelled)

    async def _await_dependencies(self) -> None:
        lost = await workflow.execute_activity(
            LOOK,
            self._task.depends_on,
            result_type=str,
            start_to_close_timeout=timedelta(seconds=self._task.contact_timeout_s),
            retry_policy=_LOOK_AGAIN,
        )
        if lost:
            self._task.state, self._task.reason = TaskState.FAILED, f"It depends on {lost}, which did not complete."

    async def _try(self) -> None:
        """Temporal takes a result only from an activity's current attempt. That is what makes one the accepted one."""
        report: Report = await workflow.execute_activity(
            TRY,
            self._task,
            result_type=Report,
            task_queue=tries_queue(workflow.info().task_queue),
            start_to_close_timeout=_UNLIMITED,
            heartbeat_timeout=timedelta(seconds=self._task.contact_timeout_s),
            retry_policy=_AFTER_A_LOSS,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            priority=Priority(priority_key=5 - self._task.priority // 2),
        )
        self._task = report.task
        self._unconfirmed = bool(report.execution and report.execution.state == State.TERMINATION_UNCONFIRMED)

    async def _publish(self) -> None:
        if not (task := self._task).try_name:
            return
        try:
            await workflow.execute_activity(
                PUBLISH,
                task,
                start_to_close_timeout=_UNLIMITED,
                heartbeat_timeout=timedelta(seconds=task.contact_timeout_s),
                retry_policy=_AFTER_A_LOSS,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError as error:
            task.state = TaskState.AWAITING_HUMAN_REVIEW
            task.reason = f"Its work is on athena/{task.try_name}, and did not reach {task.branch}. {_cause(error)}"
        else:
            task.published, task.try_name = task.works[-1].end, None

    async def _await_quota(self) -> None:
        """The reset is one worker's. Others may have other logins, so it is offered again sooner at first."""
        if reset := self._task.quota_reset:
            await workflow.sleep(max(1, min(reset - workflow.time(), 2 ** min(self._task.quota_waits, 20))))

    def _give_up(self, error: ActivityError) -> None:
        self._task.state, self._task.reason = TaskState.FAILED, f"No worker could carry it out. {_cause(error)}"
        self._unconfirmed = not isinstance(error.cause, CancelledError)

    async def _cancel(self) -> None:
        await self._publish()
        self._task.state, self._task.reason = TaskState.CANCELLED, workflow.cancellation_reason() or "Cancelled."
        if self._unconfirmed:
            self._task.reason += " Its worker did not confirm that its processes are dead."


def _cause(error: ActivityError) -> str:
    return error.cause.message if isinstance(error.cause, ApplicationError) else "Its worker was lost."
