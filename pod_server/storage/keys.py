"""Bearer keys: who may call over HTTP, and what they may reach."""

import hashlib
import secrets
import sqlite3
import time
from dataclasses import dataclass, field

from nervous.common.errors import NervousError
from nervous.common.text import one_line, suggest
from nervous.common.times import format_time


@dataclass(frozen=True)
class Caller:
    name: str
    pod_hash: str | None = None
    read_only: bool = False
    # The pod that it is held to. Deleting that pod erases the name, and the caller stays the same.
    user_id: str | None = field(default=None, compare=False, repr=False)

    @property
    def reaches_fleet(self) -> bool:
        return self.pod_hash is None

    @property
    def key_name(self) -> str | None:
        return None if self is OWNER else self.name

    def reaches(self, user_id: str) -> bool:
        return self.pod_hash is None or self.pod_hash == digest(user_id)


# Whoever starts a stdio server or the shell commands can already open the file.
OWNER = Caller("owner")


@dataclass(frozen=True)
class KeyRecord:
    name: str
    pod: str | None
    read_only: bool
    created_at: str
    revoked_at: str | None


def digest(text: str) -> str:
    """A key is 256 random bits, so a fast hash is enough."""
    return hashlib.sha256(text.encode()).hexdigest()


def add(sql: sqlite3.Connection, name: str, user_id: str | None = None, *, read_only: bool = False) -> str:
    if sql.execute("SELECT 1 FROM keys WHERE name = ? AND revoked_at IS NULL", (name,)).fetchone():
        raise NervousError(f"There is already a key named `{name}`. Choose another name, or revoke that key first.")
    secret = "pod_" + secrets.token_urlsafe(32)
    pod_hash = None if user_id is None else digest(user_id)
    sql.execute(
        "INSERT INTO keys (name, hash, pod_hash, user_id, read_only, created_at) VALUES (?, ?, ?, ?, ?, ?)",
        (name, digest(secret), pod_hash, user_id, read_only, format_time(time.time())),
    )
    return secret


def revoke(sql: sqlite3.Connection, name: str) -> None:
    revoked = sql.execute(
        "UPDATE keys SET revoked_at = ? WHERE name = ? AND revoked_at IS NULL", (format_time(time.time()), name)
    )
    if not revoked.rowcount:
        live = [key.name for key in listed(sql) if not key.revoked_at]
        raise NervousError(f"No key in use is named `{one_line(name, 60)}`. {suggest(name, live)}")


def listed(sql: sqlite3.Connection) -> list[KeyRecord]:
    return [
        KeyRecord(
            row["name"],
            row["pod_hash"] and (row["user_id"] or "(a deleted pod)"),
            bool(row["read_only"]),
            row["created_at"],
            row["revoked_at"],
        )
        for row in sql.execute("SELECT * FROM keys ORDER BY id")
    ]


def identify(sql: sqlite3.Connection, secret: str) -> Caller | None:
    row = sql.execute("SELECT * FROM keys WHERE hash = ? AND revoked_at IS NULL", (digest(secret),)).fetchone()
    return Caller(row["name"], row["pod_hash"], bool(row["read_only"]), row["user_id"]) if row else None
