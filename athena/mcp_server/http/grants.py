"""Gives, finds and takes back access, and audits it. Each function is part of a transaction."""

import secrets
import time
from typing import NamedTuple

from sqlalchemy import Connection

from athena.config import load_config_or_defaults
from athena.registry import audit, tokens
from athena.registry.tokens import Grant, Purpose, Token
from athena.router.approval import require_a_person
from athena.router.audit import entries

_PREFIX = "athena_"
_ID_LENGTH = 16


class Held(NamedTuple):
    token: Token
    grant: Grant

    @property
    def live(self) -> bool:
        return self.grant.live and self.token.expires_at > time.time()


def create(connection: Connection, grant: Grant, purpose: Purpose, details: str = "") -> str:
    """Record a grant, and return its first secret."""
    require_a_person()
    tokens.add_grant(connection, grant)
    record(connection, "token", grant.id, "created", type=grant.kind, name=grant.name, redirect_uri=grant.redirect_uri)
    return mint(connection, grant.id, purpose, grant.expires_at, details)


def mint(connection: Connection, grant_id: str, purpose: Purpose, expires_at: float, details: str = "") -> str:
    secret = _PREFIX + secrets.token_hex(_ID_LENGTH // 2) + secrets.token_hex(32)
    tokens.put(connection, Token(_id_of(secret), tokens.digest(secret), purpose, grant_id, expires_at, details=details))
    return secret


def look_up(connection: Connection, secret: str, purpose: Purpose) -> Held | None:
    """Also what has expired or was revoked."""
    token = tokens.find(connection, _id_of(secret), purpose) if secret.isascii() else None
    grant = token and token.matches(secret) and tokens.find_grant(connection, token.grant_id)
    return Held(token, grant) if token and grant else None


def spend(connection: Connection, secret: str, purpose: Purpose) -> Grant | None:
    """Use a single-use secret. A second use shows that two parties hold it, and so ends the grant."""
    if not (held := look_up(connection, secret, purpose)) or not held.live:
        return None
    if held.token.uses:
        revoke(connection, held.grant.id, f"{purpose}_reused")
        return None
    tokens.put(connection, held.token._replace(uses=1))
    return held.grant


def revoke(connection: Connection, grant_id: str, reason: str) -> None:
    tokens.change_grant(connection, grant_id, revoked=True, expires_at=time.time())
    record(connection, "token", grant_id, "revoked", reason=reason)


def record(connection: Connection, /, kind: str, subject: str, event: str, **facts: object) -> None:
    audit.add(connection, entries(load_config_or_defaults(), kind, subject, None, event=event, **facts))


def _id_of(secret: str) -> str:
    return secret.removeprefix(_PREFIX)[:_ID_LENGTH]
