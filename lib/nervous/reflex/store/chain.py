"""Verify the audit log's hash chain, and the table of incidents against it. A person can accept a break, or redact."""

import json
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.redact import OWN_FIELDS, REDACTED
from nervous.reflex.store import audit, incidents
from nervous.reflex.store.codec import dumps, encode, loads
from nervous.reflex.store.database import Store
from nervous.reflex.store.incidents import COLUMNS, Incident

SHORT_LOG = 5000  # entries: verifying them all takes too little time to be worth saving
WHOLE_EVERY_S = 3600
_ENTRY_HASH = "entry_sha256"  # in a `redacted` entry: what the entry that it names hashes to now


class Verdict(NamedTuple):
    entries: int
    problems: tuple[str, ...]
    accepted: tuple[str, ...]  # breaks that a person has acknowledged

    @property
    def intact(self) -> bool:
        return not self.problems


class Check(NamedTuple):
    """A verdict, with what a later check needs to carry on from it."""

    verdict: Verdict = Verdict(0, (), ())
    last: audit.Head = audit.Head(0, audit.GENESIS)
    tampered: tuple[int, ...] = ()  # entries that fail their hash or whose snapshot does, accepted or not
    amended_seq: int = 0  # the latest entry that redacted another or accepted a break
    whole_at: float = 0  # when the chain was last verified from its start


def verify(store: Store) -> Verdict:
    """Verify the whole chain."""
    verdict = _carry_on(store, Check()).verdict
    if not verdict.intact:
        with suppress(OSError):
            _saved_check(store).unlink()  # so that `check_recent` does not skip the break
    return verdict


def check_recent(store: Store) -> Check:
    """Verify what is new since the last call; and the whole chain hourly, or if it is short, broken or amended."""
    earlier = Check()
    with suppress(OSError, ValueError, TypeError, LookupError, AttributeError):
        saved = loads(Check, _saved_check(store).read_text())
        recent = 0 <= time.time() - saved.whole_at < WHOLE_EVERY_S
        in_place = store.value("SELECT hash FROM audit WHERE seq = ?", (saved.last.seq,)) == saved.last.hash
        if recent and in_place and saved.verdict.intact and saved.verdict.entries > SHORT_LOG:
            earlier = saved
    check = _carry_on(store, earlier)
    if earlier.whole_at and (check.amended_seq != earlier.amended_seq or not check.verdict.intact):
        check = _carry_on(store, Check())
    with suppress(OSError):
        write_atomically(_saved_check(store), dumps(check), durable=False)
    return check


def _saved_check(store: Store) -> Path:
    return store.home.run / "chain-check.json"


def _carry_on(store: Store, earlier: Check) -> Check:
    head = audit.read_head(store.home)  # before the rows, so that an append in between cannot look like a truncation
    walk = _Walk(earlier)
    with store.view():
        for *row, digest in store.execute(
            "SELECT * FROM audit WHERE seq > ? ORDER BY seq", (walk.last.seq or -(2**63),)
        ):
            walk.take(row, digest, head)
        walk.check_snapshots(store)
        rows = [problem for _, problem in _differing_incidents(store, earlier.last.seq)]
    if head is None and walk.count:
        walk.breaks.append((0, "audit.head is missing or damaged, so a cut from the end cannot be ruled out"))
    elif head is not None and head.seq > walk.last.seq:
        walk.breaks.append((0, _missing(walk.last.seq + 1, head.seq)))
    problems = dict.fromkeys([*earlier.verdict.accepted, *(problem for _, problem in walk.breaks), *rows])
    verdict = Verdict(
        walk.count,
        tuple(problem for problem in problems if problem not in walk.accepted),
        tuple(problem for problem in problems if problem in walk.accepted),
    )
    tampered = {*earlier.tampered, *(seq for seq, _ in walk.breaks if seq)}
    return Check(verdict, walk.last, tuple(sorted(tampered)), walk.amended_seq, earlier.whole_at or time.time())


