"""Finding and reading events."""

import json
import sqlite3
import unicodedata
from collections.abc import Iterator, Sequence

from nervous.common.errors import NervousError
from nervous.common.text import one_line, suggest
from pod_server.memory.model import Direction, Event, Json, Ref, SignalType, ValidationType, compact_json
from pod_server.memory.pod import Pod, row_json

COLUMNS = tuple(Event.__dataclass_fields__)
_SELECT = f"SELECT {', '.join(COLUMNS)} FROM events WHERE pod = ?"
_SIGNAL_TYPES = {member.value: member for member in SignalType}
_VALIDATION_TYPES = {member.value: member for member in ValidationType}

# SQL for "this row is of the event", whose parameters are a Ref.
OF_EVENT = "key = ? AND signal_type = ? AND project = ?"
# SQL for "no saved event replaces this one".
CURRENT = """NOT EXISTS (
    SELECT 1 FROM links JOIN events AS successor
        ON (successor.pod, successor.key, successor.signal_type, successor.project)
            = (links.pod, source_key, source_signal_type, source_project)
    WHERE (links.pod, target_key, target_signal_type, target_project)
            = (events.pod, events.key, events.signal_type, events.project)
        AND relationship = 'SUPERSEDES')"""
# SQL for "in the call's project, or global". It takes `pod.project`.
IN_VIEW = "project IN ('', coalesce(?, project))"
_SAME_EVENT = "(pod, key, signal_type, project) = (events.pod, events.key, events.signal_type, events.project)"


def select(pod: Pod, clauses: str = "", *parameters: object) -> Iterator[Event]:
    return map(_event, pod.run(f"{_SELECT} {clauses}", *parameters))


def in_view(pod: Pod, clauses: str = "", *parameters: object) -> Iterator[Event]:
    """Like `select`, without the events of projects other than the call's."""
    return select(pod, f"AND {IN_VIEW} {clauses}", pod.project, *parameters)


def projects(pod: Pod) -> dict[str, int]:
    """How many events each project has."""
    return dict(pod.run("SELECT project, count(*) FROM events WHERE pod = ? AND project != '' GROUP BY project"))


def at(pod: Pod, positions: Sequence[int]) -> dict[int, Event]:
    found = select(pod, "AND position IN (SELECT value FROM json_each(?))", compact_json(positions))
    return {event.position: event for event in found}


def stored_spelling(pod: Pod, key: str) -> str:
    """The key as the pod has it, if it has one that differs only in how its accents are encoded."""
    if key.isascii():
        return key
    spellings = (key, *(unicodedata.normalize(form, key) for form in ("NFC", "NFD")))
    return next((each for each in spellings if any(select(pod, "AND key = ?", each))), key)


def get(pod: Pod, ref: Ref) -> Event | None:
    return next(select(pod, f"AND {OF_EVENT}", *ref), None)


def named(pod: Pod, key: str, signal_type: SignalType | None) -> list[Event]:
    """The events that a key may mean: those of the call's own project or, failing that, the others in view."""
    clauses, parameters = (
        "AND key = ? AND signal_type = coalesce(?, signal_type)",
        (stored_spelling(pod, key), signal_type),
    )
    own = list(select(pod, f"{clauses} AND project = ?", *parameters, pod.project or ""))
    return own or list(in_view(pod, clauses, *parameters))


def only(found: Sequence[Event], prefix: str = "") -> Event | None:
    """The one event that a call means. `prefix` begins the names of the arguments that tell events apart."""
    for field in ("project", "signal_type"):
        if len(choices := dict.fromkeys(getattr(event, field) for event in found)) > 1:
            argument = field if (prefix, field) == ("event_", "project") else prefix + field
            raise NervousError(
                f"Several events have the key `{one_line(found[0].key, 60)}`. "
                f"Set `{argument}` to one of: {one_line(', '.join(choices), 600)}."
            )
    return found[0] if found else None


def find(pod: Pod, key: str, signal_type: SignalType | None, prefix: str = "") -> Event | None:
    """The event with this key. The signal type and the project may be left out where only one has the key."""
    return only(named(pod, key, signal_type), prefix)


