"""The queue for folders and slots. Every change to it also grants whatever can now be granted."""

import sys
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, select

from athena.registry.tables import leases

_ALL = leases.select().order_by(leases.c.seq)
_INSERT = leases.insert()
_GRANT = leases.update().where(leases.c.seq == bindparam("which")).values(granted=True)
_DELETE = leases.delete().where(leases.c.holder == bindparam("which"))
_GRANTED = select(leases.c.granted).where(leases.c.holder == bindparam("which"))


class Lease(NamedTuple):
    seq: int | None
    holder: str
    folder: str
    exclusive: bool
    max_concurrent: int | None
    """None takes no slot."""
    granted: bool = False

    def conflicts_with(self, other: "Lease") -> bool:
        if not (self.exclusive or other.exclusive):
            return False
        mine, theirs = _comparable(self.folder), _comparable(other.folder)
        return mine.startswith(theirs) or theirs.startswith(mine)


def blockers(wanted: Lease, queue: list[Lease]) -> list[Lease]:
    """Whom a lease waits for: those ahead of it that want its folder, else those that fill the slots."""
    if ahead := [lease for lease in queue[: queue.index(wanted)] if lease.conflicts_with(wanted)]:
        return ahead
    running = [lease for lease in queue if lease.granted and lease.max_concurrent]
    return running if wanted.max_concurrent and len(running) >= wanted.max_concurrent else []


def queue(connection: Connection) -> list[Lease]:
    return [Lease(*row) for row in connection.execute(_ALL)]


def join(connection: Connection, wanted: Lease) -> bool:
    """True if it is granted at once."""
    granted = not blockers(wanted, [*queue(connection), wanted])
    connection.execute(_INSERT, wanted._replace(granted=granted)._asdict())
    return granted


def is_granted(connection: Connection, holder: str) -> bool | None:
    """None if it is not in the queue."""
    return connection.execute(_GRANTED, {"which": holder}).scalar()


def leave(connection: Connection, holder: str) -> bool:
    """True if it was in the queue."""
    left = connection.execute(_DELETE, {"which": holder}).rowcount > 0
    waiting = queue(connection)
    for place, lease in enumerate(waiting):
        if not lease.granted and not blockers(lease, waiting):
            connection.execute(_GRANT, {"which": lease.seq})
            waiting[place] = lease._replace(granted=True)
    return left


def _comparable(folder: str) -> str:
    return (folder.casefold() if sys.platform == "darwin" else folder).rstrip("/") + "/"
