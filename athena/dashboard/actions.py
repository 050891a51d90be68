"""The buttons. Each calls what the command of the same name calls, and answers with a sentence."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from athena.dashboard.render import router_of
from athena.registry import cooldowns
from athena.router import approval
from athena.router.router import Router
from athena.tasks.desk import Desk

_WHY = "A person stopped it on the dashboard."
_ON_TASKS = {"accept": Desk.accept, "retry": Desk.retry, "discard": Desk.discard}


async def act(request: Request) -> Response:
    return PlainTextResponse(await _carry_out(router_of(request), **request.path_params))


async def _carry_out(router: Router, kind: str, name: str, verb: str) -> str:
    match kind, verb:
        case "approvals", "approve" | "deny":
            await approval.answer(router.store, name, approved=verb == "approve", via="dashboard")
            return "Approved." if verb == "approve" else "Denied."
        case "executions", "cancel":
            return _now(name, (await router.cancel(name, _WHY)).state)
        case "tasks", "cancel":
            return _now(name, (await Desk(router).cancel(name, _WHY)).state)
        case "tasks", _ if verb in _ON_TASKS:
            return _now(name, (await _ON_TASKS[verb](Desk(router), name)).state)
        case "providers", "clear":
            cleared = await router.store.write(cooldowns.clear, name)
            return f"{name} {'is no longer' if cleared else 'was not'} cooling down."
    raise HTTPException(404)


def _now(name: str, state: str) -> str:
    return f"{name} is {state.replace('_', ' ')}."
