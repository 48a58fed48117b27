"""The pod at a glance, and how it has moved."""

import heapq
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

from nervous.common.search.bitsets import positions, without
from nervous.common.text import one_line
from pod_server.memory import contexts, curiosity, events
from pod_server.memory.index import entries
from pod_server.memory.index.postings import Postings
from pod_server.memory.model import SETTLED_CERTAINTY, Event, Json, SignalType, compact_json
from pod_server.memory.pod import Pod

_FRESH_DAYS = 7
_NOTICEABLE = 0.005
_RULES_SHOWN, _RULES_READ = 30, 1000
_PROJECTS_SHOWN = 20


@dataclass(frozen=True)
class Movement:
    """An event against how it stood when a period began, or when it was made if that is later."""

    event: Event
    value_before: float
    certainty_before: float

    @property
    def gain(self) -> float:
        return self.event.certainty - self.certainty_before

    def to_json(self) -> Json:
        before = {"value_before": self.value_before, "certainty_before": self.certainty_before, "change": self.gain}
        return self.event.brief() | {name: round(number, 4) for name, number in before.items()}


def summary(pod: Pod, count: int, *, include_glosses: bool, include_freshness: bool) -> Json:
    """The rules, and the surest events, taken from each signal type in turn so that none can crowd out the rest."""

    def shown(event: Event) -> Json:
        signal = {name: value for name, value in event.brief().items() if include_glosses or name != "gloss"}
        age = {"freshness": _freshness(pod, event), "age_days": round(pod.days_since(event.updated_at), 1)}
        return signal | age if include_freshness else signal

    counting = f"SELECT signal_type, count(*) FROM events WHERE pod = ? AND {events.IN_VIEW} GROUP BY signal_type"
    by_type = dict(pod.run(counting, pod.project))
    clauses = (
        f"AND signal_type = ? AND {events.CURRENT} ORDER BY certainty DESC, updated_at DESC, position DESC LIMIT ?"
    )
    surest = [_without_copies(events.in_view(pod, clauses, kind, 5 * count)) for kind in by_type]
    signals = sorted(_in_turn(surest)[:count], key=lambda event: -event.certainty)
    rules, rules_left_out = _rules(pod)
    profile, total = pod.profile(), sum(by_type.values())
    headline = (
        f"{one_line(profile['name'])}: {total} events from {profile['sessions']} sessions; {len(signals)} shown."
        if profile
        else "Nothing has been saved in this pod yet."
    )
    if rules_left_out:
        pod.notes.append(f"{rules_left_out} more rules did not fit. Search for your task to find those that apply.")
    return {
        "summary": headline,
        "pod": profile,
        **({"project": pod.project} if pod.project else {}),
        "event_count": total,
        "by_signal_type": {kind.value: by_type[kind] for kind in SignalType if kind in by_type},
        "top_signals": list(map(shown, signals)),
        "rules": list(map(shown, rules)),
        **({"rules_left_out": rules_left_out} if rules_left_out else {}),
        **({"projects": dict(Counter(known).most_common(_PROJECTS_SHOWN))} if (known := events.projects(pod)) else {}),
        "contexts": contexts.names(pod, 10),
    }


def last_reported(pod: Pod) -> str | None:
    return next((row[0] for row in pod.run("SELECT until FROM reported WHERE pod = ?")), None)


def note_reported(pod: Pod) -> None:
    pod.deferred.append(("INSERT OR REPLACE INTO reported VALUES (?, ?)", pod.now))


