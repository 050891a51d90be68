"""The pages of what is going on: Now, and the tasks."""

from starlette.requests import Request
from starlette.responses import Response

from athena.dashboard.render import page, router_of
from athena.model.execution import OPEN_STATES, State
from athena.model.task import OPEN_TASK_STATES, TaskState, TaskView
from athena.registry import approvals, executions, tasks
from athena.router.recovery import recover_all
from athena.router.router import Router
from athena.tasks.desk import Desk
from athena.tasks.view import view
from athena.tasks.workers import revive

_MOST = 50
_RECENT = 8
_GROUPS = {
    "Awaiting you": [TaskState.AWAITING_HUMAN_REVIEW],
    "Running": [TaskState.RUNNING],
    "Queued": [TaskState.QUEUED],
    "Ended": [state for state in TaskState if state not in OPEN_TASK_STATES],
}


async def now(request: Request) -> Response:
    router = router_of(request)
    store = router.store
    await recover_all(store)
    await revive(store)
    unfinished = {
        state: [each for _, each in await store.read(executions.newest, _MOST, state)] for state in OPEN_STATES
    }
    latest = await store.read(executions.newest, _RECENT + sum(map(len, unfinished.values())))
    return await page(
        request,
        "now",
        approvals=await store.read(approvals.pending),
        asking={each.execution_id: each for each in unfinished[State.AWAITING_APPROVAL]},
        reviews=await _tasks(router, [TaskState.AWAITING_HUMAN_REVIEW]),
        running=sorted(unfinished[State.RUNNING] + unfinished[State.VERIFYING], key=lambda each: each.created_at),
        queued=unfinished[State.QUEUED][::-1],
        queued_tasks=(await _tasks(router, [TaskState.QUEUED]))[::-1],
        recent=[each for _, each in latest if each.state.ended][:_RECENT],
        most=_MOST,
    )


async def task_list(request: Request) -> Response:
    router = router_of(request)
    await revive(router.store)
    groups = {title: await _tasks(router, states) for title, states in _GROUPS.items()}
    return await page(request, "tasks", groups=groups, states=await _dependencies(router, *groups.values()), most=_MOST)


async def task(request: Request) -> Response:
    router = router_of(request)
    seen = await Desk(router).get(request.path_params["handle"])
    needed = [await view(router, await router.store.read(tasks.get, each)) for each in seen.task.depends_on]
    return await page(request, "task", seen=seen, needed=needed, states=await _dependencies(router, [seen], needed))


async def _tasks(router: Router, states: list[TaskState]) -> list[TaskView]:
    return [await view(router, each) for each in await router.store.read(tasks.newest, _MOST, states)]


async def _dependencies(router: Router, *groups: list[TaskView]) -> dict[str, TaskState]:
    handles = {handle for group in groups for seen in group for handle in seen.task.depends_on}
    return await router.store.read(tasks.states, handles)
