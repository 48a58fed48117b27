from collections import Counter

import pytest

from nervous.reflex.core import aftermath, effects, events, hedge, holds, laws, notices, response, step, vitals
from nervous.reflex.core.classify import classify
from nervous.reflex.core.cycle import Kind
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import Hold, Memory, Reaction
from nervous.reflex.core.policy import Policy, Response, Signal, State
from nervous.reflex.core.signals import waits
from tests.reflex.core import chaos
from tests.reflex.core.judge import Broken
from tests.reflex.core.nights import RULEBOOK, Night
from tests.reflex.core.world import NEVER, Daemon, Doing

NIGHTS = 300
FOUND_BY_THE_BENCHMARK = (354, 2437, 4175, 4639, 6241, 7297, 8748, 19055, 34047, 80016, 100641, 119342, 148101, 354700)


def test_every_night_passes_the_judge():
    seen = Counter()
    for seed in range(NIGHTS):
        try:
            seen += Night(seed).run()
        except Broken as broken:
            pytest.fail(f"{broken}\nTo see the night: python -m tests.reflex.core.nights {seed}")
    # A core that never acted would do no harm.
    assert seen[Kind.RESTART] > NIGHTS and min(seen[Kind.CUT], seen["hedge"]) > NIGHTS / 2
    assert {f"signal {each}" for each in Signal} | {"cut_verified answered", "cut_verified not_retried"} <= set(seen)
    for seed in range(10):
        seen += chaos.simulate(seed, hostile=True)
    assert {*Kind, *Hold} - set(seen) == set()


@pytest.mark.parametrize("seed", FOUND_BY_THE_BENCHMARK)
def test_a_rare_night_passes_the_judge(seed):
    assert Night(seed).run()["cycles"]


def test_a_seed_gives_the_same_night():
    assert Night(3).run() == Night(3).run()


def _replace(owner, name, mutate):
    return lambda patch: patch.setattr(owner, name, mutate(getattr(owner, name)))


def _in_the_table(real, mutant):
    """Put another event or effect wherever the response's table has this one."""

    def mutate(patch):
        for phase, rows in response.TABLE.items():
            swapped = [response.Row(*(mutant if part is real else part for part in row)) for row in rows]
            patch.setitem(response.TABLE, phase, swapped)
        for name in ("BEFORE", "AFTER"):
            rows = getattr(response, name)
            patch.setattr(response, name, [tuple(mutant if part is real else part for part in row) for row in rows])

    return mutate


def _never(draft):
    return False


def _flap_hides_a_hang(patch):
    _in_the_table(effects.look_again, effects.drop_snapshot)(patch)
    patch.setattr(notices, "_add_up_unknown_time", effects.nothing)


def _any_answer_will_do(real):
    return lambda request, known, reading: Reaction.ANSWERED if reading.results else real(request, known, reading)


def _signals_restart(real):
    def mutant(draft):
        return (Response.RESTART,) if draft.verdict.watch.raised else real.fget(draft)

    return property(mutant)


def _starts_count_as_kills(patch):
    for name in ("over_fleet_budget", "spend_fleet_budget"):
        _replace(laws, name, lambda real: lambda *given, kill: real(*given, kill=True))(patch)


def _meter_of_release_1(real):
    """Only a burst within `burst_gap` of the last one confirms it."""
    return lambda meter, *sample: real(meter._replace(steady=False), *sample)


def _without(hold):
    return lambda real: lambda draft: None if (found := real(draft)) is hold else found