class _Walk:
    """What has been found so far, going along the chain."""

    def __init__(self, earlier: Check) -> None:
        self.last, self.count, self.amended_seq = earlier.last, earlier.verdict.entries, earlier.amended_seq
        self.accepted = set(earlier.verdict.accepted)
        self.breaks: list[tuple[int, str]] = []  # the entry at fault, or 0, and the problem
        self._changed: dict[tuple[int, str], tuple[int, str]] = {}  # those breaks, by seq and hash as it now is
        self._snapshot_hashes: dict[int, str] = {}

    def take(self, row: Sequence[Any], digest: str, head: audit.Head | None) -> None:
        seq, kind = row[0], row[3]
        if seq != self.last.seq + 1:
            self.breaks.append((0, _missing(self.last.seq + 1, seq - 1)))
        elif (found := audit.link(self.last.hash, row)) != digest:
            problem = f"entry {seq} ({str(digest)[:8]}) does not match its hash: it, or what it follows, changed"
            self._changed[seq, found] = seq, problem
            self.breaks.append((seq, problem))
        if head is not None and seq == head.seq and digest != head.hash:
            self.breaks.append((seq, f"entry {seq} is not the one that audit.head records: the log was rewritten"))
        if kind in ("redacted", "break_accepted"):
            self.amended_seq = seq
        if kind in ("snapshot", "redacted", "break_accepted"):
            with suppress(ValueError, TypeError, KeyError, AttributeError):  # such an entry has failed its hash already
                self._read(seq, json.loads(row[5]))
        self.last, self.count = audit.Head(seq, str(digest)), self.count + 1

    def _read(self, seq: int, data: dict[str, Any]) -> None:
        self.accepted.update(data.get("problems", ()))
        if audit.SNAPSHOT_HASH in data:
            self._snapshot_hashes[int(data.get("of", seq))] = data[audit.SNAPSHOT_HASH]
        if _ENTRY_HASH in data:
            self.breaks.remove(self._changed[data["of"], data[_ENTRY_HASH]])

    def check_snapshots(self, store: Store) -> None:
        for seq, expected in self._snapshot_hashes.items():
            body = store.value("SELECT body FROM snapshots WHERE seq = ?", (seq,))
            if not isinstance(body, str) or audit.body_hash(body) != expected:
                self.breaks.append((seq, f"the snapshot of entry {seq} is {'missing' if body is None else 'changed'}"))


def _differing_incidents(store: Store, after_seq: int = 0) -> Iterator[tuple[Incident | int, str]]:
    """Each incident whose row is not what the log makes it: the right row, or its number if the log has none."""
    numbers = "SELECT DISTINCT incident FROM audit WHERE seq > ? AND incident IS NOT NULL"
    numbers += "" if after_seq else " UNION SELECT id FROM incidents"
    for (number,) in store.execute(numbers, (after_seq,)).fetchall():
        row = store.execute(f"SELECT {', '.join(COLUMNS)} FROM incidents WHERE id = ?", (number,)).fetchone()
        derived = incidents.from_log(audit.entries(store, incident=number)).get(number)
        if derived is None or row is None:
            if derived or row:
                yield derived or number, f"incident {number} is missing from {'the log' if row else 'its table'}"
            continue
        stored = Incident(*row)
        if REDACTED in derived.evidence:  # release 2 redacted this in a snapshot, and left it in the table
            stored = stored._replace(evidence=derived.evidence)
        if columns := incidents.differences(stored, derived):
            # The hash tells this change from a later one to the same columns, once this one has been accepted.
            values = audit.body_hash(repr([getattr(stored, column) for column in columns]))[:8]
            yield derived, f"incident {number} ({values}) differs from the log in its {', '.join(columns)}"


