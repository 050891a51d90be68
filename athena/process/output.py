"""Turns output of any size into something that is safe to keep."""

from athena.process.channels import Sink
from athena.redact import WINDOW, Redactor

_MARGIN = 2 * WINDOW
_END_BYTES = 2000


class Capped:
    """Passes on a stream's beginning as it arrives, and its end on `close`, both redacted.

    The middle of a flood is dropped unread, so a flood costs neither memory nor the time to redact it.
    """

    def __init__(self, sink: Sink, redactor: Redactor, head: int = 4 * 1024 * 1024, tail: int = 256 * 1024) -> None:
        self._sink = sink
        self._redactor = redactor
        self._room = head
        self._keep = tail + _MARGIN
        self._held = bytearray()
        self._dropped = 0
        self._end = b""

    @property
    def end(self) -> str:
        """The last lines passed on."""
        return self._end.decode(errors="replace").strip()

    def write(self, data: bytes) -> None:
        if self._room > 0:
            head, data = data[: self._room], data[self._room :]
            self._room -= len(head)
            safe, self._held[:] = self._redactor.part(bytes(self._held) + head)
            self._pass_on(safe)
        self._held += data
        if (excess := len(self._held) - self._keep) > 0 and not self._room:
            self._dropped += excess
            del self._held[:excess]

    def close(self) -> None:
        rest = self._redactor.whole(bytes(self._held))
        if self._dropped:
            # The cut may have left the second half of a secret, which no rule would know. It lies in the margin.
            rest = rest[len(self._redactor.whole(bytes(self._held[:_MARGIN]))) :]
            self._pass_on(f"\n[{self._dropped + _MARGIN:,} bytes left out]\n".encode())
        self._pass_on(rest)
        self._held.clear()
        self._dropped = 0

    def _pass_on(self, data: bytes) -> None:
        if data:
            self._end = (self._end + data[-_END_BYTES:])[-_END_BYTES:]
            self._sink(data)
