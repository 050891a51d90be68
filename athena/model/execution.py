"""The record of an execution. Its text is redacted before it is put here."""

from enum import StrEnum
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from aegis import Decision


class State(StrEnum):
    QUEUED = "queued"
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


OPEN_STATES = (State.QUEUED, State.RUNNING, State.VERIFYING)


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

    def plus(self, other: Self, sign: int = 1) -> Self:
        theirs = dict(other)
        return self.model_validate(
            {
                name: mine if theirs[name] is None else round(max(0, (mine or 0) + sign * theirs[name]), 6)
                for name, mine in self
            }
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


class Attempt(Ending):
    provider: str
    model: str | None = None
    repair: int = 0
    """Which repair of the attempt before it this is."""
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
    branch: str | None = None
    usage: Usage = Usage()
    notes: list[str] = []


MAX_LISTED = 200
