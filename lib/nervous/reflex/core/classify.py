"""From a reading to a state."""

from nervous.reflex.core import aftermath, laws
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import HEALTHY, Branch, Facts, Policy, Remedy, State
from nervous.reflex.core.reading import Presence, Reading
from nervous.reflex.core.vitals import AT_REST, Vitals, advance

# For a rulebook that has no answer, or one that would pass over a failed sensor.
_FALLBACK = Branch(State.UNKNOWN, "failed_sensors", True, 1)
_ABSENT = (Presence.GONE, Presence.STOPPED)


def facts_of(policy: Policy, memory: Memory) -> Facts:
    return _facts(policy, memory.reading, memory.vitals, memory.calls, len(laws.unmeasured(policy, memory.reading)))


def _facts(policy: Policy, reading: Reading, vitals: Vitals, calls: tuple[Call, ...], failed: int) -> Facts:
    gone, pending = 0, reading.pending or 0
    if calls and not pending:  # a call is pending work, unless it serves work that another sensor has counted
        pending = sum(call.in_flight for call in calls)
    if reading.presence in _ABSENT:
        at_rest = policy.remedy is Remedy.END or aftermath.is_done(policy, reading)  # between runs, or finished
        gone, pending = (0, 0) if at_rest else (1, pending)
    return Facts(
        gone, failed, pending, vitals.silence_s, vitals.latency_s, len(vitals.signs), reading.memory_bytes or 0
    )


def branch_for(policy: Policy, facts: Facts) -> Branch:
    """The first match wins; with a failed sensor, only UNKNOWN may."""
    for branch in policy.branches:
        if branch.matches(facts) and (not facts.failed_sensors or branch.state is State.UNKNOWN):
            return branch
    return _FALLBACK


def classify(policy: Policy, memory: Memory, reading: Reading, observed_s: float) -> tuple[Memory, Branch]:
    instance = reading.instance or memory.instance
    same_process = instance == memory.instance
    failed = len(laws.unmeasured(policy, reading))
    vitals, calls = (memory.vitals, memory.calls) if same_process else (AT_REST, ())
    vitals, calls = advance(policy, vitals, calls, reading, observed_s, measured=not failed)
    branch = branch_for(policy, _facts(policy, reading, vitals, calls, failed))
    lasting = branch.state is memory.state and branch.state not in HEALTHY
    state_s = round(memory.state_s + observed_s, 3) if lasting else 0
    case, spending, notices, watch = memory.case, memory.spending, memory.notices, memory.watch
    after = Memory(reading, branch.state, state_s, vitals, instance, case, spending, calls, notices, watch)
    return after, branch
