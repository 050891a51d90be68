"""athena list, show, logs, diff and cancel."""

import math
import sys

import click

from athena.cli.render import print_execution, print_task
from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.model.execution import State
from athena.model.replies import listing_entry
from athena.model.task import is_handle
from athena.model.text import visible
from athena.router.approval import require_a_person
from athena.router.pages import View, read_page
from athena.router.recovery import release
from athena.router.router import Router

_COLUMNS = ("execution_id", "state", "verdict", "provider", "created_at", "duration_s", "prompt")


@click.command("list")
@click.option("-n", "--limit", type=click.IntRange(1, 100_000), default=20, show_default=True)
@click.option("--state", type=click.Choice([state.value for state in State if state != State.SKIPPED]))
@click.option("-C", "--dir", "folder", type=click.Path(resolve_path=True), help="Only those in this folder.")
@json_option
@with_router
async def list_(router: Router, /, limit: int, state: State | None, folder: str | None, as_json: bool) -> None:
    """List executions, newest first."""
    entries = [listing_entry(execution) for _, execution in await router.newest(limit, state, folder)]
    if as_json:
        print_json({"executions": entries})
    elif entries:
        print_table(_COLUMNS, ([entry.get(column) for column in _COLUMNS] for entry in entries))
    else:
        click.echo("No executions.")


@click.command("show")
@click.argument("execution_id")
@json_option
@with_router
async def show(router: Router, /, execution_id: str, as_json: bool) -> None:
    """Show an execution, with every decision."""
    print_execution(await router.get(execution_id), as_json=as_json, decisions=True)


@click.command("logs")
@click.argument("execution_id")
@click.option("-f", "--follow", is_flag=True, help="Go on until it ends.")
@click.option("--output", is_flag=True, help="Only the agent's final answer.")
@json_option
@with_router
async def logs(router: Router, /, execution_id: str, follow: bool, output: bool, as_json: bool) -> None:
    """Print an execution's log."""
    await _print_view(router, execution_id, "output" if output else "log", as_json=as_json, follow=follow)


@click.command("diff")
@click.argument("execution_id")
@json_option
@with_router
async def diff(router: Router, /, execution_id: str, as_json: bool) -> None:
    """Print what an execution changed, with secrets redacted."""
    if not (await router.get(execution_id)).state.ended:
        click.echo("It has not ended, so it has no diff yet.", err=True)
    await _print_view(router, execution_id, "diff", as_json=as_json)


@click.command("cancel")
@click.argument("execution_id")
@click.option("--reason")
@click.option("--release", "force", is_flag=True, help="Free its folder, even if its processes will not die.")
@json_option
@with_router
async def cancel(router: Router, /, execution_id: str, reason: str | None, force: bool, as_json: bool) -> None:
    """Cancel an execution or task, and wait until its processes are dead."""
    if is_handle(execution_id):
        from athena.cli.task import desk

        print_task(await desk(router).cancel(execution_id, reason), as_json=as_json)
        return
    execution = await router.cancel(execution_id, reason)
    if force:
        require_a_person()
        await release(router.store, execution)
    print_execution(execution, as_json=as_json)


async def _print_view(router: Router, execution_id: str, view: View, *, as_json: bool, follow: bool = False) -> None:
    cursor: int | None = 0
    pages = []
    while cursor is not None:
        page = await read_page(router, execution_id, view, cursor, math.inf if follow else 0)
        if as_json:
            pages.append(page.text)
        else:
            click.echo(visible(page.text), nl=False)
        cursor = page.next_cursor if page.text or follow else None
    if as_json:
        print_json({"text": "".join(pages)})
    elif view == "output" and sys.stdout.isatty():
        click.echo()
