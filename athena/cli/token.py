"""athena token."""

import math
import re
import time

import click
from sqlalchemy import Connection

from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.mcp_server.http import codes, grants
from athena.model.errors import UsageError
from athena.model.ids import new_id
from athena.model.replies import Reply, compact, timestamp
from athena.registry import tokens
from athena.registry.tokens import Grant
from athena.router.router import Router

_COLUMNS = ("id", "kind", "name", "created_at", "used_at", "expires_at", "redirect_uri")


@click.group("token")
def token() -> None:
    """Give and take back access to "athena-mcp --transport http"."""


@token.command("new")
@click.argument("name", default="")
@click.option("--days", type=float, help="Let it expire.  [default: never]")
@json_option
@with_router
async def new(router: Router, /, name: str, days: float | None, as_json: bool) -> None:
    """Make a bearer token. It is shown only now. NAME is to remind you who has it."""
    if len(name) > 60 or not name.isprintable():
        raise UsageError("The name must be one line of at most 60 characters.")
    if days is not None and not 0 < days <= 3650:
        raise UsageError("--days must be above 0 and at most 3650. Leave it out for a token that never expires.")
    grant = Grant(new_id("tk"), name, time.time(), time.time() + (days or math.inf) * 86400)
    secret = await router.store.write(_create, grant)
    router.store.flush()
    if as_json:
        return print_json(_entry(grant) | {"token": secret})
    click.echo(secret)
    return click.echo(f'This is shown only once. To take it back, run "athena token revoke {grant.id}".', err=True)


@token.command("list")
@json_option
@with_router
async def list_(router: Router, /, as_json: bool) -> None:
    """List the bearer tokens and OAuth grants that are in force."""
    entries = [_entry(grant) for grant in await router.store.read(tokens.live_grants)]
    if as_json:
        print_json({"tokens": entries})
    elif entries:
        print_table(_COLUMNS, [[entry.get(column) for column in _COLUMNS] for entry in entries])
    else:
        click.echo('There are no tokens. Make one with "athena token new".')


@token.command("revoke")
@click.argument("which", metavar="[ID|NAME]", required=False)
@click.option("--all", "everything", is_flag=True, help="Every token and grant. BRIDGE_TOKEN is not one of them.")
@json_option
@with_router
async def revoke(router: Router, /, which: str | None, everything: bool, as_json: bool) -> None:
    """Take back a token or an OAuth grant. Running servers refuse it from now on."""
    if bool(which) == everything:
        raise UsageError('Give either an id or name from "athena token list", or --all.')
    live = await router.store.read(tokens.live_grants)
    # A client chooses its own name, which must not shield another's id.
    chosen = [each for each in live if everything or each.id == which] or [each for each in live if each.name == which]
    if which and len(chosen) != 1:
        problem = "Several tokens have that name" if chosen else "No token in force has that id or name"
        raise UsageError(f'{problem}. Run "athena token list" to see the ids.')
    for grant in chosen:
        await router.store.write(grants.revoke, grant.id, "command")
    router.store.flush()
    ids = [grant.id for grant in chosen]
    print_json({"revoked": ids}) if as_json else click.echo(f"Revoked {', '.join(ids) or 'nothing'}.")


@token.command("code")
@click.argument("request_id")
@json_option
@with_router
async def code(router: Router, /, request_id: str, as_json: bool) -> None:
    """Make the code for a consent page that you opened yourself. Never pass it on."""
    if not re.fullmatch(r"rq_[a-z0-9]{10}", request_id):
        raise UsageError('That is not the id of a request. Copy it from the consent page: it starts with "rq_".')
    shown = await router.store.write(codes.new_code, request_id, via="command")
    print_json({"request_id": request_id, "code": shown}) if as_json else click.echo(shown)


def _create(connection: Connection, grant: Grant) -> str:
    for other in tokens.live_grants(connection):
        if grant.name and other.name == grant.name:
            raise UsageError(f'{other.id} has that name. Choose another, or run "athena token revoke {other.id}".')
    return grants.create(connection, grant, "access")


def _entry(grant: Grant) -> Reply:
    moments = (grant.created_at, grant.used_at, None if math.isinf(grant.expires_at) else grant.expires_at)
    values = (grant.id, grant.kind, grant.name, *map(timestamp, moments), grant.redirect_uri)
    return compact(dict(zip(_COLUMNS, values, strict=True)) | {"resource": grant.resource})
