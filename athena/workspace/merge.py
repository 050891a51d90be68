"""Brings a worktree's work into the user's files, once the combination has been tried in the worktree."""

import stat
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from athena.workspace import files, trees
from athena.workspace.ignore import parents
from athena.workspace.replay import ConflictError, Work, record_applied, replay
from athena.workspace.repository import working_tree
from athena.workspace.worktree import Worktree


@dataclass(frozen=True)
class Combination:
    users: str
    """A commit of the user's files when they were combined."""
    merged: str
    works: list[Work]


@asynccontextmanager
async def combine(worktree: Worktree) -> AsyncIterator[Combination]:
    """For the length of the block, the worktree holds its work merged with the user's files. Raises ConflictError."""
    await worktree.save("Save unfinished work\n")
    combination = await _combination(worktree)
    try:
        await worktree.lend(combination.merged)
        yield combination
    finally:
        with anyio.CancelScope(shield=True):
            await worktree.lend(None)


async def apply(worktree: Worktree, combination: Combination) -> list[str]:
    """Write the files that differ, and return their paths from the repository's root. Raises ConflictError."""
    git, root = worktree.repository.git, worktree.place.root
    changes = await trees.differences(git, combination.users, combination.merged)
    if edited := changes.keys() & await trees.differences(git, combination.users, await working_tree(git)):
        raise ConflictError("These files changed while the merge was being checked", edited, "Merge again.")
    if moved := [path for path, sides in changes.items() if any(s and s.mode == trees.SUBMODULE for s in sides)]:
        raise ConflictError("Athena cannot apply a change of submodule", moved, "Merge the branch yourself.")
    present = {path for path, (old, _) in changes.items() if old}
    if blocked := await run_sync(lambda: [path for path in changes if files.is_obstructed(root, path, present)]):
        cause = "An ignored file or a read-only folder is in the way of"
        raise ConflictError(cause, blocked, "Clear the way, then merge again.")
    written = [path for path, (_, new) in changes.items() if new]
    inside = str(worktree.place.folder.relative_to(worktree.place.path))
    needed = {above for path in (*written, f"{inside}/") for above in parents(path)}

    def write(source: Path) -> None:
        files.remove(root, changes.keys() - written, keep=needed)
        for path in written:
            files.install(source / path, root, path, {path: _permissions(root / path, source / path)})
        for work in combination.works:
            record_applied(worktree.repository, work)

    async with files.staged(git, combination.merged, written) as source:
        await run_sync(write, source)
    return sorted(changes)


async def is_merged(worktree: Worktree) -> bool:
    """Whether the saved work was applied, or is in the user's files by a merge, a squash or a cherry-pick."""
    try:
        combination = await _combination(worktree)
    except ConflictError:
        return False
    return not await trees.differences(worktree.repository.git, combination.users, combination.merged)


async def _combination(worktree: Worktree) -> Combination:
    users, works = await worktree.repository.as_seen(), await worktree.works()
    return Combination(users, await replay(worktree.repository, works, users), works)


def _permissions(old: Path, new: Path) -> int:
    """Those of the file that is replaced, executable only if the new one is."""
    fresh = stat.S_IMODE(new.lstat().st_mode)
    if old.is_symlink() or not old.is_file():
        return fresh
    kept = stat.S_IMODE(old.stat().st_mode)
    if not (kept ^ fresh) & stat.S_IXUSR:
        return kept
    return kept | (kept & 0o444) >> 2 if fresh & stat.S_IXUSR else kept & ~0o111
