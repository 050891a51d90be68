"""What each kind of work may do."""

from dataclasses import dataclass
from enum import StrEnum


class Access(StrEnum):
    READ = "read"
    SEARCH = "search"  # read, and search the web
    INSPECT = "inspect"  # read, and run commands where a sandbox keeps them read-only
    WRITE = "write"  # write in the folder, and run commands
    FULL = "full"

    @property
    def writes(self) -> bool:
        return self in (Access.WRITE, Access.FULL)


@dataclass(frozen=True)
class Profile:
    access: Access
    after_error: bool
    """Whether another provider may take over after an error."""
    after_timeout: bool
    attempt_timeout_s: float
    local_only: bool = False
    needs_approval: bool = False


_HOUR = 3600.0

PROFILES = {
    "text_generation": Profile(Access.READ, True, True, 600.0),
    "research": Profile(Access.SEARCH, True, True, _HOUR),
    "verification": Profile(Access.INSPECT, True, True, _HOUR),
    "local_model": Profile(Access.READ, True, True, _HOUR, local_only=True),
    "code_agent": Profile(Access.WRITE, True, True, 4 * _HOUR),
    "build_test": Profile(Access.WRITE, True, True, 4 * _HOUR),
    "workspace_mutation": Profile(Access.WRITE, True, False, 4 * _HOUR),
    "authenticated_external": Profile(Access.FULL, False, False, _HOUR, needs_approval=True),
    "unknown": Profile(Access.READ, False, False, 600.0),
}
