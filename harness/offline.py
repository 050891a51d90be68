"""Runs a command with an empty environment, a scratch home and no network but loopback.

Usage: python -m harness.offline COMMAND...

An agent CLI started this way finds no login and can reach nothing but a mock that the same command starts.
On macOS loopback is shared with the rest of the machine.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

_PATH = f"{Path(__file__).resolve().parents[1] / '.venv/bin'}:/usr/sbin:/usr/bin:/sbin:/bin"
_LOOPBACK_UP = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
_MACOS_PROFILE = """
(version 1)
(allow default)
(deny network-outbound (remote ip))
(allow network-outbound (remote ip "localhost:*"))
"""


def run(command: Sequence[str]) -> int:
    """The command's exit status, as a shell would give it."""
    with tempfile.TemporaryDirectory(prefix="offline-", ignore_cleanup_errors=True) as scratch:
        home, temporary = Path(scratch, "home"), Path(scratch, "tmp")
        home.mkdir()
        temporary.mkdir()
        env = {"HOME": str(home), "TMPDIR": str(temporary), "PATH": _PATH, "LANG": "C.UTF-8", "TERM": "dumb"}
        status = subprocess.run([*_isolation(), *command], env=env).returncode
    return status if status >= 0 else 128 - status


def _isolation() -> list[str]:
    if sys.platform == "darwin":
        return ["sandbox-exec", "-p", _MACOS_PROFILE]
    for program, package in {"unshare": "util-linux", "ip": "iproute2"}.items():
        if not shutil.which(program, path=_PATH):
            raise SystemExit(f"{program} is missing. Install {package}, then try again.")
    if os.geteuid() == 0:
        return ["unshare", "--net", *_LOOPBACK_UP]
    # Bringing loopback up takes root inside the namespace; a second one gives the command the user's own ids back.
    own_ids = ["unshare", f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
    return ["unshare", "--map-root-user", "--net", *_LOOPBACK_UP, *own_ids]


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    # As an exception, SIGTERM ends the command and removes the scratch home.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.exit(run(sys.argv[1:]))
