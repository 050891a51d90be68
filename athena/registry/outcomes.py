"""One small row for each attempt that ran: the source of scorecards and of the daily budget."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from athena.model.execution import Attempt
from athena.registry import tallies
from athena.registry.tables import outcomes

_INSERT = outcomes.insert()
_GUARDS = ("protect", "write_set", "tests")


class Outcome(NamedTuple):
    at: float
    provider: str
    model: str
    failure: str | None
    verdict: str | None
    false_claim: bool
    guard_trip: bool
    duration_s: float
    cost_usd: float | None


def add(connection: Connection, attempt: Attempt) -> None:
    findings = attempt.verification
    tripped = {check.kind for check in findings.checks if check.status in ("fail", "escalate")} if findings else set()
    outcome = Outcome(
        at=time.time(),
        provider=attempt.provider,
        model=attempt.model or "",
        failure=attempt.failure if attempt.state.ended else "stopped",
        verdict=findings.verdict if findings else None,
        false_claim="claim" in tripped,
        guard_trip=not tripped.isdisjoint(_GUARDS),
        duration_s=attempt.duration_s or 0,
        cost_usd=attempt.usage.cost_usd,
    )
    keep(connection, outcome)


def keep(connection: Connection, outcome: Outcome) -> None:
    connection.execute(_INSERT, outcome._asdict())
    tallies.count(connection, outcome.at, tallies.result_of(outcome.failure, outcome.verdict), outcome.cost_usd or 0)


def last_number(connection: Connection) -> int:
    """Grows with every outcome."""
    return connection.execute(select(func.max(outcomes.c.seq))).scalar() or 0


def latest(connection: Connection, since: float, limit: int | None) -> list[Outcome]:
    columns = [outcomes.c[name] for name in Outcome._fields]
    query = select(*columns).where(outcomes.c.at >= since).order_by(outcomes.c.at.desc()).limit(limit)
    return list(map(Outcome._make, connection.execute(query).all()))


def cost_since(connection: Connection, since: float) -> float:
    return float(connection.execute(select(func.total(outcomes.c.cost_usd)).where(outcomes.c.at >= since)).scalar_one())
