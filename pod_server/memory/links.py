"""Relationships between events."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from nervous.common.errors import NervousError
from pod_server.memory import events
from pod_server.memory.model import Event, Json, Link, Ref, Relationship, compact_json
from pod_server.memory.pod import Pod

_FROM = "source_key = ? AND coalesce(source_signal_type, '') = ? AND source_project = ?"
_TO = "target_key = ? AND coalesce(target_signal_type, '') = ? AND target_project = ?"
_SYMMETRIC = (Relationship.RELATED_TO, Relationship.CONTRADICTS)


def select(pod: Pod, clauses: str = "", *parameters: object) -> Iterator[Link]:
    rows = pod.run(
        "SELECT source_key, coalesce(source_signal_type, ''), source_project, "
        "target_key, coalesce(target_signal_type, ''), target_project, relationship, note, created_at "
        f"FROM links WHERE pod = ? {clauses} ORDER BY +id",
        *parameters,
    )
    for *ends, relationship, note, created_at in rows:
        yield Link(Ref(*ends[:3]), Relationship(relationship), Ref(*ends[3:]), note, created_at)


def touching(pod: Pod, ref: Ref) -> list[Link]:
    return [*select(pod, f"AND {_FROM}", *ref), *select(pod, f"AND {_TO}", *ref)]


def add(pod: Pod, link: Link) -> tuple[Link, list[Link]]:
    """Store a link once. Returns it, and the older SUPERSEDES links that it reverses, which are removed."""
    if link.source == link.target:
        raise NervousError("An event cannot be linked to itself: `source_key` and `target_key` must name two events.")
    if same := remove(pod, link):
        link = replace(link, note=link.note or same[0].note, created_at=same[0].created_at)
    reversed_links = []
    if link.relationship is Relationship.SUPERSEDES:
        # A rollback: the latest word wins, since a circle of replacements would leave nothing current.
        for older in _replacing(pod, link.source):
            if link.target in lineage(pod, older.source):
                reversed_links += remove(pod, older)
    pod.insert("links", link.to_json() | {"note": link.note, "created_at": link.created_at})
    return link, reversed_links


def remove(pod: Pod, link: Link) -> list[Link]:
    ends = [(link.source, link.target)] + [(link.target, link.source)] * (link.relationship in _SYMMETRIC)
    removed: list[Link] = []
    for source, target in ends:
        clauses, parameters = f"AND {_FROM} AND {_TO} AND relationship = ?", (*source, *target, link.relationship)
        removed += select(pod, clauses, *parameters)
        pod.run(f"DELETE FROM links WHERE pod = ? {clauses}", *parameters)
    return removed


def reconcile(pod: Pod, ref: Ref) -> None:
    """Add an event's links again, in their order, so that the rules of `add` hold among them."""
    own = list(select(pod, f"AND ({_FROM} OR {_TO})", *ref, *ref))
    for link in own:
        remove(pod, link)
    for link in own:
        if link.source != link.target:
            add(pod, link)


def lineage(pod: Pod, ref: Ref) -> list[Ref]:
    """Everything that replaces an event, however indirectly, and then the event. Each comes after its successors."""
    ordered: list[Ref] = []
    seen = {ref}
    path = [(ref, _replacing(pod, ref))]
    while path:
        current, waiting = path[-1]
        if not waiting:
            ordered.append(current)
            path.pop()
        elif (successor := waiting.pop().source) not in seen:
            seen.add(successor)
            path.append((successor, _replacing(pod, successor)))
    return ordered


def successors(pod: Pod, among: Iterable[Event]) -> dict[Ref, list[Ref]]:
    """For those of the events that are superseded, what directly replaces them."""
    keys = compact_json([event.key for event in among])
    found: dict[Ref, list[Ref]] = {}
    for link in select(pod, "AND target_key IN (SELECT value FROM json_each(?)) AND relationship = 'SUPERSEDES'", keys):
        found.setdefault(link.target, []).append(link.source)
    return found


def marks(pod: Pod, replacements: Iterable[Ref]) -> Json:
    """The fields that mark a superseded event. A successor counts from when it is saved."""
    saved = [ref.to_json() for ref in replacements if events.get(pod, ref)]
    return {"superseded": True, "superseded_by": saved} if saved else {}


def marked_json(pod: Pod, event: Event) -> Json:
    return events.to_json(pod, event) | marks(pod, (link.source for link in _replacing(pod, event.ref)))


def _replacing(pod: Pod, ref: Ref) -> list[Link]:
    return list(select(pod, f"AND {_TO} AND relationship = 'SUPERSEDES'", *ref))
