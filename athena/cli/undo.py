"""athena undo."""

from dataclasses import asdict

import click

from athena.bridge import undo as bridge_undo
from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json
from athena.model.replies import compact
from athena.model.text import visible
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
    """Take back what an execution, or one of the bridge's changes (ch_...), did. Files edited since are left alone."""
    name, execution, undone_by = execution_id.strip().lower(), None, None
    if name.startswith("ch_"):
        plan = bridge_undo.preview(router.store, name)
        click.echo("\n".join((f"What {name} changed:", *_lines(plan, "It is already undone"))), err=as_json)
    else:
        plan = await preview(router.store, execution := await router.get(name))
        click.echo(f"What changed during {name}, which may include your own edits:", err=as_json)
        click.echo("\n".join((*_lines(plan, "Nothing"), _LIMITS)), err=as_json)
    if (plan.restore or plan.remove) and not dry_run:
        if not (yes or click.confirm("Undo this?", err=True)):
            return 1
        if execution:
            plan, record = await carry_out(router.store, execution)
            undone_by = record.execution_id
        else:
            plan, undone_by = await bridge_undo.carry_out(router.store, name)
        click.echo(f'Undone. "athena undo {undone_by}" brings it back.', err=as_json)
    if as_json:
        print_json(compact({"execution_id": undone_by, **asdict(plan)}))
    return 0


def _lines(plan: Plan, if_empty: str) -> list[str]:
    rows = [
        *(f"restore  {path}" for path in plan.restore),
        *(f"remove   {path}" for path in plan.remove),
        *(f"leave    {path} (edited since)" for path in plan.edited_since),
        *(f"leave    {path} ({reason})" for path, reason in plan.cannot_restore.items()),
    ]
    return [f"  {visible(row)}" for row in rows] or [f"  {if_empty}: the files are as they were before."]
