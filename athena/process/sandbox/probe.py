"""Finds out which mechanism works on this machine, by trying it once per process."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from athena.process.child import CannotStartError, Launch, capture
from athena.process.custody import Custody
from athena.process.sandbox import bubblewrap, landlock, seatbelt
from athena.process.sandbox.rules import Mechanism, Sandbox

SKIP = "ATHENA_SKIP_SANDBOXES"
"""Names mechanisms to treat as missing, as in "bubblewrap,landlock", so that the others can be tried anywhere."""
_NAMESPACES = ("unshare", "--map-root-user", "--mount", "--net", "true")


@dataclass(frozen=True)
class Support:
    mechanism: Mechanism | None
    agents_own: bool
    """Whether the sandbox that an agent CLI brings can work. On Linux it is a bubblewrap of its own."""
    obstacle: str = ""
    """Why the best mechanism for this system is not the one."""


_found: dict[str, Support] = {}


async def support() -> Support:
    if (skipped := os.environ.get(SKIP, "")) not in _found:
        _found[skipped] = await (_on_linux(skipped) if sys.platform == "linux" else _on_macos(skipped))
    return _found[skipped]


async def _on_linux(skipped: str) -> Support:
    if "bubblewrap" in skipped:
        obstacle, namespaces = f"{SKIP} names bubblewrap", False
    elif not bubblewrap.program():
        obstacle, namespaces = "bubblewrap is not installed", not await _trouble(_NAMESPACES)
    elif obstacle := await _trouble(mechanism="bubblewrap"):
        namespaces = False
    else:
        return Support("bubblewrap", agents_own=True)
    works = "landlock" not in skipped and landlock.abi() >= landlock.OLDEST_ABI
    return Support("landlock" if works and not await _trouble(mechanism="landlock") else None, namespaces, obstacle)


async def _on_macos(skipped: str) -> Support:
    if "sandbox-exec" in skipped or not os.path.exists(seatbelt.PROGRAM):
        return Support(None, agents_own=False, obstacle="sandbox-exec is missing")
    obstacle = await _trouble(mechanism="sandbox-exec")
    return Support(None if obstacle else "sandbox-exec", agents_own=True, obstacle=obstacle)


async def _trouble(argv: tuple[str, ...] = ("/bin/sh", "-c", ":"), mechanism: Mechanism | None = None) -> str:
    """Why a command does not succeed. Empty if it does."""
    env = {"PATH": os.defpath, "TMPDIR": os.environ.get("TMPDIR", "/tmp")}
    sandbox = Sandbox(mechanism, hidden=("/etc/passwd",)) if mechanism else None
    try:
        done = await capture(Launch(argv, Path("/"), env, sandbox=sandbox), Custody())
    except CannotStartError as error:
        return str(error).partition(": ")[2].rstrip(".")
    return "" if done.exit_code == 0 else done.stderr.decode(errors="replace").strip() or f"exit code {done.exit_code}"
