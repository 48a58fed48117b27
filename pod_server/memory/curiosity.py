"""What the pod most needs to find out, and how an agent might ask."""

import heapq
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice

from pod_server.memory import events, links, observations, overlap, sources
from pod_server.memory.index import entries
from pod_server.memory.model import (
    SETTLED_CERTAINTY,
    Event,
    Json,
    Ref,
    Relationship,
    SignalType,
    ValidationType,
    shorten,
)
from pod_server.memory.pod import Pod

# A status goes out of date in a week; a skill lasts; what happened stays true.
STALE_AFTER_DAYS = {
    SignalType.STATE: 7,
    SignalType.METRIC: 7,
    SignalType.CLAIM: 30,
    SignalType.PATTERN: 30,
    SignalType.PREFERENCE: 60,
    SignalType.ENTITY: 60,
    SignalType.COMPETENCE: 90,
    SignalType.EVENT: 365,
}
_WEAK_CREDIBILITY = 0.5
_REST_DAYS = 7
_COMPARED_EVENTS = 300

_PROBES = {
    SignalType.COMPETENCE: "What is the hardest thing you have done with {topic} lately?",
    SignalType.PREFERENCE: "On {topic}: does the way I am working suit you, or would you like more or less of it?",
    SignalType.CLAIM: "What have you seen that supports or goes against {topic}?",
    SignalType.ENTITY: "What part does {topic} play in your work now?",
    SignalType.EVENT: "What came of {topic}, and does it still affect anything?",
    SignalType.METRIC: "What is the latest reading of {topic}, and what range is normal?",
    SignalType.PATTERN: "Does {topic} hold in general, or only in some situations?",
    SignalType.STATE: "Where does {topic} stand today?",
}


class Reason(StrEnum):
    CONTRADICTED = "contradicted"
    UNAPPLIED = "unapplied_observation"
    STALE = "stale"
    LOW_CERTAINTY = "low_certainty"
    WEAK_SOURCE = "weak_source"
    UNDER_OBSERVED = "under_observed"


_URGENCY = {
    Reason.CONTRADICTED: 0.6,
    Reason.UNAPPLIED: 0.4,
    Reason.STALE: 0.4,
    Reason.LOW_CERTAINTY: 0.2,
    Reason.WEAK_SOURCE: 0.2,
    Reason.UNDER_OBSERVED: 0.1,
}


@dataclass(frozen=True)
class Trigger:
    event: Event
    reasons: tuple[Reason, ...]
    rival: Ref | None

    @property
    def priority(self) -> float:
        doubt = 1 - self.event.certainty
        return (doubt + sum(_URGENCY[reason] for reason in self.reasons)) * (0.75 + self.event.value / 4)


def is_stale(pod: Pod, event: Event) -> bool:
    return pod.days_since(event.updated_at) > STALE_AFTER_DAYS[event.signal_type]


def triggers(pod: Pod, count: int, *, include_probes: bool) -> list[Json]:
    return [
        trigger.event.brief()
        | {
            "reason": trigger.reasons[0].value,
            "reasons": [reason.value for reason in trigger.reasons],
            "priority": round(trigger.priority, 3),
            "suggested_probes": _probes(pod, trigger) if include_probes else [],
        }
        for trigger in islice(_most_urgent(pod), count)
    ]


def note_asked(pod: Pod, raised: list[Json]) -> None:
    statement = "INSERT OR REPLACE INTO asked (pod, key, signal_type, project, at) VALUES (?, ?, ?, ?, ?)"
    pod.deferred.extend((statement, *Ref.in_row(trigger), pod.now) for trigger in raised)


def gaps(pod: Pod, count: int) -> list[Json]:
    """Events that matter and are not settled. One matters by its value, and by how much is linked to it."""
    degree = Counter(ref for link in links.select(pod) for ref in (link.source, link.target))

    def priority(event: Event) -> float:
        return event.value * (1 - event.certainty) * (1 + min(degree[event.ref], 5) / 10)

    unsettled = events.in_view(pod, f"AND certainty < ? AND {events.CURRENT} ORDER BY position", SETTLED_CERTAINTY)
    return [
        event.brief() | {"priority": round(priority(event), 3), "links": degree[event.ref], "next_step": _ask(event)}
        for event in heapq.nlargest(count, unsettled, key=priority)
    ]


