"""Read a sim's file."""

from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from typing import Any, TypeVar

from nervous.reflex.config import values
from nervous.reflex.config.daemon import read_muted, read_signs
from nervous.reflex.config.document import Node
from nervous.reflex.config.policy import make_policy
from nervous.reflex.config.rulebook import THRESHOLDS, Rulebook, check_version, read_thresholds
from nervous.reflex.core.hedge import SLOW_PHASES, Phase
from nervous.reflex.core.memory import Hold, Reaction
from nervous.reflex.core.policy import HEALTHY, Budget, Mode, Policy, Remedy, Rerun, Rules, Signal, State
from nervous.reflex.core.reading import Last, Sensor, Turn, Waiter
from nervous.reflex.core.signs import MEASURES, Sign
from nervous.replay.sims import fields as any_field
from nervous.replay.sims import flows
from nervous.replay.sims.scenario import (
    ACTIONS,
    AMOUNT_KEYS,
    FLEET_ACTIONS,
    ONLY_CALL,
    RELAY_ACTIONS,
    CallChange,
    Change,
    Command,
    CutEnd,
    HedgeEnd,
    Line,
    Occurrence,
    ProcessState,
    Recording,
    RestartEnd,
    Scenario,
    SnapshotEnd,
    Source,
    Traffic,
)

E = TypeVar("E", bound=StrEnum)

MAX_DAEMONS = 100
MAX_LINES = 10_000
MAX_FLOWS = 10
MAX_CALLS = 1000
# For a sim that sets neither fleet budget. It was the fleet's default in release 1, and those sims rest on it.
DEFAULT_FLEET_BUDGET = Budget(10, 3600)
_FLEET_BUDGETS = ("fleet_budget", "fleet_kill_budget")
_KEYS = ("version", "about", "source", "interval", *_FLEET_BUDGETS, "settings", "daemons", "timeline", "readings")
_SETTINGS = (*THRESHOLDS, "signs", "helpers", "model", "remedy", "sees_work", "mode", "relay", "rerun", "mute")
_COLUMNS = ("elapsed_ms", "period_ms", *(each.field for each in MEASURES.values()), "memory_bytes")
_EXPECTATIONS = {
    **{state.value: (state,) for state in State},
    **{f"not {state}": tuple(other for other in State if other is not state) for state in State},
    "healthy": tuple(state for state in State if state in HEALTHY),
    "any": tuple(State),
}
# What stored sims call two actions that have since been renamed.
_STORED_SPELLINGS = {"cut_verified retried": "cut_verified new_request", "deaf": "signal deaf"}
_ACTION_SPELLINGS = (
    *ACTIONS,
    *RELAY_ACTIONS,
    *_STORED_SPELLINGS,
    *(f"{name} {hold}" for name in ("held", "declined") for hold in Hold),
    *(f"{name} {reaction}" for name in ("cut_verified", "verified") for reaction in Reaction),
    *(f"{name} {signal}" for name in ("signal", "signal_over") for signal in Signal),
)
_NEVER = {**{name: name for name in (*ACTIONS, *RELAY_ACTIONS)}, "deaf": "signal"}


def _one_of(kind: type[E]) -> Callable[[Node], E]:
    return lambda node: kind(node.choice([member.value for member in kind]))


def _flows(read: Callable[[str], flows.Flow]) -> Callable[[Node], flows.Flows]:
    def read_all(node: Node) -> flows.Flows:
        if len(node.items()) > MAX_FLOWS:
            node.fail(f"this holds more than the limit of {MAX_FLOWS} amounts.")
        return tuple(item.parsed(read) for item in node.items())

    return read_all


def _boolean(node: Node) -> bool:
    return node.parsed(values.boolean)


def _mode(node: Node) -> Mode:
    return Mode(node.choice(("armed", "shadow")))


def _names(node: Node) -> tuple[str, ...]:
    return () if node.value == "none" else tuple(dict.fromkeys(item.text() for item in node.items()))


