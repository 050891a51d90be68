"""Splits a stream into lines, in bounded memory."""

from collections.abc import Callable

MAX_LINE_BYTES = 16 * 1024 * 1024


class Lines:
    """A line over the limit is dropped whole: a part of one could be misread, or hold half a secret."""

    def __init__(self, on_line: Callable[[bytes], None]) -> None:
        self._on_line = on_line
        self._partial = bytearray()
        self._too_long = False

    def feed(self, data: bytes) -> None:
        first, *rest = data.split(b"\n")
        self._extend(first)
        if rest:
            self._emit()
            for line in rest[:-1]:
                self._on_line(line.removesuffix(b"\r"))
            self._extend(rest[-1])

    def close(self) -> None:
        if self._partial:
            self._emit()

    def _emit(self) -> None:
        line, self._too_long = bytes(self._partial), False
        self._partial.clear()
        self._on_line(line.removesuffix(b"\r"))

    def _extend(self, data: bytes) -> None:
        self._too_long |= len(self._partial) + len(data) > MAX_LINE_BYTES
        if self._too_long:
            self._partial.clear()
        else:
            self._partial += data
