"""Takes back what changed between two checkpoints, and leaves alone whatever has been edited since."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from anyio.to_thread import run_sync

from athena.workspace import files, trees
from athena.workspace.checkpoint import Checkpoints
from athena.workspace.ignore import parents
from athena.workspace.store import Details


@dataclass
class Plan:
    """Sorted paths, relative to the folder. One that is already as it was before is in no list."""

    restore: list[str] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    edited_since: list[str] = field(default_factory=list)
    cannot_restore: dict[str, str] = field(default_factory=dict)
    """The reason for each."""


async def plan(checkpoints: Checkpoints, before: str, after: str) -> Plan:
    """What `apply` would do now. It takes a checkpoint, so whatever it lists has been saved."""
    store, now = checkpoints.store, await checkpoints.take(since=before)
    outstanding = await checkpoints.changes(before, now)
    edited = set((await checkpoints.changes(after, now)).paths)
    unsaved = {path for checkpoint in (before, now) for path in store.details(store.find(checkpoint)).unsaved}
    paths = set((await checkpoints.changes(before, after)).paths) & set(outstanding.paths)
    doable = paths - edited - unsaved
    present = doable - set(outstanding.deleted)
    blocked = await run_sync(
        lambda: {path for path in doable if files.is_obstructed(checkpoints.folder, path, present)}
    )
    reasons = dict.fromkeys(blocked, "another file is in its way, or its folder is read-only")
    reasons |= dict.fromkeys((paths - edited) & unsaved, "it was too big to save, or unreadable")
    return Plan(
        restore=sorted(doable - blocked - set(outstanding.added)),
        remove=sorted((doable - blocked) & set(outstanding.added)),
        edited_since=sorted(paths & edited),
        cannot_restore=dict(sorted(reasons.items())),
    )


async def apply(checkpoints: Checkpoints, before: str, after: str) -> Plan:
    """Plan afresh, since a person may have edited while they were being asked, and carry that plan out."""
    todo, store = await plan(checkpoints, before, after), checkpoints.store
    old, new = store.find(before), store.find(after)
    was, became = store.details(old), store.details(new)
    saved = await trees.entries(store.git, old.tree)
    old_folders = _folders(saved, was)
    lost_folders = set(was.empty) - _folders(await trees.entries(store.git, new.tree), became)
    usual = {path: 0o755 if saved[path].mode == trees.EXECUTABLE else 0o644 for path in todo.restore}
    modes = {f"{path}/": 0o755 for path in old_folders} | usual | was.modes

    def write(source: Path) -> None:
        folder = checkpoints.folder
        files.remove(folder, todo.remove, keep=old_folders)
        for path in became.empty:
            files.prune(folder, path, keep=old_folders)
        for path in todo.restore:
            files.install(source / path, folder, path, modes)
        for path in lost_folders:
            with suppress(FileExistsError):
                files.make_folders(folder, [*parents(path), path], modes)

    async with files.staged(store.git, old.tree, todo.restore) as source:
        await run_sync(write, source)
    return todo


def _folders(saved: Mapping[str, trees.Entry], details: Details) -> set[str]:
    return {*details.empty, *(above for path in (*saved, *details.empty) for above in parents(path))}
