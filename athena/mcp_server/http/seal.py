"""Lets callers carry what they sent before signing in, so that no flood of them can fill or crowd out a table."""

import hmac
from base64 import urlsafe_b64decode, urlsafe_b64encode


class Seal:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def sign(self, purpose: str, text: str) -> str:
        return _encode(hmac.digest(self._key, f"{purpose}:{text}".encode(), "sha256")[:24])

    def wrap(self, purpose: str, text: str) -> str:
        """Anyone can read the result. Nobody can alter it."""
        body = _encode(text.encode())
        return f"{body}.{self.sign(purpose, body)}"

    def unwrap(self, purpose: str, sealed: str) -> str | None:
        body, _, signature = sealed.partition(".")
        genuine = sealed.isascii() and hmac.compare_digest(signature, self.sign(purpose, body))
        return urlsafe_b64decode(body + "==").decode() if genuine else None


def _encode(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")
