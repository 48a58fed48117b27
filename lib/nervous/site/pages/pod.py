"""What the pod remembers: a list of all pods' events, and a page for each pod and event. Built only with --pod."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from nervous.common.text import listed, one_line
from nervous.site.pages.page import Page, html, listing, sheets
from nervous.site.sources.home import POD, Sources
from nervous.site.sources.pod import MOST_EVENTS, MOST_ROWS, Event, Other, Pod
from nervous.site.views import addresses, graph
from nervous.site.views.graph import Name

_MOST_NAMES = 5
# The heading under which an event's page lists a link, by its relationship: as its source, and as its target.
_HEADINGS = {
    "CONTRADICTS": ("Contradicted by", "Contradicted by"),
    "SUPERSEDES": ("Replaces", "Replaced by"),
    "BUILDS_ON": ("Rests on", "Supports"),
    "EVOLVES_FROM": ("Rests on", "Supports"),
    "ENABLES": ("Supports", "Rests on"),
    "PART_OF": ("Part of", "Rests on"),
    "RELATED_TO": ("Related to", "Related to"),
}
_ORDER = ("Replaced by", "Contradicted by", "Rests on", "Supports", "Part of", "Replaces", "Related to")


class Row(NamedTuple):
    pod: str
    address: str
    name: Name
    value: float
    certainty: float
    gloss: str
    updated_at: str
    marks: list[str]
    replaced: bool


class Node(NamedTuple):
    """A linked event."""

    address: str  # empty if it has no page
    note: str  # superseded, not saved, or empty


def pages(sources: Sources) -> Iterator[Page]:
    if not sources.options.pod:
        return
    parts = sheets("pod.html", [_row(pod, event) for pod in sources.pods for event in pod.events])
    begins = {row.pod: sheet.path for sheet in reversed(parts) for row in sheet.items}
    pods = {pod.user_id: (pod.total, begins.get(pod.user_id)) for pod in sources.pods}
    yield from listing("pod.html", parts, why=sources.damage.get(POD), most=MOST_EVENTS, pods=pods)
    for pod in sources.pods:
        yield from _pages_of(sources, pod)


def marks_of(event: Event) -> list[str]:
    """Each reason not to take an event at its word."""
    marks = {
        f"superseded by {_names(event.replaced_by)}": event.replaced_by,
        f"contradicted by {_names([each.name for each in event.contradicted_by])}": event.contradicted_by,
        "held to be false": event.held_false,
        "corrected since": event.fields.get("correction"),
    }
    return [mark for mark, holds in marks.items() if holds]


def _pages_of(sources: Sources, pod: Pod) -> Iterator[Page]:
    places = {event.name: addresses.pod_event(pod.user_id, *event.name) for event in pod.events}
    others = [other for event in pod.events for other in event.others]
    nodes = {each.name: Node(places.get(each.name, ""), _note(each)) for each in others}
    nodes |= {each.name: Node(places[each.name], "superseded" * bool(each.replaced_by)) for each in pod.events}
    whole = graph.of_links(other.link for other in others)
    drawn = {name: nodes[name] for name, _ in whole.nodes} if whole else {}
    context = {"user_id": pod.user_id, "total": pod.total, "most": MOST_EVENTS, "graph": whole, "nodes": drawn}
    yield html(addresses.pod(pod.user_id), "pod_graph.html", context.copy, context)
    for event in pod.events:
        own = {
            "user_id": pod.user_id,
            "event": event,
            "most_rows": MOST_ROWS,
            "most": MOST_EVENTS,
            "nodes": {name: nodes[name] for name in (event.name, *(each.name for each in event.others))},
            "incidents": sources.incidents_named_in(f"{event.fields} {event.history} {event.resources}"),
        }
        yield html(places[event.name], "pod_event.html", partial(_with_links, event, own), own)


def _note(other: Other) -> str:
    return "not saved" if other.gloss is None else "superseded" * other.replaced


def _with_links(event: Event, context: dict[str, Any]) -> dict[str, Any]:
    groups: dict[str, list[Other]] = {heading: [] for heading in _ORDER}
    for other in event.others:
        groups[_HEADINGS[other.link.relationship][other.link.target == event.name]].append(other)
    return {**context, "groups": groups, "graph": graph.of_links(other.link for other in event.others)}


def _names(names: Sequence[Name]) -> str:
    return listed([one_line(str(name), 100) for name in names], _MOST_NAMES)


def _row(pod: Pod, event: Event) -> Row:
    fields = event.fields
    return Row(
        pod.user_id,
        addresses.pod_event(pod.user_id, *event.name),
        event.name,
        fields["value"],
        fields["certainty"],
        one_line(fields["gloss"], 2000),
        fields["updated_at"],
        marks_of(event),
        bool(event.replaced_by),
    )
