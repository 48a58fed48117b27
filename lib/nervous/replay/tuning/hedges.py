"""Which of a daemon's relayed calls other settings would have sent twice."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.policy import Thresholds
from nervous.reflex.store.calls import Call, Outcome


@dataclass
class Hedges:
    calls: int = 0
    live: int = 0  # that were sent again, or in shadow would have been
    replay: int = 0
    needless: int = 0  # of the replay's: the first attempt was answered
    over_budget: int = 0  # of the replay's: `hedge_budget` would have had no room


def replay(calls: Iterable[Call], limits_at: Callable[[float], Thresholds]) -> Hedges:
    """The calls come oldest first, since each slow phase learns its wait from the calls before it."""
    found = Hedges()
    records: dict[tuple[str | None, Phase], deque[float]] = defaultdict(lambda: deque(maxlen=hedge.RECORD_CALLS))
    hedged_at_s: list[float] = []
    for call in calls:
        limits, healthy = limits_at(call.at), call.outcome is Outcome.ANSWERED
        live = call.would_hedge or len(call.attempts) > 1
        late = any(
            waited_s >= hedge.wait_s(limits, phase, records[call.model, phase], pinged=phase is Phase.THINKING)
            for phase, waited_s in call.waits_s.items()
        )
        found.calls += 1
        found.live += live
        # An attempt that never ended is late under any deadline.
        if call.repeatable and (late or (live and not healthy)):
            found.replay += 1
            found.needless += healthy
            hedged_at_s = [each for each in hedged_at_s if call.at - each < limits.hedge_budget.window_s]
            if hedge.left(limits.hedge_budget, hedged_at_s, call.at):
                hedged_at_s.append(call.at)
            else:
                found.over_budget += 1
        for phase in hedge.SLOW_PHASES.intersection(call.waits_s) if healthy else ():
            records[call.model, phase].append(call.waits_s[phase])
    return found