def require(pod: Pod, key: str, signal_type: SignalType | None) -> Event:
    if event := find(pod, key, signal_type):
        return event
    shown = one_line(key, 60)
    if types := [event.signal_type for event in named(pod, key, None)]:
        raise NervousError(f"`{shown}` is not a {signal_type}. Set `signal_type` to one of: {', '.join(types)}.")
    if others := dict.fromkeys(event.project for event in select(pod, "AND key = ?", key)):
        raise NervousError(f"`{shown}` is in another project. Set `project` to one of: {one_line(', '.join(others))}.")
    keys = {event.key for event in in_view(pod, "ORDER BY position DESC LIMIT 500")}
    hint = f"{suggest(key, keys)} " if keys else ""
    raise NervousError(f"No event in this pod has the `key` `{shown}`. {hint}A new event is made with save_event.")


def refer(pod: Pod, key: str, signal_type: SignalType | None, prefix: str = "") -> Ref:
    """A name for an event that need not have been saved yet."""
    event = find(pod, key, signal_type, prefix)
    return event.ref if event else Ref(key, signal_type or "", pod.project or "")


def to_json(pod: Pod, event: Event) -> Json:
    return {
        "user_id": pod.user_id,
        **event.ref.to_json(),
        "value": event.value,
        "certainty": event.certainty,
        "gloss": event.gloss,
        "validation_type": str(event.validation_type),
        "meta": event.meta,
        "source_id": event.source_id,
        "source_type": event.source_type,
        "created_at": event.created_at,
        "updated_at": event.updated_at,
    } | ({"correction": event.correction} if event.correction else {})


def history(pod: Pod, event: Event, limit: int = -1) -> list[Json]:
    """Why the event is believed: its latest changes, oldest first."""
    rows = pod.run(
        "SELECT at, cause, value, certainty, direction, magnitude, source_id, note, previous_gloss FROM changes "
        f"WHERE pod = ? AND {OF_EVENT} ORDER BY id DESC LIMIT ?",
        *event.ref,
        limit,
    )
    return [row_json(row) for row in rows][::-1]


def last_affirmed(pod: Pod, among: Sequence[Event]) -> dict[int, int]:
    """For each event's position, a number that is higher the more recently it was saved or confirmed."""
    statement = f"""SELECT position, coalesce((
            SELECT max(id) FROM changes WHERE {_SAME_EVENT}
                AND cause != 'corrected' AND direction IS NOT 'decrease'), position)
        FROM events WHERE pod = ? AND position IN (SELECT value FROM json_each(?))"""
    return dict(pod.run(statement, compact_json([event.position for event in among])))


def note_corrections(pod: Pod, positions: Sequence[int]) -> None:
    """Set the events' `correction` from their history. A new gloss, or evidence the other way, ends a correction."""
    pod.run(
        f"""UPDATE events SET correction = (
            SELECT note FROM changes AS this
            WHERE {_SAME_EVENT} AND cause = 'corrected'
                AND note != '' AND note NOT IN (SELECT signal_type FROM observations WHERE pod = ?1 AND key = this.key)
                AND NOT EXISTS (
                    SELECT 1 FROM changes WHERE {_SAME_EVENT}
                        AND id >= this.id AND (previous_gloss IS NOT NULL OR direction != this.direction))
            ORDER BY id DESC LIMIT 1)
        WHERE pod = ?1 AND position IN (SELECT value FROM json_each(?2))""",
        compact_json(positions),
    )


def _event(row: sqlite3.Row) -> Event:
    position, key, kind, value, certainty, gloss, validation, meta, source, source_type, *rest = row
    created_at, updated_at, saved_value, direction, evidence_count, correction, project = rest
    return Event(
        position,
        key,
        _SIGNAL_TYPES[kind],
        value,
        certainty,
        gloss,
        _VALIDATION_TYPES[validation],
        {} if meta == "{}" else json.loads(meta),
        source,
        source_type,
        created_at,
        updated_at,
        saved_value,
        direction and Direction(direction),
        evidence_count,
        correction,
        project,
    )
