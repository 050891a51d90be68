"""What can be asked. Each question carries every fact that its answer depends on."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from aegis._profiles import Access

Origin = Literal["person", "caller", "agent"]
"""Who supplied something: a person at a terminal, the calling model, or the agent that did the work."""


@dataclass(frozen=True)
class Places:
    """The folders that matter on this machine, absolute and with symlinks resolved."""

    home: PurePath
    temp: tuple[PurePath, ...]
    started_in: PurePath
    own: tuple[PurePath, ...]
    """Athena's configuration and state."""
    allowed_roots: tuple[PurePath, ...] | None = None


@dataclass(frozen=True)
class Start:
    profile: str
    folder: PurePath | None
    """None for an empty scratch folder."""
    places: Places
    origin: Origin = "caller"
    approved_profiles: tuple[str, ...] = ()
    depth: int = 0
    """How many executions this request comes from inside of."""
    max_depth: int = 0


@dataclass(frozen=True)
class Launch:
    profile: str
    provider: str
    honours: frozenset[Access]
    """The kinds of access that the provider can be held to."""
    local: bool
    first_choice: bool
    """The caller named this provider, and named it first."""
    plan_sha256: str = ""
    lacks_required_sandbox: bool = False
    folder_moved: bool = False
    """The folder's path now leads somewhere else than when it was allowed."""


@dataclass(frozen=True)
class Fallback:
    profile: str
    cause: str
    """The attempt's failure, or what ended the execution."""
    to_local: bool


@dataclass(frozen=True)
class Repair:
    profile: str
    done: int
    limit: int
    progressed: bool
    """The last repair, if there was one, changed something."""


@dataclass(frozen=True)
class RunCommand:
    profile: str
    argv: tuple[str, ...]
    origin: Origin
    check_commands: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class Rerun:
    profile: str
    interruptions: int


@dataclass(frozen=True)
class Merge:
    profile: str
    verdict: str | None
    origin: Origin


Question = Start | Launch | Fallback | Repair | RunCommand | Rerun | Merge
