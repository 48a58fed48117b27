"""Open nervous.db, and run transactions on it."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from nervous.common.errors import NervousError
from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.common.sqlite import DiskError, connect, connect_to_read, disk_trouble, require_version

FORMAT = 3
# All that a full disk, a read-only home, or a locked or damaged database can raise.
STORE_ERRORS = (sqlite3.Error, OSError, NervousError)
# Format 2 kept the pages that were waiting as a sensor with no name.
_TO_FORMAT_3 = (
    "CREATE TABLE IF NOT EXISTS page_groups (id INTEGER PRIMARY KEY CHECK (id = 1), saved TEXT NOT NULL)",
    "INSERT OR REPLACE INTO page_groups SELECT 1, saved FROM sensors WHERE daemon = ''",
    "DELETE FROM sensors WHERE daemon = ''",
)


class Store:
    """One connection, for one thread."""

    def __init__(self, home: Home, connection: sqlite3.Connection) -> None:
        self.home, self.connection = home, connection
        self.after_commit: dict[str, Callable[[], None]] = {}
        self._durable: bool | None = None

    @classmethod
    def open(cls, home: Home, *, wait_s: float = 10) -> Self:
        """For writing. The database is made if there is none."""
        require_version()
        with _naming_the_cause(home):
            if _is_missing(home):
                _create(home)
            return cls(home, _checked(home.database, connect(home.database, "mode=rw", wait_s)))

    @classmethod
    def read(cls, home: Home) -> Self:
        """For reading only. Where there is no database yet, it reads as an empty one."""
        require_version()
        if home.database.exists():
            with _naming_the_cause(home):
                return cls(home, _checked(home.database, connect_to_read(home.database)))
        connection = sqlite3.connect(":memory:", isolation_level=None)
        connection.executescript(_schema())
        return cls(home, connection)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.close()

    def upgrade(self) -> None:
        """Bring the database to this release's format, which an older release refuses. Its rows stay as they are.

        Only the supervisor calls this: no other command writes a row that an older release would misread.
        """
        if self.value("PRAGMA user_version") < FORMAT:
            with self.transaction():
                for statement in (*_TO_FORMAT_3, f"PRAGMA user_version = {FORMAT}"):
                    self.execute(statement)

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.connection.execute(sql, parameters).fetchone()
        return row[0] if row else None

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """A write transaction, which joins an open one. It survives a crash, and if `durable`, a power cut too."""
        if self.connection.in_transaction:
            yield
            return
        if durable != self._durable:
            self.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._durable = durable
        self.after_commit.clear()
        try:
            self.execute("BEGIN IMMEDIATE")
            yield
            self.execute("COMMIT")
        except BaseException as error:
            self.connection.rollback()
            _raise_disk_trouble(self.home, error)
            raise
        for callback in self.after_commit.values():
            callback()

    @contextmanager
    def view(self) -> Iterator[None]:
        """A read transaction: it does not see what others write meanwhile."""
        if self.connection.in_transaction:
            yield
            return
        self.execute("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()


def _schema() -> str:
    return Path(__file__).with_name("schema.sql").read_text()


def _is_missing(home: Home) -> bool:
    """An empty file counts only in a new home. Elsewhere it is damaged, or `cp` is about to write a backup into it."""
    return not home.database.exists() or not (home.database.stat().st_size or home.audit_head.exists())


def _create(home: Home) -> None:
    """Build it under another name and move it into place, so that no one opens half a schema."""
    home.create()
    with locked(home.run / "create.lock"):
        if not _is_missing(home):
            return
        if not home.audit_head.exists():
            write_atomically(home.audit_head, "0 -\n")
        draft = home.run / "new.db"
        draft.unlink(missing_ok=True)
        draft.touch(0o600)
        connection = sqlite3.connect(draft, isolation_level=None)
        try:
            connection.executescript(
                f"BEGIN; {_schema()} PRAGMA user_version = {FORMAT}; COMMIT; PRAGMA journal_mode = WAL;"
            )
        finally:
            connection.close()
        for suffix in ("-wal", "-shm"):  # of a database that someone has removed
            Path(f"{home.database}{suffix}").unlink(missing_ok=True)
        os.replace(draft, home.database)


def _checked(path: Path, connection: sqlite3.Connection) -> sqlite3.Connection:
    found = connection.execute("PRAGMA user_version").fetchone()[0]
    if not 1 <= found <= FORMAT:
        connection.close()
        if found > FORMAT:
            raise NervousError(f"{path} has format {found}, and this release reads {FORMAT}. Upgrade nervous.")
        raise NervousError(f"{path} is not a nervous database. Move it aside, or restore a backup.")
    return connection


@contextmanager
def _naming_the_cause(home: Home) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        _raise_disk_trouble(home, error)
        raise NervousError(f"{home.database} cannot be opened: {error}. See docs/operating.md.") from error


def _raise_disk_trouble(home: Home, error: BaseException) -> None:
    if isinstance(error, sqlite3.Error) and (trouble := disk_trouble(error, home.root)):
        raise DiskError(trouble) from error
