"""Finds one page of a file of any size, in constant memory."""

import os
import time
from typing import NamedTuple

from athena.bridge.text import whole_words
from athena.model.errors import AthenaError

PAGE_BYTES = 60_000
_CHUNK = 1024 * 1024
_PATIENCE_S = 40


class Page(NamedTuple):
    start: int
    data: bytes

    @property
    def end(self) -> int:
        return self.start + len(self.data)


def skip_lines(file: int, start: int, lines: int) -> int:
    """The position after that many lines, or the file's end."""
    deadline = time.monotonic() + _PATIENCE_S
    while lines and (chunk := os.pread(file, _CHUNK, start)):
        if (found := chunk.count(b"\n")) >= lines:
            return start + len(chunk) - len(chunk.split(b"\n", lines)[-1])
        if time.monotonic() > deadline:
            raise AthenaError(f"Counting lines is too slow here. Use tail_lines, or offset_bytes={start} and beyond.")
        start, lines = start + len(chunk), lines - found
    return start


def forward(file: int, size: int, start: int, lines: int, room: int) -> Page:
    """Whole lines, unless the first is longer than the room."""
    data = os.pread(file, max(0, min(room, size - start)), start)
    if data.count(b"\n") >= lines:
        return Page(start, data[: len(data) - len(data.split(b"\n", lines)[-1])])
    if start + len(data) < size:
        data = data[: data.rfind(b"\n") + 1] or whole_words(data) or data
    return Page(start, data)


def backward(file: int, size: int, lines: int, room: int) -> Page:
    """The last whole lines, unless the very last is longer than the room."""
    start = max(0, size - room)
    data = os.pread(file, size - start, start)
    first, *rest = data.removesuffix(b"\n").rsplit(b"\n", lines)
    skipped = len(first) + 1 if rest and (start or len(rest) == lines) else 0
    return Page(start + skipped, data[skipped:])
