"""What the pod's pages show, read as `nervous pod show` reads it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.redact import scrub
from nervous.common.text import one_line
from nervous.site.views.graph import Link, Name
from pod_server.memory import events, graph, links, model, observations, resources
from pod_server.memory import pod as pods
from pod_server.storage.database import Database

MOST_EVENTS = 2000  # of each pod
MOST_ROWS = 500  # of an event's history, and of its observations
Json = dict[str, Any]


class Other(NamedTuple):
    """The event at the far end of a link."""

    link: Link
    name: Name
    gloss: str | None  # None if it is linked, but not saved
    replaced: bool


class Event(NamedTuple):
    name: Name
    fields: Json  # as in `pod show --json`, with `superseded_by` where another event replaces it
    history: list[Json]
    observations: list[Json]
    resources: list[Json]
    others: list[Other]

    @property
    def held_false(self) -> bool:
        return self.name.signal_type == "claim" and self.fields["value"] < 0.5

    @property
    def contradicted_by(self) -> list[Other]:
        return [each for each in self.others if each.link.relationship == "CONTRADICTS" and each.gloss is not None]

    @property
    def replaced_by(self) -> list[Name]:
        successors = self.fields.get("superseded_by", ())
        return [Name(each["key"], each["signal_type"], each.get("project", "")) for each in successors]


class Pod(NamedTuple):
    user_id: str
    total: int
    events: list[Event]  # the latest first


def read(home: Home) -> Iterator[Pod]:
    if not home.pod_database.exists():
        return
    with closing(Database(home.pod_database, patience_s=10)) as database, database.transaction() as sql:
        for listed in pods.list_pods(sql):
            pod = pods.Pod.open(sql, listed["user_id"])
            latest = events.select(pod, "ORDER BY updated_at DESC, position DESC LIMIT ?", MOST_EVENTS)
            yield Pod(listed["user_id"], listed["events"], [_event(pod, event) for event in latest])


def _event(pod: pods.Pod, event: model.Event) -> Event:
    return Event(
        _name(event.ref),
        scrub(links.marked_json(pod, event)),
        scrub(events.history(pod, event, MOST_ROWS)),
        scrub(observations.of_event(pod, event.ref, MOST_ROWS)),
        scrub(list(resources.select(pod, *event.ref))),
        [_other(pod, link, event.ref) for link in links.touching(pod, event.ref)],
    )


def _other(pod: pods.Pod, link: model.Link, own: model.Ref) -> Other:
    ref = graph.other_end(link, own)
    saved = events.get(pod, ref)
    return Other(
        Link(_name(link.source), str(link.relationship), _name(link.target), scrub(link.note)),
        _name(ref),
        one_line(scrub(saved.gloss), 500) if saved else None,
        bool(saved and links.marked_json(pod, saved).get("superseded_by")),
    )


def _name(ref: model.Ref) -> Name:
    return Name(*map(str, ref))