_FLOWS = {
    "reply": _flows(flows.replies),
    "reply_out_of_turn": _flows(flows.replies),
    **{key: _flows(flows.reader_for(MEASURES[sign].field)) for sign, key in AMOUNT_KEYS.items()},
}
_CALL: dict[str, Callable[[Node], Any]] = {
    "request": _flows(flows.messages(2000)),
    "tokens": _flows(flows.messages(170)),
    "pings": _flows(flows.messages(53)),
    "waiter": _one_of(Waiter),
    "peer": Node.text,
    "local": _boolean,
    "last": _one_of(Last),
    "acked": _flows(flows.tcp),
    "shared": _boolean,
    "phase": lambda node: Phase(node.choice(sorted(SLOW_PHASES))),
    "error": Node.text,
}
_READINGS: dict[str, Callable[[Node], Any]] = {
    "process": _one_of(ProcessState),
    "pending": lambda node: node.parsed(values.count),
    "turn": _one_of(Turn),
    "prompt": _boolean,
    "failed": lambda node: () if node.value == "none" else tuple(map(_one_of(Sensor), node.items())),
    "may_cut": _boolean,
    "lost_channels": _names,
    "memory": lambda node: round(node.parsed(values.size_bytes)),
    "reading": any_field.read,
    "once": any_field.read,
}
_READING_KEYS = (*_READINGS, *_FLOWS, *_CALL, "call")
_CHANGES: dict[str, Callable[[Node], Any]] = {
    **_READINGS,
    "mode": _mode,
    "paused": _boolean,
    "command": _one_of(Command),
    "snapshot": _one_of(SnapshotEnd),
    "restart": _one_of(RestartEnd),
    "cut": _one_of(CutEnd),
    "hedge": _one_of(HedgeEnd),
    "during_snapshot": lambda node: _change(node.fields(_READING_KEYS)),
}
_LINE_KEYS = (
    *_CHANGES,
    *_FLOWS,
    *_CALL,
    "call",
    "at",
    "daemon",
    "expect",
    "actions",
    "stop",
    "gap",
    "pace",
    "supervisor",
)


def read_scenario(document: Node, rulebook: Rulebook) -> Scenario:
    fields = document.fields((*_KEYS, "ignore_actions", "never"), ("about", "timeline"))
    check_version(fields)
    daemons = _daemons(fields)
    rules = _rules(fields, daemons, rulebook)
    scenario = Scenario(
        fields["about"].text(),
        _one_of(Source)(fields["source"]) if "source" in fields else Source.WRITTEN,
        fields["interval"].parsed(flows.positive_milliseconds) if "interval" in fields else 5000,
        rules,
        frozenset(name for name, own in daemons.items() if "mode" not in own or _mode(own["mode"]) is Mode.ARMED),
        _timeline(fields["timeline"], rules.policies),
        _recording(fields["readings"], len(daemons)) if "readings" in fields else None,
        not ("ignore_actions" in fields and _boolean(fields["ignore_actions"])),
        {_NEVER[item.choice(_NEVER)]: item.line for item in fields["never"].items()} if "never" in fields else {},
    )
    _check(scenario, fields)
    return scenario


def _rules(fields: Mapping[str, Node], daemons: Mapping[str, Mapping[str, Node]], rulebook: Rulebook) -> Rules:
    budget, kill_budget = (fields[key].parsed(values.budget) if key in fields else None for key in _FLEET_BUDGETS)
    return Rules(
        {name: _policy(settings, rulebook) for name, settings in daemons.items()},
        budget or (None if kill_budget else DEFAULT_FLEET_BUDGET),
        rulebook.outage_quorum,
        rulebook.outage_hold_s,
        kill_budget,
    )


def _check(scenario: Scenario, fields: Mapping[str, Node]) -> None:
    expected = (line.expect or (line.occurrences and scenario.checks_actions) for line in scenario.lines)
    if not scenario.never and not any(expected):
        fields["timeline"].fail("nothing is expected, so this checks nothing. Add `- {at: 0s, expect: IDLE}`.")
    if scenario.source is Source.RECORDED and scenario.recording is None:
        fields["source"].fail("this sim has no `readings`, so it is `written`. `nervous sim add` records one.")
    _check_length(scenario, fields["timeline"].items()[-1])


