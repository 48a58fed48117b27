"""Incidents: one row for each period in which a daemon was unwell, kept in step with the audit log."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from nervous.common.errors import NervousError
from nervous.common.text import printable
from nervous.common.times import format_time
from nervous.reflex.core.policy import State
from nervous.reflex.store.database import Store

SHADOW_ACTIONS = ("would_cut", "would_restart")
# Weakest first. An incident's action is the strongest that was taken in it.
_ACTIONS = ("held", "halted", *SHADOW_ACTIONS, "cut", "restart")
# From the log, because a person's `nervous restart` replaces the action and must not make the verdict disappear.
_SHADOW_VERDICT = f"EXISTS (SELECT 1 FROM audit WHERE audit.incident = incidents.id AND kind IN {SHADOW_ACTIONS})"
_LOG_TIME_STEP_S = 0.002
_SELECT = f"SELECT *, {_SHADOW_VERDICT} FROM incidents"


class Incident(NamedTuple):
    id: int
    daemon: str
    state: State  # the last that was acted on
    opened_at: float
    evidence: str  # the readings and threshold, in a phrase
    requested: bool  # opened by a person, with `nervous restart`
    closed_at: float | None = None
    outcome: str | None = None  # an Ending, or `removed`
    action: str | None = None  # one of _ACTIONS
    acted_at: float | None = None
    cause: str | None = None
    fingerprint: str | None = None
    message: str | None = None  # the oldest that was waiting
    snapshot_seq: int | None = None
    review: str | None = None  # right or wrong
    review_note: str | None = None
    shadow_verdict: bool = False  # shadow mode held back a cut or a restart

    @property
    def needs_review(self) -> bool:
        return self.shadow_verdict and self.review is None

    def as_json(self) -> dict[str, Any]:
        return {
            key: format_time(value) if key.endswith("_at") and value is not None else value
            for key, value in self._asdict().items()
        }


COLUMNS = Incident._fields[:-1]
# An `audit.Entry`: its seq, time, daemon, kind, incident, data and hash.
Logged = tuple[int, str, str | None, str, int | None, Mapping[str, Any], str]


class KnownHang(NamedTuple):
    fingerprint: str
    lesson_id: str
    lesson: str


def find(
    store: Store,
    *,
    daemon: str | None = None,
    fingerprint: str | None = None,
    before_id: int | None = None,
    limit: int | None = None,
) -> list[Incident]:
    """Newest first."""
    filters = {"daemon = ?": daemon, "fingerprint = ?": fingerprint, "id < ?": before_id, "?": 1}
    chosen = {test: value for test, value in filters.items() if value is not None}
    rows = store.execute(
        f"{_SELECT} WHERE {' AND '.join(chosen)} ORDER BY id DESC LIMIT ?",
        (*chosen.values(), -1 if limit is None else limit),
    )
    return [_incident(row) for row in rows]


def get(store: Store, number: int) -> Incident:
    row = store.execute(f"{_SELECT} WHERE id = ?", (number,)).fetchone() if 0 < number < 2**63 else None
    if row is None:
        raise NervousError(f"There is no incident {number}. `nervous incident list` shows them.")
    return _incident(row)


def unreviewed(store: Store) -> list[int]:
    """The incidents to remind a person of. Those of a removed daemon are left out, unless it is added again."""
    rows = store.execute(
        f"SELECT id FROM incidents WHERE action IS NOT NULL AND review IS NULL AND {_SHADOW_VERDICT}"
        " AND daemon NOT IN (SELECT name FROM daemons WHERE position IS NULL) ORDER BY id"
    )
    return [number for (number,) in rows]


def known_hang(store: Store, fingerprint: str) -> KnownHang | None:
    row = store.execute("SELECT * FROM known_hangs WHERE fingerprint = ?", (fingerprint,)).fetchone()
    return KnownHang(*row) if row else None


def publish_known_hangs(store: Store, hangs: Iterable[KnownHang]) -> None:
    """Replace the lessons that pages quote."""
    with store.transaction():
        store.execute("DELETE FROM known_hangs")
        store.connection.executemany("INSERT OR REPLACE INTO known_hangs VALUES (?, ?, ?)", hangs)


def note(store: Store, number: int, daemon: str, kind: str, data: Mapping[str, Any], seq: int, at: float) -> None:
    """Bring an incident's row up to date with an entry that `audit.append` is adding."""
    if kind == "incident":
        row = _opened(number, daemon, data, at)
        store.execute(f"INSERT OR IGNORE INTO incidents VALUES ({', '.join('?' * len(COLUMNS))})", row[: len(COLUMNS)])
        return
    action = store.value("SELECT action FROM incidents WHERE id = ?", (number,))
    if changes := _changes(action, kind, data, seq, at):
        assignments = ", ".join(f"{name} = ?" for name in changes)
        store.execute(f"UPDATE incidents SET {assignments} WHERE id = ?", (*changes.values(), number))


def from_log(entries: Iterable[Logged]) -> dict[int, Incident]:
    """The table as these entries make it. They come oldest first, with their snapshots. A damaged one is skipped."""
    found: dict[int, Incident] = {}
    for seq, time, daemon, kind, number, data, _ in entries:
        if not number:
            continue
        with suppress(LookupError, TypeError, ValueError):
            at = datetime.fromisoformat(time).timestamp()
            if kind == "incident":
                found.setdefault(number, _opened(number, daemon or "", data, at))
                continue
            row = found[number]
            row = row._replace(**_changes(row.action, kind, data, seq, at))
            found[number] = row._replace(shadow_verdict=row.shadow_verdict or kind in SHADOW_ACTIONS)
    return found


def differences(stored: Incident, derived: Incident) -> list[str]:
    """The columns in which a row of the table is not what `from_log` makes of the log."""

    def same(one: object, other: object) -> bool:
        if isinstance(one, float) and isinstance(other, float):
            return abs(one - other) < _LOG_TIME_STEP_S
        return one == other

    return [name for name in COLUMNS if not same(getattr(stored, name), getattr(derived, name))]


def _opened(number: int, daemon: str, data: Mapping[str, Any], at: float) -> Incident:
    return Incident(number, daemon, State(data["state"]), at, printable(data["reason"]), bool(data.get("requested")))


def _changes(action: str | None, kind: str, data: Mapping[str, Any], seq: int, at: float) -> dict[str, Any]:
    """The columns that an entry sets. Stored tables are checked against this, so what it makes of an entry is fixed."""
    columns: dict[str, Any] = {}
    kind = "restart" if kind == "kill" else kind
    if kind == "closed":
        columns = {"closed_at": at, "outcome": data["outcome"]}
    elif kind == "snapshot" and not data.get("after_cut"):  # what a cut led to is not the incident's cause
        taken = data["snapshot"]
        columns = {"cause": taken["cause"], "fingerprint": taken["fingerprint"], "snapshot_seq": seq}
        columns |= {"state": State(taken["state"]), "evidence": taken["reason"]}
        columns["message"] = next(iter(taken["waiting"]), None)
    elif kind in _ACTIONS and action not in _ACTIONS[_ACTIONS.index(kind) + 1 :]:
        columns = {"action": kind, "acted_at": at}
    elif kind == "review":
        columns = {"review": data["verdict"], "review_note": data.get("note")}
    return {name: printable(value) if type(value) is str else value for name, value in columns.items()}


def _incident(row: tuple[Any, ...]) -> Incident:
    return Incident(*row)._replace(state=State(row[2]), requested=bool(row[5]), shadow_verdict=bool(row[-1]))
