"""athena approve and deny."""

import sys

import click

from athena.cli.session import with_router
from athena.cli.terminal import print_table
from athena.model.errors import AthenaError
from athena.model.replies import timestamp
from athena.model.text import visible
from athena.registry import approvals
from athena.router import approval
from athena.router.router import Router


@click.command("approve")
@click.argument("approval_id", required=False)
@with_router
async def approve(router: Router, /, approval_id: str | None) -> int:
    """Show what an execution would run, and approve it. Without an id, list what awaits approval."""
    if approval_id:
        return 0 if await confirm(router, approval_id, "approve") else 1
    waiting = await router.store.read(approvals.pending)
    rows = [
        (each.id, each.subject, timestamp(each.expires_at), each.description.partition("\n")[0]) for each in waiting
    ]
    print_table(("approval_id", "for", "expires_at", "why"), rows) if rows else click.echo("Nothing awaits approval.")
    return 0


@click.command("deny")
@click.argument("approval_id")
@with_router
async def deny(router: Router, /, approval_id: str) -> int:
    """Show what an execution would run, and refuse it."""
    return 0 if await confirm(router, approval_id, "deny") else 1


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))


async def confirm(router: Router, name: str, word: str) -> bool:
    """Ask the person to type the word, and record that as their answer. The name may also be the execution's."""
    approval.require_a_person()
    if not at_a_terminal():
        raise AthenaError(f'"athena {word}" needs a person at a terminal.')
    approval_id = (await router.get(name)).approval_id if name.startswith("ex_") else None
    asked = await approval.find(router.store, approval_id or name)
    if asked.status != "pending":
        raise AthenaError(f"{asked.id} is {asked.status}, and can no longer be answered.")
    click.echo(visible(asked.description), err=True)
    if click.prompt(f'Type "{word}" to {word} this', default="", show_default=False, err=True).strip().lower() != word:
        click.echo("Nothing was answered.", err=True)
        return False
    await approval.answer(router.store, asked.id, approved=word == "approve", via="terminal")
    click.echo("Approved." if word == "approve" else "Denied.", err=True)
    return True
