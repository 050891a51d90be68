"""How each provider's work has stood up to verification."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from athena.registry import outcomes
from athena.registry.outcomes import Outcome
from athena.registry.store import Store

_ENOUGH = 10
_RECENT = 500
_Z_95 = 1.96


@dataclass(frozen=True)
class Scorecard:
    provider: str
    model: str | None
    attempts: int
    judged: int
    """Attempts with a verdict other than inconclusive, or that gave up. An outage says nothing about the work."""
    verified: int
    rate: float | None
    interval: tuple[float, float] | None
    """Wilson's, at 95%."""
    false_claims: int
    guard_trips: int
    median_s: float | None
    median_cost_usd: float | None

    @property
    def decisive(self) -> bool:
        return self.judged >= _ENOUGH


async def scorecards(store: Store, days: float = 90, most: int | None = _RECENT) -> list[Scorecard]:
    """By default over the recent attempts alone, since routing reads them on every call."""
    grouped = defaultdict(list)
    for outcome in await store.read(outcomes.latest, time.time() - days * 86400, most):
        grouped[outcome.provider, outcome.model].append(outcome)
    return [_score(rows) for _, rows in sorted(grouped.items())]


def _score(rows: list[Outcome]) -> Scorecard:
    judged = sum(row.verdict in ("pass", "fail", "escalate") or row.failure == "gave_up" for row in rows)
    verified = sum(row.verdict == "pass" for row in rows)
    answered = [row for row in rows if row.verdict or row.failure is None]
    costs = [row.cost_usd for row in answered if row.cost_usd is not None]
    return Scorecard(
        provider=rows[0].provider,
        model=rows[0].model or None,
        attempts=len(rows),
        judged=judged,
        verified=verified,
        rate=round(verified / judged, 3) if judged else None,
        interval=_wilson(verified, judged) if judged else None,
        false_claims=sum(row.false_claim for row in rows),
        guard_trips=sum(row.guard_trip for row in rows),
        median_s=round(median(row.duration_s for row in answered), 2) if answered else None,
        median_cost_usd=round(median(costs), 4) if costs else None,
    )


def _wilson(successes: int, trials: int) -> tuple[float, float]:
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    low, high = (round(abs(centre + side) / (trials + _Z_95**2), 3) for side in (-spread, spread))
    return low, high
