"""What the relay keeps for one daemon: its budgets, the record of its healthy calls, and its latest results."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from nervous.common.times import format_duration, parse_time
from nervous.reflex.actions.gate import Closed
from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import SHORT_HOLD_S, Phase, Verdict, Waiting
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.core.reading import RelayedCall, Result
from nervous.reflex.relay.formats.base import Request
from nervous.reflex.relay.journal import Journal
from nervous.reflex.relay.orders import Orders
from nervous.reflex.relay.turns import Turns
from nervous.reflex.sensors.relay.link import Ended, Known
from nervous.reflex.store import audit, calls
from nervous.reflex.store.calls import Outcome
from nervous.reflex.store.database import Store

ANSWERS = (Outcome.ANSWERED, Outcome.RECOVERED)
CUT = "cut"
_RETRY_WITHIN_S = 3600
_MOST_RUNS = 128
_MOST_RECORDS = 32
_MOST_CUTS = 256
_CALLS_RECALLED = 1000
_CAUSES = {"reset": "its connection broke", "error": "the provider sent an error"}


class Hedge(NamedTuple):
    """The fields of a `hedge` or `would_hedge` entry."""

    call: int
    model: str | None
    peer: str
    attempt: int
    cause: str  # stalled, reset or error
    phase: Phase
    waited_s: float


class _Past(NamedTuple):
    """What an earlier relay stored."""

    calls: list[calls.Call]
    hedged_at: list[float]
    tokens: list[tuple[int, int]]
    holds: list[audit.Entry]


class Daemon:
    def __init__(self, name: str, orders: Orders, journal: Journal) -> None:
        self.name, self._orders, self._journal = name, orders, journal
        self.turns = Turns()
        # Times are on the monotonic clock.
        self.helper_busy_at = 0.0
        self._hedged_at: deque[float] = deque()
        self._would_have_at: deque[float] = deque()
        self._denied_at = -math.inf  # when a hedge last found its budget spent
        self._short_hold_s, self._short_hold_until = math.inf, 0.0
        self._records: dict[tuple[str | None, Phase], deque[float]] = {}
        self._thinkers: deque[str | None] = deque(maxlen=_MOST_RECORDS)  # models that think without being asked to
        self._cuts: dict[str, tuple[int, float]] = {}  # by request, the call that was cut and when
        self._ended: deque[Ended] = deque(maxlen=_MOST_RUNS)
        self._tokens = self._tokens_in_window = 0
        self._window: deque[tuple[int, int]] = deque()  # tokens by the second in which their call ended
        self._recalled: asyncio.Task[None] | None = None

    @property
    def limits(self) -> Thresholds:
        entry = self._orders.entry(self.name)
        return entry.policy.thresholds if entry else Thresholds()

    @property
    def is_relayed(self) -> bool:
        """Once its entry no longer says so, its calls are only passed on, until it is next started."""
        entry = self._orders.entry(self.name)
        return entry is not None and entry.policy.relayed

    @property
    def hold_s(self) -> float:
        is_short = time.monotonic() < self._short_hold_until
        return min(self.limits.hold_for_s, self._short_hold_s if is_short else math.inf)

    async def catch_up(self) -> None:
        await self._orders.refresh()
        if self._recalled is None:
            self._recalled = asyncio.create_task(self._recall())
        if not self._recalled.done():
            await asyncio.wait([self._recalled], timeout=Orders.PATIENCE_S)

    def may_act(self) -> bool:
        with suppress(Closed):
            self._orders.gate(self.name).check()
            return True
        return False

    def thinks(self, asked: Request) -> bool:
        return asked.model in self._thinkers if asked.thinks is None else asked.thinks

    def record_s(self, model: str | None, phase: Phase) -> Sequence[float]:
        return self._records.get((model, phase), ())

    def has_hedges_left(self) -> bool:
        return hedge.left(self.limits.hedge_budget, self._hedged_at, time.monotonic()) > 0

    def decide(self, waiting: Iterable[Waiting], sent: int) -> Verdict:
        verdict = hedge.decide(self.limits, waiting, sent, self._hedged_at, time.monotonic())
        if verdict is Verdict.BUDGET_SPENT:
            self._denied_at = time.monotonic()
        return verdict

    def hedge(self, about: Hedge, *, in_shadow: bool = False) -> bool:
        """Spend one hedge and log it. In shadow a budget of its own is spent, so that the log shows what would be."""
        spent_at = self._would_have_at if in_shadow else self._hedged_at
        budget, now = self.limits.hedge_budget, time.monotonic()
        if not hedge.left(budget, spent_at, now):
            return False
        while spent_at and now - spent_at[0] >= budget.window_s:
            spent_at.popleft()
        spent_at.append(now)
        why = _CAUSES.get(about.cause) or f"it had gone {format_duration(about.waited_s)} without a token"
        reason = f"a call to {about.peer} {'would have been' if in_shadow else 'was'} sent again: {why}"
        self._journal.log("would_hedge" if in_shadow else "hedge", self.name, about._asdict() | {"reason": reason})
        return True

    def note_hang_up(self, held_s: float, stalled_s: float) -> None:
        hold_s = hedge.shortened_hold_s(held_s, stalled_s)
        if hold_s is not None and hold_s < self.hold_s and self.may_act():
            self._short_hold_s, self._short_hold_until = hold_s, time.monotonic() + SHORT_HOLD_S
            reason = (
                f"it hung up on a healthy reply that had been held for {format_duration(held_s)}, so for a day its"
                f" replies are held for {format_duration(hold_s)} at the most"
            )
            self._journal.log("hold_shortened", self.name, {"hold_s": hold_s, "reason": reason})

    def tokens_allowed_in_s(self) -> int:
        """Zero if it may make a call now."""
        budget = self.limits.token_budget
        self._slide_window()
        if budget is None or self._tokens_in_window < budget.restarts or not self.may_act():
            return 0
        left = self._tokens_in_window
        frees_at = next((at for at, tokens in self._window if (left := left - tokens) < budget.restarts), 0)
        return max(1, math.ceil(frees_at + budget.window_s - time.monotonic()))

    def retry_of(self, request: str) -> int | None:
        call, cut_at = self._cuts.get(request, (None, -math.inf))
        return call if time.monotonic() - cut_at < _RETRY_WITHIN_S else None

    def note(self, call: calls.Call, result: Result | None) -> None:
        """A call has ended."""
        self._journal.record(call)
        self._learn(call, time.monotonic())
        self._tokens += call.usage.total
        self._spend(int(time.monotonic()), call.usage.total)
        self._slide_window()
        if result is not None:
            last = self._ended[-1] if self._ended else Ended(result._replace(times=0), 0)
            if self._ended and last.result._replace(times=1) == result and not result.retry_of:
                result = result._replace(times=self._ended.pop().result.times + 1)
            self._ended.append(Ended(result, last.upto + 1))

    def known(self, in_flight: tuple[RelayedCall, ...]) -> Known:
        limits = self.limits
        spent = time.monotonic() - self._denied_at < limits.hedge_budget.window_s and not self.has_hedges_left()
        tools, turns = self.turns.waiting(), self.turns.open(limits.overdue_after_s)
        return Known(in_flight, tuple(self._ended), self._tokens, tools, turns, spent and self.may_act())

    def _learn(self, call: calls.Call, ended_at: float) -> None:
        if call.outcome in ANSWERS:
            self._cuts.pop(call.request, None)
        elif call.error == CUT:
            self._cuts[call.request] = (call.retry_of or call.id, ended_at)
        if call.thought_unasked and call.model not in self._thinkers:
            self._thinkers.append(call.model)
        for phase in hedge.SLOW_PHASES.intersection(call.waits_s) if call.model else ():
            record = self._records.pop((call.model, phase), None) or deque(maxlen=hedge.RECORD_CALLS)
            record.append(call.waits_s[phase])
            self._records[call.model, phase] = record
        if len(self._records) > _MOST_RECORDS:
            del self._records[next(iter(self._records))]
        if len(self._cuts) > _MOST_CUTS:
            del self._cuts[next(iter(self._cuts))]

    def _spend(self, second: int, tokens: int) -> None:
        self._tokens_in_window += tokens
        if self._window and self._window[-1][0] == second:
            tokens += self._window.pop()[1]
        if tokens:
            self._window.append((second, tokens))

    def _slide_window(self) -> None:
        oldest = time.monotonic() - (budget.window_s if (budget := self.limits.token_budget) else 0)
        while self._window and self._window[0][0] <= oldest:
            self._tokens_in_window -= self._window.popleft()[1]

    async def _recall(self) -> None:
        """So that a relay that is killed forgets no budget and no record."""
        if (past := await self._orders.read(self._past)) is None:
            return
        epoch_s = time.time() - time.monotonic()
        for call in past.calls:
            self._learn(call, call.at + call.duration_s - epoch_s)
        self._hedged_at.extendleft(at - epoch_s for at in reversed(past.hedged_at))
        self._window.extendleft((int(at - epoch_s), tokens) for at, tokens in reversed(past.tokens))
        self._tokens_in_window += sum(tokens for _, tokens in past.tokens)
        for entry in past.holds:
            self._short_hold_s = entry.data["hold_s"]
            self._short_hold_until = parse_time(entry.time) - epoch_s + SHORT_HOLD_S

    def _past(self, store: Store) -> _Past:
        def logged(kind: str, within_s: float) -> list[audit.Entry]:
            return list(audit.entries(store, daemon=self.name, kinds=[kind], since=now - within_s))

        now, limits = time.time(), self.limits
        return _Past(
            list(calls.read(store, self.name, newest_first=True, limit=_CALLS_RECALLED))[::-1],
            [parse_time(each.time) for each in logged("hedge", limits.hedge_budget.window_s)],
            calls.tokens_by_second(store, self.name, now - limits.token_budget.window_s) if limits.token_budget else [],
            logged("hold_shortened", SHORT_HOLD_S),
        )
