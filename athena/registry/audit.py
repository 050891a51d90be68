"""The audit log. Triggers keep it append-only."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import Connection

from athena.registry.tables import audit

_INSERT = audit.insert()


class Entry(NamedTuple):
    at: float
    kind: str
    subject: str
    """An execution, a task, an approval, or a file."""
    facts: dict[str, Any]


def add(connection: Connection, entries: Iterable[Entry]) -> None:
    if rows := [entry._asdict() | {"facts": json.dumps(entry.facts)} for entry in entries]:
        connection.execute(_INSERT, rows)


def page(
    connection: Connection, after: int, since: float, kind: str | None, subject: str | None, limit: int = 1000
) -> list[tuple[int, Entry]]:
    """Oldest first, each with the position to continue after."""
    query = audit.select().where(audit.c.seq > after, audit.c.at >= since).order_by(audit.c.seq).limit(limit)
    query = query.where(audit.c.kind == kind) if kind else query
    query = query.where(audit.c.subject == subject) if subject else query
    return [(row.seq, Entry(row.at, row.kind, row.subject, json.loads(row.facts))) for row in connection.execute(query)]


def last(connection: Connection, subject: str) -> dict[str, Any] | None:
    query = audit.select().where(audit.c.subject == subject).order_by(audit.c.seq.desc()).limit(1)
    return dict(json.loads(row.facts)) if (row := connection.execute(query).first()) else None
