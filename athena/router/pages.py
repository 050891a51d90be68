"""Reads an execution's output, log or diff a page at a time. The files were redacted when they were written."""

import codecs
from contextlib import suppress
from typing import Literal, NamedTuple

import anyio

from athena.model.execution import Execution
from athena.router.router import Router

View = Literal["output", "log", "diff"]

PAGE_BYTES = 16_000
_LOOK_EVERY_S = 0.1


class Page(NamedTuple):
    execution: Execution
    text: str
    next_cursor: int | None
    """None once there is no more, and never will be."""


async def read_page(router: Router, execution_id: str, view: View, cursor: int = 0, wait_s: float = 0) -> Page:
    """Waits, up to `wait_s`, for something to show. Only the log is read while the execution runs."""
    deadline = anyio.current_time() + wait_s
    while True:
        execution = await router.get(execution_id)
        ended, data = execution.state.ended, b""
        if ended or view == "log":
            with suppress(FileNotFoundError), (router.store.files_of(execution.execution_id) / view).open("rb") as file:
                file.seek(cursor)
                data = file.read(PAGE_BYTES + 1)
        if data or ended or anyio.current_time() >= deadline:
            last = ended and len(data) <= PAGE_BYTES
            text, used = codecs.utf_8_decode(data[:PAGE_BYTES], "replace", last)
            return Page(execution, text, None if last else cursor + used)
        await router.wait(execution.execution_id, min(_LOOK_EVERY_S, deadline - anyio.current_time()))
