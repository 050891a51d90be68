"""The code with which a person shows, on the consent page, that they can see this machine."""

import time

from sqlalchemy import Connection

from athena.mcp_server.http.grants import record
from athena.model.ids import new_id
from athena.registry import tokens
from athena.registry.tokens import Token
from athena.router.approval import require_a_person

LIFE_S = 600
TRIES = 5


def new_code(connection: Connection, /, request_id: str, **facts: object) -> str:
    """Good for one request only, so that wrong guesses at another request cannot use up its tries."""
    require_a_person()
    code = new_id("").lstrip("_").upper()
    tokens.put(connection, Token(request_id, tokens.digest(code), "consent", "", time.time() + LIFE_S))
    record(connection, "consent", request_id, "code_shown", **facts)
    return f"{code[:5]}-{code[5:]}"


def tries_left(connection: Connection, request_id: str) -> int | None:
    """None if no code was made for the request."""
    if (token := tokens.find(connection, request_id, "consent")) is None:
        return None
    return TRIES - token.uses if token.expires_at > time.time() else 0


def attempt(connection: Connection, request_id: str, typed: str) -> bool:
    if (token := _open(connection, request_id)) is None:
        return False
    if right := token.matches("".join(filter(str.isalnum, typed)).upper()):
        close(connection, request_id, "approved")
    else:
        tokens.put(connection, token._replace(uses=token.uses + 1))
        record(connection, "consent", request_id, "wrong_code", tries_left=TRIES - token.uses - 1)
    return right


def close(connection: Connection, request_id: str, event: str) -> None:
    if token := _open(connection, request_id):
        tokens.put(connection, token._replace(uses=TRIES))
        record(connection, "consent", request_id, event)


def _open(connection: Connection, request_id: str) -> Token | None:
    return tokens.find(connection, request_id, "consent") if tries_left(connection, request_id) else None
