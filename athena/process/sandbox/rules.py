"""What a confined command may do with each path."""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple

Mechanism = Literal["bubblewrap", "landlock", "sandbox-exec"]
Mode = Literal["hidden", "read", "write"]
Layout = dict[str, Mode]
"""Real paths, each after those above it. A path's mode holds for all below it, down to the next one listed."""


class Sandbox(NamedTuple):
    """Everything is readable and nothing is writable, except as listed. A longer path wins over a shorter one.

    Paths are absolute. They are looked up when the command starts, and those that are missing then are passed over.
    The command also gets a TMPDIR of its own, which is removed after it.
    """

    mechanism: Mechanism
    writable: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    """Exceptions inside what is writable. Landlock cannot make them."""
    reserved: tuple[str, ...] = ()
    """Like read_only, and not creatable if missing. A name with no suffix is taken for a folder's."""
    hidden: tuple[str, ...] = ()
    readable: tuple[str, ...] = ()
    """Exceptions to what is hidden."""
    mentioned: tuple[str, ...] = ()
    """Paths that a private /tmp must not cover, beside those above and those in the argv and the environment."""
    checkout: str | None = None
    """The root of a git checkout. If it is writable, commits work there, and hooks and configuration are reserved."""
    branches: str = "refs"
    """The refs that may move, if the checkout is a linked worktree."""


def within(path: str, root: str) -> bool:
    return root in (path, "/") or path.startswith(f"{root}/")


def mode_of(path: str, layout: Layout) -> Mode:
    while path not in layout:
        path = os.path.dirname(path)
    return layout[path]


def lay_out(sandbox: Sandbox) -> Layout:
    # For one path, later lines win. Each changes only the modes that it names, so read_only never reveals anything.
    changes: list[tuple[Iterable[str], tuple[Mode, ...], Mode]] = [
        (sandbox.hidden, ("read", "write"), "hidden"),
        (sandbox.readable, ("hidden",), "read"),
        ((*sandbox.read_only, *sandbox.reserved), ("write",), "read"),
        (sandbox.writable, ("hidden", "read"), "write"),
    ]
    steps = [(path, old, new) for paths, old, new in changes for path in _existing(paths)]
    layout: Layout = {"/": "read"}
    for path, old, new in sorted(steps, key=lambda step: len(step[0])):
        if mode_of(path, layout) in old:
            layout[path] = new
    return layout


def pinned(layout: Layout) -> Layout:
    """With the folders that must stay where they are: renaming one would free the protected path below it."""
    pins: Layout = {}
    for path in (path for path, mode in layout.items() if mode != "write"):
        while (path := os.path.dirname(path)) not in layout and mode_of(path, layout) == "write":
            pins[path] = "write"
    return dict(sorted((layout | pins).items(), key=lambda rule: len(rule[0])))


def vacancies(sandbox: Sandbox, layout: Layout) -> list[str]:
    """The reserved paths, existing or not, that lie directly in a writable folder."""
    folders = {folder: os.path.realpath(folder) for folder in set(map(os.path.dirname, sandbox.reserved))}
    return [
        os.path.join(folder, os.path.basename(path))
        for path in sandbox.reserved
        if mode_of(folder := folders[os.path.dirname(path)], layout) == "write" and path not in sandbox.writable
    ]


def _existing(paths: Iterable[str]) -> list[str]:
    return [os.path.realpath(path) for path in paths if os.access(path, os.F_OK)]
