"""When a relayed call is sent again. The relay, sims and backtests all ask these functions."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from nervous.reflex.core.policy import Budget, Thresholds

MOST_ATTEMPTS = 3
# The record of a slow phase is the longest wait for a token in each of the latest answered calls to that model.
RECORD_CALLS = 200
FEWEST_RECORDED = 5
# A client may have hung up only because it was being stopped, so the full hold is tried again after this.
SHORT_HOLD_S = 24 * 3600


class Phase(StrEnum):
    """What an attempt is waiting for."""

    FIRST_TOKEN = "first_token"
    STREAMING = "streaming"
    THINKING = "thinking"
    WHOLE = "whole"  # a reply that is not streamed


SLOW_PHASES = frozenset({Phase.THINKING, Phase.WHOLE})


class Waiting(NamedTuple):
    """An attempt that has neither finished nor broken."""

    phase: Phase
    stalled_s: float  # since its last token, or since it was sent
    silence_s: float  # since any byte, a ping included
    record_s: Sequence[float] = ()  # of this phase


class Verdict(StrEnum):
    WAIT = "wait"
    SEND = "send"
    NO_ATTEMPTS_LEFT = "no_attempts_left"
    BUDGET_SPENT = "budget_spent"


def wait_s(limits: Thresholds, phase: Phase, record_s: Sequence[float] = (), *, pinged: bool = False) -> float:
    """How long an attempt may go without a token before another is sent beside it."""
    longest_s = limits.pings_deadline_s if pinged else limits.freeze_after_s
    if phase not in SLOW_PHASES:
        return min(limits.hedge_after_s, longest_s)
    if len(record_s) < FEWEST_RECORDED:
        return longest_s
    # Half as long again as the 99th percentile. A short record says little about the tail, so it gets a wider margin.
    usual_s = sorted(record_s)[-1 - len(record_s) // 100]
    return min(max(limits.hedge_after_s, usual_s * (1.5 + 10 / len(record_s))), longest_s)


def due_in_s(limits: Thresholds, attempts: Iterable[Waiting]) -> float:
    """The time until every one of these attempts is late. Zero if they all are, or if there are none."""
    return max((_due_in_s(limits, each) for each in attempts), default=0)


def _due_in_s(limits: Thresholds, attempt: Waiting) -> float:
    pinged = attempt.silence_s < attempt.stalled_s
    left_s = wait_s(limits, attempt.phase, attempt.record_s, pinged=pinged) - attempt.stalled_s
    return max(0, min(left_s, limits.freeze_after_s - attempt.silence_s))


def decide(
    limits: Thresholds, waiting: Iterable[Waiting], sent: int, hedged_at_s: Iterable[float], clock_s: float
) -> Verdict:
    """`sent` counts the call's attempts. Those that were reset, or ended in an error event, are not in `waiting`."""
    if due_in_s(limits, waiting) > 0:
        return Verdict.WAIT
    if sent >= MOST_ATTEMPTS:
        return Verdict.NO_ATTEMPTS_LEFT
    return Verdict.SEND if left(limits.hedge_budget, hedged_at_s, clock_s) else Verdict.BUDGET_SPENT


def left(budget: Budget, hedged_at_s: Iterable[float], clock_s: float) -> int:
    """The third law, for hedges."""
    return max(0, budget.restarts - sum(clock_s - at_s < budget.window_s for at_s in hedged_at_s))


def is_released(hold_s: float, since_first_token_s: float) -> bool:
    """Asked as each token arrives, so a reply that has stalled stays held."""
    return since_first_token_s >= hold_s


def shortened_hold_s(since_first_token_s: float, stalled_s: float) -> float | None:
    """The hold for a daemon whose client has just hung up on a held reply. None if the hold was not the cause."""
    was_producing = stalled_s < since_first_token_s / 2
    return round(since_first_token_s / 2, 1) if was_producing and since_first_token_s >= 1 else None


def would_hedge(limits: Thresholds, longest_waits_s: Iterable[tuple[Phase, float]], record_s: Sequence[float]) -> bool:
    """Whether a recorded call would be sent again under these limits, given its longest wait in each phase."""
    return any(waited_s >= wait_s(limits, phase, record_s) for phase, waited_s in longest_waits_s)
