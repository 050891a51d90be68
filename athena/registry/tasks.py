"""Queries on tasks."""

from collections.abc import Callable, Iterable

from sqlalchemy import Connection, Select, bindparam, func, select

from athena.model.errors import UsageError
from athena.model.task import Task, TaskState
from athena.registry.tables import tasks

_column = tasks.c
_RECORDS = select(_column.record)
_INSERT = tasks.insert()
_UPDATE = tasks.update().where(_column.handle == bindparam("which"))
_GET = _RECORDS.where(_column.handle == bindparam("which"))
_ACTIVE = _column.state.in_((TaskState.QUEUED, TaskState.RUNNING))
_BY_TURN = (_column.priority.desc(), _column.seq)


def add(connection: Connection, task: Task, key: str, request_hash: str) -> Task:
    """The new task, or the one that already has this idempotency key."""
    if earlier := with_key(connection, key, request_hash):
        return earlier
    connection.execute(
        _INSERT, {"handle": task.handle, "idempotency_key": key, "request_hash": request_hash, **_values(task)}
    )
    return task


def with_key(connection: Connection, key: str, request_hash: str) -> Task | None:
    row = connection.execute(tasks.select().where(_column.idempotency_key == key)).first()
    if row and row.request_hash != request_hash:
        raise UsageError(f"idempotency_key was already used for a different request ({row.handle}). Use a new key.")
    return Task.model_validate_json(row.record) if row else None


def get(connection: Connection, handle: str) -> Task:
    if (record := connection.execute(_GET, {"which": handle}).scalar()) is None:
        raise UsageError(f'There is no task "{handle[:80]}". List the tasks to see their handles.')
    return Task.model_validate_json(record)


def save(connection: Connection, task: Task) -> None:
    connection.execute(_UPDATE, {"which": task.handle, **_values(task)})


def change(connection: Connection, handle: str, states: Iterable[TaskState], edit: Callable[[Task], None]) -> bool:
    """Edit a task only if it is in one of these states."""
    if (task := get(connection, handle)).state not in states:
        return False
    edit(task)
    save(connection, task)
    return True


def active(connection: Connection) -> list[Task]:
    """Those that are queued or running, in the order in which they get their turn."""
    return _load(connection, _RECORDS.where(_ACTIVE).order_by(*_BY_TURN))


def running(connection: Connection, but: str) -> list[Task]:
    return _load(connection, _RECORDS.where(_column.state == TaskState.RUNNING, _column.handle != but))


def awaiting_review(connection: Connection) -> int:
    return connection.execute(select(func.count()).where(_column.state == TaskState.AWAITING_HUMAN_REVIEW)).scalar_one()


def active_queues(connection: Connection) -> list[str]:
    return list(connection.execute(select(_column.queue).where(_ACTIVE).distinct()).scalars())


def states(connection: Connection, handles: Iterable[str]) -> dict[str, TaskState]:
    query = select(_column.handle, _column.state).where(_column.handle.in_(list(handles)))
    return {handle: TaskState(state) for handle, state in connection.execute(query)}


def newest(connection: Connection, limit: int, among: Iterable[TaskState] | None = None) -> list[Task]:
    query = _RECORDS.order_by(_column.seq.desc()).limit(limit)
    return _load(connection, query if among is None else query.where(_column.state.in_(list(among))))


def _load(connection: Connection, query: Select[str]) -> list[Task]:
    return [Task.model_validate_json(record) for record in connection.execute(query).scalars()]


def _values(task: Task) -> dict[str, object]:
    record = task.model_dump_json(exclude_defaults=True)
    return {"state": task.state, "priority": task.priority, "queue": task.queue, "record": record}
