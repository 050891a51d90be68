"""Lets git work in a checkout, without letting anything be planted that git would run later."""

import os
from contextlib import suppress

from athena.process.sandbox.rules import Sandbox

# Whoever writes commondir chooses the folder that hooks and configuration are taken from.
_RESERVED = ("hooks", "config", "commondir")
_IN_A_WORKTREE = ("commondir", "gitdir", "config.worktree")


def with_git(sandbox: Sandbox) -> Sandbox:
    if sandbox.checkout is None or os.path.islink(entry := f"{sandbox.checkout}/.git"):
        return sandbox
    if os.path.isdir(entry):
        # The last two hold the configuration of other checkouts.
        others = (f"{entry}/{name}" for name in ("config.worktree", "modules", "worktrees"))
        reserved = (f"{entry}/{name}" for name in _RESERVED)
        return sandbox._replace(read_only=(*sandbox.read_only, *others), reserved=(*sandbox.reserved, *reserved))
    own = _pointer(entry)
    sandbox = sandbox._replace(read_only=(*sandbox.read_only, entry), mentioned=(*sandbox.mentioned, own))
    # An agent may have written this .git, so the repository has to point back at it.
    if sandbox.checkout in sandbox.writable and _pointer(f"{own}/gitdir") == entry:
        return _with_worktree(sandbox, own)
    return sandbox


def _with_worktree(sandbox: Sandbox, own: str) -> Sandbox:
    shared, kind = os.path.split(os.path.dirname(own))
    needed = [own, *(f"{shared}/{name}" for name in ("objects", sandbox.branches, f"logs/{sandbox.branches}"))]
    if kind != "worktrees" or any(os.path.realpath(path) != path for path in needed):
        return sandbox
    for path in needed:
        with suppress(OSError):  # Packing refs removes their folders.
            os.mkdir(path)
    reserved = (f"{own}/{name}" for name in _IN_A_WORKTREE)
    return sandbox._replace(writable=(*sandbox.writable, *needed), reserved=(*sandbox.reserved, *reserved))


def _pointer(file: str) -> str:
    """Where one of git's one-line files leads, or nowhere."""
    if os.path.isfile(file):
        with suppress(OSError, ValueError), open(file, errors="surrogateescape") as text:
            target = text.read(4096).removeprefix("gitdir: ").rstrip("\n")
            return os.path.realpath(os.path.join(os.path.dirname(file), target))
    return os.devnull
