"""The state folder and its database, which any number of Athena processes share."""

import asyncio
import os
import shutil
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import anyio
from sqlalchemy import URL, Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_random_exponential

from athena.model.errors import AthenaError, one_line
from athena.registry.tables import REVISION

_P = ParamSpec("_P")
_T = TypeVar("_T")

_POLL_S = 0.05
_PATIENCE_S = 30
_LEAST_FREE_BYTES = 256 * 1024


class _BusyError(AthenaError):
    pass


class Store:
    """Runs queries on the event loop. They take microseconds, and a locked database is awaited, never blocked on."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._file = folder / "athena.db"
        self._connection: Connection | None = None
        self._changed = asyncio.Event()
        self._version: object = None
        self._poller: asyncio.TimerHandle | None = None
        self._waiters = 0

    async def read(self, query: Callable[Concatenate[Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return await self._patiently(lambda connection: query(connection, *args, **kwargs))

    async def write(self, change: Callable[Concatenate[Connection, _P], _T], *args: _P.args, **kwargs: _P.kwargs) -> _T:
        def in_transaction(connection: Connection) -> _T:
            # A transaction that reads first and asks for the write lock later fails under contention.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return change(connection, *args, **kwargs)

        return await self._patiently(in_transaction)

    def flush(self) -> None:
        """Make what is committed survive a power cut, and not only a crash."""
        with open(f"{self._file}-wal", "rb") as journal:
            os.fsync(journal.fileno())

    async def changed(self, timeout_s: float) -> None:
        """Return soon after any process writes, or after the timeout."""
        self._poller = self._poller or asyncio.get_running_loop().call_later(_POLL_S, self._poll)
        self._waiters += 1
        try:
            with anyio.move_on_after(timeout_s):
                await self._changed.wait()
        finally:
            self._waiters -= 1

    def announce(self) -> None:
        """Wake this process's waiters now, for a write that they should not learn of a poll later."""
        self._changed.set()
        self._changed = asyncio.Event()

    def private(self, *names: str) -> Path:
        """A folder inside the state folder, made if it is missing."""
        if not (path := self.folder.joinpath(*names)).is_dir():
            if names:
                self.private(*names[:-1])
            try:
                path.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise AthenaError(f"Athena's state folder cannot be written. {one_line(error)}") from None
        return path

    def lock_of(self, holder: str) -> Path:
        return self.private("locks") / holder

    def files_of(self, execution_id: str) -> Path:
        return self.folder / "executions" / execution_id

    def close(self) -> None:
        if self._poller:
            self._poller.cancel()
        if self._connection:
            self._connection.close()
        self._poller = self._connection = None

    async def _patiently(self, action: Callable[[Connection], _T]) -> _T:
        try:
            return self._once(action)
        except _BusyError:
            wait, stop = wait_random_exponential(0.001, max=0.05), stop_after_delay(_PATIENCE_S)
            retrying = AsyncRetrying(retry=retry_if_exception_type(_BusyError), wait=wait, stop=stop, reraise=True)
            return await retrying(self._once, action)

    def _once(self, action: Callable[[Connection], _T]) -> _T:
        try:
            self._connection = self._connection or self._open()
            with self._connection.begin():
                return action(self._connection)
        except DBAPIError as error:
            if getattr(error.orig, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
                raise _BusyError(f"Another program keeps {self._file} locked. Close it, then try again.") from None
            require_space(self.folder)
            raise AthenaError(f"Athena's registry at {self._file} cannot be used: {error.orig}.") from None

    def _open(self) -> Connection:
        if not any(self.private().iterdir()):
            self.folder.chmod(0o700)
        if not self._file.exists():
            self._file.touch(0o600)
        url = URL.create("sqlite", database=str(self._file))
        engine = create_engine(url, poolclass=NullPool, connect_args={"timeout": 0, "isolation_level": None})
        connection = engine.connect()
        try:
            with connection.begin():
                if _revision(connection) != REVISION:
                    self._migrate(connection)
                connection.exec_driver_sql("PRAGMA synchronous=NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _migrate(self, connection: Connection) -> None:
        from alembic import command, config, script

        settings = config.Config(attributes={"connection": connection})
        settings.set_main_option("script_location", str(Path(__file__).parent / "migrations").replace("%", "%%"))
        known = {step.revision for step in script.ScriptDirectory.from_config(settings).walk_revisions()}
        if (found := _revision(connection)) and found not in known:
            raise AthenaError(f"{self._file} was written by a newer Athena (format {found}). Upgrade Athena to use it.")
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        command.upgrade(settings, "head")
        connection.exec_driver_sql("COMMIT")

    def _poll(self) -> None:
        self._poller = asyncio.get_running_loop().call_later(_POLL_S, self._poll) if self._waiters else None
        if self._connection and (driver := self._connection.connection.driver_connection):
            try:
                version = driver.execute("PRAGMA data_version").fetchone(), driver.total_changes
            except sqlite3.Error:
                version = None  # The waiters' own queries will meet the error, and report it.
            if version != self._version:
                self._version = version
                self.announce()


def require_space(folder: Path) -> None:
    if shutil.disk_usage(folder).free < _LEAST_FREE_BYTES:
        raise AthenaError(f"No space left on the disk that holds {folder}: it is full. Free some, then try again.")


def _revision(connection: Connection) -> str | None:
    if not connection.exec_driver_sql("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").first():
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
