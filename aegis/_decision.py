"""The answer to every question."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["allow", "deny", "needs_approval"]


@dataclass(frozen=True)
class Decision:
    outcome: Outcome
    reason: str
    """A stable code for programs."""
    detail: str
    """A sentence for people."""

    @property
    def allowed(self) -> bool:
        return self.outcome == "allow"
