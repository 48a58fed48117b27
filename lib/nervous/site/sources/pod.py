"""What the pod's pages show, read as `nervous pod show` reads it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.site.views.graph import Link, Name

MOST_EVENTS = 2000  # of each pod
MOST_ROWS = 500  # of an event's history, and of its observations
Json = dict[str, Any]


class Event(NamedTuple):
    name: Name
    fields: Json  # as in `pod show --json`, with `superseded_by` where another event replaces it
    history: list[Json]
    observations: list[Json]
    resources: list[Json]
    links: list[Link]


class Pod(NamedTuple):
    user_id: str
    total: int
    events: list[Event]  # the latest first


def read(home: Home) -> Iterator[Pod]:
    from pod_server.memory import events, links, observations, resources
    from pod_server.memory import pod as pods
    from pod_server.storage.database import Database

    if not home.pod_database.exists():
        return
    with closing(Database(home.pod_database, patience_s=10)) as database, database.transaction() as sql:
        for listed in pods.list_pods(sql):
            pod = pods.Pod.open(sql, listed["user_id"])
            found = [
                Event(
                    _name(event.ref),
                    links.marked_json(pod, event),
                    events.history(pod, event, MOST_ROWS),
                    observations.of_event(pod, event.ref, MOST_ROWS),
                    list(resources.select(pod, *event.ref))[:MOST_ROWS],
                    [
                        Link(_name(link.source), str(link.relationship), _name(link.target), link.note)
                        for link in links.touching(pod, event.ref)
                    ],
                )
                for event in events.select(pod, "ORDER BY updated_at DESC, position DESC LIMIT ?", MOST_EVENTS)
            ]
            yield Pod(listed["user_id"], listed["events"], found)


def _name(ref: tuple[str, str]) -> Name:
    return ref[0], str(ref[1])
