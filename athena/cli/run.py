"""athena run."""

import asyncio
import math
import signal
from contextlib import suppress
from typing import Any

import click

from athena.cli.approvals import at_a_terminal, confirm
from athena.cli.options import as_arguments, work_options
from athena.cli.render import exit_code, print_execution
from athena.cli.session import with_router
from athena.cli.terminal import json_option
from athena.model.execution import Execution
from athena.model.request import Request
from athena.model.summary import summary
from athena.model.text import visible
from athena.router import approval
from athena.router.router import Router
from athena.tasks.housekeeping import tidy_when_due


@click.command("run")
@work_options
@click.option("--resume", metavar="ID", help="An ended execution to continue.")
@json_option
@with_router
async def run(router: Router, /, as_json: bool, **options: Any) -> int:
    """Hand PROMPT to agents, and wait for the verdict. "-" reads the prompt from stdin.

    Exits 0 if the work is completed, 3 if a person should review it, 2 for bad usage, and 1 otherwise.
    """
    execution, _ = await router.start(Request.parse(as_arguments(options)), "person", may_ask=at_a_terminal())
    name = execution.execution_id
    if not all(ruling.decision.allowed for ruling in execution.rulings):
        asking = (await router.wait(name, math.inf, or_approval=True)).approval_id
        if asking and at_a_terminal() and not await confirm(router, asking, "approve"):
            await approval.answer(router.store, asking, approved=False, via="terminal")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, _give_up, router, name)
    execution = await _follow(router, name)
    print_execution(execution, as_json=as_json)
    await tidy_when_due(router.store)
    return exit_code(execution)


async def _follow(router: Router, execution_id: str) -> Execution:
    """Wait for the end, showing each new step on stderr."""
    shown: list[str | None] = []

    async def show(execution: Execution) -> None:
        nonlocal shown
        now = [f"{execution_id}: {summary(execution)}", execution.activity and f"  {execution.activity}"]
        for line in now if not execution.state.ended else ():
            if line and line not in shown:
                with suppress(OSError):  # The work goes on when nobody reads its progress any more.
                    click.secho(visible(line), err=True, dim=True)
        shown = now

    return await router.wait(execution_id, math.inf, show)


def _give_up(router: Router, execution_id: str) -> None:
    if not router.abandon(execution_id):  # It belongs to whoever first used this idempotency key.
        raise KeyboardInterrupt
