"""Relayed calls in `backtest` and `calibrate`."""

import pytest

from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.reading import RelayedCall
from nervous.reflex.store import calls
from nervous.reflex.store.calls import Attempt, Call, Ending, Outcome
from tests.replay.tuning.recorder import IDLE, START, entry

WON, STALLED = Attempt(Ending.WON, 0, 1), Attempt(Ending.STALLED, 0, 61)


@pytest.fixture
def relayed(recorder):
    """Stores one call a minute, for a daemon that is relayed."""
    recorder.edit(entry(inbox=None, model="https://api.example.com", relay=True))
    recorder.play([IDLE] * 10)

    def store(*made):
        calls.add(recorder.store, [each._replace(id=int((START + 60 * n) * 1e6)) for n, each in enumerate(made, 1)])

    return store


def answered(wait_s, phase=Phase.FIRST_TOKEN, **others):
    return Call(0, "bot", Outcome.ANSWERED, wait_s, (WON,), "m", waits_s={phase: wait_s})._replace(**others)


RECOVERED = answered(1, outcome=Outcome.RECOVERED, attempts=(STALLED, WON))


def hedges(run, *flags):
    return run("backtest", "bot", "--json", *flags)["daemons"][0]["hedges"]


def test_a_shorter_wait_sends_healthy_calls_twice_and_a_stall_is_sent_twice_under_any(relayed, run):
    relayed(*[answered(5)] * 6, *[answered(40)] * 3, answered(40, repeatable=False), RECOVERED)
    as_it_was = {"calls": 11, "live": 1, "replay": 1, "needless": 0, "over_budget": 0}
    assert hedges(run) == hedges(run, "--as-recorded") == hedges(run, "--set", "hedge_after=5m") == as_it_was
    tight = ("--set", "hedge_after=30s", "--set", "hedge_budget=3/1h")
    assert hedges(run, *tight) == {"calls": 11, "live": 1, "replay": 4, "needless": 3, "over_budget": 1}
    assert ["bot", "11", "1", "4", "3", "1"] in [line.split() for line in run("backtest", *tight).splitlines()]


def test_a_slow_phase_is_judged_by_the_calls_before_it(relayed, run):
    relayed(answered(300, Phase.WHOLE, model="other"), *[answered(20, Phase.WHOLE)] * 20, answered(300, Phase.WHOLE))
    assert hedges(run)["needless"] == 1


@pytest.mark.parametrize(
    ("waits_s", "proposed_s"),
    [([3] * 300, 20), ([3] * 100, 60), ([3] * 299 + [100], 20), ([3] * 20 + [80] * 2, 120), ([3] * 20 + [80], 60)],
)
def test_hedge_after_clears_all_but_the_rarest_healthy_wait(relayed, run, waits_s, proposed_s):
    relayed(*map(answered, waits_s), RECOVERED)
    (found,) = run("calibrate", "--json")["daemons"]
    assert (found["proposed"]["hedge_after_s"], found["calls"], found["hung_calls"]) == (proposed_s, len(waits_s), 1)
    assert ("hedge_after=" in (found["command"] or "")) == (proposed_s != 60)


def test_a_relayed_call_is_counted_once_and_its_long_wait_lengthens_the_deadline(relayed, recorder, run):
    waiting = [RelayedCall(1, "api.example.com:443", *[age_s] * 3) for age_s in range(0, 300, 5)]
    recorder.play([*(IDLE._replace(relayed=(each,)) for each in waiting), IDLE])
    relayed(answered(300, Phase.WHOLE))
    (found,) = run("calibrate", "--json")["daemons"]
    assert (found["calls"], found["proposed"]["freeze_after_s"], found["healthy_silences"]) == (1, 900, [])
    assert run("backtest", "--json", "--set", "freeze_after=2m")["daemons"][0]["cuts"]["replay"] == 1
