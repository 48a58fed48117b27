"""Write recorded readings as a sim's file."""

import json
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from nervous.common.text import one_line
from nervous.reflex.config.daemon import read_signs
from nervous.reflex.config.policy import make_policy
from nervous.reflex.config.rulebook import VERSION, Rulebook
from nervous.reflex.core.policy import HEALTHY, Policy, Remedy, Rerun, Thresholds, Unit
from nervous.reflex.core.reading import CallReading, Instance, Last, Presence, Reading, Reply, Waiter
from nervous.reflex.core.replay import Recorded
from nervous.reflex.core.signs import MEASURES, SPELLINGS, Sign
from nervous.reflex.store.incidents import Incident
from nervous.replay.sims import fields as any_field
from nervous.replay.sims.check import spell_time
from nervous.replay.sims.flows import cycle_times_ms, write_series
from nervous.replay.sims.scenario import Occurrence, Traffic


def _duration(seconds: float) -> str:
    return spell_time(round(seconds * 1000))


def _in(unit: str) -> Callable[[float], str]:
    return lambda value: f"{value:f}".rstrip("0").rstrip(".") + unit


_SPELLERS: dict[Unit, Callable[[Any], str]] = {
    Unit.DEADLINE: _duration,
    Unit.DELAY: _duration,
    Unit.BUDGET: lambda budget: f"{budget.restarts}/{_duration(budget.window_s)}",
    Unit.TOKEN_BUDGET: lambda budget: f"{budget.restarts}/{_duration(budget.window_s)}",
    Unit.PERCENT: _in("%"),
    Unit.BYTES: _in(" B"),
    Unit.BYTES_PER_S: _in(" B/s"),
}
_AT_FIRST = {
    "process": "up",
    "pending": "0",
    "turn": "done",
    "prompt": "false",
    "failed": "[]",
    "may_cut": "true",
}
# A recorded sim is about the response, so it has no use for what only the signals read.
_ONLY_FOR_SIGNALS = {"note", "tool", "open_turn", "tokens", "restarts", "channels", "elsewhere", "unwatched"}
_CALL_AT_FIRST = {"waiter": Waiter.NONE.value, "local": "false", "shared": "false", "last": Last.RECEIVED.value}


@dataclass(frozen=True)
class Excerpt:
    """A stretch of one daemon's readings, chosen to become a sim."""

    incident: Incident
    policy: Policy
    records: Sequence[Recorded]
    opened: int  # the reading that opened the incident
    occurrences: Mapping[int, Sequence[Occurrence]] = field(default_factory=dict)  # by reading
    false_alarm: bool = False

    @property
    def false_remedy(self) -> bool:
        """The cut or restart was the mistake. The state may stand, as a death does, if neither follows."""
        return self.false_alarm and self.incident.action in ("would_restart", "restart", "would_cut", "cut")


def write(excerpt: Excerpt, rulebook: Rulebook) -> str:
    incident, records = excerpt.incident, excerpt.records
    elapsed_ms = (0, *(round(record.elapsed_s * 1000) for record in records[1:]))
    periods_ms = [max(round(record.period_s * 1000), 1) for record in records]
    periods = {"period_ms": periods_ms} if len(set(periods_ms)) > 1 else {}
    columns: dict[str, Sequence[int | None]] = {"elapsed_ms": elapsed_ms, **periods, **dict(_amounts(records))}
    calls = _calls(records)
    never = ["restart", "would_restart", *(["cut", "would_cut"] if excerpt.policy.watches_calls else [])]
    settings = {
        **dict(_settings(excerpt.policy, rulebook)),
        "mode": "armed" if incident.action in ("cut", "restart") else "shadow",
    }
    lines = [
        f"version: {VERSION}",
        f"about: {_quoted(_about(excerpt))}",
        "source: recorded",
        f"interval: {spell_time(periods_ms[0])}",
        *(["ignore_actions: true"] if excerpt.false_alarm else []),
        *([f"never: {_listed(never)}"] if excerpt.false_remedy else []),
        "daemons:",
        f"  {_quoted(incident.daemon)}: {_braced(settings)}",
        "timeline:",
        *(
            f"  - {_braced({'at': spell_time(at_ms), **line})}"
            for at_ms, of_calls, own in zip(
                cycle_times_ms(elapsed_ms), _call_lines(calls, len(records)), _timeline(excerpt), strict=True
            )
            for line in (own, *of_calls)
            if line
        ),
        "readings:",
        *(_series(key, column, "  ") for key, column in columns.items()),
        *(["  calls:"] if calls else []),
        *(line for name, readings in calls.items() for line in _traffic(name, readings)),
    ]
    return "\n".join(lines) + "\n"


