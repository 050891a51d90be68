"""A cluster's task as its caller sees it."""

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client

from athena.cluster.records import Progress, RemoteTask
from athena.cluster.server import Standing, unmet
from athena.model.execution import Execution
from athena.model.summary import summary
from athena.model.task import TaskState, TaskView
from athena.router.route import local_time
from athena.tasks.view import awaiting, told


async def view(client: Client, found: Standing, latest: Execution | None) -> TaskView:
    task = found.task
    if task.state == TaskState.RUNNING:
        return _running(task, found.progress, cancelling=found.cancelling)
    if task.state == TaskState.QUEUED:
        why, waiting_on = await _why_queued(client, task)
        return TaskView(task, task.state, why, latest, waiting_on, task.worker)
    return TaskView(task, task.state, told(task, latest), latest, worker=task.worker)


def _running(task: RemoteTask, progress: Progress | None, *, cancelling: bool) -> TaskView:
    execution, worker = (progress.execution, progress.worker) if progress else (None, None)
    if cancelling:
        why = "It is being cancelled. Its worker has not yet confirmed that its processes are dead."
        return TaskView(task, task.state, why, execution, worker=worker)
    if execution is None:
        return TaskView(task, task.state, f"{worker or 'A worker'} has it.", None, worker=worker)
    if execution.approval_id:
        why = f"{summary(execution)} That must be given on {worker}."
        return TaskView(task, TaskState.AWAITING_HUMAN_REVIEW, why, execution, worker=worker)
    return TaskView(task, task.state, f"On {worker}: {summary(execution)}", execution, worker=worker)


async def _why_queued(client: Client, task: RemoteTask) -> tuple[str, list[str]]:
    if waiting_on := list(await unmet(client, task.depends_on)):
        return awaiting(waiting_on), waiting_on
    if task.quota_reset:
        return f"Every provider on {task.worker} is out of quota until {local_time(task.quota_reset)}.", []
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=task.queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    if (await client.workflow_service.describe_task_queue(request)).pollers:
        return "Waiting for a free worker.", []
    return f'No worker serves the queue {task.queue}. A person can run "athena worker" on some machine.', []
