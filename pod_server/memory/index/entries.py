"""Index events, contexts and resources. Each is an entry, with a position, terms and perhaps a vector."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from nervous.common.search import terms, words
from nervous.common.search.bitsets import without
from pod_server import limits
from pod_server.memory import events, statements
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import ContextKind, EntryKind, Event, Json, compact_json, project_named
from pod_server.memory.pod import Pod, row_json

OF_KIND = "%"
OF_PROJECT = "#"
SAME_TEXT = "&"
OF_ATTRIBUTE = "^"
RULE, VITAL = "*rule", "*vital"
IN_A_PROJECT = "*project"

_PROJECT_FIELDS = ("project", "project_id", "repo", "repo_name", "repository")
# How many are indexed in one step. A context may be far longer than an event.
_EVENTS_A_STEP, _ROWS_A_STEP = 256, 32
_AMONG = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Entry:
    position: int
    kind: EntryKind
    row_id: int | None  # In `contexts` or `resources`. An event is found by its position.
    at: str
    terms: set[str]
    text: str  # What the model reads.


def next_position(pod: Pod) -> int:
    return int(pod.run("SELECT coalesce(max(position) + 1, 0) FROM entries WHERE pod = ?").fetchone()[0])


def add_events(pod: Pod, added: Iterable[Event]) -> None:
    _put(pod, [_of_event(pod, event) for event in added])


def add_rows(pod: Pod, table: str, row_ids: Sequence[int]) -> None:
    """Index rows of `contexts` or `resources`."""
    rows = pod.run(f"SELECT * FROM {table} WHERE +pod = ? AND id {_AMONG} ORDER BY id", compact_json(row_ids))
    _put(pod, [_of_row(position, row) for position, row in enumerate(rows, next_position(pod))])


def remove_event(pod: Pod, event: Event) -> None:
    _remove(pod, "position = ?", event.position)


def remove_rows(pod: Pod, table: str, row_ids: Sequence[int]) -> None:
    for kind in (EntryKind.RESOURCE,) if table == "resources" else (EntryKind.JOURNAL, EntryKind.CONTEXT):
        for row_id in row_ids:
            _remove(pod, "kind = ? AND row_id = ?", kind, row_id)


def row_at(pod: Pod, position: int) -> tuple[EntryKind, sqlite3.Row]:
    """The context or resource at a position."""
    kind, row_id = pod.run("SELECT kind, row_id FROM entries WHERE pod = ? AND position = ?", position).fetchone()
    table = "resources" if kind == EntryKind.RESOURCE else "contexts"
    return EntryKind(kind), pod.run(f"SELECT * FROM {table} WHERE pod = ? AND id = ?", row_id).fetchone()


def indexing_steps(pod: Pod) -> list[Callable[[Pod], None]]:
    """Small steps that index a whole pod, whose rows are all in place."""

    def index_events(positions: list[int], pod: Pod) -> None:
        events.note_corrections(pod, positions)
        add_events(pod, events.at(pod, positions).values())

    def batches(statement: str, size: int) -> Iterator[list[int]]:
        found = [row[0] for row in pod.run(statement)]
        return (found[start : start + size] for start in range(0, len(found), size))

    # Of a service, only the latest status is searched.
    current = "kind != 'service' OR id IN (SELECT max(id) FROM contexts WHERE pod = ?1 GROUP BY kind, name)"
    steps: list[Callable[[Pod], None]] = [
        partial(index_events, batch)
        for batch in batches("SELECT position FROM events WHERE pod = ? ORDER BY position", _EVENTS_A_STEP)
    ]
    for table, wanted in (("contexts", current), ("resources", "true")):
        for batch in batches(f"SELECT id FROM {table} WHERE pod = ?1 AND ({wanted}) ORDER BY id", _ROWS_A_STEP):
            steps.append(partial(add_rows, table=table, row_ids=batch))
    return steps


def without_vector(pod: Pod, limit: int) -> dict[int, str]:
    """The texts of entries that were written while no model was loaded, by id."""
    statement = (
        "SELECT id, position, kind FROM entries INDEXED BY entries_without_vector WHERE pod = ? AND vector IS NULL"
    )
    rows = pod.run(f"{statement} LIMIT ?", limit).fetchall()
    found = events.at(pod, [position for _, position, _ in rows]) if rows else {}
    return {
        entry_id: text_of(found[position])
        if kind == EntryKind.EVENT
        else _of_row(position, row_at(pod, position)[1]).text
        for entry_id, position, kind in rows
    }


def count_without_vector(pod: Pod, limit: int) -> int:
    waiting = "SELECT 1 FROM entries INDEXED BY entries_without_vector WHERE pod = ? AND vector IS NULL LIMIT ?"
    return int(pod.run(f"SELECT count(*) FROM ({waiting})", limit).fetchone()[0])


def set_vectors(pod: Pod, vectors: Mapping[int, bytes]) -> None:
    columns = "pod, position, kind, row_id, at, terms"
    pod.sql.executemany(
        f"INSERT OR REPLACE INTO entries ({columns}, vector) SELECT {columns}, ?2 FROM entries WHERE id = ?1",
        vectors.items(),
    )


def drop_vectors(sql: sqlite3.Connection) -> None:
    sql.execute("UPDATE entries SET vector = NULL WHERE vector IS NOT NULL")


def text_of(event: Event) -> str:
    named = " ".join(word for word in words.split(event.key) if word.isalpha() and len(word) > 1)
    return ": ".join(filter(None, (named, event.correction, event.gloss)))


def project_term(name: str) -> str:
    return OF_PROJECT + terms.whole_key(name)


def in_view(pod: Pod, among: int) -> int:
    """Those of the entries that name the call's project, or no project."""
    if pod.project is None:
        return among
    own = project_term(pod.project)
    sets = Postings(pod).read([IN_A_PROJECT, own])
    return without(among, without(sets.get(IN_A_PROJECT, 0), sets.get(own, 0)))


