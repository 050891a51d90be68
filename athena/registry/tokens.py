"""Who may use the HTTP server. A secret is kept only as a hash."""

import hashlib
import hmac
import math
import secrets
import time
from typing import Literal, NamedTuple

from sqlalchemy import Connection, bindparam

from athena.registry.tables import grants, keys, tokens

Purpose = Literal["access", "refresh", "authorization", "consent"]

_REMEMBERED_S = 30 * 86400
_TOKEN = tokens.select().where(tokens.c.id == bindparam("id"))
_GRANT = grants.select().where(grants.c.id == bindparam("id"))


class Grant(NamedTuple):
    """A person's permission for one client. Its tokens are worth nothing without it."""

    id: str
    name: str
    created_at: float
    expires_at: float = math.inf
    used_at: float | None = None
    revoked: bool = False
    client_id: str | None = None
    """This and the rest are for OAuth only."""
    redirect_uri: str | None = None
    resource: str | None = None
    scope: str = ""

    @property
    def live(self) -> bool:
        return not self.revoked and self.expires_at > time.time()

    @property
    def kind(self) -> str:
        return "oauth" if self.client_id else "bearer"


class Token(NamedTuple):
    id: str
    """Finds the row, so that the secret itself is only ever compared in constant time."""
    sha256: str
    purpose: Purpose
    grant_id: str
    expires_at: float
    uses: int = 0
    details: str = ""

    def matches(self, secret: str) -> bool:
        return hmac.compare_digest(self.sha256, digest(secret))


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def add_grant(connection: Connection, grant: Grant) -> None:
    connection.execute(grants.insert(), grant._asdict())


def find_grant(connection: Connection, grant_id: str) -> Grant | None:
    return Grant(*row) if (row := connection.execute(_GRANT, {"id": grant_id}).first()) else None


def live_grants(connection: Connection) -> list[Grant]:
    rows = connection.execute(grants.select().order_by(grants.c.created_at))
    return [grant for row in rows if (grant := Grant(*row)).live]


def change_grant(connection: Connection, /, grant_id: str, **values: object) -> None:
    connection.execute(grants.update().where(grants.c.id == grant_id).values(values))


def put(connection: Connection, token: Token) -> None:
    """Also forgets what expired long ago. Until then, a late or repeated use can be told from a guess."""
    long_ago = time.time() - _REMEMBERED_S
    connection.execute(grants.delete().where(grants.c.expires_at < long_ago))
    connection.execute(tokens.delete().where((tokens.c.expires_at < long_ago) | (tokens.c.id == token.id)))
    connection.execute(tokens.insert(), token._asdict())


def find(connection: Connection, token_id: str, purpose: Purpose) -> Token | None:
    row = connection.execute(_TOKEN, {"id": token_id}).first()
    return Token(*row) if row and row.purpose == purpose else None


def signing_key(connection: Connection) -> bytes:
    """Made at first use, and the same for every server of this state folder."""
    connection.execute(keys.insert().prefix_with("OR IGNORE").values(name="http", value=secrets.token_hex(32)))
    return bytes.fromhex(connection.execute(keys.select().where(keys.c.name == "http")).one().value)
