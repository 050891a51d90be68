"""Removes secrets, and the terminal escapes that could hide one, from text and streams."""

import os
import re
from collections.abc import Iterator, Mapping

import re2

MASK = b"[redacted]"
WINDOW = 8192
"""How much of an unfinished line a stream holds back, in case a secret is arriving in pieces."""

_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|(^|_)(PAT|PASS|AUTH|DSN)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
_ESCAPE = re.compile(rb"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]{0,2000}(\x07|\x1b\\)|\([AB0])")

# Each rule has one group: the secret. Only the private key spans lines.
_RULES = (
    rb"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\w\s+/=:,\\-]*?(?:-----END [A-Z ]+-----|\z))",
    rb"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:(?:\s|\\n)+[\w+/=]{16,})+)",
    rb"(sk-(?:ant|proj|or|svcacct|admin)-[\w-]{16,})",
    rb"\b(sk-[A-Za-z0-9]{20,})",
    rb"([sr]k_(?:live|test)_[A-Za-z0-9]{16,})",
    rb"(gh[pousr]_[A-Za-z0-9]{30,}|github_pat_\w{30,}|glpat-[\w-]{20,})",
    rb"((?:AKIA|ASIA)[A-Z0-9]{16})",
    rb"(AIza[\w-]{35}|ya29\.[\w-]{20,})",
    rb"(athena_[0-9a-f]{80})",
    rb"(xox[abeprs]-[\w-]{10,})",
    rb"\b((?:npm|hf|gsk)_[A-Za-z0-9]{30,}|xai-[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,})",
    rb"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)",
    rb"://[^\s:/@]*:([^\s/@$]{3,})@",
    rb"(?i:authorization)[\"']?: ?[\"']?(?i:bearer|basic|token) ([\w.~+/=-]{8,})",
    rb"Bearer ([\w.~+/=-]{20,})",
    rb"(?:_KEY|TOKEN|SECRET|PASSWORD)=([\w+/-][\w.+/=@!#%^*~-]{7,})",
    rb"(?i:aws_secret_access_key) ?[:=] ?([A-Za-z0-9+/]{40})",
    rb"(?i:api[_-]?key|secret(?:_access)?_key|secret|token|password)[\"']? ?[:=] ?[\"']([^\s\"'$<{]{8,})[\"']",
)
# What code and documentation put where a secret will go: {name}, {{name}}, #{name}, <name>, %s, %(name)s, %NAME%.
_PLACEHOLDER = re.compile(
    rb"#?\{\{?(\d{0,2}|\.?[A-Za-z_][\w.()\[\]'\"]{0,60}(![rs])?)\}\}?|<[A-Za-z_-]{1,40}>"
    rb"|(%(\(\w{1,40}\))?[sv])+|%[A-Z_]{3,40}%"
)


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def secrets_in(environment: Mapping[str, str]) -> set[str]:
    """The values of the variables that are named like secrets, line by line."""
    return {
        line.strip()
        for name, value in environment.items()
        if is_secret_name(name) and not (value.startswith("/") and os.path.exists(value))
        for line in value.splitlines()
        if len(line.strip()) >= _SHORTEST_SECRET
    }


class Redactor:
    """Knows the usual shapes of secrets, and the exact values that it is given."""

    def __init__(self, secrets: set[str]) -> None:
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        exact = sorted((os.fsencode(secret) for secret in secrets), key=len, reverse=True)
        self._patterns = [re2.compile(b"|".join(_RULES), options)]
        if exact:
            self._patterns.append(re2.compile(b"(" + b"|".join(map(re2.escape, exact)) + b")", options))

    def text(self, text: str) -> str:
        return self.whole(text.encode(errors="replace")).decode(errors="replace")

    def whole(self, data: bytes) -> bytes:
        return self.part(data, last=True)[0]

    def part(self, data: bytes, *, last: bool = False) -> tuple[bytes, bytes]:
        """Split a stream's data into what is now safe to show, and what to pass again with the next piece."""
        if b"\x1b" in data:
            data = _ESCAPE.sub(b"", data)
        matches = sorted(self._matches(data)) if len(data) >= _SHORTEST_SECRET else []
        if last and not matches:
            return data, b""
        cut = len(data) if last else max(data.rfind(b"\n") + 1, len(data) - WINDOW)
        for start, _, _, end in () if last else reversed(matches):
            if start < cut and (end > cut or end == len(data)):
                cut = start
        if len(data) - cut > 16 * WINDOW:
            cut = len(data)  # No secret is this long, and memory must not grow with it.
        pieces, position = [], 0
        for start, end in sorted((start, end) for _, start, end, _ in matches if start < cut):
            if start >= position:
                pieces += [data[position:start], MASK]
            position = max(position, end)
        return b"".join((*pieces, data[position:cut])), data[cut:]

    def _matches(self, data: bytes) -> Iterator[tuple[int, int, int, int]]:
        """The start of each match, the start and end of its secret, and the end of the match."""
        for pattern in self._patterns:
            for match in pattern.finditer(data):
                start, end = match.span(match.lastindex)
                # Brackets around something that is a secret by itself do not make it a placeholder.
                if not _PLACEHOLDER.fullmatch(data, start, end) or pattern.search(data[start:end]):
                    yield match.start(), start, end, match.end()