def _daemons(fields: Mapping[str, Node]) -> dict[str, dict[str, Node]]:
    """Each daemon's settings: the sim's, then its own."""
    shared = fields["settings"].fields(_SETTINGS) if "settings" in fields else {}
    if "daemons" not in fields:
        return {"bot": shared}
    node = fields["daemons"]
    if isinstance(node.value, dict):
        daemons = {name: shared | own.fields(_SETTINGS) for name, own in node.entries().items()}
    else:
        daemons = {item.text(): shared for item in node.items()}
    if not 0 < len(daemons) <= MAX_DAEMONS or "" in daemons:
        node.fail(f"name from 1 to {MAX_DAEMONS} daemons, like [mail, chat].")
    return daemons


def _policy(settings: Mapping[str, Node], rulebook: Rulebook) -> Policy:
    relayed = "relay" in settings and _boolean(settings["relay"])
    helpers = (Sign.HELPERS,) if "helpers" in settings and _boolean(settings["helpers"]) else ()
    return make_policy(
        rulebook,
        tuple(read_thresholds(settings).items()),
        read_signs(settings.get("signs")) + helpers,
        _one_of(Remedy)(settings["remedy"]) if "remedy" in settings else Remedy.START,
        "sees_work" not in settings or _boolean(settings["sees_work"]),
        relayed or ("model" in settings and _boolean(settings["model"])),
        relayed,
        _one_of(Rerun)(settings["rerun"]) if "rerun" in settings else Rerun.ALWAYS,
        read_muted(settings.get("mute")),
    )


def _timeline(node: Node, policies: Mapping[str, Policy]) -> tuple[Line, ...]:
    if len(node.items()) > MAX_LINES:
        node.fail(f"this holds more than the limit of {MAX_LINES:,} lines.")
    lines: list[Line] = []
    calls: dict[str, None] = {}
    for item in node.items():
        line = _line(item, tuple(policies), calls)
        changes = (line.change, line.change.during_snapshot)
        if any(each and each.calls for each in changes) and not all(
            policies[each].watches_calls for each in line.daemons
        ):
            item.fail("calls are watched only where the daemon has a model. Add `settings: {model: true}`.")
        of_relay = line.change.hedge or (line.change.calls and (line.change.calls.phase or line.change.calls.error))
        if of_relay and not all(policies[each].relayed for each in line.daemons):
            item.fail("`hedge`, `phase` and `error` are about relayed calls. Add `settings: {relay: true}`.")
        if len(calls) > MAX_CALLS:
            item.fail(f"this sim names more than the limit of {MAX_CALLS:,} calls.")
        if lines and line.at_ms < lines[-1].at_ms:
            item.fail(f"this is earlier than line {lines[-1].number}. Put the lines in order of time.")
        lines.append(line)
    return tuple(lines)


def _line(node: Node, names: tuple[str, ...], calls: dict[str, None]) -> Line:
    """`calls` holds the names of the calls so far, and this line's are added to it."""
    fields = node.fields(_LINE_KEYS, ("at",))
    calls |= dict.fromkeys(_names(fields["call"]) if "call" in fields else ())

    daemons = tuple(dict.fromkeys(item.choice(names) for item in _listed(fields, "daemon"))) or names
    expect = tuple(state for item in _listed(fields, "expect") for state in _EXPECTATIONS[item.choice(_EXPECTATIONS)])
    return Line(
        node.line,
        fields["at"].parsed(flows.milliseconds),
        daemons,
        _change(fields),
        expect or None,
        _occurrences(_listed(fields, "actions"), daemons, calls),
        _boolean(fields["stop"]) if "stop" in fields else None,
        fields["gap"].parsed(flows.positive_milliseconds) if "gap" in fields else 0,
        fields["pace"].parsed(flows.positive_milliseconds) if "pace" in fields else None,
        "supervisor" in fields and bool(fields["supervisor"].choice(("restarts",))),
    )


def _listed(fields: Mapping[str, Node], key: str) -> list[Node]:
    if key in fields and fields[key].value is None:
        fields[key].fail("the value is missing. Give one, or remove the key.")
    return fields[key].items() if key in fields else []


