"""Who answers for a process, and how anyone else can tell whether they still do."""

import fcntl
import itertools
import os
import secrets
import signal
from pathlib import Path
from typing import Self

import anyio
from tenacity import AsyncRetrying, retry_if_result, stop_after_delay, wait_exponential

from athena.model.errors import AthenaError
from athena.process import tree


class SurvivorsError(AthenaError):
    """Processes could not be confirmed dead. Nothing may fall back, verify or release a lease after this."""


class Custody:
    """A name that marks an owner's processes, and a file lock that its wardens inherit.

    The lock is the proof of life: it is free only when the owner and all its wardens are gone.
    """

    def __init__(self, name: str | None = None, lock: Path | None = None) -> None:
        """Raises BlockingIOError if the lock's last owner, or one of its wardens, lives."""
        self.name = name or secrets.token_hex(8)
        self.survivors = False
        self.locks: list[int] = []
        self._path = lock
        self._launches = itertools.count(1)
        if lock:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(descriptor)
                raise
            self.locks.append(descriptor)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def next_marker(self) -> str:
        return f"{self.name}/{next(self._launches)}/"

    def close(self) -> None:
        if self._path and self.locks:
            if not self.survivors:
                self._path.unlink(missing_ok=True)
            os.close(self.locks.pop())


async def sweep(marker: str) -> bool:
    """Kill whatever still carries a marker after its warden has gone. True if nothing is left."""

    def kill() -> bool:
        tree.send(signal.SIGKILL, alive := tree.marked(marker))
        return not alive

    retrying = AsyncRetrying(
        retry=retry_if_result(lambda clear: not clear),
        wait=wait_exponential(0.01, max=0.2),
        stop=stop_after_delay(2),
        retry_error_callback=lambda _: False,
    )
    return await retrying(anyio.to_thread.run_sync, kill)
