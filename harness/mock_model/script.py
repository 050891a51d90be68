"""What the model does, in no protocol's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True)
class Say:
    text: str


@dataclass(frozen=True)
class Write:
    """Create or replace a file. A relative path starts at the agent's working directory."""

    path: str
    content: str


@dataclass(frozen=True)
class Shell:
    command: str


@dataclass(frozen=True)
class CallMcp:
    """For Claude Code and Codex."""

    server: str
    tool: str
    arguments: Mapping[str, object] = field(default_factory=dict)


class Fault(Enum):
    UNAUTHORIZED = auto()
    QUOTA = auto()
    RATE_LIMIT = auto()
    SERVER_ERROR = auto()
    UNKNOWN_MODEL = auto()
    CUT_STREAM = auto()
    HANG = auto()
    EMPTY = auto()


Step = Say | Write | Shell | CallMcp | Fault


class Script:
    """Steps in order. The last one repeats."""

    def __init__(self, steps: Sequence[Step]) -> None:
        if not steps:
            raise ValueError("A script needs at least one step.")
        self._steps = tuple(steps)
        self.position = 0

    @property
    def exhausted(self) -> bool:
        return self.position >= len(self._steps)

    def peek(self) -> Step:
        return self._steps[min(self.position, len(self._steps) - 1)]

    def take(self) -> Step:
        step = self.peek()
        self.position += 1
        return step
