"""Providers that are known to be down, and until when."""

import time
from dataclasses import asdict, dataclass

from sqlalchemy import Connection, bindparam

from athena.registry.tables import cooldowns

_CURRENT = cooldowns.select().where(cooldowns.c.until > bindparam("now"))


@dataclass(frozen=True)
class Cooldown:
    provider: str
    model: str
    """Empty for the default model; "*" for all."""
    identity: str
    failure: str
    until: float

    @property
    def named_model(self) -> str:
        return self.model.strip("*")


def begin(connection: Connection, cooldown: Cooldown) -> None:
    connection.execute(cooldowns.delete().where(cooldowns.c.until < time.time()))
    connection.execute(cooldowns.insert().prefix_with("OR REPLACE"), asdict(cooldown))


def current(connection: Connection) -> list[Cooldown]:
    return [Cooldown(*row) for row in connection.execute(_CURRENT, {"now": time.time()})]


def clear(connection: Connection, provider: str, model: str | None = None) -> int:
    query = cooldowns.delete().where(cooldowns.c.provider == provider)
    return connection.execute(query if model is None else query.where(cooldowns.c.model == model)).rowcount
