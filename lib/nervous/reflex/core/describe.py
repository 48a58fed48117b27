"""The core's conclusions, in sentences."""

from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.core import aftermath, calls, laws
from nervous.reflex.core.calls import Call
from nervous.reflex.core.classify import branch_for, facts_of
from nervous.reflex.core.memory import Hold, Memory, Phase
from nervous.reflex.core.policy import HEALTHY, TIMED_FACTS, Branch, Policy, Remedy, State, Thresholds
from nervous.reflex.core.reading import Reading, Turn
from nervous.reflex.core.signals import words as signal_words
from nervous.reflex.core.signs import PHRASES

HOLDS = {
    Hold.UNMEASURED: "it cannot be measured",
    Hold.NO_REMEDY: "it has no `start` or `restart`",
    Hold.STOPPED_CLEANLY: "it was stopped on purpose",
    Hold.PROMPT: "it may be showing a permission prompt",
    Hold.MANAGER: "its own manager has the first try",
    Hold.PAUSED: "it is paused",
    Hold.SHADOW: "it is in shadow",
    Hold.STOP: "the kill switch (STOP) is on",
    Hold.HALTED: "the reflex has halted",
    Hold.OUTAGE: "the provider seems to be down",
    Hold.NO_SNAPSHOT: "its snapshot could not be stored",
    Hold.REFUSED: "its process tree is not safe to signal",
    Hold.OTHER_CALLS: "another of its model calls is alive",
    Hold.BACKOFF: "it keeps dying, so the next try waits",
    Hold.UNCONFIRMED: "each second look has failed, or has shown a flicker of life",
    Hold.NEVER_RAN: "the last try could not begin, and spent no budget",
}
_HOLDS_ON_CUTS = (Hold.PAUSED, Hold.SHADOW, Hold.STOP, Hold.HALTED, Hold.NO_SNAPSHOT)
_EXCUSES = {
    Turn.TOOL_RUNNING: "a tool is running",
    Turn.AWAITING_HUMAN: "it has asked a person a question",
    Turn.BACKOFF: "it is backing off before a retry",
}


class Test(NamedTuple):
    """One branch, as it stood for one reading."""

    state: State
    reading: str
    value: float
    comparison: str
    threshold: float
    threshold_name: str
    matches: bool
    chosen: bool

    def __str__(self) -> str:
        show = format_duration if self.reading in TIMED_FACTS else _size if self.reading == "memory" else "{:g}".format
        name = f" ({self.threshold_name})" if self.threshold_name else ""
        return f"{self.reading} is {show(self.value)}; needs {self.comparison} {show(self.threshold)}{name}"


def tests(policy: Policy, memory: Memory) -> list[Test]:
    facts = facts_of(policy, memory)
    chosen = branch_for(policy, facts)

    def test(branch: Branch) -> Test:
        return Test(
            branch.state,
            branch.fact,
            getattr(facts, branch.fact),
            "at least" if branch.at_least else "at most",
            branch.threshold,
            branch.threshold_name,
            branch.matches(facts),
            branch is chosen,
        )

    return [test(branch) for branch in policy.branches]


def evidence(policy: Policy, memory: Memory) -> str:
    """Why the daemon is in its state."""
    signals = signal_words.evidence(policy, memory) if memory.watch.troubles else ""
    if not signals:
        return _evidence(policy, memory, memory.state)
    state = branch_for(policy, facts_of(policy, memory)).state
    return signals if state in HEALTHY else f"{_evidence(policy, memory, state)}; {signals}"


def _evidence(policy: Policy, memory: Memory, state: State | None) -> str:
    match state:
        case None:
            return "it has not been read yet"
        case State.DEAD:
            return death(memory.reading)
        case State.IDLE:
            return _idle(policy, memory)
        case State.FROZEN:
            return _frozen(policy.thresholds, memory)
        case State.OVERDUE:
            return _overdue(policy, memory)
        case State.WORKING:
            return (
                f"{_work(memory)}, {' and '.join(PHRASES[sign] for sign in memory.vitals.signs) or 'no sign of life'}"
            )
        case State.WAITING:
            return _waiting(policy.thresholds, memory)
    failures = laws.unmeasured(policy, memory.reading)
    return "; ".join(dict.fromkeys(failure.why for failure in failures)) or "no branch of the rulebook matches"


def death(reading: Reading) -> str:
    return reading.note or f"its process {signal_words.exited(reading.exit) if reading.exit else 'is gone'}"


def _work(memory: Memory) -> str:
    pending, in_flight = memory.reading.pending, sum(each.in_flight for each in memory.calls)
    return f"{pending} pending" if pending else f"{in_flight} model call{'s' * (in_flight != 1)}"


