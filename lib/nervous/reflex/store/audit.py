"""The audit log: append-only and hash-chained, with its head also kept outside the database."""

import hashlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.files import locked, write_atomically
from nervous.common.home import Home
from nervous.common.redact import scrub
from nervous.common.text import printable
from nervous.common.times import format_time
from nervous.reflex.config import secrets
from nervous.reflex.store import incidents
from nervous.reflex.store.codec import encode
from nervous.reflex.store.database import Store

GENESIS = "-"
SNAPSHOT_HASH = "snapshot_sha256"


class Entry(NamedTuple):
    seq: int
    time: str
    daemon: str | None
    kind: str
    incident: int | None
    data: Mapping[str, Any]  # in a `snapshot` entry, this includes the whole snapshot
    hash: str

    def as_json(self) -> dict[str, Any]:
        """The public form, as `nervous log --json` prints it."""
        head = {"seq": self.seq, "time": self.time, "daemon": self.daemon, "kind": self.kind}
        return {**head, "incident": self.incident, **self.data, "hash": self.hash}


class Head(NamedTuple):
    seq: int
    hash: str


def link(previous_hash: str, row: Sequence[object]) -> str:
    """An entry's hash, from the one before and its own seq, time, daemon, kind, incident and data."""
    return hashlib.sha256(json.dumps([previous_hash, *row], default=repr).encode()).hexdigest()


def body_hash(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()


def append(
    store: Store,
    kind: str,
    daemon: str | None = None,
    incident: int | None = None,
    data: Mapping[str, Any] | None = None,
    *,
    at: float | None = None,
) -> int:
    """Add an entry, less its secrets, and return its seq. It is synced, unless the caller's transaction is not."""
    secrets.learn_once(store.home)
    data = scrub(data or {})
    fields = dict(data)
    at = time.time() if at is None else at
    body = encode(fields.pop("snapshot")) if kind == "snapshot" else None
    if body is not None:
        fields[SNAPSHOT_HASH] = body_hash(body)
    with store.transaction():
        last = _last(store)
        row = (last.seq + 1, format_time(at), daemon and printable(daemon), str(kind), incident or None, encode(fields))
        head = Head(last.seq + 1, link(last.hash, row))
        store.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, head.hash))
        if body is not None:
            store.execute("INSERT OR REPLACE INTO snapshots VALUES (?, ?)", (head.seq, body))
        if incident:
            incidents.note(store, incident, row[2] or "", kind, data, head.seq, at)
        store.after_commit["head"] = lambda: _advance_head(store.home, head)
    return head.seq


def entries(
    store: Store,
    *,
    daemon: str | None = None,
    kinds: Sequence[str] = (),
    incident: int | None = None,
    since: float | None = None,
    after_seq: int = 0,
    before_seq: int | None = None,
    newest_first: bool = False,
    limit: int | None = None,
    with_snapshots: bool = True,
) -> Iterator[Entry]:
    filters = {
        "daemon = ?": daemon,
        "incident = ?": incident,
        "time >= ?": None if since is None else format_time(since),
        "seq > ?": after_seq,
        "seq < ?": before_seq,
        "kind IN (SELECT value FROM json_each(?))": encode(list(kinds)) if kinds else None,
    }
    chosen = {test: value for test, value in filters.items() if value is not None}
    rows = store.execute(
        f"SELECT audit.*, {'body' if with_snapshots else 'NULL'} FROM audit LEFT JOIN snapshots USING (seq)"
        f" WHERE {' AND '.join(chosen)} ORDER BY seq {'DESC' if newest_first else ''} LIMIT ?",
        (*chosen.values(), -1 if limit is None else limit),
    )
    for seq, when, name, kind, number, data, digest, body in rows:
        fields = _loads(data)
        if body is not None:
            fields["snapshot"] = _loads(body)
        yield Entry(seq, when, name, kind, number, fields, digest)


def last_seq(store: Store) -> int:
    return int(store.value("SELECT max(seq) FROM audit") or 0)


def snapshot(store: Store, seq: int) -> dict[str, Any] | None:
    body = store.value("SELECT body FROM snapshots WHERE seq = ?", (seq,))
    return None if body is None else _loads(body)


def read_head(home: Home) -> Head | None:
    try:
        seq, digest = home.audit_head.read_text().split()
        return Head(int(seq), digest)
    except (FileNotFoundError, ValueError):
        return None


def _loads(text: str) -> dict[str, Any]:
    """Parse an entry's data. Text that is not a JSON object comes back under the key `damaged`."""
    with suppress(ValueError, TypeError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {"damaged": str(text)}


def _last(store: Store) -> Head:
    """What the next entry links to. If audit.head disagrees with the database, link so that the break stays visible."""
    row = store.execute("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1").fetchone()
    last = Head(*row) if row else Head(0, GENESIS)
    if "head" in store.after_commit:
        return last
    head = read_head(store.home)
    if head is None:
        return Head(last.seq, "the head was lost") if last.seq else last
    if head.seq and store.value("SELECT hash FROM audit WHERE seq = ?", (head.seq,)) != head.hash:
        return Head(max(head.seq, last.seq), head.hash)
    return last


def _advance_head(home: Home, head: Head) -> None:
    # A failure is ignored: a head that lags behind the log is harmless, and a crash can leave one too.
    with suppress(OSError), locked(home.run / "head.lock"):
        current = read_head(home)
        if current is None or current.seq < head.seq:
            write_atomically(home.audit_head, f"{head.seq} {head.hash}\n")
