"""The process that serves a cluster's queue on one machine."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

import anyio
from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import PollerBehaviorSimpleMaximum, UnsandboxedWorkflowRunner, Worker

from athena.cluster.clone import Clone, clones_folder
from athena.cluster.contact import Contact
from athena.cluster.records import LOOK, PUBLISH, TRY, RemoteTask, Report, tries_queue
from athena.cluster.server import reaching, unmet
from athena.cluster.tries import Try, remove_worktree
from athena.cluster.workflow import TaskWorkflow
from athena.config import ClusterSettings, load_config, load_config_or_defaults
from athena.model.errors import AthenaError, one_line
from athena.model.execution import State
from athena.model.task import OPEN_TASK_STATES
from athena.registry import switches
from athena.router.router import Router

QUEUE = "cluster"
"""The name of its lock, by which "athena stop" finds it."""

_TIME_TO_PUSH = timedelta(seconds=60)
_MOST_LEFTOVERS = 1000


class ClusterWorker:
    def __init__(self, router: Router, settings: ClusterSettings) -> None:
        self._router = router
        self._settings = settings
        self._stopping = anyio.Event()

    async def serve(self, lock: int, on_ready: Callable[[], None]) -> None:
        """Until a signal comes or the queue is paused. Its tries then push what they have, and go to other workers."""
        os.ftruncate(lock, 0)
        os.write(lock, str(os.getpid()).encode())
        if await self._router.store.read(switches.is_paused):
            raise AthenaError('The queue is paused on this machine. Run "athena stop --resume" first.')
        async with reaching(self._settings) as client:
            await client.count_workflows("WorkflowId = ''")  # A wrong namespace or key shows here, and not in a log.
        await self._clear_leftovers()
        tries, errands = self._workers(client)
        async with anyio.create_task_group() as watchers:
            watchers.start_soon(self._stop_on_signal)
            watchers.start_soon(self._stop_on_pause)
            async with errands, tries:
                on_ready()
                await self._stopping.wait()
            watchers.cancel_scope.cancel()

    def _workers(self, client: Client) -> tuple[Worker, Worker]:
        # Each poll that a lost worker leaves open can swallow a retry, which then waits out a timeout of its own.
        one_poll = PollerBehaviorSimpleMaximum(1)
        tries = Worker(
            client,
            task_queue=tries_queue(self._settings.queue),
            activities=[self._try],
            max_concurrent_activities=load_config().policy.max_concurrent,
            graceful_shutdown_timeout=_TIME_TO_PUSH,
            activity_task_poller_behavior=one_poll,
        )
        errands = Worker(
            client,
            task_queue=self._settings.queue,
            workflows=[TaskWorkflow],
            activities=[self._publish, _look_at_dependencies],
            workflow_runner=UnsandboxedWorkflowRunner(),
            # A cached workflow would hold its prompt for hours, and wait for this worker after it has died.
            max_cached_workflows=0,
            workflow_task_poller_behavior=one_poll,
            activity_task_poller_behavior=one_poll,
        )
        return tries, errands

    @activity.defn(name=TRY)
    async def _try(self, task: RemoteTask) -> Report:
        return await Try(self._router, task, self._stopping).run()

    @activity.defn(name=PUBLISH)
    async def _publish(self, task: RemoteTask) -> None:
        """Moves the task's branch to the accepted try. A late call finds the branch moved on, and changes nothing."""
        assert task.source
        problem = None
        async with Contact().kept():
            try:
                clone = await Clone.open(self._router.store, task.source.url, task.contact_timeout_s)
                await clone.fetch([task.source.base, tip := task.works[-1].end])
                await clone.move(task.own_branch, task.published, tip, drop=f"athena/{task.try_name}")
            except (AthenaError, OSError) as error:
                problem = load_config_or_defaults().redactor.text(one_line(error))
        if problem:
            raise ApplicationError(problem, non_retryable=True)

    async def _clear_leftovers(self) -> None:
        """The worktrees of the tries that this machine's last worker died with."""
        for _, execution in await self._router.newest(_MOST_LEFTOVERS, State.INTERRUPTED):
            site = execution.worktree
            if site and site.root.is_relative_to(clones_folder(self._router.store)) and site.path.exists():
                with suppress(AthenaError, OSError):
                    await remove_worktree(self._router, execution, delete_branch=False)

    async def _stop_on_signal(self) -> None:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
            await anext(signals)
        self._stopping.set()

    async def _stop_on_pause(self) -> None:
        while not await self._router.store.read(switches.is_paused):
            await self._router.store.changed(1)
        self._stopping.set()


@activity.defn(name=LOOK)
async def _look_at_dependencies(handles: list[str]) -> str:
    """The first that will never complete, or "" once all have. Temporal repeats it, which adds nothing to a history."""
    states = await unmet(activity.client(), handles)
    lost = [handle for handle, state in states.items() if state not in OPEN_TASK_STATES]
    if states and not lost:
        raise ApplicationError(f"Waiting for {next(iter(states))}.", category=ApplicationErrorCategory.BENIGN)
    return lost[0] if lost else ""
