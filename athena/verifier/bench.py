"""Where and how checks run."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

from aegis import Decision, Origin
from athena.config import Config
from athena.process.channels import Sink
from athena.process.custody import Custody


@dataclass(frozen=True)
class Bench:
    folder: Path
    config: Config
    custody: Custody
    log: Sink
    """The execution's log. It takes redacted bytes only."""
    files: Path
    """A private folder for screenshots."""
    path: str
    """The PATH for checks. The project's own tool folders go in front of it."""
    permit: Callable[[tuple[str, ...], Origin], Awaitable[Decision]]
    """Asks Aegis whether a command may run, and records the answer."""
