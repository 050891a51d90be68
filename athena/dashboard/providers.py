"""The providers' page: their health, their scorecards, and a month of outcomes and cost."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import get_args

from starlette.requests import Request
from starlette.responses import Response

from athena.config import load_config
from athena.dashboard.render import page, router_of
from athena.registry import outcomes, tallies
from athena.registry.store import Store
from athena.router.health import health
from athena.router.scorecards import Scorecard, scorecards

_DAYS = 30


@dataclass
class Day:
    date: date
    attempts: Counter[str] = field(default_factory=Counter)
    cost_usd: float = 0

    @property
    def total(self) -> int:
        return self.attempts.total()


class ProvidersPage:
    def __init__(self) -> None:
        self._cards: list[Scorecard] = []
        self._cards_as_of: tuple[int, date] | None = None

    async def show(self, request: Request) -> Response:
        store = router_of(request).store
        return await page(
            request,
            "providers",
            providers=await health(store, load_config()),
            cards=await self._scorecards(store),
            days=await _month(store),
            results=get_args(tallies.Result),
        )

    async def _scorecards(self, store: Store) -> list[Scorecard]:
        """They read thousands of attempts, so they are worked out again only when there is a new one."""
        if (as_of := (await store.read(outcomes.last_number), date.today())) != self._cards_as_of:
            self._cards, self._cards_as_of = await scorecards(store), as_of
        return self._cards


async def _month(store: Store) -> list[Day]:
    first = date.today() - timedelta(_DAYS - 1)
    days = {str(day): Day(day) for day in (first + timedelta(step) for step in range(_DAYS))}
    for tally in await store.read(tallies.since, first):
        if day := days.get(tally.day):
            day.attempts[tally.result] = tally.attempts
            day.cost_usd += tally.cost_usd
    return list(days.values())
