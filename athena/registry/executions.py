"""Queries on executions."""

from sqlalchemy import Connection, bindparam, select

from athena.model.errors import UsageError
from athena.model.execution import OPEN_STATES, Execution, State
from athena.registry.tables import executions

_column = executions.c
_INSERT = executions.insert()
_UPDATE = executions.update().where(_column.id == bindparam("which"))
_GET = select(_column.record).where(_column.id == bindparam("which"))
_OPEN = select(_column.id, _column.cancel_reason).where(_column.state.in_(OPEN_STATES))


def add(connection: Connection, execution: Execution, key: str | None = None, request_hash: str | None = None) -> str:
    """The new execution's id, or that of the one that already has this idempotency key."""
    if key and (earlier := with_key(connection, key, request_hash)):
        return earlier
    fixed = {"id": execution.execution_id, "folder": execution.working_directory}
    connection.execute(_INSERT, {**fixed, "idempotency_key": key, "request_hash": request_hash, **_values(execution)})
    return execution.execution_id


def with_key(connection: Connection, key: str, request_hash: str | None) -> str | None:
    row = connection.execute(select(_column.id, _column.request_hash).where(_column.idempotency_key == key)).first()
    if row and row.request_hash != request_hash:
        raise UsageError(f"idempotency_key was already used for a different request ({row.id}). Use a new key.")
    return row.id if row else None


def save(connection: Connection, execution: Execution) -> None:
    connection.execute(_UPDATE, {"which": execution.execution_id, **_values(execution)})


def find(connection: Connection, execution_id: str) -> Execution | None:
    record = connection.execute(_GET, {"which": execution_id}).scalar()
    return Execution.model_validate_json(record) if record else None


def newest(
    connection: Connection, limit: int, state: State | None = None, folder: str | None = None, before: int | None = None
) -> list[tuple[int, Execution]]:
    query = select(_column.seq, _column.record).order_by(_column.seq.desc()).limit(limit)
    query = query.where(_column.state == state) if state else query
    query = query.where(_column.folder == folder) if folder else query
    query = query.where(_column.seq < before) if before is not None else query
    return [(seq, Execution.model_validate_json(record)) for seq, record in connection.execute(query)]


def unfinished(connection: Connection) -> dict[str, str | None]:
    """Each one's id, with the reason if someone has asked to cancel it."""
    return {row.id: row.cancel_reason for row in connection.execute(_OPEN)}


def ask_to_cancel(connection: Connection, execution_id: str, reason: str) -> None:
    connection.execute(_UPDATE.where(_column.cancel_reason.is_(None)), {"which": execution_id, "cancel_reason": reason})


def _values(execution: Execution) -> dict[str, str]:
    return {"state": execution.state, "record": execution.model_dump_json(exclude_defaults=True)}
