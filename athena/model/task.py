"""A durable task: what is submitted, and its record."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from pydantic import Field

from aegis import Origin
from athena.model.execution import Execution, Record
from athena.model.request import Combo, Name

HANDLE_PREFIX = "task"


def is_handle(name: str) -> bool:
    return name.strip().lower().startswith(f"{HANDLE_PREFIX}_")


class Submission(Combo):
    idempotency_key: Name = Field(description="Any unique name; repeating the call gives the same task")
    priority: int = Field(5, ge=0, le=9, description="0-9, 9 first")
    depends_on: tuple[Name, ...] = Field((), max_length=200, description="Handles; starts from their results")
    merge: bool = Field(False, description="Apply verified work to the user's files")
    race: bool = Field(False, description="Run attempts at once; first verified wins")


class TaskState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_HUMAN_REVIEW = "awaiting_human_review"
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"

    @property
    def active(self) -> bool:
        """A worker will get on with it unasked."""
        return self in (TaskState.QUEUED, TaskState.RUNNING)


OPEN_TASK_STATES = (TaskState.QUEUED, TaskState.RUNNING, TaskState.AWAITING_HUMAN_REVIEW)


class Task(Record):
    handle: str
    state: TaskState
    queue: str
    """Tasks that were submitted with the same configuration and environment share a queue, and its worker."""
    origin: Origin
    depth: int = 0
    started_in: str
    created_at: float
    title: str
    folder: str | None
    writes: bool
    repository: str | None = None
    """Its root, if the task works in a worktree."""
    priority: int = 5
    depends_on: list[str] = Field(default_factory=list)
    write_set: list[str] = Field(default_factory=list)
    executions: list[str] = Field(default_factory=list)
    """Of the present try: several in a race, of which the winner comes first."""
    previous: str | None = None
    """The execution that the next try continues."""
    interruptions: int = 0
    quota_waits: int = 0
    awaiting_quota: list[str] = Field(default_factory=list)
    """Providers of which one must have quota again before it goes on."""
    branch: str | None = None
    merged: bool = False
    conflicted: bool = False
    accepted: bool = False
    reason: str | None = None
    """Why it is in its state, where its execution does not say."""


class TaskView(NamedTuple):
    """A task as its caller sees it now."""

    task: Task
    state: TaskState
    summary: str
    execution: Execution | None
    waiting_on: Sequence[str] = ()
    worker: str | None = None
    """The machine that has its execution, if that is another."""
