"""The emergency stop, which every Athena process watches."""

from sqlalchemy import Connection

from athena.registry.tables import switches

_PAUSED = switches.c.name == "paused"
_IS_PAUSED = switches.select().where(_PAUSED)


def is_paused(connection: Connection) -> bool:
    return connection.execute(_IS_PAUSED).first() is not None


def set_paused(connection: Connection, paused: bool) -> None:
    connection.execute(switches.delete().where(_PAUSED))
    if paused:
        connection.execute(switches.insert().values(name="paused"))
