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


class FinishedCall(NamedTuple):
    start: float  # the time of the first reading that showed it
    peer: str
    first_byte_s: float | None  # None if its request or its reply was not seen
    longest_gap_s: float  # with no byte at all, once the reply had begun
    longest_pings_s: float  # with nothing but pings
    cut: bool
    length_s: float = 0
    hung: bool = False  # its last wait was ended by a cut or by the end of its process, or outlasted its deadline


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
    hung: bool


@dataclass
class _Open:
    call: Call  # as the last reading left it
    start: float
    request_seen: bool
    first_byte_s: float | None = None
    longest_gap_s: float = 0
    longest_pings_s: float = 0
    length_s: float = 0
    pinging: bool = False


class CallTracker:
    def __init__(self, record: Record, on_wait: Callable[[Wait], None] = lambda _: None) -> None:
        self._record, self._on_wait = record, on_wait
        self._open: dict[int, _Open] = {}
        self._before = Memory()

    def see(self, each: Recorded, memory: Memory, limits: Thresholds) -> list[FinishedCall]:
        """Take the next reading, with what the core made of it. Returns the calls that it shows to have ended."""
        before, self._before = self._before, memory
        if not (self._open or memory.calls):
            return []
        same_process = memory.instance == before.instance
        earlier, self._open, ended = self._open, {}, []
        readings = {seen.id: seen for seen in memory.reading.calls}
        for call in (each for each in memory.calls if not each.relayed):
            seen = readings.get(call.id) or CallReading(call.id, call.peer)
            asked = seen.sent_bytes >= REQUEST_BYTES and not call.age_s
            known = earlier.get(call.id)
            if known and same_process and not asked and call.age_s >= known.call.age_s:
                self._open[call.id] = earlier.pop(call.id)
                self._advance(known, call, seen, each.at, limits)
            else:
                self._open[call.id] = _Open(call, each.at, asked, 0 if asked and seen.received_bytes else None)
        for known in earlier.values():
            lives = same_process and memory.reading.instance is not None
            if finished := self._finish(known, each, limits, process_lives=lives):
                ended.append(finished)
        return ended

    def _advance(self, known: _Open, call: Call, seen: CallReading, at: float, limits: Thresholds) -> None:
        was, known.call = known.call, call
        span_s = call.age_s - was.age_s
        # A few bytes on a connection that may be idle are its protocol's own, and end no wait.
        if not seen.received_bytes or not (was.sure or seen.received_bytes > limits.ping_bytes * seen.segments):
            return
        known.length_s = call.age_s
        if not was.replied and known.request_seen:
            known.first_byte_s = call.age_s
        self._note(known, _silent_for(was), was.silence_s + span_s, at, limits, hung=False)
        if known.pinging and not call.stalled_s:
            self._note(known, Awaited.END_OF_PINGS, was.stalled_s + span_s, at, limits, hung=False)
        known.pinging = call.stalled_s > 0

    def _finish(self, known: _Open, each: Recorded, limits: Thresholds, *, process_lives: bool) -> FinishedCall | None:
        call, hung = known.call, False
        cut = call.stalled_s > 0 and any(
            made.peer == call.peer and made.stalled_s <= call.stalled_s + each.period_s
            for made in self._record.cuts(each.at - call.stalled_s - each.elapsed_s, each.at)
        )
        if call.sure and call.stalled_s:
            # The end of a reply is often lost with its connection, so a wait that ends in time counts as answered.
            hung = cut or not process_lives or (is_hung(call, limits) and not each.reading.reply)
            known.length_s = call.age_s
            if not call.replied:
                known.first_byte_s = None
            self._note(known, _silent_for(call), call.silence_s, each.at, limits, hung=hung)
            if known.pinging:
                self._note(known, Awaited.END_OF_PINGS, call.stalled_s, each.at, limits, hung=hung)
        elif not (known.request_seen or call.replied):
            return None  # an idle connection
        times_s = (known.first_byte_s, known.longest_gap_s, known.longest_pings_s)
        return FinishedCall(known.start, call.peer, *times_s, cut, known.length_s, hung)

    def _note(
        self, known: _Open, awaited: Awaited, length_s: float, at: float, limits: Thresholds, *, hung: bool
    ) -> None:
        length_s = round(length_s, 1)
        if awaited is Awaited.NEXT_TOKEN:
            known.longest_gap_s = max(known.longest_gap_s, length_s)
        elif awaited is Awaited.END_OF_PINGS:
            known.longest_pings_s = max(known.longest_pings_s, length_s)
        if length_s:
            deadline_s = limits.pings_deadline_s if awaited is Awaited.END_OF_PINGS else limits.freeze_after_s
            self._on_wait(Wait(awaited, length_s, at, length_s >= deadline_s, hung))


def _silent_for(call: Call) -> Awaited:
    return Awaited.NEXT_TOKEN if call.replied else Awaited.FIRST_BYTE
