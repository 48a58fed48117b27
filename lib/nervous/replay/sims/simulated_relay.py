"""A simulated daemon's calls, as they go through the relay. The real `hedge.decide` says when one is sent again."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase, Verdict
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.core.reading import RelayedCall, Result, Waiter, Work
from nervous.replay.sims.flows import Counter
from nervous.replay.sims.scenario import PEER, CallChange, HedgeEnd


class _Call:
    """The timeline says what its first attempt does, and the daemon's `hedge` what the later ones do."""

    def __init__(self, number: int, at_ms: int, retry_of: int | None) -> None:
        self.id, self.began_ms, self.retry_of = number, at_ms, retry_of
        self.tokens, self.pings = Counter(), Counter()
        self.token_ms = self.byte_ms = at_ms
        self.first_token_ms: int | None = None
        self.slow: Phase | None = None
        self.hedged_ms: list[int] = []
        self.held, self.noted, self.longest_wait_s = True, False, 0.0

    def advance(self, now_ms: int, hold_s: float) -> None:
        self.longest_wait_s = max(self.longest_wait_s, (now_ms - self.token_ms) / 1000)
        if self.pings.take(now_ms):
            self.byte_ms = now_ms
        if self.tokens.take(now_ms):
            self.token_ms = self.byte_ms = now_ms
            self.first_token_ms = now_ms if self.first_token_ms is None else self.first_token_ms
            self.held = self.held and not hedge.is_released(hold_s, (now_ms - self.first_token_ms) / 1000)

    def waiting(self, now_ms: int, record_s: list[float]) -> list[hedge.Waiting]:
        phase = self.slow or (Phase.FIRST_TOKEN if self.first_token_ms is None else Phase.STREAMING)
        times_ms = [(self.token_ms, self.byte_ms), *((sent_ms, sent_ms) for sent_ms in self.hedged_ms)]
        return [
            hedge.Waiting(phase, (now_ms - token) / 1000, (now_ms - byte) / 1000, record_s) for token, byte in times_ms
        ]


class SimulatedRelay:
    def __init__(self, limits: Thresholds) -> None:
        self.limits, self.hedge_end = limits, HedgeEnd.ANSWERS
        self.names: dict[int, str] = {}
        self._open: dict[str, _Call] = {}
        self._cut: dict[str, int] = {}  # by name: the call that was cut, which the next request repeats
        self._ids = count(1)
        self._results: list[Result] = []
        self._records_s: dict[Phase | None, list[float]] = defaultdict(list)
        self._hedged_at_s: list[float] = []
        self._refused = False

    def apply(self, change: CallChange, at_ms: int) -> None:
        for name in change.names:
            if change.request is not None:
                self._end(name)
                self._begin(name, at_ms)
            if (call := self._open.get(name)) is None:
                continue
            for counter, flows in ((call.tokens, change.tokens), (call.pings, change.pings)):
                if flows is not None:
                    counter.set(flows, at_ms)
            call.slow = change.phase or call.slow
            if change.waiter is Waiter.NONE or change.error:
                self._end(name, change.error or "")

    def run(self, now_ms: int, *, armed: bool) -> list[tuple[str, str]]:
        """Bring the calls up to now. Gives each `hedge` or `would_hedge`, with its call's name."""
        done = []
        for name, call in list(self._open.items()):
            call.advance(now_ms, self.limits.hold_for_s)
            if call.hedged_ms and self.hedge_end is HedgeEnd.ANSWERS:
                self._end(name)
            elif call.held and (action := self._decide(call, now_ms, armed=armed)):
                done.append((action, name))
        return done

    def read(self, now_ms: int, *, armed: bool) -> dict[str, Any]:
        """Its fields of the reading."""
        room = hedge.left(self.limits.hedge_budget, self._hedged_at_s, now_ms / 1000) > 0
        self._refused = self._refused and not room
        calls = []
        for call in self._open.values():
            newest, sent = call.waiting(now_ms, [])[-1], 1 + len(call.hedged_ms)
            times_s = ((now_ms - call.began_ms) / 1000, newest.silence_s, newest.stalled_s)
            may_hedge = armed and room and call.held and sent < hedge.MOST_ATTEMPTS
            replied = call.first_token_ms is not None and sent == 1
            calls.append(RelayedCall(call.id, PEER, *times_s, replied, sent, may_hedge, call.retry_of))
        results, self._results = tuple(self._results), []
        return {"relayed": tuple(calls), "results": results, "hedge_budget_spent": self._refused}

    def close_all(self) -> None:
        self._open.clear()

    def cut(self, ids: Iterable[int], at_ms: int, *, retry: bool) -> None:
        for name in (self.names[each] for each in ids):
            if call := self._open.get(name):
                self._cut[name] = call.retry_of or call.id
                self._end(name, "cut")
                if retry:
                    self._begin(name, at_ms)

    def _decide(self, call: _Call, now_ms: int, *, armed: bool) -> str | None:
        waiting = call.waiting(now_ms, self._records_s[call.slow][-hedge.RECORD_CALLS :])
        verdict = hedge.decide(self.limits, waiting, len(waiting), self._hedged_at_s, now_ms / 1000)
        self._refused |= armed and verdict is Verdict.BUDGET_SPENT
        if verdict is not Verdict.SEND or (call.noted and not armed):
            return None
        call.noted = True
        if armed:
            call.hedged_ms.append(now_ms)
            self._hedged_at_s.append(now_ms / 1000)
        return "hedge" if armed else "would_hedge"

    def _begin(self, name: str, at_ms: int) -> None:
        self._open[name] = call = _Call(next(self._ids), at_ms, self._cut.get(name))
        self.names[call.id] = name

    def _end(self, name: str, error: str = "") -> None:
        if call := self._open.pop(name, None):
            self._results.append(Result(Work.CALL, error, retry_of=call.retry_of))
            if not error:
                self._cut.pop(name, None)
                self._records_s[call.slow].append(call.longest_wait_s)
