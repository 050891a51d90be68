"""athena undo."""

from dataclasses import asdict

import click

from athena.cli.session import with_router
from athena.cli.terminal import json_option, plain, print_json
from athena.model.replies import compact
from athena.router.router import Router
from athena.router.undo import carry_out, preview
from athena.workspace.undo import Plan

_LIMITS = "Ignored files and what is inside .git, commits included, were not saved, and stay as they are."


@click.command("undo")
@click.argument("execution_id")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@json_option
@with_router
async def undo(router: Router, /, execution_id: str, yes: bool, dry_run: bool, as_json: bool) -> int:
    """Take back what changed during an execution. Files that were edited since are left alone."""
    execution = await router.get(execution_id)
    plan, undone_by = await preview(router.store, execution), None
    click.echo(f"What changed during {execution.execution_id}, which may include your own edits:", err=as_json)
    click.echo("\n".join((*_lines(plan), _LIMITS)), err=as_json)
    if (plan.restore or plan.remove) and not dry_run:
        if not (yes or click.confirm("Undo this?", err=True)):
            return 1
        plan, record = await carry_out(router.store, execution)
        undone_by = record.execution_id
        click.echo(f'Undone. "athena undo {undone_by}" brings it back.', err=as_json)
    if as_json:
        print_json(compact({"execution_id": undone_by, **asdict(plan)}))
    return 0


def _lines(plan: Plan) -> list[str]:
    rows = [
        *(f"restore  {path}" for path in plan.restore),
        *(f"remove   {path}" for path in plan.remove),
        *(f"leave    {path} (edited since)" for path in plan.edited_since),
        *(f"leave    {path} ({reason})" for path, reason in plan.cannot_restore.items()),
    ]
    return [f"  {plain(row)}" for row in rows] or ["  Nothing: the files are as they were before."]