def convergence(pod: Pod, since: str, count: int) -> Json:
    every_event = list(events.in_view(pod, "ORDER BY position DESC"))
    new = [event for event in every_event if event.created_at >= since]
    moved, stale = _moved(pod, every_event, since), _stale(pod, every_event)
    net_gain = sum(each.gain for each in moved)
    return {
        "since": since,
        "until": pod.now,
        "trend": "steady" if abs(net_gain) < _NOTICEABLE else "converging" if net_gain > 0 else "diverging",
        "mean_certainty": round(sum(e.certainty for e in every_event) / len(every_event), 4) if every_event else None,
        "counts": {
            "events": len(every_event),
            "settled": sum(event.certainty >= SETTLED_CERTAINTY for event in every_event),
            "new": len(new),
            "surer": sum(each.gain > 0 for each in moved),
            "less_sure": sum(each.gain < 0 for each in moved),
            "stale": len(stale),
        },
        "new_events": [event.brief() for event in new[:count]],
        "certainty_changes": [each.to_json() for each in heapq.nlargest(count, moved, key=lambda m: abs(m.gain))],
        "stale_events": [e.brief() | {"age_days": round(pod.days_since(e.updated_at), 1)} for e in stale[:count]],
    }


def _moved(pod: Pod, among: list[Event], since: str) -> list[Movement]:
    movements = (_movement(pod, event, since) for event in among if event.updated_at >= since)
    return [
        each for each in movements if abs(each.gain) >= 1e-9 or abs(each.event.value - each.value_before) >= _NOTICEABLE
    ]


def _stale(pod: Pod, among: list[Event]) -> list[Event]:
    """Those that are current and old for their type, the oldest first."""
    replaced = {row[0] for row in pod.run(f"SELECT position FROM events WHERE pod = ? AND NOT ({events.CURRENT})")}
    stale = (event for event in among if event.position not in replaced and curiosity.is_stale(pod, event))
    return sorted(stale, key=lambda event: event.updated_at)


def _rules(pod: Pod) -> tuple[list[Event], int]:
    """The current standing rules that fit, and how many do not. Vital ones lead, and then projects take turns."""
    marks = Postings(pod).read([entries.RULE, entries.VITAL])
    every, vital = entries.in_view(pod, marks.get(entries.RULE, 0)), marks.get(entries.VITAL, 0)
    read = list(islice(chain(positions(every & vital), positions(without(every, vital))), _RULES_READ))
    clauses = (
        f"AND position IN (SELECT value FROM json_each(?)) AND {events.CURRENT} ORDER BY certainty DESC, position DESC"
    )
    first: list[Event] = []
    by_project: dict[str, list[Event]] = {}
    for rule in _without_copies(events.select(pod, clauses, compact_json(read))):
        (first if vital >> rule.position & 1 else by_project.setdefault(rule.project.lower(), [])).append(rule)
    rules = first + _in_turn(by_project.values())
    return rules[:_RULES_SHOWN], len(rules[_RULES_SHOWN:]) + every.bit_count() - len(read)


def _in_turn(groups: Iterable[list[Event]]) -> list[Event]:
    """The first of each group, the surest leading, then the second of each, and so on."""
    ranked = (turn for group in groups for turn in enumerate(group))
    return [event for _, event in sorted(ranked, key=lambda turn: (turn[0], -turn[1].certainty))]


def _without_copies(found: Iterable[Event]) -> list[Event]:
    first: dict[object, Event] = {}
    for event in found:
        first.setdefault(entries.same_text_term(event) or event.position, event)
    return list(first.values())


def _movement(pod: Pod, event: Event, since: str) -> Movement:
    changes = f"SELECT value, certainty FROM changes WHERE pod = ? AND {events.OF_EVENT}"
    baseline = (
        pod.run(f"{changes} AND at < ? ORDER BY id DESC LIMIT 1", *event.ref, since).fetchone()
        or pod.run(f"{changes} ORDER BY id LIMIT 1", *event.ref).fetchone()
        or (event.value, event.certainty)
    )
    return Movement(event, *baseline)


def _freshness(pod: Pod, event: Event) -> str:
    if curiosity.is_stale(pod, event):
        return "stale"
    return "fresh" if pod.days_since(event.updated_at) <= _FRESH_DAYS else "aging"
