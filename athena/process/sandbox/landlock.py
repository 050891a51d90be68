"""Landlock: it needs no program and no namespace, but it can only allow, and always a whole tree at a time."""

import ctypes
import os
import stat
import struct
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress

from athena.process.sandbox.linux import accelerators, checked, drop_privileges, libc
from athena.process.sandbox.rules import Layout, within

OLDEST_ABI = 3
"""Linux 6.2. Before it, any file could be truncated."""
_SCOPES_ABI = 6
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_WRITE_FILE, _READ_FILE, _TRUNCATE = 1 << 1, 1 << 2, 1 << 14
_ON_FILES = _WRITE_FILE | _READ_FILE | _TRUNCATE
_ALL = _ON_FILES | 0x3FF0  # Those, and every way to create, remove and move.
_ABSTRACT_SOCKETS_AND_SIGNALS = 0b11
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")


def abi() -> int:
    """0 where there is no Landlock."""
    try:
        return _call(_CREATE_RULESET, 0, 0, 1)
    except OSError:
        return 0


def entrance(layout: Layout, stack: ExitStack) -> Callable[[], None]:
    """A function that confines the process that calls it."""
    ruleset = _ruleset(_ALL)
    stack.callback(os.close, ruleset)
    hidden = [path for path, mode in layout.items() if mode == "hidden"]
    for root, mode in layout.items():
        for path in () if mode == "hidden" else _around(root, hidden):
            _allow(ruleset, path, _ALL if mode == "write" else _READ_FILE)
    for device in (*(f"/dev/{name}" for name in _DEVICES), *accelerators()):
        _allow(ruleset, os.path.realpath(device), _ALL)

    def enter() -> None:
        drop_privileges()
        _call(_RESTRICT_SELF, ruleset, 0)

    return enter


def keep_to_itself() -> None:
    """From Linux 6.12, stop this process's signals and abstract sockets from reaching outside. Files are left alone."""
    if abi() >= _SCOPES_ABI:
        _call(_RESTRICT_SELF, _ruleset(0), 0)


def _ruleset(rights: int) -> int:
    attributes = struct.pack("3Q", rights, 0, _ABSTRACT_SOCKETS_AND_SIGNALS if abi() >= _SCOPES_ABI else 0)
    return _call(_CREATE_RULESET, attributes, len(attributes), 0)


def _around(root: str, hidden: list[str]) -> Iterator[str]:
    """The largest trees at or below a root that hold nothing hidden."""
    if not (inside := [path for path in hidden if within(path, root)]):
        yield root
    elif root not in inside:
        with suppress(OSError):
            for name in os.listdir(root):
                yield from _around(os.path.join(root, name), inside)


def _allow(ruleset: int, path: str, rights: int) -> None:
    with suppress(OSError):  # What is gone, or cannot be reached, stays forbidden.
        descriptor = os.open(path, getattr(os, "O_PATH", 0) | os.O_NOFOLLOW)
        try:
            rights &= _ALL if stat.S_ISDIR(os.fstat(descriptor).st_mode) else _ON_FILES
            _call(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, descriptor), 0)
        finally:
            os.close(descriptor)


def _call(*arguments: int | bytes) -> int:
    return checked(libc.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)))