def same_text_term(event: Event) -> str | None:
    """A term that the copies of one statement share."""
    fingerprint = statements.of(event).fingerprint
    return fingerprint and f"{SAME_TEXT}{fingerprint}{''.join(sorted(_projects_of(event)))}"


def same_text_terms(pod: Pod, positions: Sequence[int]) -> dict[int, str]:
    """The same for stored events, by position, without reading their glosses again."""
    rows = pod.run(f"SELECT position, terms FROM entries WHERE pod = ? AND position {_AMONG}", compact_json(positions))
    found = ((position, f" {stored}".partition(f" {SAME_TEXT}")[2].partition(" ")[0]) for position, stored in rows)
    return {position: SAME_TEXT + term for position, term in found if term}


def _of_event(pod: Pod, event: Event) -> Entry:
    said = f"{event.gloss} {event.correction}" if event.correction else event.gloss
    found = terms.of_text(event.key, said, " ".join(_strings(event.meta)))
    found.update(terms.of_certainty(event.certainty), _projects_of(event), [terms.OF_TYPE + event.signal_type])
    if terms.speaker_of(event.gloss):
        recent = pod.run(
            "SELECT substr(gloss, 1, 300) FROM events WHERE pod = ? AND position < ? ORDER BY position DESC LIMIT ?",
            event.position,
            terms.RECENT_TURNS,
        )
        found.update(terms.of_turn(event.gloss, [row[0] for row in recent]))
    if terms.TURN not in found:
        found.update([RULE] * statements.is_rule(event), [VITAL] * statements.is_vital(event))
        if attribute := statements.of(event).attribute:
            found.add(OF_ATTRIBUTE + attribute)
    found.update(filter(None, [same_text_term(event)]))
    return Entry(event.position, EntryKind.EVENT, None, event.updated_at, found, text_of(event))


def _of_row(position: int, row: sqlite3.Row) -> Entry:
    fields = row_json(row)
    if "resource" in fields:
        kind, at, data = EntryKind.RESOURCE, fields["created_at"], fields["resource"]
        name, about = f"{fields['resource_type']} {fields['resource_id']}", fields["key"]
        project = fields["resource_id"] if fields["resource_type"] in _PROJECT_FIELDS else None
    else:
        kind = EntryKind.JOURNAL if fields["kind"] == ContextKind.AGENT else EntryKind.CONTEXT
        at, data = fields["updated_at"], fields["data"]
        name, about = f"{fields['name']} {fields['context_type'] or ''}", fields["kind"]
        project = fields["name"] if fields["kind"] == ContextKind.REPO else None
    text = " ".join(_strings(data, with_names=True))[: limits.TEXT_CHARS]
    found = (
        terms.of_text(name, text, about) | _projects(data) | _projects({"project": [project, fields.get("project")]})
    )
    return Entry(position, kind, row["id"], at, found, f"{name}: {text}")


def _projects(fields: Json) -> set[str]:
    named = {
        project_term(name) for field in _PROJECT_FIELDS for name in _strings(fields.get(field)) if project_named(name)
    }
    return named and {IN_A_PROJECT, *named}


def _projects_of(event: Event) -> set[str]:
    return _projects(event.meta) | _projects({"project": event.project})


def _strings(value: object, *, with_names: bool = False) -> Iterator[str]:
    """The strings in a JSON value and, on request, its fields' names and its numbers."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from [name] * with_names
            yield from _strings(inner, with_names=with_names)
    elif isinstance(value, list):
        for inner in value:
            yield from _strings(inner, with_names=with_names)
    elif with_names and value is not None:
        yield json.dumps(value)


def _put(pod: Pod, added: Sequence[Entry]) -> None:
    changed = {entry.position: entry.terms | {OF_KIND + entry.kind} for entry in added}
    rows = [
        (pod.id, entry.position, entry.kind, entry.row_id, entry.at, " ".join(changed[entry.position]), vector)
        for entry in added
        for vector in [pod.embedder and pod.embedder.embed(entry.text)]
    ]
    before = pod.run(
        f"SELECT position, terms FROM entries WHERE pod = ? AND position {_AMONG}", compact_json([*changed])
    )
    for position, old_terms in before:
        changed[position] ^= set(old_terms.split(" "))
    Postings(pod).toggle(changed)
    pod.sql.executemany("INSERT OR REPLACE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", rows)


def _remove(pod: Pod, condition: str, *parameters: object) -> None:
    rows = pod.run(f"DELETE FROM entries WHERE pod = ? AND {condition} RETURNING position, terms", *parameters)
    Postings(pod).toggle({position: old_terms.split(" ") for position, old_terms in rows})
