"""Lets old logs, checkpoints and finished worktrees go, by age and by total size. Unmerged work stays."""

import logging
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import anyio

from athena.config import load_config
from athena.model.errors import AthenaError
from athena.model.execution import Execution
from athena.model.task import OPEN_TASK_STATES
from athena.process.custody import Custody
from athena.registry import executions, leases, tasks
from athena.registry.store import Store
from athena.router.site import find_worktree
from athena.tasks import submissions
from athena.tasks.workers import revive
from athena.workspace.checkpoint import Checkpoints
from athena.workspace.merge import is_merged
from athena.workspace.retention import free_space

_EVERY_S = 3600
_MARGIN_S = 60
_EXPIRING = ("executions", "checkpoints", "worktrees")


async def tidy_when_due(store: Store) -> None:
    stamp = store.private() / "tidied"
    with suppress(AthenaError, OSError):  # It is tried again later, and "athena clean" shows the error.
        if not stamp.exists() or time.time() - stamp.stat().st_mtime > _EVERY_S:
            stamp.touch(0o600)
            await tidy(store)


async def tidy(store: Store) -> int:
    """The number of executions whose files expired. Their records stay."""
    retention = load_config().retention
    folders = await anyio.to_thread.run_sync(_oldest_first, store.private("executions"), _bridge_changes(store))
    old = sum(written < time.time() - retention.days * 86400 for written, _ in folders)
    expired = await _expire(store, [name for _, name in folders[:old]])
    rest = [name for _, name in folders[old:]]
    # What an execution's checkpoints cost shows only once they are gone, so the oldest go a quarter at a time.
    while rest and await anyio.to_thread.run_sync(_size, store.folder) > retention.max_gb * 1e9:
        count = len(rest) // 4 + 1
        expired, rest = expired + await _expire(store, rest[:count]), rest[count:]
    return expired


async def _expire(store: Store, names: list[str]) -> int:
    expired = 0
    for name in names:
        if name.startswith("ch_"):
            await anyio.Path(_bridge_changes(store), name).unlink(missing_ok=True)
            continue
        with suppress(AthenaError, BlockingIOError), Custody(name, store.lock_of(name)) as custody:
            execution = await store.read(executions.find, name)
            if execution and await _finished(store, execution) and await _let_worktree_go(store, execution, custody):
                await _forget(store, execution, custody)
                expired += 1
    if expired:
        began = [each.created_at for each in await _unfinished(store)]
        await free_space(store.folder, Custody(), grace_s=time.time() - min(began) + _MARGIN_S if began else _MARGIN_S)
    return expired


async def _finished(store: Store, execution: Execution) -> bool:
    if not execution.state.ended or await store.read(leases.is_granted, execution.execution_id) is not None:
        return False
    if execution.task_handle and (await store.read(tasks.get, execution.task_handle)).state in OPEN_TASK_STATES:
        return False
    return not any(each.worktree and each.folder == execution.folder for each in await _unfinished(store))


async def _let_worktree_go(store: Store, execution: Execution, custody: Custody) -> bool:
    site = execution.worktree
    if site and site.path.exists() and (worktree := await find_worktree(store, site, custody)):
        await worktree.save("Save unfinished work\n", park=True)
        if not await is_merged(worktree):
            return False
        await worktree.remove()
    return True


async def _forget(store: Store, execution: Execution, custody: Custody) -> None:
    merged_into = [execution.worktree.root] if execution.worktree and execution.merge else []
    for folder in (execution.folder, *merged_into) if execution.before else ():
        await (await Checkpoints.open(folder, store.folder, custody)).forget(execution.execution_id)
    if execution.task_handle:
        submissions.drop(store, execution.task_handle)
    execution.notes.append("Its log, output, diff and checkpoints have expired.")
    await store.write(executions.save, execution)
    await anyio.to_thread.run_sync(shutil.rmtree, store.files_of(execution.execution_id))


async def _unfinished(store: Store) -> list[Execution]:
    found = [await store.read(executions.find, name) for name in await store.read(executions.unfinished)]
    return [each for each in found if each]


def _bridge_changes(store: Store) -> Path:
    return store.private("checkpoints", "bridge")


def _oldest_first(*folders: Path) -> list[tuple[float, str]]:
    return sorted((entry.stat().st_mtime, entry.name) for folder in folders for entry in os.scandir(folder))


def _size(state: Path) -> int:
    total = 0
    for folder, _, names in (step for kind in _EXPIRING for step in os.walk(state / kind)):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(folder, name)).st_size
    return total


async def keep_house(store: Store) -> None:
    """For a long-lived process: restart workers that died, and tidy up now and then."""
    while True:
        try:
            await revive(store)
            await tidy_when_due(store)
        except (AthenaError, OSError):
            pass  # Calls meet the same trouble, and report it to someone.
        except Exception:
            logging.getLogger(__name__).exception("Housekeeping failed")
        await anyio.sleep(5)
