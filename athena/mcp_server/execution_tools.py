"""The five tools that start, read and cancel executions."""

from typing import Annotated, Literal

import anyio
from pydantic import AfterValidator, Field, WithJsonSchema

from aegis import PROFILES
from athena.mcp_server.tool import READS, STARTS_AGENTS, STOPS, Call, Result, Tool
from athena.model.execution import Execution, State
from athena.model.input import Arguments
from athena.model.replies import compact, execution_reply, listing_entry, listing_reply, task_reply
from athena.model.request import Line, Name, Request, Work
from athena.model.summary import summary
from athena.model.task import is_handle

DEFAULT_WAIT_S = 45.0

# Several clients give up at 60 s, and progress does not extend that.
Wait = Annotated[float, Field(ge=0, description="Default 45, at most 50"), AfterValidator(lambda s: min(s, 50.0))]
Cursor = Annotated[int, Field(ge=0, lt=2**62), WithJsonSchema({"type": "string"})]


class RunCombo(Request):
    wait_s: Wait = DEFAULT_WAIT_S


class AskProvider(Work):
    provider_id: Name = Field(description="provider or provider:model")
    profile: str = Field("research", json_schema_extra={"enum": list(PROFILES)}, description="Default research")
    resume: Name | None = None
    wait_s: Wait = DEFAULT_WAIT_S


class GetExecution(Arguments):
    execution_id: Name
    wait_s: Wait = DEFAULT_WAIT_S
    view: Literal["summary", "output", "log", "diff"] = "summary"
    cursor: Cursor = 0


class ListExecutions(Arguments):
    limit: int = Field(20, ge=1, description="Default 20")
    state: State | None = None
    working_directory: Line | None = None
    cursor: Cursor | None = None


class CancelExecution(Arguments):
    execution_id: Name
    reason: str | None = None


async def run_combo(call: Call, arguments: RunCombo) -> Result:
    return await _run(call, Request.of(arguments), arguments.wait_s)


async def ask_provider(call: Call, arguments: AskProvider) -> Result:
    return await _run(call, Request.of(arguments, attempts=(arguments.provider_id,)), arguments.wait_s)


async def get_execution(call: Call, arguments: GetExecution) -> Result:
    from athena.router.pages import read_page

    if arguments.view == "summary":
        return Result(execution_reply(await _wait(call, arguments.execution_id, arguments.wait_s)))
    page = await read_page(call.router, arguments.execution_id, arguments.view, arguments.cursor, arguments.wait_s)
    about = {"execution_id": page.execution.execution_id, "state": page.execution.state}
    return Result({**about, "text": page.text} | compact({"next_cursor": _as_cursor(page.next_cursor)}))


async def list_executions(call: Call, arguments: ListExecutions) -> Result:
    limit = min(arguments.limit, 100)
    found = await call.router.newest(limit + 1, arguments.state, arguments.working_directory, arguments.cursor)
    return Result(listing_reply("executions", [(cursor, listing_entry(each)) for cursor, each in found], limit))


async def cancel_execution(call: Call, arguments: CancelExecution) -> Result:
    if is_handle(arguments.execution_id):
        return Result(task_reply(await call.desk.cancel(arguments.execution_id, arguments.reason)))
    return Result(execution_reply(await call.router.cancel(arguments.execution_id, arguments.reason)))


def _as_cursor(position: int | None) -> str | None:
    return None if position is None else str(position)


async def _run(call: Call, request: Request, wait_s: float) -> Result:
    execution, created = (
        (await call.router.get(call.resumes), True) if call.resumes else await call.router.start(request)
    )
    try:
        execution = await _wait(call, execution.execution_id, wait_s)
    except anyio.get_cancelled_exc_class():
        if created:
            call.router.abandon(execution.execution_id)
        raise
    return Result(execution_reply(execution), is_error=execution.state.ended and execution.state != State.COMPLETED)


async def _wait(call: Call, execution_id: str, wait_s: float) -> Execution:
    """A call that runs into an approval returns at once, since its caller has something to pass on to a person."""

    async def tell(execution: Execution) -> None:
        await call.progress(summary(execution), execution.activity)

    known = (await call.router.get(execution_id)).approval_id
    execution = await call.router.wait(execution_id, call.left_of(wait_s), tell, or_approval=True)
    if execution.approval_id and (await call.ask_person(execution.approval_id) or known):
        execution = await call.router.wait(execution_id, call.left_of(wait_s), tell)
    return execution


TOOLS = (
    Tool(
        "run_combo",
        "Hand work to other coding agents, trying each in turn until one succeeds and passes verification. "
        "Leave out attempts and combo to let Athena choose.",
        RunCombo,
        run_combo,
        STARTS_AGENTS,
    ),
    Tool(
        "ask_provider",
        "Ask one named agent, with no fallback: a second opinion or research. Read-only unless profile writes.",
        AskProvider,
        ask_provider,
        STARTS_AGENTS,
    ),
    Tool(
        "get_execution",
        "Wait for an execution and read its result, or page through its output, log or diff.",
        GetExecution,
        get_execution,
        READS,
    ),
    Tool("list_executions", "List executions, newest first.", ListExecutions, list_executions, READS),
    Tool(
        "cancel_execution",
        "Cancel an execution or task. Returns once its processes are dead.",
        CancelExecution,
        cancel_execution,
        STOPS,
    ),
)
