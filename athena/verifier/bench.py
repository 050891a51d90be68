"""Where and how checks run."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from aegis import Decision, Origin
from athena.config import Config
from athena.process.channels import Sink
from athena.process.child import Launch
from athena.process.custody import Custody


async def _unconfined(launch: Launch) -> Launch:
    return launch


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
    confine: Callable[[Launch], Awaitable[Launch]] = _unconfined
    explain: Callable[[str | None, str], None] = lambda mechanism, output: None
    """Given a failed command's sandbox and output, tells the caller if the one may be why."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Search paths that go in front of any that a check would have."""
