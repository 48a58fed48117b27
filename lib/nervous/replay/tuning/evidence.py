"""Measure a daemon's silences, waits and calls from its stored readings, under one choice of signs."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from nervous.reflex.core.hedge import SLOW_PHASES, Phase
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy, Remedy, State
from nervous.reflex.core.reading import Presence
from nervous.reflex.core.replay import Recorded
from nervous.reflex.core.signs import Sign
from nervous.reflex.store.calls import Call, Outcome
from nervous.reflex.store.incidents import Incident
from nervous.replay.tuning.calls import Awaited, CallTracker, Wait
from nervous.replay.tuning.record import Record
from nervous.replay.tuning.rerun import Rerun, lead_in_s

_KEPT = 5
_HANGS = (State.FROZEN, State.OVERDUE)
_NO_WORK = (State.IDLE, State.UNKNOWN)
# A model that thinks may send pings or nothing at all, and the record does not say which.
_AWAITED = {
    Phase.FIRST_TOKEN: (Awaited.FIRST_BYTE,),
    Phase.WHOLE: (Awaited.FIRST_BYTE,),
    Phase.STREAMING: (Awaited.NEXT_TOKEN,),
    Phase.THINKING: (Awaited.NEXT_TOKEN, Awaited.END_OF_PINGS),
}


class Stretch(NamedTuple):
    length_s: float
    start: float
    incident: Incident | None


@dataclass
class Stretches:
    """The silences of a daemon, or its waits for a reply. Of each kind only the longest few are kept."""

    healthy: list[Stretch] = field(default_factory=list)  # the daemon ended them itself, or a person vouched for them
    stalls: list[Stretch] = field(default_factory=list)  # they outlived their process, or a person called them hangs

    @property
    def longest_s(self) -> float:
        return self.healthy[0].length_s if self.healthy else 0

    def add(self, stretch: Stretch, *, by_itself: bool) -> None:
        review = stretch.incident and stretch.incident.review
        kind = self.healthy if review == "wrong" or (by_itself and review != "right") else self.stalls
        if len(kind) < _KEPT or stretch.length_s > kind[-1].length_s:
            kind[:] = heapq.nlargest(_KEPT, [*kind, stretch], key=lambda each: each.length_s)


@dataclass
class Evidence:
    signs: tuple[Sign, ...]
    observed_s: float = 0
    waiting_s: float = 0  # with work pending
    period_s: float = 0  # the latest
    replies: int = 0
    alive_s: dict[Sign, float] = field(default_factory=lambda: dict.fromkeys(Sign, 0))
    silences: Stretches = field(default_factory=Stretches)
    waits: Stretches = field(default_factory=Stretches)
    unknown_s: float = 0  # left out of all the rest
    calls: int = 0  # that ended without hanging
    hung_calls: int = 0
    call_waits: dict[Awaited, Stretches] = field(default_factory=lambda: {each: Stretches() for each in Awaited})
    # Of each relayed call that its first attempt answered: the longest wait that `hedge_after` is held against.
    token_waits_s: list[float] = field(default_factory=list)

    @property
    def all_silences(self) -> tuple[Stretches, ...]:
        """All that `freeze_after` is held against."""
        return self.silences, self.call_waits[Awaited.FIRST_BYTE], self.call_waits[Awaited.NEXT_TOKEN]

    @property
    def shares(self) -> dict[Sign, float]:
        """How much of the time with work pending each sign showed life. Replies are counted instead."""
        return {sign: self.alive_s[sign] / (self.waiting_s or 1) for sign in self.signs if sign is not Sign.REPLY}


def gather(record: Record, policy: Policy) -> Evidence:
    gathering, rerun = _Gathering(record, policy), Rerun(policy)
    for block in record.blocks(lead_in_s(policy)):
        for each, after, _ in rerun.through(block):
            gathering.see(each, after, block.policy)
    gathering.finish()
    _add_relayed(gathering.found, record.relayed_calls())
    return gathering.found


def _add_relayed(found: Evidence, calls: Iterable[Call]) -> None:
    for call in calls:
        found.calls += call.outcome is Outcome.ANSWERED
        found.hung_calls += call.outcome in (Outcome.RECOVERED, Outcome.LOST)
        if call.outcome is not Outcome.ANSWERED:
            continue
        for phase, waited_s in call.waits_s.items():
            for awaited in _AWAITED[phase]:
                found.call_waits[awaited].add(Stretch(round(waited_s, 1), call.at, None), by_itself=True)
        quick_s = [waited_s for phase, waited_s in call.waits_s.items() if phase not in SLOW_PHASES]
        if quick_s and call.repeatable:
            found.token_waits_s.append(max(quick_s))


class _Gathering:
    def __init__(self, record: Record, policy: Policy) -> None:
        self.found = Evidence(policy.signs)
        self._record, self._is_job = record, policy.remedy is Remedy.END
        self._tracker = CallTracker(record, self._note_call) if policy.watches_calls else None
        self._before, self._before_at, self._process_seen_at = Memory(), 0.0, 0.0

    def see(self, each: Recorded, after: Memory, recorded_with: Policy) -> None:
        found, before = self.found, self._before
        ended = self._tracker.see(each, after, recorded_with.thresholds) if self._tracker else ()
        if self._record.since <= each.at <= self._record.until:
            span_s = min(each.elapsed_s, 2 * each.period_s)
            if after.state is State.UNKNOWN:
                found.unknown_s += span_s
                span_s = 0
            hung = sum(ended)
            found.calls += len(ended) - hung
            found.hung_calls += hung
            found.observed_s += span_s
            found.period_s = each.period_s
            run_ended = self._is_job and before.vitals.waiting and each.reading.instance != before.instance
            found.replies += bool(each.reading.reply or run_ended)
            if before.vitals.waiting:
                self._see_waiting(after, span_s, call_hung=hung > 0)
        if after.instance != before.instance:
            self._process_seen_at = each.at
        self._before, self._before_at = after, each.at

    def finish(self) -> None:
        """A stretch that is still running says nothing yet, unless the reflex has raised it as an incident."""
        vitals = self._before.vitals
        for stretches, length_s in ((self.found.silences, vitals.silence_s), (self.found.waits, vitals.latency_s)):
            if length_s and self._incident_since(self._before_at) and not _is_a_calls(self._before):
                self._note(stretches, length_s, None, 0)

    def _see_waiting(self, after: Memory, span_s: float, *, call_hung: bool) -> None:
        found, before, ender = self.found, self._before, None if call_hung else after
        then, now = before.vitals, after.vitals
        if before.state not in _NO_WORK:
            found.waiting_s += span_s
            for sign in now.signs:
                found.alive_s[sign] += span_s
        if now.silence_s < then.silence_s and not _is_a_calls(before):
            self._note(found.silences, then.silence_s + then.doubt_s, ender, span_s)
        if now.latency_s < then.latency_s:
            self._note(found.waits, then.latency_s, ender, span_s)

    def _note(self, stretches: Stretches, length_s: float, after: Memory | None, span_s: float) -> None:
        """`after` is what ended the stretch. The reading that ended it may have come at the very end of its span."""
        start = self._before_at - length_s
        incident = self._incident_since(start)
        by_itself = after is not None and _by_itself(self._before, after, incident, is_job=self._is_job)
        stretches.add(Stretch(round(length_s + span_s * by_itself, 1), start, incident), by_itself=by_itself)

    def _note_call(self, wait: Wait) -> None:
        if self._record.since <= wait.end <= self._record.until:
            # With several calls at once, an incident is only about those that were past their deadline.
            incident = self._incident_since(self._before_at) if wait.late else None
            stretch = Stretch(wait.length_s, wait.end - wait.length_s, incident)
            self.found.call_waits[wait.awaited].add(stretch, by_itself=not wait.hung)

    def _incident_since(self, start: float) -> Incident | None:
        """A predecessor's incident stays open until this process has been verified, but is not about it."""
        incident = self._record.incident(start, self._before_at)
        is_its_own = incident and incident.state in _HANGS and incident.opened_at >= self._process_seen_at
        return incident if is_its_own else None


def _is_a_calls(memory: Memory) -> bool:
    """Whether the daemon's silence is that of a model call, which is measured as the call's."""
    return any(call.sure and call.stalled_s >= memory.vitals.silence_s for call in memory.calls)


def _by_itself(before: Memory, after: Memory, incident: Incident | None, *, is_job: bool) -> bool:
    if is_job:  # a run's end is its answer, unless we ended it
        return incident is None or incident.action != "restart"
    return after.instance == before.instance and after.reading.presence is Presence.UP
