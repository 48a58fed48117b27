"""Reading back the stored readings."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, State
from nervous.reflex.core.replay import Recorded
from nervous.reflex.store import checkpoint, codec, packing, recording
from nervous.reflex.store.database import Store
from nervous.reflex.store.packing import SLICE_S, Change, CycleTime, Row

# CROSS JOIN has the segments narrowed by time first. Otherwise each query walks all of a daemon's blocks.
_BLOCKS = """FROM segments CROSS JOIN blocks ON segment = id
             WHERE daemon = ? AND (last_at IS NULL OR last_at >= ?) AND first_at <= ?"""
_STATES = {state.value: state for state in State}
_FOR_EVER = float("inf")
_Rows = Iterator[tuple[CycleTime, Row]]


class Block(NamedTuple):
    """A run of one daemon's readings under one policy. Replayed from `memory`, they give the live states exactly."""

    segment: int  # consecutive numbers mean that nothing between them has been pruned
    policy: Policy
    memory: Memory
    records: list[Recorded]


class Segment(NamedTuple):
    id: int
    first_at: float
    last_at: float | None  # None while it is being written
    blocks: int  # fewer once it has been pruned


class Slice(NamedTuple):
    """SLICE_S seconds of one daemon. A slice that spans two blocks comes twice."""

    start: float
    state: State  # the worst unhealthy one in it, or else the commonest
    longest_silence_s: float


class Summary(NamedTuple):
    observed_s: dict[State, float]
    slices: list[Slice]


class History:
    """The readings as they stand. Use it inside `store.view()` while a supervisor may be writing."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._open: tuple[list[CycleTime], dict[str, list[Change]]] | None = None
        self._policies: dict[int, Policy] = {}

    def daemons(self) -> list[str]:
        return [name for (name,) in self.store.execute("SELECT DISTINCT daemon FROM blocks")]

    def segments(self) -> list[Segment]:
        query = "SELECT id, first_at, last_at, (SELECT count(*) FROM blocks WHERE segment = id) FROM segments"
        return [Segment(*row) for row in self.store.execute(query)]

    def count_blocks(self, daemon: str, since: float = 0, until: float = _FOR_EVER) -> int:
        return int(self.store.value(f"SELECT count(*) {_BLOCKS}", (daemon, since, until)))

    def blocks(self, daemon: str, since: float = 0, until: float = _FOR_EVER) -> Iterator[Block]:
        """Oldest first, each whole: the first and last may reach outside the span."""
        for segment, policy, memory, rows in self._stored(daemon, since, until):
            yield Block(segment, self._policy(policy), codec.loads(Memory, memory), _records(rows))

    def records(self, daemon: str, since: float = 0, until: float = _FOR_EVER) -> Iterator[Recorded]:
        for *_, rows in self._stored(daemon, since, until):
            yield from _records(each for each in rows if since <= each[0].at_ms / 1000 <= until)

    def policy_at(self, daemon: str, at: float) -> Policy | None:
        """The policy under which the daemon was last read before this moment."""
        number = self.store.value(f"SELECT policy {_BLOCKS} ORDER BY id DESC LIMIT 1", (daemon, 0, at))
        return None if number is None else self._policy(number)

    def time_by_state(self, daemon: str, since: float, until: float) -> dict[State, float]:
        """The seconds observed in each state. Only the blocks at the two edges of the span are unpacked."""
        spent = dict.fromkeys(State, 0.0)
        whole = """SELECT key, total(value), min(first_at), max(last_at)
                   FROM segments CROSS JOIN blocks ON segment = segments.id CROSS JOIN json_each(summary, '$[0]')
                   WHERE daemon = ? AND first_at >= ? AND last_at <= ? GROUP BY key"""
        first, last = _FOR_EVER, -_FOR_EVER
        for state, seconds, start, end in self.store.execute(whole, (daemon, since, until)):
            spent[_STATES[state]] += seconds
            first, last = min(first, start), max(last, end)
        for start, end in [(since, first - 0.001), (last + 0.001, until)] if first <= last else [(since, until)]:
            for record in self.records(daemon, start, end):
                spent[record.state] += min(record.elapsed_s, 2 * record.period_s)
        return spent

    def summary(self, daemon: str, since: float = 0, until: float = _FOR_EVER) -> Summary:
        """Cheap, since it unpacks no readings. `observed_s` counts whole blocks."""
        observed_s: Counter[Any] = Counter()
        slices = []
        query = f"SELECT memory, summary {_BLOCKS} ORDER BY id"
        for memory, summary in self.store.execute(query, (daemon, since, until)):
            if summary is None:
                timings, changes = self._unsealed(daemon)
                summary = packing.summarise(recording.first_row(memory), changes, timings)
            seconds, shown = json.loads(summary)
            observed_s.update(seconds)
            slices += [
                Slice(number * SLICE_S, _STATES[state], tenths / 10)
                for number, state, tenths in shown
                if since - SLICE_S < number * SLICE_S <= until
            ]
        return Summary({_STATES[state]: seconds for state, seconds in observed_s.items()}, slices)

    def _stored(self, daemon: str, since: float, until: float) -> Iterator[tuple[int, int, str, _Rows]]:
        query = f"SELECT segment, policy, memory, timeline, changes {_BLOCKS} ORDER BY id"
        for segment, policy, memory, timeline, packed in self.store.execute(query, (daemon, since, until)):
            if timeline is None:
                timings, changes = self._unsealed(daemon)
            else:
                timings, changes = packing.unpack_timeline(timeline), packing.unpack_changes(packed)
            yield segment, policy, memory, packing.expand(recording.first_row(memory), changes, timings)

    def _policy(self, number: int) -> Policy:
        if number not in self._policies:
            self._policies[number] = checkpoint.policy(self.store, number)
        return self._policies[number]

    def _unsealed(self, daemon: str) -> tuple[list[CycleTime], list[Change]]:
        if self._open is None:
            self._open = recording.open_segment(self.store)
        return self._open[0], self._open[1].get(daemon, [])


def _records(rows: Iterable[tuple[CycleTime, Row]]) -> list[Recorded]:
    return [
        Recorded(at_ms / 1000, elapsed_ms / 1000, period_ms / 1000, reading, state, tenths / 10)
        for (at_ms, elapsed_ms, period_ms), (state, tenths, reading) in rows
    ]
