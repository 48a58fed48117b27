"""Follow each model call through the stored readings, from its request to its end.

Times are as exact as the interval between readings. A call that opens and closes its connection between two is unseen.
Relayed calls are left out, since the store has an exact record of each.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from nervous.reflex.core.calls import REQUEST_BYTES, Call, is_hung
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.core.reading import CallReading
from nervous.reflex.core.replay import Recorded
from nervous.replay.tuning.record import Record


class Awaited(StrEnum):
    FIRST_BYTE = "first_byte"
    NEXT_TOKEN = "next_token"
    END_OF_PINGS = "end_of_pings"


class Wait(NamedTuple):
    """A stretch in which a call brought nothing, or only pings."""

    awaited: Awaited
    length_s: float
    end: float
    late: bool  # it outlasted its deadline
    hung: bool  # it was ended by a cut or by the end of its process, or was late and never answered


@dataclass
class _Open:
    call: Call  # as the last reading left it
    request_seen: bool
    pinging: bool = False

    @property
    def was_waiting(self) -> bool:
        return self.call.sure and self.call.stalled_s > 0

    @property
    def was_a_call(self) -> bool:
        """And not an idle connection."""
        return self.request_seen or self.call.replied or self.was_waiting


class CallTracker:
    def __init__(self, record: Record, on_wait: Callable[[Wait], None]) -> None:
        self._record, self._on_wait = record, on_wait
        self._open: dict[int, _Open] = {}
        self._before = Memory()

    def see(self, each: Recorded, memory: Memory, limits: Thresholds) -> list[bool]:
        """Take the next reading, with what the core made of it. For each call that has ended, says whether it hung."""
        before, self._before = self._before, memory
        if not (self._open or memory.calls):
            return []
        same_process = memory.instance == before.instance
        earlier, self._open = self._open, {}
        readings = {seen.id: seen for seen in memory.reading.calls}
        for call in (each for each in memory.calls if not each.relayed):
            seen = readings.get(call.id) or CallReading(call.id, call.peer)
            asked = seen.sent_bytes >= REQUEST_BYTES and not call.age_s
            known = earlier.get(call.id)
            if known and same_process and not asked and call.age_s >= known.call.age_s:
                self._open[call.id] = earlier.pop(call.id)
                self._advance(known, call, seen, each.at, limits)
            else:
                self._open[call.id] = _Open(call, asked)
        lives = same_process and memory.reading.instance is not None
        ended = (known for known in earlier.values() if known.was_a_call)
        return [self._finish(known, each, limits, process_lives=lives) for known in ended]

    def _advance(self, known: _Open, call: Call, seen: CallReading, at: float, limits: Thresholds) -> None:
        was, known.call = known.call, call
        span_s = call.age_s - was.age_s
        # A few bytes on a connection that may be idle are its protocol's own, and end no wait.
        if not seen.received_bytes or not (was.sure or seen.received_bytes > limits.ping_bytes * seen.segments):
            return
        self._note(_silent_for(was), was.silence_s + span_s, at, limits, hung=False)
        if known.pinging and not call.stalled_s:
            self._note(Awaited.END_OF_PINGS, was.stalled_s + span_s, at, limits, hung=False)
        known.pinging = call.stalled_s > 0

    def _finish(self, known: _Open, each: Recorded, limits: Thresholds, *, process_lives: bool) -> bool:
        """Whether it hung."""
        call = known.call
        if not known.was_waiting:
            return False
        cut = any(
            made.peer == call.peer and made.stalled_s <= call.stalled_s + each.period_s
            for made in self._record.cuts(each.at - call.stalled_s - each.elapsed_s, each.at)
        )
        # The end of a reply is often lost with its connection, so a wait that ends in time counts as answered.
        hung = cut or not process_lives or (is_hung(call, limits) and not each.reading.reply)
        self._note(_silent_for(call), call.silence_s, each.at, limits, hung=hung)
        if known.pinging:
            self._note(Awaited.END_OF_PINGS, call.stalled_s, each.at, limits, hung=hung)
        return hung

    def _note(self, awaited: Awaited, length_s: float, at: float, limits: Thresholds, *, hung: bool) -> None:
        if length_s := round(length_s, 1):
            deadline_s = limits.pings_deadline_s if awaited is Awaited.END_OF_PINGS else limits.freeze_after_s
            self._on_wait(Wait(awaited, length_s, at, length_s >= deadline_s, hung))


def _silent_for(call: Call) -> Awaited:
    return Awaited.NEXT_TOKEN if call.replied else Awaited.FIRST_BYTE
