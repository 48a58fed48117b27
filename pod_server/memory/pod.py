"""One pod, inside one transaction."""

import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nervous.common.search.words import plain
from nervous.common.times import format_time
from pod_server.memory.model import Json, compact_json, project_named
from pod_server.storage.keys import digest

if TYPE_CHECKING:
    from pod_server.semantic.vectors import Embedder, Table

# Takes a question, the model, a test of a lesson's time, and the reply's notes. Gives lessons, the best first.
LessonSearch = Callable[[str, "Embedder | None", Callable[[str], bool], list[str]], Iterable[Json]]

_ABSENT = 0
# Begins the name of a pod that an import is still filling, or has replaced. No caller can give such a name.
_HIDDEN = "\x01"
_JSON_COLUMNS = ("meta", "signal_data", "resource", "data")
_LEFT_OUT_IF_EMPTY = ("previous_gloss", "project", "source_project", "target_project")


@dataclass(frozen=True)
class Pod:
    """An absent pod has an id that no row carries, so that every read of it is empty."""

    sql: sqlite3.Connection
    user_id: str
    id: int
    is_new: bool = False
    now_s: float = field(default_factory=time.time)
    project: str | None = None  # The project of the call. Empty for global events only, and None for all events.
    project_is_inherited: bool = False  # From the server, rather than named in the call.
    embedder: "Embedder | None" = None
    model_problem: str | None = None  # Why search by meaning is on and there is no embedder.
    lessons: LessonSearch | None = None  # None if the caller may not read the corpus.
    notes: list[str] = field(default_factory=list)  # Sentences to add to the reply.
    deferred: list[tuple[Any, ...]] = field(default_factory=list)  # Statements that a read wants run after it.

    @classmethod
    def open(cls, sql: sqlite3.Connection, user_id: str, *, create: bool = False) -> "Pod":
        if row := sql.execute("SELECT id FROM pods WHERE user_id = ?", (user_id,)).fetchone():
            return cls(sql, user_id, row[0])
        if not create:
            return cls(sql, user_id, _ABSENT)
        now_s = time.time()
        (row,) = sql.execute(
            "INSERT INTO pods (user_id, name, pod_type, created_at) VALUES (?, ?, 'user', ?) RETURNING id",
            (user_id, user_id, format_time(now_s)),
        )
        sql.execute("UPDATE keys SET user_id = ? WHERE pod_hash = ?", (user_id, digest(user_id)))
        return cls(sql, user_id, row[0], is_new=True, now_s=now_s)

    @property
    def exists(self) -> bool:
        return self.id != _ABSENT

    def within(self, project: str | None) -> "Pod":
        """As seen from the project that a call names, if it names one."""
        return self if project is None else replace(self, project=project_named(project), project_is_inherited=False)

    @cached_property
    def now(self) -> str:
        return format_time(self.now_s)

    @cached_property
    def vectors(self) -> "Table | None":
        return self.embedder.table(self.sql, self.id) if self.embedder and self.exists else None

    def days_since(self, moment: str) -> float:
        return max(0.0, self.now_s - datetime.fromisoformat(moment).timestamp()) / 86400

    def run(self, statement: str, *parameters: object) -> sqlite3.Cursor:
        """Run a statement whose first parameter is this pod."""
        return self.sql.execute(statement, (self.id, *parameters))

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        """Returns the new row's id."""
        values = [compact_json(value) if isinstance(value, dict) else value for value in row.values()]
        return (
            self.run(f"INSERT INTO {table} (pod, {', '.join(row)}) VALUES (?{', ?' * len(row)})", *values).lastrowid
            or 0
        )

    def count(self, table: str) -> int:
        return int(self.run(f"SELECT count(*) FROM {table} WHERE pod = ?").fetchone()[0])

    def profile(self) -> Json | None:
        row = self.run("SELECT * FROM pods WHERE id = ?").fetchone()
        return row_json(row) if row else None

    def rename(self, name: str | None, pod_type: str | None) -> None:
        self.run(
            "UPDATE pods SET name = coalesce(?2, name), pod_type = coalesce(?3, pod_type) WHERE id = ?1", name, pod_type
        )

    def end_session(self, interactions: int) -> None:
        self.run(
            "UPDATE pods SET sessions = sessions + 1, interactions = interactions + ?2, last_session_at = ?3 "
            "WHERE id = ?1",
            interactions,
            self.now,
        )

    def move(self, user_id: str) -> None:
        self.run("UPDATE pods SET user_id = ?2 WHERE id = ?1", user_id)
        self.sql.execute("UPDATE keys SET user_id = ? WHERE pod_hash = ?", (user_id, digest(user_id)))

    def delete(self) -> None:
        """Remove every row. `Database.scrub` must follow, once this is committed."""
        self.run("DELETE FROM pods WHERE id = ?")
        self.sql.execute("DELETE FROM pods WHERE user_id GLOB ?", (hidden_name(self.user_id, "*"),))
        self.sql.execute("UPDATE keys SET user_id = NULL WHERE user_id = ?", (self.user_id,))


def row_json(row: sqlite3.Row) -> Json:
    """A row as callers see it: JSON columns decoded, and the file's own ids left out."""
    fields = dict(row)
    fields.pop("id", None)
    fields.pop("pod", None)
    for name in _LEFT_OUT_IF_EMPTY:
        if not fields.get(name):
            fields.pop(name, None)
    if "applied" in fields:
        fields["applied"] = bool(fields["applied"])
    return fields | {name: json.loads(fields[name]) for name in _JSON_COLUMNS if name in fields}


def list_pods(sql: sqlite3.Connection) -> list[Json]:
    rows = sql.execute(
        "SELECT *, (SELECT count(*) FROM events WHERE pod = pods.id) AS events FROM pods ORDER BY user_id"
    )
    return [row_json(row) for row in rows if not row["user_id"].startswith(_HIDDEN)]


def hidden_name(user_id: str, suffix: str) -> str:
    return f"{_HIDDEN}{digest(user_id)}{suffix}"


def near_twin(user_id: str, names: Iterable[str]) -> str | None:
    """Another name that differs from this one only in case, accents, spaces or punctuation."""

    def letters(name: str) -> str:
        return "".join(filter(str.isalnum, plain(name)))

    return next((name for name in names if name != user_id and letters(name) == letters(user_id)), None)
