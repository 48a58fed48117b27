"""pod.db: connections and transactions that many threads and processes can share."""

import json
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.sqlite import connect_to_read, disk_trouble, require_version
from pod_server.memory.model import project_in

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"nPod")
PATIENCE_S = 120.0
_RETRY_S = 0.002


class Database:
    def __init__(self, path: Path, patience_s: float = PATIENCE_S) -> None:
        self.path = path
        self._patience_s = patience_s
        self._idle: list[sqlite3.Connection] = []
        # Threads queue here, so that a process has one contender for the file's lock.
        self._writer = threading.Lock()

    @contextmanager
    def transaction(self, *, write: bool = False, patience_s: float | None = None) -> Iterator[sqlite3.Connection]:
        """All or nothing. A write is on the disk when the block ends. `patience_s` limits the wait for a lock."""
        with self._connection(write=write) as sql, self._turn_to_write(patience_s) if write else nullcontext():
            # Taking the write lock first is what makes read-modify-write safe across processes.
            self._when_free(sql, "BEGIN IMMEDIATE" if write else "BEGIN", patience_s)
            try:
                self._refuse_newer(self._when_free(sql, "PRAGMA user_version")[0])
                yield sql
                sql.execute("COMMIT")
            finally:
                if sql.in_transaction:
                    sql.execute("ROLLBACK")

    def scrub(self) -> None:
        """Rewrite the file and empty its write-ahead log, so that nothing deleted can be read from either."""
        with self._connection(write=True) as sql, self._writer:
            self._when_free(sql, "VACUUM")
            deadline = time.monotonic() + self._patience_s
            while self._when_free(sql, "PRAGMA wal_checkpoint(TRUNCATE)")[0]:
                if time.monotonic() > deadline:
                    raise NervousError(
                        f"The pod is deleted, but a program that is reading {self.path} keeps its text in the "
                        "write-ahead log. Close that program and delete the pod again."
                    )
                time.sleep(_RETRY_S)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _turn_to_write(self, patience_s: float | None) -> Iterator[None]:
        if not self._writer.acquire(timeout=patience_s or -1):
            raise NervousError(f"Another call is writing to {self.path}.")
        try:
            yield
        finally:
            self._writer.release()

    @contextmanager
    def _connection(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        try:
            if sql := self._idle_or_new(write=write):
                try:
                    yield sql
                finally:
                    self._idle.append(sql)
            else:
                with closing(connect_to_read(self.path)) as sql:
                    sql.row_factory = sqlite3.Row
                    yield sql
        except sqlite3.DatabaseError as error:
            if type(error) not in (sqlite3.DatabaseError, sqlite3.OperationalError):
                raise
            cause = disk_trouble(error, self.path.parent) or error
            raise NervousError(
                f"Cannot use {self.path}: {cause}. Check the disk's space and permissions, or restore the file."
            ) from error

    def _idle_or_new(self, *, write: bool) -> sqlite3.Connection | None:
        """None for a reader on a disk that is full or read-only, where an ordinary connection cannot be made."""
        with suppress(IndexError):
            return self._idle.pop()
        try:
            return self._connect()
        except sqlite3.Error as error:
            if write or not disk_trouble(error, self.path.parent):
                raise
            return None

    def _connect(self) -> sqlite3.Connection:
        require_version()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Never open a file that exists: closing it would drop the POSIX locks of this process's other connections.
        with suppress(FileExistsError):
            os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        sql = sqlite3.connect(self.path, timeout=0.02, isolation_level=None, check_same_thread=False)
        try:
            sql.row_factory = sqlite3.Row
            version = self._version(sql)
            for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                self._when_free(sql, f"PRAGMA {pragma}")
            if version < FORMAT_VERSION:
                self._upgrade(sql)
        except BaseException:
            sql.close()
            raise
        return sql

    def _version(self, sql: sqlite3.Connection) -> int:
        """The file's format, or 0 if it is empty."""
        version, application, tables = self._when_free(
            sql, "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        )
        self._refuse_newer(version)
        if tables and application != APPLICATION_ID:
            raise NervousError(f"{self.path} is another program's database. Move it away.")
        return int(version) if tables else 0

    def _refuse_newer(self, version: int) -> None:
        if version > FORMAT_VERSION:
            raise NervousError(
                f"{self.path} has format version {version}, which is newer than this release reads "
                f"({FORMAT_VERSION}). Upgrade nervous."
            )

    def _upgrade(self, sql: sqlite3.Connection) -> None:
        sql.create_function("project_in", 1, lambda meta: project_in(json.loads(meta)))
        self._when_free(sql, "BEGIN IMMEDIATE")
        for version in range(self._version(sql) + 1, FORMAT_VERSION + 1):
            for statement in Path(__file__).with_name(f"format-{version}.sql").read_text("utf-8").split(";\n"):
                sql.execute(statement)
            sql.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            sql.execute(f"PRAGMA user_version = {version}")
        sql.execute("COMMIT")

    def _when_free(self, sql: sqlite3.Connection, statement: str, patience_s: float | None = None) -> sqlite3.Row:
        """Run a statement that needs a lock. SQLite's own wait backs off until busier writers starve it."""
        deadline = time.monotonic() + (patience_s or self._patience_s)
        while True:
            try:
                row: sqlite3.Row = sql.execute(statement).fetchone()
                return row
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
                    raise
                if time.monotonic() > deadline:
                    raise NervousError(
                        f"Another program has kept {self.path} to itself for {self._patience_s:g} s. "
                        "Close it and try again."
                    ) from None
                time.sleep(_RETRY_S)
