"""A rate limit."""

import time


class Allowance:
    """Allows a burst, and then one more each interval."""

    def __init__(self, burst: int, interval_s: float) -> None:
        self._burst, self._interval_s = burst, interval_s
        self._left, self._at = float(burst), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left, self._at = min(self._burst, self._left + (now - self._at) / self._interval_s), now
        if allowed := self._left >= 1:
            self._left -= 1
        return allowed
