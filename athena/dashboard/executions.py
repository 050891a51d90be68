"""The pages of executions: the history, and each one's timeline, texts and screenshots."""

import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from athena.dashboard.diff import coloured
from athena.dashboard.render import page, router_of
from athena.model.errors import UsageError
from athena.model.execution import Attempt, Execution, Ruling, State
from athena.model.input import unknown
from athena.router import approval
from athena.router.pages import PAGE_BYTES, View, read_page
from athena.router.router import Router

_LISTED = 30
_STATES = [state for state in State if state != State.SKIPPED]
_SCREENSHOT = re.compile(r"page-\w+\.png")


async def history(request: Request) -> Response:
    chosen, before = request.query_params.get("state"), _number(request, "before")
    if chosen and chosen not in _STATES:
        raise UsageError(unknown("state", chosen, _STATES))
    found = await router_of(request).newest(_LISTED + 1, State(chosen) if chosen else None, cursor=before)
    older = found[_LISTED - 1][0] if len(found) > _LISTED else None
    listed = [each for _, each in found[:_LISTED]]
    return await page(request, "executions", listed=listed, chosen=chosen, before=before, older=older)


async def story(request: Request) -> Response:
    router = router_of(request)
    execution = await router.get(request.path_params["id"])
    files = router.store.files_of(execution.execution_id)
    return await page(
        request,
        "story",
        execution=execution,
        view=None,
        steps=list(_timeline(execution)),
        screenshots={f"Screenshot: {path}": path.name for path in files.glob("page-*.png")},
        approval=await approval.find(router.store, execution.approval_id) if execution.approval_id else None,
    )


async def text(request: Request) -> Response:
    router, view = router_of(request), request.path_params["view"]
    if view not in get_args(View):
        raise HTTPException(404)
    execution, pages = await router.get(request.path_params["id"]), 1
    with suppress(FileNotFoundError):
        pages = max(1, (router.store.files_of(execution.execution_id) / view).stat().st_size // PAGE_BYTES)
    number = min(_number(request, "page") or (pages if view == "log" else 1), pages)
    shown = await _whole_lines(router, execution.execution_id, view, number, last=number == pages)
    lines = coloured(shown) if view == "diff" else None
    return await page(
        request, "text", execution=execution, view=view, text=shown, lines=lines, number=number, pages=pages
    )


async def screenshot(request: Request) -> Response:
    router, name = router_of(request), request.path_params["name"]
    path = router.store.files_of((await router.get(request.path_params["id"])).execution_id) / name
    if not _SCREENSHOT.fullmatch(name) or path.is_symlink() or not path.is_file():
        raise HTTPException(404)
    return FileResponse(path, media_type="image/png")


def _timeline(execution: Execution) -> Iterator[Ruling | Attempt]:
    """The two lists in the order in which they happened: every attempt that ran follows a launch that was allowed."""
    attempts = deque(execution.attempts)
    for ruling in execution.rulings:
        launched = ruling.question == "Launch" and ruling.decision.allowed
        while launched and attempts and attempts[0].state == State.SKIPPED:
            yield attempts.popleft()
        yield ruling
        if launched and attempts:
            yield attempts.popleft()
    yield from attempts


async def _whole_lines(router: Router, execution_id: str, view: View, number: int, *, last: bool) -> str:
    """A line belongs to the page on which it begins. The last page also takes the remainder, so it is never bare."""
    this = await read_page(router, execution_id, view, (number - 1) * PAGE_BYTES)
    rest = (await read_page(router, execution_id, view, this.next_cursor)).text if this.next_cursor else ""
    start = this.text.find("\n") + 1 if number > 1 else 0
    return this.text[start:] + (rest if last else rest[: rest.find("\n") + 1])


def _number(request: Request, name: str) -> int | None:
    if (given := request.query_params.get(name)) and not re.fullmatch(r"[0-9]{1,15}", given):
        raise UsageError(f"{name} must be a whole number.")
    return int(given) if given else None
