"""Reads and edits git trees, with no working files involved."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from athena.workspace.git import Git, nul_separated

LINK, EXECUTABLE, SUBMODULE = "120000", "100755", "160000"


class Entry(NamedTuple):
    mode: str
    blob: str


async def differences(git: Git, old: str, new: str) -> dict[str, tuple[Entry | None, Entry | None]]:
    """Each path that differs, as it is in both trees."""
    if old == new:
        return {}
    fields = await git.fields("diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", old, new)
    found = {}
    for record, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_blob, new_blob, status = record[1:].split()
        found[path] = (
            None if status == "A" else Entry(old_mode, old_blob),
            None if status == "D" else Entry(new_mode, new_blob),
        )
    return found


async def entries(git: Git, tree: str) -> dict[str, Entry]:
    records = (record.split("\t", 1) for record in await git.fields("ls-tree", "-r", "-z", "--full-tree", tree))
    return {path: Entry(*about.split()[::2]) for about, path in records}


async def edited(git: Git, tree: str, edits: Mapping[str, Entry | None]) -> str:
    """`tree` with these entries put in, or taken out where they are None."""
    if not edits:
        return tree
    absent = Entry("0", "0" * len(tree))
    records = nul_separated(f"{' '.join(entry or absent)}\t{path}" for path, entry in edits.items())
    with TemporaryDirectory() as scratch:
        git = git.with_env(GIT_INDEX_FILE=Path(scratch, "index"))
        await git.run("read-tree", tree)
        await git.run("update-index", "-z", "--index-info", stdin=records)
        return await git.line("write-tree")


async def contents(git: Git, names: Sequence[str], limit: int) -> list[bytes | None]:
    """The blobs with these names; None for one that is missing or longer than `limit`."""
    reader = _BatchReader(names, limit)
    await git.stream(reader.feed, "cat-file", "--batch", "-z", stdin=nul_separated(names))
    return reader.blobs


class _BatchReader:
    """Parses `cat-file --batch` as it arrives, so that a huge blob is never held."""

    def __init__(self, names: Sequence[str], limit: int) -> None:
        self.blobs: list[bytes | None] = []
        self._limit = limit
        self._buffer = bytearray()
        self._skip = 0
        self._names = names

    def feed(self, data: bytes) -> None:
        self._buffer += data
        while self._step():
            pass

    def _step(self) -> bool:
        dropped = min(self._skip, len(self._buffer))
        del self._buffer[:dropped]
        self._skip -= dropped
        start = self._buffer.find(b"\n") + 1
        if not start:
            return False
        header = self._buffer[:start]
        if b":" in header:  # git echoes a name that it cannot find, newlines and all.
            lines = self._names[len(self.blobs)].count("\n") + 1
            if self._buffer.count(b"\n") < lines:
                return False
            self._buffer = self._buffer.split(b"\n", lines)[-1]
            self.blobs.append(None)
            return True
        _, kind, length = header.split()
        end = start + int(length)
        wanted = kind == b"blob" and int(length) <= self._limit
        if wanted and len(self._buffer) < end:
            return False
        self.blobs.append(bytes(self._buffer[start:end]) if wanted else None)
        self._skip = end + 1
        return True