def _amounts(records: Sequence[Recorded]) -> Iterator[tuple[str, Sequence[int | None]]]:
    for name, always in (*((each.field, each.always) for each in MEASURES.values()), ("memory_bytes", False)):
        column = [getattr(record.reading, name) for record in records]
        if always or any(amount is not None for amount in column):
            yield name, column


def _series(key: str, column: Sequence[int | None], indent: str) -> str:
    return textwrap.fill(f"{key}: {write_series(column)}", 120, initial_indent=indent, subsequent_indent=f"{indent}  ")


def _calls(records: Sequence[Recorded]) -> dict[str, dict[int, CallReading]]:
    """Each connection's readings by cycle, under a name of its own."""
    found: dict[tuple[Instance | None, int], dict[int, CallReading]] = {}
    for index, record in enumerate(records):
        for seen in record.reading.calls:
            found.setdefault((record.reading.instance, seen.id), {})[index] = seen
    return {f"call-{number}": readings for number, readings in enumerate(found.values(), 1)}


def _call_lines(calls: Mapping[str, Mapping[int, CallReading]], cycles: int) -> list[list[dict[str, str]]]:
    """For each cycle, a line for each connection of which something other than its traffic has changed."""
    lines: list[list[dict[str, str]]] = [[] for _ in range(cycles)]
    for name, readings in calls.items():
        standing = dict(_CALL_AT_FIRST)
        for index in range(min(readings), min(max(readings) + 2, cycles)):
            now = {"waiter": Waiter.NONE.value}
            if seen := readings.get(index):
                now = {"peer": _quoted(seen.peer), "waiter": seen.waiter.value, "local": str(seen.local).lower()}
                now["shared"] = str(seen.shared).lower()
                now |= {"last": seen.last.value} if seen.sent_bytes and seen.received_bytes else {}
            if changed := {key: value for key, value in now.items() if standing.get(key) != value}:
                lines[index].append({"call": name, **changed})
            standing |= now
    return lines


def _traffic(name: str, readings: Mapping[int, CallReading]) -> Iterator[str]:
    cycles = range(min(readings), max(readings) + 1)
    yield f"    {name}:\n      from: {cycles.start}"
    for key in Traffic._fields:
        column = [getattr(readings[index], key) if index in readings else 0 for index in cycles]
        if any(column) or key not in Traffic._field_defaults:
            yield _series(key, column, " " * 6)


def _about(excerpt: Excerpt) -> str:
    incident = excerpt.incident
    what = "was restarted on request" if incident.requested else f"went {incident.state}"
    verdict = " (a false alarm, which must not recur)" if excerpt.false_alarm else ""
    return one_line(f"{incident.daemon} {what}{verdict}: {incident.cause or incident.evidence}", 300)


