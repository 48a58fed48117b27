"""The record of calls, and its totals."""

import random

import pytest

from nervous.common.home import Home
from nervous.reflex.core.hedge import Phase
from nervous.reflex.store import calls
from nervous.reflex.store.calls import Attempt, Call, Ending, Outcome, Usage
from nervous.reflex.store.database import Store

NOON = 1_760_011_200


@pytest.fixture
def store(tmp_path):
    with Store.open(Home(tmp_path / "home")) as opened:
        yield opened


def call(at, daemon="bot", outcome=Outcome.ANSWERED, attempts=1, **more):
    return Call(round(at * 1e6), daemon, outcome, 1.5, (Attempt(Ending.WON, 0, 1.5),) * attempts, **more)


def test_a_home_with_no_calls_reads_as_empty(store):
    assert (list(calls.read(store)), calls.totals(store), calls.hours(store, "bot")) == ([], {}, {})
    assert not calls.prune(store, NOON)


def test_calls_come_back_whole_and_oldest_first(store):
    late = call(NOON + 5, outcome=Outcome.RECOVERED, attempts=2, waits_s={Phase.THINKING: 3.0}, usage=Usage(7, 8))
    calls.add(store, [late, call(NOON), call(NOON + 1, "other")])
    assert list(calls.read(store, "bot")) == [call(NOON), late]
    assert list(calls.read(store, outcomes=[Outcome.RECOVERED, Outcome.LOST])) == [late]
    assert list(calls.read(store, newest_first=True, limit=1)) == [late]


def test_totals_are_exact_for_any_span(store):
    chance = random.Random(1)
    made = [
        call(NOON + at, chance.choice("ab"), chance.choice(list(Outcome)), chance.randint(1, 3), usage=Usage(at, 1))
        for at in chance.sample(range(20_000), 300)
    ]
    calls.add(store, made)
    for _ in range(60):
        since, until = sorted(NOON + chance.choice([chance.randrange(20_000), 3600, 7200]) for _ in range(2))
        inside = [each for each in made if since <= each.at < until and each.daemon == "a"]
        found = calls.totals(store, since, until).get("a", calls.Totals())
        assert found.outcomes[Outcome.LOST] == sum(each.outcome is Outcome.LOST for each in inside)
        assert found.input_tokens == sum(each.usage.input_tokens for each in inside)
        assert found.hedges == sum(len(each.attempts) - 1 for each in inside)
    assert sum(each.calls for each in calls.hours(store, "a").values()) == calls.totals(store)["a"].calls


def test_a_cost_that_is_not_known_is_never_zero(store):
    usage = Usage(1_000_000, 0)
    calls.add(store, [call(NOON, model="gpt-4o", usage=usage), call(NOON + 1, model="mine", usage=usage)])
    calls.add(store, [call(NOON + 2, model="gpt-4o")])
    before = calls.totals(store, price_new=True), list(calls.read(store, price_new=True))
    calls.price(store)
    assert (calls.totals(store), list(calls.read(store))) == before
    assert [each.cost_usd for each in calls.read(store)] == [2.5, None, None]
    assert calls.totals(store)["bot"][-3:] == (2.5, 1, 2)


def test_pruning_keeps_the_totals(store):
    calls.add(store, [call(NOON - 200 * 86400), call(NOON - 100 * 86400), call(NOON - 10), call(NOON + 10)])
    before = calls.totals(store)
    assert not calls.prune(store, NOON)
    assert [each.at for each in calls.read(store)] == [NOON + 10]
    assert calls.totals(store) == before
    assert list(calls.hours(store, "bot")) == [NOON - 3600, NOON]
