"""Changing events. Each change goes into the event's history and the search index in the same transaction."""

from dataclasses import dataclass, replace

from nervous.common.errors import NervousError
from pod_server import limits
from pod_server.memory import comparison, events, learning, links, observations, resources, sources, statements
from pod_server.memory.index import entries, similar
from pod_server.memory.model import (
    STARTING_CERTAINTY,
    Cause,
    Direction,
    Event,
    Json,
    Ref,
    SignalType,
    ValidationType,
    compact_json,
    project_in,
)
from pod_server.memory.pod import Pod

# Everywhere that a row can name an event before it is saved: the table, and its columns for the parts of a Ref.
MENTIONS = (
    ("links", "source_key", "source_signal_type", "source_project"),
    ("links", "target_key", "target_signal_type", "target_project"),
    ("resources", "key", "signal_type", "project"),
    ("observations", "key", "event_signal_type", "project"),
)
_COLUMNS = ("pod", *events.COLUMNS)
_INSERT = f"INSERT OR REPLACE INTO events ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"


@dataclass(frozen=True)
class EventDraft:
    """What a save says. Whatever it leaves out or empty keeps its stored value."""

    key: str
    signal_type: SignalType | None = None
    value: float | None = None
    certainty: float | None = None
    gloss: str | None = None
    validation_type: ValidationType | None = None
    meta: Json | None = None
    source_id: str | None = None
    source_type: str | None = None


@dataclass(frozen=True)
class Evidence:
    direction: Direction
    magnitude: float
    source_id: str | None = None
    note: str | None = None
    gloss: str | None = None  # The corrected statement.


@dataclass(frozen=True)
class Saved:
    event: Event
    before: Event | None
    replaced_statement: bool
    similar: list[similar.Match]


def save(pod: Pod, draft: EventDraft, *, compare: bool = False) -> Saved:
    """With `compare`, also find the events that a new statement may repeat, replace or contradict."""
    if (pod.project is None or pod.project_is_inherited) and (named := project_in(draft.meta or {})):
        pod = pod.within(named)
    before, namesake = _saved_before(pod, draft)
    old = before or _blank(pod, draft, namesake)
    value = old.value if draft.value is None else draft.value
    worded, replaced = _reworded(pod, old, draft.gloss)
    event = replace(
        worded,
        value=value,
        certainty=learning.certainty_after_save(worded, value, draft.certainty),
        validation_type=draft.validation_type or old.validation_type,
        meta=_meta_after(old, draft),
        source_id=draft.source_id or old.source_id,
        source_type=draft.source_type or sources.type_of(pod, draft.source_id) or old.source_type,
        updated_at=pod.now,
        saved_value=old.saved_value if draft.value is None else value,
        last_correction=worded.last_correction if learning.restates(old, value) else None,
    )
    matches = similar.to_new_event(pod, event) if compare and event.gloss != old.gloss else []
    _record(pod, event, Cause.SAVED if before else Cause.CREATED, before)
    write_row(pod, event)
    entries.add_events(pod, [event])
    if not before:
        _adopt(pod, event.ref)
    return Saved(event, before, replaced, matches)


def learn(pod: Pod, before: Event, evidence: Evidence) -> tuple[Event, Cause]:
    credibility = sources.require_credibility(pod, evidence.source_id) if evidence.source_id else 1.0
    observed = observations.mark_applied(pod, before.ref)
    update = learning.learn(before, evidence.direction, evidence.magnitude, credibility)
    if evidence.note or observed.has_words or before.correction:
        update = learning.when_disputed(before, update)
    event = replace(
        before,
        value=update.value,
        certainty=update.certainty,
        last_correction=update.last_correction,
        evidence_count=before.evidence_count + 1,
        updated_at=pod.now,
    )
    event, replaced = _reworded(pod, event, evidence.gloss)
    if replaced and not comparison.turns_against(before, event):
        event = replace(event, value=learning.value_when_replaced(before, update))
    _record(pod, event, update.cause, before, replace(evidence, note=evidence.note or observed.summary))
    write_row(pod, event)
    events.note_corrections(pod, [event.position])
    event = events.at(pod, [event.position])[event.position]
    entries.add_events(pod, [event])
    return event, update.cause


def delete(pod: Pod, event: Event) -> None:
    """Remove the event with its history, links, resources and observations."""
    entries.remove_event(pod, event)
    resources.detach(pod, list(resources.select(pod, *event.ref)))
    own = [(table, *Ref._fields) for table in ("changes", "asked", "events")]
    for table, *columns in (*MENTIONS, *own):
        pod.run(f"DELETE FROM {table} WHERE pod = ? AND ({', '.join(columns)}) = (?, ?, ?)", *event.ref)
    pod.run(f"UPDATE imports SET key = NULL WHERE pod = ? AND {events.OF_EVENT}", *event.ref)