def accept(store: Store, why: str, by: str) -> tuple[str, ...]:
    """Acknowledge the breaks that there are now, so that the next one stands out.

    If the log is whole, the incidents that differ from it are made again from it.
    """
    if verify(store).intact:
        return ()
    # An append turns a bad head into a break at a fixed place, which can then be named.
    audit.append(store, "break_found", data={"by": by})
    with store.transaction():
        verdict, differing = verify(store), list(_differing_incidents(store))
        breaks = set(verdict.problems + verdict.accepted) - {problem for _, problem in differing}
        restored = [] if breaks else differing
        for right, _ in restored:
            store.execute("DELETE FROM incidents WHERE id = ?", (right if isinstance(right, int) else right.id,))
            if isinstance(right, Incident):
                store.execute(f"INSERT INTO incidents VALUES ({', '.join('?' * len(COLUMNS))})", right[: len(COLUMNS)])
        # What was restored is not listed as accepted, so that the same change would be caught again.
        problems = {"restored": verdict.problems, "problems": ()} if restored else {"problems": verdict.problems}
        audit.append(store, "break_accepted", data={**problems, "why": why, "by": by})
    return verdict.problems


def redact(store: Store, secret: str, by: str) -> tuple[list[int], int]:
    """Take a secret out of the whole database. Gives the entries that held it, and how many other rows did.

    A changed entry keeps its hash, which the next one links to. A `redacted` entry vouches for what it holds now.
    """
    store.connection.create_function("without", 1, lambda stored: _stored_without(stored, secret), deterministic=True)
    store.execute("PRAGMA secure_delete = ON")
    with store.transaction():
        if not verify(store).intact:
            raise NervousError("The audit log is damaged, and redacting could hide that. Run `nervous audit verify`.")
        changed: dict[int, dict[str, str]] = {}
        update = "UPDATE {0} SET {1} = without({1}) WHERE {1} != without({1})"
        for seq, body in store.execute(f"{update.format('snapshots', 'body')} RETURNING seq, body").fetchall():
            changed[seq] = {audit.SNAPSHOT_HASH: audit.body_hash(body)}
        for *row, _ in store.execute(f"{update.format('audit', 'data')} AND kind != 'redacted' RETURNING *").fetchall():
            before = store.value("SELECT hash FROM audit WHERE seq = ?", (row[0] - 1,)) or audit.GENESIS
            changed.setdefault(row[0], {})[_ENTRY_HASH] = audit.link(before, row)
        for seq, hashes in sorted(changed.items()):
            audit.append(store, "redacted", data={"of": seq, **hashes, "by": by})
        others = sum(store.execute(update.format(*column)).rowcount for column in _other_columns(store))
    store.execute("VACUUM")  # rows that were deleted earlier are still in the file's free pages
    store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    return sorted(changed), others


def _other_columns(store: Store) -> list[tuple[str, str]]:
    columns = store.execute(
        "SELECT tables.name, columns.name FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns"
        " WHERE tables.type = 'table' AND tables.name NOT IN ('audit', 'snapshots', 'controls', 'policies', 'segments')"
        " AND columns.type IN ('TEXT', 'BLOB') AND NOT columns.pk"
    )
    return [(table, column) for table, column in columns if column not in {*OWN_FIELDS, "action", "review"}]


def _stored_without(stored: Any, secret: str) -> Any:
    """A column's value, which is text, JSON, or JSON that zlib has packed."""
    if isinstance(stored, bytes):
        with suppress(zlib.error, UnicodeError):
            text = zlib.decompress(stored).decode()
            return stored if (new := _stored_without(text, secret)) == text else zlib.compress(new.encode(), 9)
    if not isinstance(stored, str) or not (secret in stored or encode(secret)[1:-1] in stored):
        return stored
    with suppress(ValueError):
        if isinstance(value := json.loads(stored), dict | list):
            return stored if (new := _without(value, secret)) == value else encode(new)
    return stored.replace(secret, REDACTED)


def _without(value: Any, secret: str) -> Any:
    if isinstance(value, dict):
        own = OWN_FIELDS - {"frames"}
        return {key: item if key in own else _without(item, secret) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secret) for item in value]
    return value.replace(secret, REDACTED) if isinstance(value, str) else value


def _missing(first: int, last: int) -> str:
    return f"entry {first} is missing" if first == last else f"entries {first} to {last} are missing"
