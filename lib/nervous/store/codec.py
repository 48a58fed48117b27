"""The core's values to and from JSON. A tuple is a list of its fields, so a short list takes the later defaults."""

import json
from collections.abc import Callable
from enum import Enum
from typing import Any, TypeVar

from nervous.reflex.memory import NO_CASE, Attempt, Case, FleetMemory, Hold, Memory, Outage, Spending
from nervous.reflex.policy import Branch, Budget, Policy, Remedy, Response, Sign, State, Thresholds
from nervous.reflex.reading import Failure, Instance, Presence, Reading, Reply, Sensor, Turn
from nervous.reflex.vitals import Meter, Vitals

T = TypeVar("T")
E = TypeVar("E", bound=Enum)
Decoder = Callable[[Any], T]

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _record(kind: Any, **decoders: Decoder[Any]) -> Decoder[Any]:
    positions = [(kind._fields.index(field), decoder) for field, decoder in decoders.items()]

    def decode(stored: list[Any]) -> Any:
        fields = list(stored)
        for position, decoder in positions:
            if position < len(fields) and fields[position] is not None:
                fields[position] = decoder(fields[position])
        return kind(*fields)

    return decode


def _each(decoder: Decoder[T]) -> Decoder[tuple[T, ...]]:
    return lambda stored: tuple(map(decoder, stored))


def _member(kind: type[E]) -> Decoder[E]:
    """Like calling the enum, at a tenth of the cost: a backtest decodes millions."""
    members = {member.value: member for member in kind}
    return lambda stored: members[stored] if stored in members else kind(stored)


def _case(stored: list[Any]) -> Case:
    found: Case = _any_case(stored)
    return NO_CASE if found == NO_CASE else found


instance: Decoder[Instance] = _record(Instance)
reading: Decoder[Reading] = _record(
    Reading,
    presence=_member(Presence),
    instance=instance,
    reply=_member(Reply),
    turn=_member(Turn),
    failures=_each(_record(Failure, sensor=Sensor)),
)
_meter = _record(Meter)
_spending = _record(Spending, restarts_at_s=tuple)
_any_case = _record(Case, done=tuple, hold=Hold, attempt=_record(Attempt, old=instance, new=instance))
memory: Decoder[Memory] = _record(
    Memory,
    reading=reading,
    state=State,
    vitals=_record(Vitals, signs=_each(Sign), cpu=_meter, tcp=_meter, helpers=_meter),
    instance=instance,
    case=_case,
    spending=_spending,
)
fleet_memory: Decoder[FleetMemory] = _record(
    FleetMemory, spending=_spending, outage=_record(Outage, members=tuple, released=tuple)
)
policy: Decoder[Policy] = _record(
    Policy,
    branches=_each(_record(Branch, state=State, responses=_each(Response))),
    thresholds=_record(Thresholds, budget=_record(Budget)),
    signs=_each(Sign),
    remedy=Remedy,
)
