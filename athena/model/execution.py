"""The record of an execution. Its text is redacted before it is put here."""

from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from aegis import Decision
from athena.model.evidence import Ran


class State(StrEnum):
    QUEUED = "queued"
    AWAITING_APPROVAL = "awaiting_approval"
    RUNNING = "running"
    VERIFYING = "verifying"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    TERMINATION_UNCONFIRMED = "termination_unconfirmed"
    SKIPPED = "skipped"  # attempts only

    @property
    def ended(self) -> bool:
        return self not in OPEN_STATES


OPEN_STATES = (State.QUEUED, State.AWAITING_APPROVAL, State.RUNNING, State.VERIFYING)


class Failure(StrEnum):
    NOT_INSTALLED = "not_installed"
    AUTH = "auth"
    QUOTA = "quota"
    RATE_LIMIT = "rate_limit"
    SERVER_ERROR = "server_error"
    NETWORK = "network"
    BAD_REQUEST = "bad_request"
    PERMISSION_DENIED = "permission_denied"
    NO_RESULT = "no_result"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    GAVE_UP = "gave_up"
    VERIFICATION_FAILED = "verification_failed"
    OVER_BUDGET = "over_budget"
    DENIED = "denied"

    @property
    def transient(self) -> bool:
        return self in (Failure.RATE_LIMIT, Failure.SERVER_ERROR, Failure.NETWORK)


Deadline = Literal["absolute_deadline", "idle_deadline", "overall_deadline"]
Termination = Literal["confirmed", "best_effort", "unconfirmed"]
Verdict = Literal["pass", "fail", "escalate", "inconclusive"]
Billing = Literal["login", "api_key"]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Usage(Record):
    """None means that the CLI did not say. Input tokens include cached ones."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def plus(self, other: Self) -> Self:
        sums = {name: round((getattr(self, name) or 0) + count, 6) for name, count in other if count is not None}
        return self.model_copy(update=sums)

    def without(self, earlier: Self) -> Self:
        """What is new in a running total. One that has shrunk was begun afresh."""
        pairs = ((name, count, getattr(earlier, name)) for name, count in self)
        return self.model_copy(
            update={name: round(new - old, 6) for name, new, old in pairs if new and old and new >= old}
        )


class Changes(Record):
    """Paths relative to the working directory, sorted."""

    added: list[str] = []
    modified: list[str] = []
    deleted: list[str] = []

    @property
    def paths(self) -> list[str]:
        return [*self.added, *self.modified, *self.deleted]


class Check(Record):
    kind: Literal["command", "file", "page", "protect", "write_set", "claim", "tests"]
    subject: str
    status: Verdict
    evidence: str = ""

    @property
    def requested(self) -> bool:
        """The caller asked for this check, as opposed to Athena adding it."""
        return self.kind not in ("claim", "tests")


class Review(Record):
    provider: str | None = None
    opinion: str | None = None
    error: str | None = None


class Findings(Record):
    verdict: Verdict
    checks: list[Check] = []
    review: Review | None = None


class Ending(Record):
    """How an attempt went. An execution repeats this from the attempt that decided it."""

    state: State
    failure: Failure | None = None
    error: str | None = None
    expired_deadline: Deadline | None = None
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    verification: Findings | None = None
    sandbox: str | None = None

    def fail(self, failure: Failure, error: str) -> None:
        self.state = State.TIMED_OUT if failure == Failure.TIMEOUT else State.FAILED
        self.failure, self.error = failure, error


class Attempt(Ending):
    provider: str
    model: str | None = None
    repair: int = 0
    """Which repair of the attempt before it this is."""
    answer: str = Field("", exclude=True)
    """Only the answer of the attempt that decides the execution is kept."""
    ran: list[Ran] = []
    """Its last shell commands, kept in a worktree so that its claims can be checked again before a merge."""
    changed: bool = False
    auth: Billing | None = None
    session: str | None = None
    session_usage: Usage = Usage()
    """The whole conversation's usage so far, which some CLIs report again on each resume."""
    usage: Usage = Usage()
    resets_at: float | None = None
    termination: Termination | None = None
    duration_s: float | None = None
    fallback: Decision | None = None


class Ruling(Record):
    """A question that Aegis was asked, and its answer."""

    question: str
    decision: Decision


class WorktreeSite(Record):
    """Where an execution's worktree is, or will be."""

    root: Path
    """The user's checkout."""
    source: Path
    """The working directory in it."""
    branch: str
    path: Path
    dependencies: tuple[str, ...] = ()
    """Branches whose work it starts with."""


class Execution(Ending):
    execution_id: str
    profile: str
    prompt: str
    """Its beginning only."""
    working_directory: str
    scratch: bool = False
    created_at: float
    duration_s: float | None = None
    routing: str | None = None
    instructions_sha256: str | None = None
    resumed_from: str | None = None
    task_handle: str | None = None
    approval_id: str | None = None
    waiting_on: list[str] = []
    activity: str | None = None
    attempts: list[Attempt] = []
    rulings: list[Ruling] = []
    provider: str | None = None
    output: str = ""
    """Its beginning only; the whole is in the execution's folder."""
    output_bytes: int = 0
    changes: Changes | None = None
    """At most MAX_LISTED paths of each kind."""
    changed_files: int = 0
    before: str | None = None
    after: str | None = None
    """The checkpoints that `changes` compares."""
    worktree: WorktreeSite | None = None
    merge: tuple[str, str] | None = None
    """The checkpoints of the user's checkout around the merge of this work."""
    usage: Usage = Usage()
    notes: list[str] = []

    @property
    def folder(self) -> Path:
        """Where the agents work: the working directory, or its place in the worktree."""
        site = self.worktree
        return site.path / site.source.relative_to(site.root) if site else Path(self.working_directory)

    @property
    def branch(self) -> str | None:
        """Known from the start, but there only once a first checkpoint has been taken in its worktree."""
        return self.worktree.branch if self.worktree and (self.before or not self.state.ended) else None

    def conclude(self, ending: Ending) -> None:
        """Take the ending as this execution's own, and as that of an attempt that it cut short."""
        for name in Ending.model_fields:
            setattr(self, name, getattr(ending, name))
        if self.attempts and not (cut := self.attempts[-1]).state.ended:
            cut.state, cut.failure, cut.expired_deadline = ending.state, ending.failure, ending.expired_deadline
            self.stdout, self.stderr, self.exit_code, self.sandbox = cut.stdout, cut.stderr, cut.exit_code, cut.sandbox
        if isinstance(ending, Attempt):
            self.provider = ending.provider
        self.activity, self.approval_id, self.waiting_on = None, None, []


MAX_LISTED = 200
