"""Attempts and their cost, summed by local day as they end, so that a month costs the same to read however busy."""

from datetime import date
from typing import Literal, NamedTuple

from sqlalchemy import Connection, text

from athena.model.execution import Failure
from athena.registry.tables import tallies

Result = Literal["verified", "unverified", "failed", "unavailable"]

_OUTAGES = (Failure.AUTH, Failure.QUOTA, Failure.RATE_LIMIT, Failure.SERVER_ERROR, Failure.NETWORK)
_ADD = text(
    "INSERT INTO tallies VALUES (:day, :result, :attempts, :cost_usd) ON CONFLICT (day, result) "
    "DO UPDATE SET attempts = attempts + :attempts, cost_usd = cost_usd + :cost_usd"
)


class Tally(NamedTuple):
    day: str
    result: Result
    attempts: int
    cost_usd: float


def result_of(failure: str | None, verdict: str | None) -> Result:
    if failure in (None, "stopped"):
        return "verified" if verdict == "pass" else "unverified"
    return "unavailable" if failure in _OUTAGES else "failed"


def count(connection: Connection, at: float, result: Result, cost_usd: float) -> None:
    connection.execute(_ADD, Tally(date.fromtimestamp(at).isoformat(), result, 1, cost_usd)._asdict())


def since(connection: Connection, day: date) -> list[Tally]:
    return [Tally(*row) for row in connection.execute(tallies.select().where(tallies.c.day >= day.isoformat()))]
