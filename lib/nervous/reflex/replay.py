"""Recorded readings, run through `step` again."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nervous.reflex.cycle import Cycle
from nervous.reflex.memory import FleetMemory, Memory
from nervous.reflex.policy import Budget, Policy, Rules, State
from nervous.reflex.reading import Reading
from nervous.reflex.step import step


class Recorded(NamedTuple):
    """One reading, with the verdict that it got at the time."""

    at: float
    elapsed_s: float
    period_s: float
    reading: Reading
    state: State
    silence_s: float  # to a tenth of a second


def replay(policy: Policy, memory: Memory, records: Iterable[Recorded]) -> Iterator[tuple[Recorded, Memory]]:
    """Each record with the memory that this policy makes of it.

    The daemon runs alone and paused: a state depends on readings and time only, and the past cannot be restarted.
    """
    rules = Rules({"": policy}, Budget(0, 1), 2, 0)
    fleet = FleetMemory({"": Memory(memory.reading, memory.state, memory.state_s, memory.vitals, memory.instance)})
    nobody, paused = frozenset[str](), frozenset({""})
    for record in records:
        fleet = step(
            rules, fleet, Cycle(record.elapsed_s, record.period_s, {"": record.reading}, nobody, paused)
        ).memory
        yield record, fleet.daemons[""]
