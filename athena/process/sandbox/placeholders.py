"""A mount needs something to cover, so a reserved path that is missing gets a stand-in for the length of a command.

Removing it would uncover the path in every sandbox, so each warden holds a shared lock and the last one removes it.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_STAMP_NS = 499_162_800 * 10**9
"""The modification time that marks a stand-in, also after a crash. One that a person has edited is theirs."""
_FILES = {"commondir": ".\n", "config": ""}
_TRIES = 20


@contextmanager
def occupied(path: str) -> Iterator[None]:
    descriptor = _hold(path)
    try:
        yield
    finally:
        if descriptor is not None:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.lstat(path).st_mtime_ns == _STAMP_NS:
                    (os.rmdir if os.path.isdir(path) else os.unlink)(path)
            os.close(descriptor)


def _hold(path: str) -> int | None:
    for _ in range(_TRIES):
        with suppress(OSError):  # It exists, or the command could not create it either.
            _create(path)
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            if os.path.lexists(path) or not os.access(os.path.dirname(path), os.W_OK):
                return None
            continue
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
            if os.fstat(descriptor).st_nlink:
                return descriptor
        os.close(descriptor)
        time.sleep(0.001)  # Another warden is removing it.
    return None


def _create(path: str) -> None:
    """Its owner may read it meanwhile, so it is valid and says nothing."""
    name, suffix = os.path.splitext(os.path.basename(path))
    if suffix or name in _FILES:
        with open(path, "x") as file:
            file.write("{}\n" if suffix.startswith(".json") else _FILES.get(name + suffix, ""))
    else:
        os.mkdir(path)
    os.utime(path, ns=(_STAMP_NS, _STAMP_NS))
