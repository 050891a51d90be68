"""What an agent's events show that it did."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ran:
    """A shell command, as the agent wrote it. It must be redacted before it is kept."""

    command: str
    exit_code: int | None
    """None where the CLI does not say."""
