"""athena providers."""

import time
from datetime import UTC, datetime
from typing import Any

import click

from aegis import Access
from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.config import load_config
from athena.providers.catalog import all_providers, choose
from athena.registry import cooldowns
from athena.registry.cooldowns import Cooldown
from athena.router.health import Health, health
from athena.router.route import local_time
from athena.router.router import Router

_COLUMNS = ("provider", "state", "auth", "access", "path", "cooldown")


@click.command("providers")
@click.option("--clear", "names", multiple=True, metavar="NAME", help="End this provider's cooldowns. Repeatable.")
@click.option("--clear-all", is_flag=True, help="End every cooldown.")
@json_option
@with_router
async def providers(router: Router, /, names: tuple[str, ...], clear_all: bool, as_json: bool) -> None:
    """List the providers: where each is, how it is paid for, and whether it is cooling down. Starts none of them."""
    config = load_config()
    known = all_providers(config)
    for provider in known if clear_all else [choose(name, config) for name in names]:
        if (cleared := await router.store.write(cooldowns.clear, provider.name)) or not clear_all:
            click.echo(f"{provider.name} {'is no longer' if cleared else 'was not'} cooling down.", err=True)
    listed = await health(router.store, config)
    if as_json:
        print_json({"providers": [_entry(each) for each in listed]})
    else:
        print_table(_COLUMNS, (_row(each) for each in listed))


def _entry(found: Health) -> dict[str, Any]:
    provider, held = found
    entry = {
        "provider": provider.name,
        "state": found.state,
        "installed": provider.command is not None,
        "path": provider.command and provider.command[0],
        "model": provider.model,
        "auth": provider.billing,
        "access": [access for access in Access if access in provider.adapter.honours],
        "local": provider.settings.local,
        "cooldowns": [_cooldown(each) for each in held] or None,
    }
    return {name: value for name, value in entry.items() if value is not None}


def _cooldown(cooldown: Cooldown) -> dict[str, Any]:
    return {
        "failure": cooldown.failure,
        **({"model": cooldown.model} if cooldown.named_model else {}),
        "until": datetime.fromtimestamp(cooldown.until, UTC).isoformat(timespec="seconds"),
        "remaining_s": round(cooldown.until - time.time()),
    }


def _row(found: Health) -> list[str | None]:
    waits = (f"{each.named_model} {each.failure} until {local_time(each.until)}".strip() for each in found.cooldowns)
    entry = _entry(found)
    access = "any" if len(entry["access"]) == len(Access) else ", ".join(entry["access"])
    return list(map((entry | {"access": access, "cooldown": "; ".join(waits)}).get, _COLUMNS))