def write_row(pod: Pod, event: Event) -> None:
    """Store the event without indexing it."""
    pod.run(_INSERT, *(compact_json(event.meta) if name == "meta" else getattr(event, name) for name in events.COLUMNS))


def _saved_before(pod: Pod, draft: EventDraft) -> tuple[Event | None, Event | None]:
    """The event that a save changes or, if it makes a new one, the event in view that has its key.

    One project's save never rewrites another's event or a global one. But agents save again what they have read, so a
    save that names no project and says nothing new goes to the event that it repeats.
    """
    found = events.named(pod, draft.key, draft.signal_type)
    if not found or found[0].project.lower() == (pod.project or "").lower():
        return events.only(found), None
    if pod.project is None or pod.project_is_inherited:
        repeated = [event for event in found if not draft.gloss or statements.is_same_text(event.gloss, draft.gloss)]
        is_edit = pod.project is None and (draft.signal_type is None or draft.value is None)
        if repeated or is_edit:
            return events.only(repeated or found), None
    if pod.project is None:
        pod.notes.append("This is saved as a global event. A project has its own of that key: name it to change that.")
        return None, None
    return None, events.only(found)


def _meta_after(old: Event, draft: EventDraft) -> Json:
    """It names the event's project too, for callers who read it there."""
    meta = (draft.meta or old.meta) | ({"project": old.project} if old.project else {})
    if old.project and len(compact_json(meta).encode()) > limits.OBJECT_BYTES:
        raise NervousError(f"With `project`, `meta` would pass the limit of {limits.OBJECT_BYTES:,} bytes.")
    return meta


def _reworded(pod: Pod, event: Event, gloss: str | None) -> tuple[Event, bool]:
    """The event with this gloss, and whether that is another statement, which keeps nothing that the old one earned."""
    if not gloss or gloss.isspace() or gloss == event.gloss:
        return event, False
    if not event.gloss:
        return replace(event, gloss=gloss), False
    reworded = replace(event, gloss=gloss, correction=None)
    similarity = pod.embedder.compare(gloss, [event.gloss])[0] if pod.embedder else None
    if comparison.restates(event, reworded, similarity):
        return reworded, False
    return replace(reworded, certainty=STARTING_CERTAINTY, last_correction=None, evidence_count=0), True


def _adopt(pod: Pod, ref: Ref) -> None:
    """Give a new event the rows that await its key, and that name no other type or project."""
    adopted = 0
    for table, key, signal_type, project in MENTIONS:
        statement = f"""UPDATE {table} SET {signal_type} = ?3, {project} = ?4
            WHERE pod = ?1 AND {key} = ?2 AND coalesce({signal_type}, ?3) = ?3 AND (?4 = '' OR {project} IN ('', ?4))
                AND NOT EXISTS (
                    SELECT 1 FROM events WHERE (pod, key, signal_type) = (?1, ?2, {table}.{signal_type})
                        AND project = {table}.{project} AND project != ?4)"""
        adopted += pod.run(statement, *ref).rowcount
    if adopted:
        # Other rows may have named it with its type. Together they can repeat each other, or close a circle.
        links.reconcile(pod, ref)
        for attached in list(resources.select(pod, *ref)):
            resources.keep(pod, attached)


def _blank(pod: Pod, draft: EventDraft, namesake: Event | None) -> Event:
    """A project's own version of a global event starts from that event's type, value and gloss."""
    if namesake:
        value = namesake.value if draft.value is None else draft.value
        draft = replace(draft, signal_type=namesake.signal_type, value=value)
    if draft.signal_type is None:
        raise NervousError(f"A new event needs a `signal_type`. Use one of: {', '.join(SignalType)}.")
    if draft.value is None:
        raise NervousError("A new event needs a `value`: a number from 0 to 1.")
    return Event(
        position=entries.next_position(pod),
        key=draft.key,
        signal_type=draft.signal_type,
        value=draft.value,
        certainty=STARTING_CERTAINTY,
        gloss=namesake.gloss if namesake and not draft.gloss else "",
        validation_type=ValidationType.LOGIC,
        meta={},
        source_id=None,
        source_type=None,
        created_at=pod.now,
        updated_at=pod.now,
        saved_value=draft.value,
        last_correction=None,
        evidence_count=0,
        project=pod.project or "",
    )


def _record(pod: Pod, event: Event, cause: Cause, before: Event | None, evidence: Evidence | None = None) -> None:
    pod.insert(
        "changes",
        {
            **event.ref.to_json(),
            "at": pod.now,
            "cause": cause,
            "value": event.value,
            "certainty": event.certainty,
            "direction": evidence and evidence.direction,
            "magnitude": evidence and evidence.magnitude,
            "source_id": evidence.source_id if evidence else event.source_id,
            "note": (evidence and evidence.note) or "",
            "previous_gloss": before.gloss if before and before.gloss not in ("", event.gloss) else None,
        },
    )
