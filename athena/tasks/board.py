"""All the tasks that are queued or running, at one moment, and whose turn it is."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from sqlalchemy import Connection

from athena.model.execution import Failure
from athena.model.task import Task, TaskState
from athena.registry import cooldowns, switches, tasks
from athena.tasks.overlap import overlap


@dataclass
class Board:
    active: list[Task]
    """In the order of their turns."""
    states: dict[str, TaskState]
    """Of every task that one of those depends on."""
    quota_resets: dict[str, float]
    """By "provider:model"."""
    paused: bool

    @classmethod
    def read(cls, connection: Connection, only: Task | None = None) -> Self:
        """With `only`, just enough to tell what that task waits for."""
        active = tasks.active(connection) if only is None else [only, *tasks.running(connection, but=only.handle)]
        needed = {handle for task in active for handle in task.depends_on}
        spent = (each for each in cooldowns.current(connection) if each.failure == Failure.QUOTA)
        resets = {f"{each.provider}:{each.model}": each.until for each in spent}
        return cls(active, tasks.states(connection, needed) if needed else {}, resets, switches.is_paused(connection))

    @property
    def running(self) -> list[Task]:
        return [task for task in self.active if task.state == TaskState.RUNNING]

    def unmet(self, task: Task) -> list[str]:
        return [handle for handle in task.depends_on if self.states[handle] != TaskState.COMPLETED]

    def lost(self, task: Task) -> list[str]:
        """The dependencies that will never complete."""
        return [handle for handle in task.depends_on if self.states[handle] in (TaskState.FAILED, TaskState.CANCELLED)]

    def quota_reset(self, task: Task) -> float | None:
        """When the first of its providers has quota again, if none has now."""
        return min((self.quota_resets.get(each, 0) for each in task.awaiting_quota), default=0) or None

    def rivals(self, task: Task) -> list[str]:
        return [other.handle for other in self.running if _compete(task, other)]

    def ready(self, queue: str, max_concurrent: int) -> Iterator[Task]:
        """Each counts as running from the moment that it is yielded."""
        room = 0 if self.paused else max_concurrent - len(self.running)
        for task in self.active:
            if room <= 0:
                return
            mine = task.queue == queue and task.state == TaskState.QUEUED
            if mine and not (self.unmet(task) or self.quota_reset(task) or self.rivals(task)):
                task.state, room = TaskState.RUNNING, room - 1
                yield task

    def queues_with_work(self) -> set[str]:
        """A task behind one that awaits a person is no work yet."""
        held = {handle for handle, state in self.states.items() if state == TaskState.AWAITING_HUMAN_REVIEW}
        for task in sorted(self.active, key=lambda task: task.created_at) if held else ():
            if not held.isdisjoint(task.depends_on) and not self.lost(task):
                held.add(task.handle)
        return set() if self.paused else {task.queue for task in self.active if task.handle not in held}


def _compete(task: Task, other: Task) -> bool:
    if task.folder is None or other.folder is None or not (task.writes or other.writes):
        return False
    if task.repository is None and other.repository is None:
        # Their leases would make them take turns anyway, and the one that waited would hold a place.
        mine, theirs = PurePosixPath(task.folder), PurePosixPath(other.folder)
        return mine.is_relative_to(theirs) or theirs.is_relative_to(mine)
    return overlap(task.folder, task.write_set, other.folder, other.write_set)