def _occurrences(items: list[Node], daemons: tuple[str, ...], calls: Iterable[str]) -> tuple[Occurrence, ...]:
    of_calls = (f"{action} {name}" for action in ("cut", "would_cut", *RELAY_ACTIONS) for name in calls)
    spellings = (*_ACTION_SPELLINGS, *of_calls) if items else ()
    written = (item.choice(spellings) for item in items)
    return tuple(
        Occurrence(daemon, name, detail)
        for name, _, detail in (_STORED_SPELLINGS.get(each, each).partition(" ") for each in written)
        for daemon in ([""] if name in FLEET_ACTIONS else daemons)
    )


def _change(fields: Mapping[str, Node]) -> Change:
    def read(readers: Mapping[str, Callable[[Node], Any]]) -> dict[str, Any]:
        return {key: readers[key](node) for key, node in fields.items() if key in readers}

    of_call = read(_CALL)
    names = _names(fields["call"]) if "call" in fields else (ONLY_CALL,)
    if "call" in fields and not (of_call and names):
        fields["call"].fail("name a call and say what it does, like `call: chat-1, request: once`.")
    return Change(**read(_CHANGES), flows=read(_FLOWS), calls=CallChange(names, **of_call) if of_call else None)


def _recording(node: Node, daemons: int) -> Recording:
    if daemons > 1:
        node.fail("recorded readings are those of one daemon. Remove these, or the other daemons.")
    fields = node.fields((*_COLUMNS, "calls"), ("elapsed_ms",))
    calls = fields.pop("calls").entries() if "calls" in fields else {}
    columns = {key: column.parsed(flows.read_series) for key, column in fields.items()}
    elapsed_ms = columns.pop("elapsed_ms")
    if not elapsed_ms or None in elapsed_ms:
        fields["elapsed_ms"].fail("every cycle needs its time, in milliseconds since the one before.")
    for key, column in columns.items():
        if len(column) != len(elapsed_ms):
            fields[key].fail(
                f"this has {len(column)} readings, and `elapsed_ms` has {len(elapsed_ms)}. Make them equal."
            )
    if len(calls) > MAX_CALLS:
        node.fail(f"this holds more than the limit of {MAX_CALLS:,} calls.")
    traffic: dict[int, dict[str, Traffic]] = {}
    budget = flows.MAX_READINGS
    for name, call in calls.items():
        first, series = _traffic(call, len(elapsed_ms))
        if (budget := budget - len(series)) < 0:
            call.fail(f"the calls hold more than the limit of {flows.MAX_READINGS:,} readings.")
        for index, each in enumerate(series, first):
            traffic.setdefault(index, {})[name] = each
    return Recording(elapsed_ms, columns, traffic)


def _traffic(node: Node, cycles: int) -> tuple[int, list[Traffic]]:
    """The cycle in which one recorded call begins, counted from 0, and what it carried from then on."""
    fields = node.fields(("from", *Traffic._fields), Traffic._fields[:3])
    first = fields["from"].parsed(values.count) if "from" in fields else 0
    columns = [fields[key].parsed(flows.read_series) for key in Traffic._fields if key in fields]
    if len(set(map(len, columns))) > 1 or first + len(columns[0]) > cycles:
        node.fail(f"its series must be of one length, and end within the {cycles} cycles of `elapsed_ms`.")
    return first, [Traffic(*(amount or 0 for amount in row)) for row in zip(*columns, strict=True)]


def _check_length(scenario: Scenario, last: Node) -> None:
    end_ms = scenario.lines[-1].at_ms
    if scenario.recording is not None:
        if end_ms > flows.cycle_times_ms(scenario.recording.elapsed_ms)[-1]:
            last.fail("this is later than the last of the `readings`, so it would never be checked.")
        return
    fastest_ms = min([scenario.interval_ms, *(line.pace_ms for line in scenario.lines if line.pace_ms)])
    if end_ms // fastest_ms * len(scenario.rules.policies) > flows.MAX_READINGS:
        last.fail(f"this takes more than the limit of {flows.MAX_READINGS:,} readings. Lengthen `interval`.")
