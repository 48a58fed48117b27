"""A whole pod as one JSON document, and back again."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from nervous.common.errors import NervousError
from pod_server.arguments import Arg, Parameter, check_all
from pod_server.memory import changes, events
from pod_server.memory.model import (
    Cause,
    ContextKind,
    Direction,
    Event,
    Json,
    Ref,
    Relationship,
    SignalType,
    ValidationType,
    project_in,
)
from pod_server.memory.pod import Pod, row_json

FORMAT = "nervous-pod"
FORMAT_VERSION = 2

_NAME, _PROSE, _SHARE, _COUNT = Arg(), Arg(prose=True), Arg(maximum=1), Arg(maximum=2**62)
_TIMES = ("created_at", "updated_at", "at", "last_session_at")


def _fields(kind: type, arg: Arg, names: str) -> list[Parameter]:
    """A name that ends in `?` may be null."""
    return [
        Parameter(name[:-1], kind, arg, None) if name.endswith("?") else Parameter(name, kind, arg)
        for name in names.split()
    ]


_PROFILE = [
    *_fields(str, _NAME, "user_id name pod_type created_at last_session_at?"),
    *_fields(int, _COUNT, "sessions interactions"),
]
_TABLES = {
    "events": [
        *_fields(str, _NAME, "user_id? key project? source_id? source_type? created_at updated_at"),
        *_fields(SignalType, _NAME, "signal_type"),
        *_fields(ValidationType, _NAME, "validation_type"),
        *_fields(Direction, _NAME, "last_correction?"),
        *_fields(float, _SHARE, "value certainty saved_value"),
        *_fields(int, _COUNT, "evidence_count"),
        *_fields(str, _PROSE, "gloss"),
        *_fields(dict, _NAME, "meta"),
    ],
    "changes": [
        *_fields(str, _NAME, "key project? at source_id?"),
        *_fields(SignalType, _NAME, "signal_type"),
        *_fields(Cause, _NAME, "cause"),
        *_fields(Direction, _NAME, "direction?"),
        *_fields(float, _SHARE, "value certainty magnitude?"),
        *_fields(str, _PROSE, "note previous_gloss?"),
    ],
    "observations": [
        *_fields(str, _NAME, "key? project? session_id? signal_type at"),
        *_fields(SignalType, _NAME, "event_signal_type?"),
        *_fields(dict, _NAME, "signal_data"),
        *_fields(bool, _NAME, "applied"),
    ],
    "links": [
        *_fields(str, _NAME, "source_key source_project? target_key target_project? created_at"),
        *_fields(SignalType, _NAME, "source_signal_type? target_signal_type?"),
        *_fields(Relationship, _NAME, "relationship"),
        *_fields(str, _PROSE, "note"),
    ],
    "resources": [
        *_fields(str, _NAME, "key project? resource_id resource_type created_at"),
        *_fields(SignalType, _NAME, "signal_type?"),
        *_fields(dict, _NAME, "resource"),
    ],
    "contexts": [
        *_fields(str, _NAME, "name context_type? created_at updated_at"),
        *_fields(ContextKind, _NAME, "kind"),
        *_fields(dict, _NAME, "data"),
    ],
    "sources": [
        *_fields(str, _NAME, "source_id name source_type? created_at"),
        *_fields(float, _SHARE, "credibility"),
        *_fields(str, _PROSE, "url?"),
        *_fields(dict, _NAME, "meta"),
    ],
    "imports": [
        *_fields(str, _NAME, "note_digest gloss_digest key? project?"),
        *_fields(SignalType, _NAME, "signal_type"),
        *_fields(str, _PROSE, "file"),
    ],
}
_UNIQUE = {"events": ("key", "signal_type", "project"), "sources": ("source_id",)}


def export(pod: Pod) -> Json:
    """The same pod always gives the same document."""
    document: Json = {"format": FORMAT, "format_version": FORMAT_VERSION, "user_id": pod.user_id, "pod": pod.profile()}
    document["events"] = [
        events.to_json(pod, replace(event, correction=None))  # An import finds the correction in the history.
        | {name: getattr(event, name) for name in ("saved_value", "last_correction", "evidence_count")}
        for event in events.select(pod, "ORDER BY position")
    ]
    for table in list(_TABLES)[1:]:
        document[table] = [row_json(row) for row in pod.run(f"SELECT * FROM {table} WHERE pod = ? ORDER BY id")]
    return document


def check(document: Any) -> Json:
    """An export with every field checked, as strictly as if a tool had been given it."""
    match document:  # The whole reply of export_pod, as curl or the Inspector saves it.
        case {"result": {"structuredContent": inner}} | {"structuredContent": inner}:
            document = inner
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise NervousError("This is not an export of a pod. Make one with `nervous pod export USER_ID`.")
    version = Parameter("format_version", int, Arg(minimum=1)).check(document.get("format_version"))
    if version > FORMAT_VERSION:
        raise NervousError(f"The export has format version {version}, newer than this release reads. Upgrade nervous.")
    if document.get("pod") is None:
        raise NervousError("This is an export of a pod that did not exist, so there is nothing to import.")
    checked: Json = {"pod": _check_row("pod", _PROFILE, document["pod"])}
    for table, fields in _TABLES.items():
        if not isinstance(rows := document.get(table, [] if version == 1 and table == "imports" else None), list):
            raise NervousError(f"`{table}` must be a list.")
        checked[table] = [_check_row(f"{table}[{number}]", fields, row) for number, row in enumerate(rows)]
    if version == 1:
        _take_projects_from_meta(checked)
    for table, columns in _UNIQUE.items():
        first: dict[tuple[object, ...], int] = {}
        for number, row in enumerate(checked[table]):
            # SQLite's NOCASE, by which projects are compared, folds only ASCII.
            identity = tuple(row.get(each, "").encode().lower() if each == "project" else row[each] for each in columns)
            if (earlier := first.setdefault(identity, number)) != number:
                raise NervousError(f"{table}[{number}] has the same {', '.join(columns)} as {table}[{earlier}].")
    return checked


def restoring_steps(checked: Json) -> Iterator[Callable[[Pod], object]]:
    """Small steps that fill a new pod from a checked export. They leave it to be indexed."""
    yield partial(_restore_profile, checked["pod"])
    for position, row in enumerate(checked["events"]):
        event = Event(position, **{name: value for name, value in row.items() if name != "user_id"})
        yield partial(changes.write_row, event=event)
    for table in list(_TABLES)[1:]:
        yield from (partial(Pod.insert, table=table, row=row) for row in checked[table])


def _take_projects_from_meta(checked: Json) -> None:
    """In format 1 a key and a signal type name one event, and its project is in its `meta`."""
    projects = {(row["key"], row["signal_type"]): project_in(row["meta"]) for row in checked["events"]}
    for table, key, signal_type, project in (*changes.MENTIONS, ("events", *Ref._fields), ("changes", *Ref._fields)):
        for row in checked[table]:
            row[project] = projects.get((row[key], row[signal_type]), "")


def _restore_profile(exported: Json, pod: Pod) -> None:
    profile = {name: value for name, value in exported.items() if name != "user_id"}
    assignments = ", ".join(f"{name} = ?{number}" for number, name in enumerate(profile, 2))
    pod.run(f"UPDATE pods SET {assignments} WHERE id = ?1", *profile.values())


def _check_row(where: str, fields: list[Parameter], row: object) -> Json:
    if not isinstance(row, dict):
        raise NervousError(f"{where} must be a JSON object.")
    try:
        given = check_all("It", fields, row)
        checked = {name: value for name, value in given.items() if value or not name.endswith("project")}
        return checked | {name: _check_time(name, checked[name]) for name in _TIMES if checked.get(name)}
    except NervousError as error:
        raise NervousError(f"{where}: {error}") from None


def _check_time(name: str, text: str) -> str:
    """The time as the database writes it, since times are compared as text."""
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (ValueError, OverflowError):
        pass
    raise NervousError(f"`{name}` must be a time with its zone, like 2026-03-01T03:12:00Z.")
