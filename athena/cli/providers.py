"""athena providers."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import click

from aegis import Access
from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.config import load_config
from athena.providers.catalog import Provider, all_providers, choose
from athena.registry import cooldowns
from athena.registry.cooldowns import Cooldown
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
    current = await router.store.read(cooldowns.current)
    listed = [(provider, [each for each in current if _holds(each, provider)]) for provider in known]
    if as_json:
        print_json({"providers": [_entry(*each) for each in listed]})
    else:
        print_table(_COLUMNS, (_row(*each) for each in listed))


def _holds(cooldown: Cooldown, provider: Provider) -> bool:
    """One from before a new login or key no longer does."""
    as_run = replace(provider, model=_model(cooldown) or provider.model)
    return cooldown.provider == provider.name and cooldown.identity == as_run.identity()


def _model(cooldown: Cooldown) -> str:
    return cooldown.model.strip("*")


def _entry(provider: Provider, held: list[Cooldown]) -> dict[str, Any]:
    entry = {
        "provider": provider.name,
        "state": _state(provider, held),
        "installed": provider.command is not None,
        "path": provider.command and provider.command[0],
        "model": provider.model,
        "auth": provider.billing,
        "access": [access for access in Access if access in provider.adapter.honours],
        "local": provider.settings.local,
        "cooldowns": [_cooldown(each) for each in held] or None,
    }
    return {name: value for name, value in entry.items() if value is not None}


def _state(provider: Provider, held: list[Cooldown]) -> str:
    if not provider.settings.enabled:
        return "disabled"
    if provider.command is None:
        return "not_installed"
    if any(each.model in ("*", provider.model or "") for each in held):
        return "cooling_down"
    return "no_credentials" if provider.lacks_credentials else "ready"


def _cooldown(cooldown: Cooldown) -> dict[str, Any]:
    return {
        "failure": cooldown.failure,
        **({"model": cooldown.model} if _model(cooldown) else {}),
        "until": datetime.fromtimestamp(cooldown.until, UTC).isoformat(timespec="seconds"),
        "remaining_s": round(cooldown.until - time.time()),
    }


def _row(provider: Provider, held: list[Cooldown]) -> list[str | None]:
    waits = (f"{_model(each)} {each.failure} until {local_time(each.until)}".strip() for each in held)
    entry = _entry(provider, held)
    access = "any" if len(entry["access"]) == len(Access) else ", ".join(entry["access"])
    return list(map((entry | {"access": access, "cooldown": "; ".join(waits)}).get, _COLUMNS))
