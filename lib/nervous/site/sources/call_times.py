"""How long a daemon's model calls waited, against its deadlines. The readings are replayed, once for each segment."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from nervous.reflex.core.calls import Call
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.core.replay import replay
from nervous.reflex.store.history import Block, History, Segment
from nervous.site.sources.memo import Memo
from nervous.site.views.charts import Chart, Span

_MOST_STEPS = 180


class Minute(NamedTuple):
    """The longest wait of each kind that a reading in one minute saw. None where no call was waiting for that."""

    start: float
    first_byte_s: float | None
    gap_s: float | None
    pings_s: float | None


def minutes(history: History, memo: Memo, name: str, segments: Iterable[Segment]) -> list[Minute]:
    found: list[Minute] = []
    for segment in segments:
        read = partial(_in_segment, history, name, segment)
        found += read() if segment.last_at is None else memo.get(("calls", name, segment), read)
    return [Minute(*each) for each in found]


def chart(seen: Sequence[Minute], limits: Thresholds) -> Chart | None:
    if not seen:
        return None
    start, end = min(each.start for each in seen), max(each.start for each in seen) + 60
    span = Span(start, end, min(_MOST_STEPS, int((end - start) / 60)))
    lanes = [
        span.deadline_lane(title, [(each.start + 30, getattr(each, field)) for each in seen], deadline_s, key)
        for title, field, deadline_s, key in (
            ("Time to the first byte", "first_byte_s", limits.freeze_after_s, "freeze_after"),
            ("Longest gap in a reply", "gap_s", limits.freeze_after_s, "freeze_after"),
            ("Only pings", "pings_s", limits.pings_deadline_s, "pings_after"),
        )
    ]
    return Chart(start, end, None, [lane for lane in lanes if lane.line], span.ticks(), [])


def _in_segment(history: History, name: str, segment: Segment) -> list[Minute]:
    blocks = history.blocks(name, segment.first_at, segment.first_at if segment.last_at else float("inf"))
    longest: dict[float, list[float | None]] = {}
    for at, call in (each for block in blocks if block.segment == segment.id for each in _calls(block)):
        waits = longest.setdefault(at // 60 * 60, [None, None, None])
        column, wait_s = (2, call.stalled_s) if call.only_pings else (int(call.replied), call.silence_s)
        waits[column] = max(waits[column] or 0, wait_s)
    return [Minute(start, *waits) for start, waits in longest.items()]


def _calls(block: Block) -> Iterator[tuple[float, Call]]:
    """Only calls in flight: a quiet connection that may be idle in a pool says nothing of the model's speed."""
    if any(record.reading.calls or record.reading.relayed for record in block.records):
        for record, memory in replay(block.policy, block.memory, block.records):
            yield from ((record.at, call) for call in memory.calls if call.in_flight)