def _most_urgent(pod: Pod) -> Iterator[Trigger]:
    """Events raised lately come last, the longest ago first. Of copies, only one is raised."""
    rows = pod.run("SELECT key, signal_type, project, at FROM asked WHERE pod = ?")
    asked = {Ref(*ref): at for *ref, at in rows if pod.days_since(at) < _REST_DAYS}
    seen = set()
    distinct = []
    for trigger in sorted(_triggers(pod), key=lambda trigger: -trigger.priority)[: _COMPARED_EVENTS + len(asked)]:
        if (statement := entries.same_text_term(trigger.event) or trigger.event.ref) not in seen:
            seen.add(statement)
            distinct.append(trigger)
    # Asking about one side of a conflict asks about the other, so the second side waits too.
    raised: set[Ref | None] = set()
    order = []
    for place, trigger in enumerate(distinct):
        last_asked = max(asked.get(trigger.event.ref, ""), asked.get(trigger.rival or trigger.event.ref, ""))
        order.append((last_asked, trigger.rival in raised, place))
        raised.add(trigger.event.ref)
    return (distinct[place] for *_, place in sorted(order))


def _triggers(pod: Pod) -> Iterator[Trigger]:
    rivals = _rivals(pod)
    unapplied = observations.unapplied(pod)
    weak = {source for source, credibility in sources.credibilities(pod).items() if credibility < _WEAK_CREDIBILITY}
    for event in events.in_view(pod, f"AND {events.CURRENT} ORDER BY position"):
        unsettled = event.certainty < SETTLED_CERTAINTY
        holds = {
            Reason.CONTRADICTED: event.ref in rivals,
            Reason.UNAPPLIED: event.ref in unapplied,
            Reason.STALE: is_stale(pod, event),
            Reason.LOW_CERTAINTY: unsettled,
            Reason.WEAK_SOURCE: event.source_id in weak and event.evidence_count == 0,
            Reason.UNDER_OBSERVED: unsettled and event.evidence_count < 2,
        }
        if reasons := tuple(reason for reason, true in holds.items() if true):
            yield Trigger(event, reasons, rivals.get(event.ref))


def _rivals(pod: Pod) -> dict[Ref, Ref]:
    """For each event in a conflict, declared or inferred among the latest events, the other side."""
    rivals: dict[Ref, Ref] = {}
    for pair in overlap.pairs(pod, latest=_COMPARED_EVENTS):
        if pair.conflict:
            rivals |= {pair.older.ref: pair.newer.ref, pair.newer.ref: pair.older.ref}
    for link in links.select(pod, "AND relationship = ?", Relationship.CONTRADICTS):
        clauses = f"AND {events.OF_EVENT} AND {events.CURRENT}"
        if all(any(events.select(pod, clauses, *ref)) for ref in (link.source, link.target)):
            rivals |= {link.source: link.target, link.target: link.source}
    return rivals


def _probes(pod: Pod, trigger: Trigger) -> list[str]:
    event = trigger.event
    probes = []
    if trigger.rival:
        probes.append(
            f'I have both "{event.key}" and "{trigger.rival.key}", and they seem to conflict. Which holds now?'
        )
    if Reason.STALE in trigger.reasons:
        probes.append(f'I last heard about "{event.key}" {pod.days_since(event.updated_at):.0f} days ago. Any change?')
    if Reason.WEAK_SOURCE in trigger.reasons:
        probes.append(f'"{event.key}" rests on {event.source_id} alone. Is there a better source?')
    if event.correction:
        probes.append(f'"{event.key}" was corrected ("{shorten(event.correction, 160)}"). How should it read now?')
    elif event.gloss:
        probes.append(f'I have noted: "{shorten(event.gloss, 160)}". Is that right, and what is missing?')
    probes.append(_ask(event))
    return probes[:3]


def _ask(event: Event) -> str:
    if event.validation_type is ValidationType.DIRECT:
        return f'Can we measure "{event.key}" again and compare it with {event.value:.2f}?'
    return _PROBES[event.signal_type].format(topic=f'"{event.key}"')
