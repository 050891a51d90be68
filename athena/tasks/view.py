"""A task as its caller sees it: with its latest execution, and what it is waiting for."""

from athena.config import load_config
from athena.model.errors import UsageError
from athena.model.execution import Execution, State
from athena.model.summary import summary
from athena.model.task import Task, TaskState, TaskView
from athena.router.route import local_time
from athena.router.router import Router
from athena.tasks.board import Board
from athena.tasks.context import Context
from athena.tasks.workers import has_worker


async def view(router: Router, task: Task) -> TaskView:
    latest = task.executions[0] if task.executions else task.previous
    execution = await router.get(latest) if latest else None
    if task.state == TaskState.RUNNING and execution and execution.approval_id:
        return TaskView(task, TaskState.AWAITING_HUMAN_REVIEW, summary(execution), execution)
    interrupted = task.state == TaskState.RUNNING and execution and execution.state == State.INTERRUPTED
    if task.state == TaskState.QUEUED or interrupted:
        why, waiting_on = _why_queued(router, task, await router.store.read(Board.read, task))
        return TaskView(task, TaskState.QUEUED, why, execution, waiting_on)
    return TaskView(task, task.state, told(task, execution), execution, execution.waiting_on if execution else [])


def told(task: Task, execution: Execution | None) -> str:
    overruled = task.accepted or (execution and execution.branch and not task.branch and task.reason)
    parts = [task.reason, summary(execution) if execution and task.executions and not overruled else None]
    if task.merged:
        parts.append("It is merged into the working directory.")
    return " ".join(filter(None, parts)) or "Starting."


def awaiting(unmet: list[str]) -> str:
    return f"Waiting for {', '.join(unmet[:5])}, on which it depends."


def _why_queued(router: Router, task: Task, board: Board) -> tuple[str, list[str]]:
    if board.paused:
        return 'The queue is paused. A person can run "athena stop --resume".', []
    if unmet := board.unmet(task):
        return awaiting(unmet), unmet
    if reset := board.quota_reset(task):
        return f"Every provider is out of quota. It waits for the earliest reset, at {local_time(reset)}.", []
    if not has_worker(router.store, task.queue) and not (context := Context.of(task.queue, router.store)).environment():
        return (
            f"Waiting for an Athena process with its submitter's {', '.join(context.withheld)}. "
            f'A person can run "athena task retry {task.handle}" to use their own.'
        ), []
    try:
        full = len(board.running) >= load_config().policy.max_concurrent
    except UsageError as error:
        return f"Waiting for the configuration to be mended. {error}", []
    if rivals := [handle for handle in board.rivals(task) if handle != task.handle]:
        return f"Waiting for {', '.join(rivals[:5])}, which may write the same files.", rivals
    return ("Waiting for a free slot.", [each.handle for each in board.running]) if full else ("Queued.", [])
