"""Checkpoints: a folder's files at one moment, saved outside it, and what changed between two of them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar
from urllib.parse import quote

from athena.model.errors import AthenaError
from athena.model.execution import Changes
from athena.process.channels import Sink
from athena.process.custody import Custody
from athena.workspace import snapshot, trees
from athena.workspace.store import Details, Store, write

MAX_READ_BYTES = 1_000_000

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Checkpoints:
    """A folder's checkpoints. Each is a string that any process can use later, and paths are relative to the folder."""

    folder: Path
    store: Store

    @classmethod
    async def open(cls, folder: Path, state: Path, custody: Custody) -> Self:
        folder = folder.resolve()
        return cls(folder, Store.of(folder, state, custody))

    async def take(self, *, since: str | None = None, watch: Sequence[str] = ()) -> str:
        """Save the files, and those that `watch` matches even if ignored. With `since`, its rules and globs hold."""
        if not self.folder.is_dir():
            raise AthenaError(f"{self.folder} is no longer a folder. Create it again, or choose another.")
        async with self.store.locked():
            self.store.create(self.folder)
            first = self.store.find(since) if since else None
            return self.store.publish(await snapshot.take(self.store, self.folder, first, watch))

    async def changes(self, before: str, after: str) -> Changes:
        old, new = self.store.find(before), self.store.find(after)
        saved = await trees.differences(self.store.git, old.tree, new.tree)
        was, now = self.store.details(old), self.store.details(new)
        existed = {path: (bool(left), bool(right)) for path, (left, right) in saved.items()}
        for path in _differing(was.unsaved, now.unsaved):
            left, right = existed.get(path, (False, False))
            existed[path] = (left or path in was.unsaved, right or path in now.unsaved)
        for path in _differing(was.modes, now.modes):
            if not path.endswith("/"):
                existed.setdefault(path, (True, True))
        paths = sorted(existed)
        return Changes(
            added=[path for path in paths if not existed[path][0]],
            modified=[path for path in paths if all(existed[path])],
            deleted=[path for path in paths if not existed[path][1]],
        )

    async def diff(self, before: str, after: str, sink: Sink) -> None:
        old, new = self.store.find(before), self.store.find(after)
        await self.store.git.stream(sink, "diff-tree", "-p", "--no-ext-diff", "--no-textconv", old.tree, new.tree)

    async def paths(self, checkpoint: str) -> list[str]:
        return list(await trees.entries(self.store.git, self.store.find(checkpoint).tree))

    async def read(self, checkpoint: str, paths: Sequence[str]) -> dict[str, bytes]:
        """The content of those files that exist and are at most 1 MB. That of a symlink is its target."""
        tree = self.store.find(checkpoint).tree
        inside = [path for path in paths if "\0" not in path and not os.path.normpath(path).startswith("../")]
        names = [f"{tree}:{os.path.normpath(path)}" for path in inside]
        blobs = await trees.contents(self.store.git, names, MAX_READ_BYTES) if names else []
        return {path: blob for path, blob in zip(inside, blobs, strict=True) if blob is not None}

    async def carry(self, start: str, end: str, *, onto: str) -> str:
        """`onto`, with each path that differs between `start` and `end` as it is in `end`."""
        if start == onto:
            return end
        async with self.store.locked():
            old, new, base = map(self.store.find, (start, end, onto))
            saved = await trees.differences(self.store.git, old.tree, new.tree)
            was, now, details = map(self.store.details, (old, new, base))
            paths = {*saved, *_differing(was.modes, now.modes), *_differing(was.unsaved, now.unsaved)}
            # Against `onto`, since a file whose permissions alone changed may not be there at all.
            missing = await trees.differences(self.store.git, base.tree, new.tree)
            edits = {path: entry for path, (_, entry) in missing.items() if path in paths}
            tree = await trees.edited(self.store.git, base.tree, edits)
            carried = Details(
                modes=_overlaid(details.modes, now.modes, paths),
                unsaved=_overlaid(details.unsaved, now.unsaved, paths),
                empty=sorted({*details.empty} - ({*was.empty} - {*now.empty}) | ({*now.empty} - {*was.empty})),
            )
            return self.store.publish(base._replace(tree=tree, details=self.store.save(carried)))

    async def keep(self, name: str, before: str, after: str) -> None:
        """Spare two checkpoints from housekeeping until `forget`."""
        async with self.store.locked():
            write(self._kept(name), f"{self.store.find(before)} {self.store.find(after)}".encode())

    async def forget(self, name: str) -> None:
        async with self.store.locked():
            self._kept(name).unlink(missing_ok=True)

    def _kept(self, name: str) -> Path:
        return self.store.kept / f"{quote(name, safe='')}.pair"


def _differing(old: Mapping[str, _Value], new: Mapping[str, _Value]) -> set[str]:
    return {path for path in old.keys() | new.keys() if old.get(path) != new.get(path)}


def _overlaid(base: Mapping[str, _Value], top: Mapping[str, _Value], paths: set[str]) -> dict[str, _Value]:
    kept = {path: value for path, value in base.items() if path not in paths}
    return kept | {path: value for path, value in top.items() if path in paths}
