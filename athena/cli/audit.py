"""athena audit."""

import json
from datetime import datetime

import click

from athena.cli.session import with_router
from athena.model.replies import timestamp
from athena.model.text import visible
from athena.registry import audit as log
from athena.router.router import Router


@click.command("audit")
@click.argument("subject", required=False)
@click.option("--kind", help="request, decision, launch, verdict, end, approval, configuration, task, merge, ...")
@click.option("--since", type=click.DateTime(), help="In local time.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
@with_router
async def audit(
    router: Router, /, subject: str | None, kind: str | None, since: datetime | None, as_json: bool
) -> None:
    """Print the audit log, oldest first. SUBJECT is an execution or a task."""
    position = 0
    while page := await router.store.read(log.page, position, since.timestamp() if since else 0, kind, subject):
        position = page[-1][0]
        click.echo("\n".join(_line(entry, as_json) for _, entry in page))
    if not position:
        click.echo("No entry matches.", err=True)


def _line(entry: log.Entry, as_json: bool) -> str:
    if as_json:
        return json.dumps({"at": timestamp(entry.at), "kind": entry.kind, "subject": entry.subject, **entry.facts})
    facts = " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in entry.facts.items())
    return visible(f"{timestamp(entry.at)} {entry.subject} {entry.kind} {facts}")
