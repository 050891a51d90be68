"""What travels through Temporal. Whoever can reach the server can write it, so a worker checks every field."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field

from athena.model.execution import Execution, Record
from athena.model.request import InnerPath
from athena.model.task import HANDLE_PREFIX, Task
from athena.workspace.replay import Work

WORKFLOW = "AthenaTask"
MEMO = "task"
TRY, LOOK, PUBLISH = "try", "look_at_dependencies", "publish"


def _relative(path: str) -> str:
    if PurePosixPath(path).is_absolute():
        raise ValueError("It must be relative")
    return path


Handle = Annotated[str, Field(pattern=rf"^{HANDLE_PREFIX}_[0-9a-f]{{16}}$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{40}$")]


class RemoteWork(Work):
    branch: Annotated[str, Field(pattern=r"^athena/\w+$")]
    start: Commit
    end: Commit


class Source(Record):
    """The files that a task starts from."""

    url: str
    base: Commit
    inside: Annotated[InnerPath, AfterValidator(_relative)]
    """The working directory, from the repository's root."""


class RemoteTask(Task):
    """The workflow's input and, kept up to date, its memo, which can be read while no worker runs."""

    handle: Handle
    request_sha256: str
    contact_timeout_s: float
    source: Source | None = None
    works: list[RemoteWork] = Field(default_factory=list)
    """The dependencies' work, then its own."""
    try_name: Annotated[str, Field(pattern=r"^\w+\.try-\w+$")] | None = None
    """Of the try whose work is on the remote, and not yet on the task's branch."""
    published: Commit | None = None
    """Where the task's branch was last put."""
    worker: str | None = None
    answer: str = ""
    """Its beginning, for dependents."""
    reported_in: str | None = None
    """The workflow run whose history has its latest execution."""
    quota_reset: float | None = None

    @property
    def own_branch(self) -> str:
        return f"athena/{self.handle}"

    @property
    def latest(self) -> str | None:
        return self.executions[0] if self.executions else self.previous


class Progress(Record):
    """A heartbeat. The last one reaches the next attempt."""

    worker: str
    interruptions: int
    """As they will stand if this attempt is lost."""
    execution: Execution | None = None


class Report(Record):
    """The result of a try."""

    task: RemoteTask
    execution: Execution | None = None
    pages: dict[str, str] = Field(default_factory=dict)
    """Its output, log and diff."""


def tries_queue(queue: str) -> str:
    """Apart from the workflows' queue, so that agents never hold the slots that short activities need."""
    return f"{queue}/tries"
