"""The two tools for durable tasks."""

from athena.mcp_server.execution_tools import DEFAULT_WAIT_S, Wait
from athena.mcp_server.tool import READS, STARTS_AGENTS, Call, Result, Tool
from athena.model.input import Arguments
from athena.model.replies import task_reply, tasks_reply
from athena.model.request import Name
from athena.model.task import Submission, TaskView

_MOST_LISTED = 100


class GetTask(Arguments):
    task_handle: Name | None = None
    wait_s: Wait = DEFAULT_WAIT_S


async def submit_task(call: Call, submission: Submission) -> Result:
    task, created = await call.desk.submit(submission)
    return Result(task_reply(task) | {"created": created})


async def get_task(call: Call, arguments: GetTask) -> Result:
    async def tell(task: TaskView) -> None:
        await call.progress(task.summary, task.execution.activity if task.execution else None)

    if arguments.task_handle is None:
        return Result(tasks_reply(await call.desk.newest(_MOST_LISTED + 1, only_open=True), _MOST_LISTED))
    task = await call.desk.wait(arguments.task_handle, arguments.wait_s, tell)
    approval_id = task.execution.approval_id if task.execution and not task.worker else None
    if approval_id and await call.ask_person(approval_id):
        task = await call.desk.get(arguments.task_handle)
    return Result(task_reply(task))


TOOLS = (
    Tool(
        "submit_task",
        "Queue long or parallel work, which goes on if this session ends. In a git repository a writing task gets its "
        "own worktree, and ends as a branch.",
        Submission,
        submit_task,
        STARTS_AGENTS.model_copy(update={"idempotent_hint": True}),
    ),
    Tool(
        "get_task", "Wait for a task and read it. Without task_handle, list the open tasks.", GetTask, get_task, READS
    ),
)
