"""Frees the disk space of checkpoints that nothing keeps."""

import os
import shutil
import time
from pathlib import Path

from anyio.to_thread import run_sync

from athena.process.custody import Custody
from athena.workspace import trees
from athena.workspace.store import Checkpoint, Store

GRACE_S = 7 * 24 * 3600


async def free_space(state: Path, custody: Custody, *, grace_s: float = GRACE_S) -> None:
    """Drop each checkpoint that is not kept and is older than `grace_s`, and each store that then has none.

    The grace is for executions under way, which have not called `keep` yet.
    """
    for marker in state.absolute().glob("checkpoints/*/folder"):
        store = Store(marker.parent, custody)
        async with store.locked():
            if marker.exists():
                await _shrink(store, Path(os.fsdecode(marker.read_bytes())), time.time() - grace_s)


async def _shrink(store: Store, folder: Path, cutoff: float) -> None:
    pairs = [[*map(Checkpoint.parse, file.read_text().split())] for file in store.kept.glob("*.pair")]
    taken = {Checkpoint.parse(file.name): file.stat().st_mtime for file in store.taken.iterdir()}
    recent = {checkpoint for checkpoint, when in taken.items() if when > cutoff}
    wanted = recent.union(*pairs)
    if not wanted:
        (store.path / "folder").unlink()
        (store.path / "latest").unlink(missing_ok=True)
        await run_sync(shutil.rmtree, store.path)
        return
    # With its folder gone, as a worktree's soon is, a checkpoint serves only to show a diff.
    only_diffs = not folder.exists() and (store.path / "latest").exists()
    if wanted == taken.keys() and not only_diffs:
        return
    # The index names objects that are about to go. The next checkpoint builds a new one.
    for file in (store.path / "latest", *store.path.glob("index-*")):
        file.unlink(missing_ok=True)
    for checkpoint in taken.keys() - wanted:
        (store.taken / str(checkpoint)).unlink()
    for note in {*os.listdir(store.notes)} - {note for checkpoint in wanted for note in checkpoint}:
        (store.notes / note).unlink()
    await _keep_only(store, await _objects(store, wanted, pairs, whole=folder.exists()))


async def _objects(store: Store, wanted: set[Checkpoint], pairs: list[list[Checkpoint]], *, whole: bool) -> bytes:
    blobs = "--missing=allow-any" if whole else "--filter=blob:none"
    tops = "".join(f"{checkpoint.tree}\n" for checkpoint in wanted).encode()
    objects = await store.git.run("rev-list", "--objects", "--no-object-names", blobs, "--stdin", stdin=tops)
    for before, after in () if whole else pairs:
        changed = await trees.differences(store.git, before.tree, after.tree)
        objects += "".join(f"{entry.blob}\n" for sides in changed.values() for entry in sides if entry).encode()
    return objects


async def _keep_only(store: Store, objects: bytes) -> None:
    pack = await store.git.line("pack-objects", "-q", "--window=0", "objects/pack/pack", stdin=objects)

    def sweep() -> None:
        for file in store.path.glob("objects/*/*"):
            if file.stem != f"pack-{pack}":
                file.unlink()

    await run_sync(sweep)
