"""A lock between processes, which the system frees when its holder dies."""

import fcntl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential


@asynccontextmanager
async def exclusively(lock: Path) -> AsyncIterator[None]:
    lock.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock.touch(mode=0o600)
    # Polled, because a thread that blocks in flock cannot be cancelled.
    retrying = AsyncRetrying(retry=retry_if_exception_type(BlockingIOError), wait=wait_exponential(0.002, max=0.03))
    with lock.open("rb") as file:
        async for attempt in retrying:
            with attempt:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