def _settings(policy: Policy, rulebook: Rulebook) -> Iterator[tuple[str, str]]:
    """Only what differs from the rulebook, so that a later edit of the rulebook is tested against the incident."""
    wanted = policy.thresholds._replace(pings_after_s=policy.thresholds.pings_deadline_s)
    written: dict[str, object] = {}
    for name, annotation in Thresholds.__annotations__.items():
        # What the sim would have with the keys so far, since one key can imply another.
        given_policy = make_policy(
            rulebook, tuple(written.items()), (), policy.remedy, True, policy.watches_calls, policy.relayed
        )
        given = given_policy.thresholds
        value = getattr(wanted, name)
        if value not in (None, getattr(given._replace(pings_after_s=given.pings_deadline_s), name)):
            key, unit = annotation.__metadata__
            written[name] = value
            yield key, _SPELLERS[unit](value)
    if policy.watches_calls:
        yield "model", "true"
    if policy.relayed:
        yield "relay", "true"
    if policy.rerun is not Rerun.ALWAYS:
        yield "rerun", policy.rerun
    if policy.muted:
        yield "mute", _listed(policy.muted)
    if (signs := tuple(sign for sign in policy.signs if sign in SPELLINGS.values())) != read_signs(None):
        yield "signs", _listed(signs)
    if Sign.HELPERS in policy.signs:
        yield "helpers", "true"
    if policy.remedy is not Remedy.START:
        yield "remedy", policy.remedy
    if not policy.sees_work:
        yield "sees_work", "false"


def _timeline(excerpt: Excerpt) -> Iterator[dict[str, str]]:
    """For each reading, what is new in it."""
    standing, instance = dict(_AT_FIRST), None
    for index, (record, expect) in enumerate(zip(excerpt.records, _expectations(excerpt), strict=True)):
        reading = record.reading
        now = _standing(reading, standing["pending"]) | {"expect": expect}
        line = {key: value for key, value in now.items() if standing.get(key) != value}
        if instance is not None and reading.instance not in (None, instance):
            line["process"] = "new"
        if reading.reply:
            line["reply" if reading.reply is Reply.IN_TURN else "reply_out_of_turn"] = "once"
        if changed := _other_fields(excerpt.records[index - 1].reading if index else Reading(), reading):
            line["reading"] = _braced(changed)
        if excerpt.incident.requested and index == excerpt.opened:
            line["command"] = "restart"
        if "expect" in line:
            line["expect"] = line.pop("expect")
        if index in excerpt.occurrences:
            line["actions"] = _listed(excerpt.occurrences[index])
        standing, instance = now, reading.instance or instance
        yield line


def _standing(reading: Reading, last_pending: str) -> dict[str, str]:
    failed = dict.fromkeys(failure.sensor.value for failure in reading.failures)
    if reading.pending is None and reading.presence is Presence.UP:
        failed["work"] = None
    return {
        "process": reading.presence.value,
        "pending": last_pending if reading.pending is None else str(reading.pending),
        "turn": reading.turn or "done",
        "prompt": str(reading.may_be_prompt).lower(),
        "failed": _listed(list(failed)),
        "may_cut": str(reading.may_cut).lower(),
    }


def _other_fields(before: Reading, now: Reading) -> dict[str, str]:
    names = (name for name in any_field.FIELDS if name not in _ONLY_FOR_SIGNALS)
    return {
        name: any_field.spell(name, getattr(now, name)) for name in names if getattr(now, name) != getattr(before, name)
    }


def _expectations(excerpt: Excerpt) -> list[str]:
    states = [record.state for record in excerpt.records]
    if excerpt.false_alarm:
        return ["any" if excerpt.false_remedy else f"not {excerpt.incident.state}"] * len(states)
    # Changes among IDLE, WORKING and WAITING depend on readings before the excerpt, and many would clutter the file.
    flips = sum(before is not state for before, state in pairwise(states))
    first = excerpt.records[0].reading
    settled = first.pending == 0 and not (first.calls or first.relayed) and flips <= 8
    return [state if settled or state not in HEALTHY else "healthy" for state in states]


def _braced(fields: Mapping[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in fields.items()) + "}"


def _listed(items: Sequence[object]) -> str:
    return f"[{', '.join(map(str, items))}]"


def _quoted(text: str) -> str:
    return json.dumps("".join(letter if letter.isprintable() else "?" for letter in text), ensure_ascii=False)
