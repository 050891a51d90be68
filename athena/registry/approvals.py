"""Requests that await a person. Each is answered once, used once, and expires."""

import time
from typing import Literal, NamedTuple

from sqlalchemy import Connection

from athena.registry.tables import approvals

Status = Literal["pending", "approved", "denied", "expired", "used", "withdrawn"]


class Approval(NamedTuple):
    id: str
    subject: str
    """The execution, or other holder, that waits for it."""
    description: str
    """Exactly what would happen."""
    sha256: str
    expires_at: float
    status: Status = "pending"


def add(connection: Connection, approval: Approval) -> None:
    connection.execute(approvals.insert(), approval._asdict())


def find(connection: Connection, approval_id: str) -> Approval | None:
    if (row := connection.execute(approvals.select().where(approvals.c.id == approval_id)).first()) is None:
        return None
    approval = Approval(*row)
    lapsed = approval.status in ("pending", "approved") and approval.expires_at <= time.time()
    return approval._replace(status="expired") if lapsed else approval


def pending(connection: Connection) -> list[Approval]:
    query = approvals.select().where(approvals.c.status == "pending", approvals.c.expires_at > time.time())
    return [Approval(*row) for row in connection.execute(query.order_by(approvals.c.expires_at))]


def move(connection: Connection, approval_id: str, old: Status, new: Status) -> bool:
    """False if it was not in the old status, or has expired."""
    column = approvals.c
    query = approvals.update().where(column.id == approval_id, column.status == old, column.expires_at > time.time())
    return connection.execute(query.values(status=new)).rowcount == 1


def withdraw(connection: Connection, subject: str) -> None:
    unused = approvals.c.status.in_(("pending", "approved")) & (approvals.c.expires_at > time.time())
    connection.execute(approvals.update().where(approvals.c.subject == subject, unused).values(status="withdrawn"))
