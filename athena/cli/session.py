"""Gives a command a router for as long as it runs."""

import functools
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Concatenate, ParamSpec

import anyio
import click

from athena.model.errors import AthenaError
from athena.router.router import Router, open_router
from athena.tasks.workers import revive

_P = ParamSpec("_P")


def with_router(command: Callable[Concatenate[Router, _P], Awaitable[int | None]]) -> Callable[_P, None]:
    """The command's result is the exit code."""

    @functools.wraps(command)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> None:
        async def main() -> int | None:
            async with open_router() as router:
                with suppress(AthenaError, OSError):  # The command meets the same trouble, if it matters to it.
                    await revive(router.store)
                return await command(router, *args, **kwargs)

        if code := anyio.run(main):
            raise click.exceptions.Exit(code)

    return run
