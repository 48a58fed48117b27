"""Files, addresses and projects attached to events."""

from collections.abc import Iterator

from pod_server.memory.index import entries
from pod_server.memory.model import Json, Ref, compact_json
from pod_server.memory.pod import Pod, row_json
from pod_server.storage.keys import digest

# The fields that say which resource this is, the most telling first.
_IDENTIFIERS = ("id", "resource_id", "url", "uri", "path", "file_path", "file_id", "project_id", "name")


def identity(resource: Json) -> str:
    named = next((str(resource[field]) for field in _IDENTIFIERS if resource.get(field)), "")
    usable = named.strip() and named.isprintable() and len(named) <= 256
    return named if usable else digest(named or compact_json(resource))[:16]


def attach(pod: Pod, event: Ref, resource_type: str, resource: Json) -> Json:
    """Attach a resource, in place of an earlier description of the same one."""
    attached = {
        **event.to_json(),
        "resource_id": identity(resource),
        "resource_type": resource_type,
        "resource": resource,
        "created_at": pod.now,
    }
    keep(pod, attached)
    return attached


def keep(pod: Pod, attached: Json) -> None:
    _remove(pod, attached)
    entries.add_rows(pod, "resources", [pod.insert("resources", attached)])


def select(
    pod: Pod,
    key: str | None = None,
    signal_type: str | None = None,
    project: str | None = None,
    resource_type: str | None = None,
) -> Iterator[Json]:
    wanted = {"key": key, "signal_type": signal_type or None, "project": project, "resource_type": resource_type}
    given = {column: value for column, value in wanted.items() if value is not None}
    clauses = "".join(f" AND {column} = ?" for column in given)
    return map(row_json, pod.run(f"SELECT * FROM resources WHERE pod = ?{clauses} ORDER BY id", *given.values()))


def is_called(attached: Json, name: str) -> bool:
    return name == attached["resource_id"] or any(attached["resource"].get(field) == name for field in _IDENTIFIERS)


def detach(pod: Pod, attachments: list[Json]) -> None:
    for attached in attachments:
        _remove(pod, attached)


def _remove(pod: Pod, attached: Json) -> None:
    removed = pod.run(
        "DELETE FROM resources WHERE pod = ? AND key = ? AND signal_type IS ? "
        "AND resource_id = ? AND resource_type = ? AND project = ? RETURNING id",
        *(attached[column] for column in ("key", "signal_type", "resource_id", "resource_type")),
        attached.get("project", ""),
    )
    entries.remove_rows(pod, "resources", [row[0] for row in removed])