# The rule that the judge must find broken, and a fault to put in the core. The first seven are release 1's.
MUTANTS = {
    "no back-off": ("persistence", _replace(holds, "_backing_off", lambda real: lambda draft: False)),
    "good health does not clear the count": (
        "persistence",
        _replace(step, "_was_worth_restarting", lambda real: lambda policy, before, after, at: after.reading.reply),
    ),
    "a report with no reading is lost": ("report", _replace(step, "_keep_reports", lambda real: lambda *given: [])),
    "a flap hides a hang": ("silence", _flap_hides_a_hang),
    "the fleet's kill budget counts starts": ("persistence", _starts_count_as_kills),
    "an order outlives its command": ("mode", _in_the_table(effects.withdraw, effects.nothing)),
    "the meter depends on the interval": ("harm", _replace(vitals.Meter, "add", _meter_of_release_1)),
    "a daemon that is never idle never clears the count": (
        "persistence",
        _replace(step, "_finished_a_call", lambda real: lambda before, after: False),
    ),
    "a call is cut for ever": ("persistence", _replace(holds, "_cuts_do_not_help", lambda real: lambda draft: False)),
    "no reminders": ("silence", _in_the_table(events.a_reminder_is_due, _never)),
    "live calls do not hold a restart": ("harm", _replace(holds, "hold_on_restart", _without(Hold.OTHER_CALLS))),
    "cuts have no budget": ("budget", _replace(laws, "cuts_left", lambda real: lambda *given: 99)),
    "a cut ignores STOP": ("stop", _replace(holds, "hold_on_cut", _without(Hold.STOP))),
    "a cut ignores a pause": ("mode", _replace(holds, "hold_on_cut", _without(Hold.PAUSED))),
    "any answer passes for the retry's": ("account", _replace(aftermath, "_retry", _any_answer_will_do)),
    "a retry that hangs is a new incident": ("account", _in_the_table(events.its_retry_is_under_way, _never)),
    "a cut is not told": ("account", _in_the_table(effects.tell_of_cut, effects.nothing)),
    "a deploy is an incident": ("account", _replace(Draft, "is_deploy", lambda real: False)),
    "a restart that never ran spends budget": ("persistence", _in_the_table(effects.refund_and_retry, effects.abandon)),
    "a finished task is run again": ("harm", _replace(aftermath, "is_done", lambda real: lambda *given: False)),
    "hedges have no budget": ("budget", _replace(hedge, "left", lambda real: lambda *given: 99)),
    "a spent hedge budget is not paged": ("silence", _in_the_table(events.its_hedge_budget_is_newly_spent, _never)),
    "a signal restarts": ("harm", _replace(Draft, "responses", _signals_restart)),
    "a rate limit that passes is failing": ("noise", _replace(waits, "is_lasting", lambda real: lambda failure: True)),
    "a stuck tool is not seen": (
        "silence",
        lambda patch: patch.setitem(waits.WAITS, Signal.STUCK_TOOL, lambda look: ()),
    ),
}


@pytest.mark.parametrize("mutant", MUTANTS)
def test_the_judge_finds_a_fault_that_is_put_in(monkeypatch, mutant):
    law, mutate = MUTANTS[mutant]
    mutate(monkeypatch)
    for seed in range(10 * NIGHTS):
        try:
            Night(seed).run()
        except Broken as broken:
            if broken.law == law:
                return
    pytest.fail(f"no night broke the rule of {law}")


def _first_frozen_s(doing, lasts_s, interval_s, *, model, pooled=False):
    """How long after its one task begins a daemon is first FROZEN, if it is within half an hour."""
    limits = RULEBOOK.thresholds
    policy = Policy(RULEBOOK.branches(limits), limits, watches_calls=model)
    daemon, memory = Daemon("a", policy, has_queue=True, pools=pooled, loops=False), Memory()
    daemon.pool = [0] * pooled
    began_s = interval_s * 2.99
    for cycle in range(1, 4 + int(1800 / interval_s)):
        if cycle == 3:
            daemon.begin(doing, began_s, lasts_s)
        memory, branch = classify(policy, memory, daemon.read(cycle * interval_s), interval_s)
        if branch.state is State.FROZEN:
            return cycle * interval_s - began_s
    return None


@pytest.mark.parametrize("model", [False, True])
@pytest.mark.parametrize("doing", Doing)
def test_the_interval_changes_no_verdict_on_steady_traffic(doing, model):
    limits = RULEBOOK.thresholds
    deadline_s = limits.pings_after_s if model and doing is Doing.PINGS else limits.freeze_after_s
    for interval_s in (0.5, 5, 13, 60, 150):
        frozen_s = _first_frozen_s(doing, NEVER, interval_s, model=model)
        if doing in (Doing.COMPUTING, Doing.DOWNLOADING, Doing.STREAMING):
            assert frozen_s is None, interval_s
        else:
            assert deadline_s <= frozen_s <= deadline_s + 3 * interval_s + 15, interval_s


def test_an_idle_connection_does_not_start_the_silence_before_the_work_is_seen():
    assert _first_frozen_s(Doing.NOTHING, NEVER, 300, model=True, pooled=True) >= RULEBOOK.thresholds.freeze_after_s
