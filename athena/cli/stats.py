"""athena stats."""

from dataclasses import asdict

import click

from athena.cli.session import with_router
from athena.cli.terminal import json_option, print_json, print_table
from athena.model.replies import compact
from athena.router.router import Router
from athena.router.scorecards import Scorecard, scorecards

_HEADER = ("provider", "attempts", "judged", "verified (95%)", "false claims", "guard trips", "median s", "median $")


@click.command("stats")
@click.option("--days", type=click.FloatRange(0, 36_500, min_open=True), default=90, show_default=True)
@json_option
@with_router
async def stats(router: Router, /, days: float, as_json: bool) -> None:
    """Show how each provider's work has stood up to verification."""
    cards = await scorecards(router.store, days, most=None)
    if as_json:
        print_json({"providers": [compact(asdict(card)) for card in cards]})
    elif cards:
        print_table(_HEADER, map(_row, cards))
    else:
        click.echo("No attempts yet.")


def _row(card: Scorecard) -> tuple[object, ...]:
    name = f"{card.provider}:{card.model}" if card.model else card.provider
    rate = f"{card.rate:.0%} ({card.interval[0] * 100:.0f}-{card.interval[1]:.0%})" if card.interval else None
    return (
        name,
        card.attempts,
        card.judged,
        rate,
        card.false_claims,
        card.guard_trips,
        card.median_s,
        card.median_cost_usd,
    )
