"""What the pod remembers: a list of all pods' events, and a page for each pod and event. Built only with --pod."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from nervous.common.text import one_line
from nervous.site.pages.page import Page, html, listing, sheets
from nervous.site.sources.home import POD, Sources
from nervous.site.sources.pod import MOST_EVENTS, MOST_ROWS, Event, Pod
from nervous.site.views import addresses, graph
from nervous.site.views.graph import Name


class Row(NamedTuple):
    pod: str
    events_in_pod: int
    address: str
    key: str
    signal_type: str
    value: float
    certainty: float
    gloss: str
    updated_at: str
    superseded_by: list[str]
    corrected: bool


def pages(sources: Sources) -> Iterator[Page]:
    if not sources.options.pod:
        return
    rows = [_row(pod, event) for pod in sources.pods for event in pod.events]
    yield from listing("pod.html", sheets("pod.html", rows), why=sources.damage.get(POD), most=MOST_EVENTS)
    for pod in sources.pods:
        places = {event.name: addresses.pod_event(pod.user_id, *event.name) for event in pod.events}
        replaced = {event.name for event in pod.events if event.fields.get("superseded_by")}
        whole = graph.of_links(link for event in pod.events for link in event.links)
        nodes = _nodes([name for name, _ in whole.nodes] if whole else [], places, replaced)
        context = {"user_id": pod.user_id, "total": pod.total, "graph": whole, "nodes": nodes}
        yield html(addresses.pod(pod.user_id), "pod_graph.html", context.copy, context)
        for event in pod.events:
            linked = [event.name, *(name for link in event.links for name in (link.source, link.target))]
            cited = f"{event.fields} {event.history} {event.resources}"
            own = {
                "user_id": pod.user_id,
                "event": event,
                "most_rows": MOST_ROWS,
                "nodes": _nodes(linked, places, replaced),
                "incidents": sources.incidents_named_in(cited),
            }
            yield html(places[event.name], "pod_event.html", partial(_with_graph, event, own), own)


def _nodes(names: list[Name], places: dict[Name, str], replaced: set[Name]) -> dict[Name, tuple[str, bool]]:
    """Each event's address, which is empty if it has no page, and whether it is superseded."""
    return {name: (places.get(name, ""), name in replaced) for name in names}


def _with_graph(event: Event, context: dict[str, Any]) -> dict[str, Any]:
    return {**context, "graph": graph.of_links(event.links)}


def _row(pod: Pod, event: Event) -> Row:
    fields = event.fields
    return Row(
        pod.user_id,
        pod.total,
        addresses.pod_event(pod.user_id, *event.name),
        *event.name,
        fields["value"],
        fields["certainty"],
        one_line(fields["gloss"], 2000),
        fields["updated_at"],
        [each["key"] for each in fields.get("superseded_by", ())[:10]],
        bool(fields.get("correction")),
    )
