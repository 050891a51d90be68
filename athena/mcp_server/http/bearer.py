"""Checks the token on each request to /mcp, and limits how fast requests may come."""

import hmac
import re
import time
from collections import defaultdict
from contextlib import suppress

from mcp.server.auth.provider import AccessToken
from starlette.authentication import AuthenticationError

from athena.mcp_server.http import grants
from athena.mcp_server.http.allowance import Allowance
from athena.model.errors import AthenaError, UsageError
from athena.registry import tokens
from athena.registry.store import Store

_FIXED = "BRIDGE_TOKEN"
_NOTE_USE_EVERY_S = 60


class TooManyError(AuthenticationError):
    pass


def require_strong(token: str) -> None:
    """Length alone would pass a repeated word, or an example's placeholder."""
    varied = len(set(token)) >= 10 and len(set(zip(token, token[1:], token[2:], strict=False))) >= 24
    placeholder = re.search("change.?me|replace|example|password|your.?(token|secret)|12345678|abcdefgh", token, re.I)
    if not re.fullmatch(r"[!-~]{32,}", token) or not varied or placeholder:
        raise UsageError(
            f"{_FIXED} is too weak: it needs at least 32 random ASCII characters, without spaces. "
            'Set it to the output of "openssl rand -hex 32", or unset it and run "athena token new".'
        )


class Verifier:
    """Reads the registry each time, so that a revocation holds at once."""

    def __init__(self, store: Store, resource: str, fixed_token: str | None) -> None:
        self._store, self._resource = store, resource
        self._fixed = fixed_token and tokens.digest(fixed_token)
        self._requests: defaultdict[str, Allowance] = defaultdict(lambda: Allowance(2000, 0.01))
        self._guesses = Allowance(20, 1)
        self._audited_refusals = Allowance(20, 600)

    async def verify_token(self, token: str) -> AccessToken | None:
        if (holder := await self._holder(token)) is None:
            return None
        if not self._requests[holder].take():
            raise TooManyError("This token makes over 100 requests a second. Wait a moment, then go slower.")
        # The SDK lets only the same client_id use a session.
        return AccessToken(token=token, client_id=holder, scopes=[])

    async def _holder(self, token: str) -> str | None:
        if self._fixed and hmac.compare_digest(self._fixed, tokens.digest(token)):
            return _FIXED
        held = await self._store.read(grants.look_up, token, "access")
        if held and held.live and held.grant.resource in (None, self._resource):
            if (held.grant.used_at or 0) < time.time() - _NOTE_USE_EVERY_S:
                with suppress(AthenaError):  # A full disk must not keep a client from cancelling its work.
                    await self._store.write(tokens.change_grant, held.grant.id, used_at=time.time())
            return held.grant.id
        if self._audited_refusals.take():
            await self._store.write(grants.record, "token", held.grant.id if held else "unknown", "refused")
        # A token that was once good is no guess, and its client needs the 401 in order to refresh it.
        if not held and not self._guesses.take():
            raise TooManyError('Too many wrong tokens. Check yours, or make one with "athena token new".')
        return None
