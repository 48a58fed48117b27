"""The pure decision to send a call again."""

import pytest

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase, Verdict, Waiting
from nervous.reflex.core.policy import Budget, Thresholds
from tests.bench.bench_hedges import simulate

LIMITS = Thresholds(pings_after_s=900, hedge_budget=Budget(2, 3600))


@pytest.mark.parametrize(
    ("phase", "record_s", "pinged", "expected_s"),
    [
        (Phase.FIRST_TOKEN, (), False, 60),
        (Phase.STREAMING, (300,) * 50, True, 60),
        (Phase.THINKING, (), False, 420),
        (Phase.THINKING, (), True, 900),
        (Phase.WHOLE, (1,) * 4, False, 420),
        (Phase.WHOLE, (1,) * 5, False, 60),
        (Phase.WHOLE, (50,) * 20, False, 100),
        (Phase.THINKING, (400,) * 20, False, 420),
        (Phase.THINKING, (*(10,) * 199, 400), False, 60),
    ],
)
def test_the_wait(phase, record_s, pinged, expected_s):
    assert hedge.wait_s(LIMITS, phase, record_s, pinged=pinged) == expected_s


def test_no_wait_is_longer_than_freeze_after():
    assert hedge.wait_s(Thresholds(freeze_after_s=6), Phase.STREAMING) == 6
    assert hedge.due_in_s(LIMITS, [Waiting(Phase.THINKING, stalled_s=500, silence_s=420)]) == 0


def late(stalled_s):
    return Waiting(Phase.STREAMING, stalled_s, stalled_s)


@pytest.mark.parametrize(
    ("waiting", "sent", "hedged_at_s", "verdict"),
    [
        ([late(59)], 1, (), Verdict.WAIT),
        ([late(60)], 1, (), Verdict.SEND),
        ([], 1, (), Verdict.SEND),
        ([late(200), late(5)], 2, (), Verdict.WAIT),
        ([late(200), late(60)], 2, (), Verdict.SEND),
        ([late(200)], 3, (), Verdict.NO_ATTEMPTS_LEFT),
        ([late(60)], 1, (401, 3000), Verdict.BUDGET_SPENT),
        ([late(60)], 1, (400, 3000), Verdict.SEND),
    ],
)
def test_the_verdict(waiting, sent, hedged_at_s, verdict):
    assert hedge.decide(LIMITS, waiting, sent, hedged_at_s, clock_s=4000) is verdict


def test_only_a_hang_up_on_a_reply_that_was_producing_shortens_the_hold():
    assert hedge.shortened_hold_s(30, stalled_s=1) == 15
    assert hedge.shortened_hold_s(30, stalled_s=28) is None
    assert hedge.shortened_hold_s(0.3, stalled_s=0) is None


def test_fewer_than_one_healthy_call_in_a_hundred_is_sent_twice_and_a_stall_costs_under_90_s():
    found = simulate(seed=1, daemons=20, calls=400)
    assert 0 < found.sent_twice / found.healthy < 0.01
    assert 60 < found.median_s < 90
