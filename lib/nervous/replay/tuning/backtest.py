"""Which verdicts other settings would have changed."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from nervous.reflex.core.policy import HEALTHY, Policy, Response, State, Thresholds
from nervous.reflex.core.replay import decisions
from nervous.reflex.core.signs import MEASURES
from nervous.reflex.store.history import Block
from nervous.reflex.store.incidents import Incident
from nervous.replay.tuning import hedges
from nervous.replay.tuning.episodes import Aftermath, Episode, Episodes
from nervous.replay.tuning.hedges import Hedges
from nervous.replay.tuning.record import Record
from nervous.replay.tuning.rerun import Rerun, lead_in_s


@dataclass(frozen=True)
class Change:
    """An episode that only one side has, or that the two sides time or answer differently."""

    live: Episode | None
    replay: Episode | None
    incident: Incident | None

    @property
    def first(self) -> Episode:
        return min(filter(None, (self.live, self.replay)), key=lambda episode: episode.first)


@dataclass
class Backtest:
    name: str
    readings: int = 0
    observed_s: float = 0
    changed: Counter[tuple[State, State]] = field(default_factory=Counter)  # readings, by live and replayed state
    live_restarts: int = 0
    replay_restarts: int = 0
    changes: list[Change] = field(default_factory=list)
    blind_s: float = 0  # with work pending, and the helpers that these settings count not measured
    live_cuts: int = 0
    replay_cuts: int = 0
    calls_unseen_s: float = 0  # recorded without `model`, which these settings have
    hedges: Hedges = field(default_factory=Hedges)

    @property
    def changed_readings(self) -> int:
        return sum(self.changed.values())


def backtest(record: Record, policy: Policy | None) -> Backtest:
    """With no policy, each reading and call is replayed under the settings of its time."""
    replay = _Replay(record, policy)
    for block in record.blocks(lead_in_s(policy) if policy else 0):
        replay.take(block)
    found, live, replayed = replay.found, replay.live.found, replay.replayed.found
    for episode in (*live, *replayed):
        if episode.aftermath is Aftermath.RECOVERED and record.cuts(episode.start, episode.end):
            episode.aftermath = Aftermath.CUT
    changes = (
        Change(before, after, record.incident(before.start, before.end) if before else None)
        for before, after in _differences(live, replayed)
    )
    found.changes = sorted(changes, key=lambda change: change.first.first)
    wanted_live, wanted = (Counter(episode.response for episode in side) for side in (live, replayed))
    found.live_restarts, found.replay_restarts = wanted_live[Response.RESTART], wanted[Response.RESTART]
    found.live_cuts, found.replay_cuts = wanted_live[Response.CUT], wanted[Response.CUT]
    found.hedges = hedges.replay(record.relayed_calls(), replay.limits_at)
    return found


class _Replay:
    def __init__(self, record: Record, policy: Policy | None) -> None:
        self.found, self.live, self.replayed = Backtest(record.name), Episodes(), Episodes()
        self._record, self._policy, self._rerun = record, policy, Rerun(policy)
        self._limits: list[tuple[float, Thresholds]] = []  # as recorded, from each block's start

    def take(self, block: Block) -> None:
        found, policy, since, until = self.found, self._policy, self._record.since, self._record.until
        self._limits += [(each.at, block.policy.thresholds) for each in block.records[:1]]
        # The live states are stored. What they called for is worked out again, in the few blocks where it matters.
        unwell = self.live.open is not None or any(each.state not in HEALTHY for each in block.records)
        originals = decisions(block.policy, block.memory, block.records) if unwell else None
        blind, observed_before_s = self._is_blind(block), found.observed_s
        for each, memory, actions in self._rerun.through(block):
            original = originals and next(originals)
            if not since <= each.at <= until:
                continue
            span_s, state = min(each.elapsed_s, 2 * each.period_s), memory.state or State.UNKNOWN
            found.readings += 1
            found.observed_s += span_s
            if blind and each.reading.pending:
                found.blind_s += span_s
            if state is not each.state:
                found.changed[each.state, state] += 1
            if original:
                self.live.see(found.readings, each.at, each.state, *original[1:])
            if state not in HEALTHY or self.replayed.open:
                self.replayed.see(found.readings, each.at, state, memory, actions)
        if policy is not None and policy.watches_calls and not block.policy.watches_calls:
            found.calls_unseen_s += found.observed_s - observed_before_s

    def limits_at(self, at: float) -> Thresholds:
        if self._policy is not None or not self._limits:
            return self._policy.thresholds if self._policy else Thresholds()
        return self._limits[max(0, bisect_right(self._limits, at, key=lambda each: each[0]) - 1)][1]

    def _is_blind(self, block: Block) -> bool:
        added = set(self._policy.signs if self._policy else ()).difference(block.policy.signs)
        return any(sign in added and not measure.always for sign, measure in MEASURES.items())


def _differences(live: list[Episode], replayed: list[Episode]) -> Iterator[tuple[Episode | None, Episode | None]]:
    """Each live episode is paired with the first replayed one that overlaps it and is still free."""
    for state in State:
        waiting = [episode for episode in reversed(replayed) if episode.state is state]
        for before in (episode for episode in live if episode.state is state):
            while waiting and waiting[-1].last < before.first:
                yield None, waiting.pop()
            after = waiting.pop() if waiting and waiting[-1].overlaps(before) else None
            if after is None or _outline(after) != _outline(before):
                yield before, after
        yield from ((None, after) for after in waiting)


def _outline(episode: Episode) -> tuple[object, ...]:
    return episode.first, episode.last, episode.response
