"""The look between a decision and its signal. The same rules judge it as any reading, and it can only spare."""

from nervous.reflex.core import calls, describe
from nervous.reflex.core.calls import Call
from nervous.reflex.core.classify import classify
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy
from nervous.reflex.core.reading import CallReading, Reading, Waiter


def reason_to_spare(policy: Policy, memory: Memory, reading: Reading, span_s: float) -> str | None:
    """Why the process that `memory` condemned must not be killed after all. None if the verdict stands."""
    after, branch = classify(policy, memory, reading, span_s)
    if after.state is not memory.state:
        return f"at the last look it was {after.state}: {describe.evidence(policy, after)}"
    if branch.fact != "silence":
        return None
    if any(calls.is_alive(call, policy.thresholds) for call in after.calls):
        return "at the last look one of its model calls was alive"
    if after.vitals.stirring and not any(call.sure for call in after.calls):
        return "at the last look it showed a sign of life"
    return None


def still_hung(
    policy: Policy, memory: Memory, chosen: tuple[Call, ...], seen: tuple[CallReading, ...], span_s: float
) -> tuple[Call, ...]:
    """Those of the chosen sockets that something still waits on, and that have brought nothing but pings since."""
    waited_on = tuple(each for each in seen if each.waiter is not Waiter.NONE)
    reading = memory.reading._replace(calls=waited_on, relayed=())
    after = calls.advance(policy.thresholds, chosen, reading, span_s)
    stalled_s = {call.id: call.stalled_s for call in after}
    return tuple(call for call in chosen if stalled_s.get(call.id, -1) >= call.stalled_s)
