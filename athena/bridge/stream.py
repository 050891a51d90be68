"""The newest output of a job, read by cursor. It is redacted when it is read, so a flood costs nothing."""

from typing import NamedTuple

from athena.bridge.text import ends_in_word, masked, whole_characters, whole_words
from athena.redact import WINDOW, Redactor

KEPT_BYTES = 512 * 1024
_HARMLESS_BYTES = 7


class Piece(NamedTuple):
    text: str
    start: int
    end: int


class Stream:
    def __init__(self) -> None:
        self.size = 0
        self.ended = False
        self._newest = bytearray()

    def write(self, data: bytes) -> None:
        self.size += len(data)
        self._newest += data
        # A margin stays, in which a secret may have begun.
        del self._newest[: max(0, len(self._newest) - KEPT_BYTES - WINDOW)]

    def read(self, since: int, room: int, redactor: Redactor) -> Piece:
        start = min(max(since, self.size - KEPT_BYTES), self.size)
        at = len(self._newest) - (self.size - start)
        data, lead = bytes(self._newest[at : at + room]), bytes(self._newest[max(0, at - WINDOW) : at])
        if start + len(data) < self.size:
            data = whole_words(data) or data
        elif not self.ended:
            data = whole_words(data) if ends_in_word(data, _HARMLESS_BYTES + 1) else whole_characters(data)
        text = redactor.whole(masked(redactor, data, lead)).decode(errors="replace")
        return Piece(text, start, start + len(data))