def _idle(policy: Policy, memory: Memory) -> str:
    if policy.remedy is Remedy.END:
        return "no run is under way"
    if aftermath.is_done(policy, memory.reading):
        return f"its task is done: {death(memory.reading)}"
    if not policy.sees_work:
        return "alive, but hangs cannot be seen: it has no model, inbox, pending_command, pending_sql or transcript"
    if worst := calls.worst(memory.calls, policy.thresholds):
        quiet = format_duration(worst.stalled_s)
        return f"nothing is known to be pending; a connection to {worst.peer}, quiet for {quiet}, may be a call"
    return "nothing is pending"


def _frozen(limits: Thresholds, memory: Memory) -> str:
    worst, deadline = calls.worst(memory.calls, limits), f"freeze_after {format_duration(limits.freeze_after_s)}"
    if worst is None or not calls.is_hung(worst, limits):
        return f"{_work(memory)}, no sign of life for {format_duration(memory.vitals.silence_s)} ({deadline})"
    if worst.silence_s < limits.freeze_after_s:
        deadline = f"pings_after {format_duration(limits.pings_deadline_s)}"
    return f"{call(worst)} ({deadline})"


def _overdue(policy: Policy, memory: Memory) -> str:
    reading, limits = memory.reading, policy.thresholds
    if is_over_memory(policy, memory):
        return f"it holds {_size(reading.memory_bytes or 0)} (memory_limit {_size(limits.memory_limit_bytes or 0)})"
    waited = f"{format_duration(memory.vitals.latency_s)} (overdue_after {format_duration(limits.overdue_after_s)})"
    excuse = (not reading.may_be_prompt and reading.note) or _EXCUSES.get(reading.turn or Turn.DONE)
    return f"{_work(memory)}, the oldest unanswered for {waited}" + (f"; {excuse}" if excuse else "")


def _waiting(limits: Thresholds, memory: Memory) -> str:
    worst, excuse = calls.worst(memory.calls, limits), _EXCUSES.get(memory.reading.turn or Turn.DONE)
    if worst is not None and worst.sure and not excuse:
        return f"{_work(memory)}, {call(worst)}"
    silent = f"silent for {format_duration(memory.vitals.silence_s)} of {format_duration(limits.freeze_after_s)}"
    return f"{_work(memory)}, {excuse or silent}"


def call(it: Call) -> str:
    """For example: waiting on api.anthropic.com:443 for 7m, no reply yet."""
    waiting = f"waiting on {it.peer} for {format_duration(it.age_s)}"
    waiting += f" ({it.attempts} attempts)" if it.attempts > 1 else ""
    if it.only_pings:
        return f"{waiting}, only pings for {format_duration(it.stalled_s)}"
    if not it.replied:
        return f"{waiting}, no reply yet"
    return f"{waiting}, " + (f"the reply stalled for {format_duration(it.stalled_s)}" if it.stalled_s else "streaming")


def call_fields(it: Call) -> dict[str, object]:
    """A call, as the audit log and `--json` give it."""
    waiting_for = "end_of_pings" if it.only_pings else "next_token" if it.replied else "first_byte"
    times = {"age_s": it.age_s, "silence_s": it.silence_s, "stalled_s": it.stalled_s}
    return {"peer": it.peer, "relayed": it.relayed, "waiting_for": waiting_for, **times, "reason": call(it)}


def is_over_memory(policy: Policy, memory: Memory) -> bool:
    return branch_for(policy, facts_of(policy, memory)).fact == "memory"


def _size(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:,.0f} MB"


def hedges_spent(policy: Policy) -> str:
    return f"its hedge_budget of {laws.spell(policy.thresholds.hedge_budget)} is spent"


def why_held(hold: Hold, memory: Memory) -> str:
    doubted = hold is Hold.PROMPT and memory.reading.may_be_prompt
    return (doubted and memory.reading.note) or HOLDS[hold]


def reason(policy: Policy, memory: Memory) -> str:
    """The evidence, and what is being done about it."""
    phrases = [evidence(policy, memory), _doing(policy, memory)]
    if memory.state in HEALTHY and memory.reading.elsewhere:
        phrases.append(signal_words.unwatched(memory))
    return "; ".join(filter(None, phrases))


def _doing(policy: Policy, memory: Memory) -> str:
    case = memory.case
    if case.attempt is not None:
        return "restarted, and being verified" if case.attempt.new else "being restarted"
    if case.phase is Phase.CUTTING:
        return "the call is being cut"
    if case.phase is Phase.AFTER_CUT:
        return "its call was cut, and what follows is not yet known"
    if case.hold is not None and case.hold is not Hold.UNMEASURED:
        uncut = any(each.sure and not each.cut and calls.may_cut(each, memory.reading) for each in memory.calls)
        remedy = "cut" if policy.cuts and uncut and case.hold in _HOLDS_ON_CUTS else "restarted"
        return f"not {remedy}: {why_held(case.hold, memory)}"
    return "this follows a cut" if case.cut is not None and case.cut.retries else ""
