"""The hedge rule at its default settings, on virtual time: what a stall costs, and how many healthy calls go twice.

The mix is made up, with heavy tails: no real provider's timings went into it. Each daemon starts with no record.
"""

import math
import random
import statistics
from collections import defaultdict, deque
from typing import NamedTuple

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.policy import Thresholds
from tests.bench.measure import Targets

LIMITS = Thresholds()
KINDS = ("streams",) * 12 + ("thinks",) * 5 + ("does not stream",) * 3
RECORD_CALLS = 30  # a stall is timed only after this many healthy calls


class Found(NamedTuple):
    healthy: int
    sent_twice: int
    median_s: float
    by_kind: dict


def healthy_call(chance, kind, pace):
    """Its longest wait in each phase, and how long it takes in all."""

    def about(median_s, spread):
        return chance.lognormvariate(math.log(median_s * pace), spread)

    queued_s = 15 * chance.paretovariate(1.2) if chance.random() < 0.01 else 0
    gap_s, writing_s = about(0.4, 1.2), about(6, 0.9)
    if kind == "does not stream":
        return {Phase.WHOLE: queued_s + writing_s}, queued_s + writing_s
    phase, first_s = (Phase.THINKING, about(15, 1.0)) if kind == "thinks" else (Phase.FIRST_TOKEN, about(1.2, 0.9))
    return {phase: queued_s + first_s, Phase.STREAMING: gap_s}, queued_s + first_s + gap_s + writing_s


def simulate(seed, daemons, calls):
    chance, late_s, twice = random.Random(seed), defaultdict(list), defaultdict(list)
    for number in range(daemons):
        kind, pace, record_s = KINDS[number % len(KINDS)], 2 ** chance.uniform(-1, 1), deque(maxlen=hedge.RECORD_CALLS)
        for made in range(calls):
            waits_s, takes_s = healthy_call(chance, kind, pace)
            if made >= RECORD_CALLS and made % 10 == 0:  # what a stall here would cost: the wait, then a new attempt
                late_s[kind].append(hedge.wait_s(LIMITS, chance.choice(list(waits_s)), record_s) + takes_s)
            twice[kind].append(hedge.would_hedge(LIMITS, waits_s.items(), record_s))
            if twice[kind][-1]:  # at worst the second attempt wins, and the slow one is never recorded
                waits_s, _ = healthy_call(chance, kind, pace)
            record_s.extend(waits_s[phase] for phase in hedge.SLOW_PHASES.intersection(waits_s))
    by_kind = {kind: (statistics.mean(twice[kind]), statistics.median(late_s[kind])) for kind in late_s}
    median_s = statistics.median(each for times_s in late_s.values() for each in times_s)
    return Found(daemons * calls, sum(map(sum, twice.values())), median_s, by_kind)


if __name__ == "__main__":
    found, targets = simulate(seed=2, daemons=200, calls=1000), Targets()
    for kind, (share, median_s) in found.by_kind.items():
        print(f"a daemon that {kind}: {100 * share:.2f} in 100 sent twice; a stall costs {median_s:.0f} s")
    targets.check("healthy calls sent twice, in 100", 100 * found.sent_twice / found.healthy, 1, f"Of {found.healthy}.")
    targets.check("median seconds from a stall to the answer", found.median_s, 90)
    targets.finish()
