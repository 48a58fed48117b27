"""One cycle's decision for the whole fleet: classify each daemon, look for an outage, then respond."""

from nervous.reflex.core import outage
from nervous.reflex.core.classify import classify
from nervous.reflex.core.cycle import Action, Cycle, Decision, Kind
from nervous.reflex.core.draft import Draft, FleetDraft
from nervous.reflex.core.memory import NO_CASE, NO_NOTICES, UNSPENT, FleetMemory, Memory
from nervous.reflex.core.policy import HEALTHY, Branch, Policy, Remedy, Rules, State
from nervous.reflex.core.reading import Presence
from nervous.reflex.core.report import SNAPSHOT_OUTCOMES
from nervous.reflex.core.response import respond
from nervous.reflex.core.signals import review as signals
from nervous.reflex.core.vitals import AT_REST

_NEW = Memory()


def step(rules: Rules, memory: FleetMemory, cycle: Cycle) -> Decision:
    clock_s = round(memory.clock_s + cycle.elapsed_s, 3)
    daemons = dict(memory.daemons)
    resumed = [name for name in cycle.resumed if name in daemons]
    for name in resumed:
        daemons[name] = daemons[name]._replace(spending=UNSPENT)
    fleet_spending = UNSPENT if cycle.resumed and memory.spending.halted else memory.spending
    unread = _keep_reports(daemons, cycle)

    actions: list[Action] = []
    classified, attended = _classify_all(rules, daemons, cycle, clock_s, actions)
    suspicion = memory.outage
    if attended or suspicion.members or suspicion.released:
        suspicion, change = outage.review(rules, suspicion, daemons, classified, cycle, clock_s)
        if change is not None:
            actions.append(change)

    fleet = FleetDraft(rules, cycle, clock_s, memory.incidents, fleet_spending, suspicion, actions)
    for name, branch in attended.items():
        draft = Draft(fleet, name, memory.daemons.get(name, _NEW), daemons[name], branch)
        respond(draft)
        daemons[name] = draft.memory()
    next_memory = FleetMemory(daemons, clock_s, fleet.incidents, fleet.spending, fleet.outage)
    return Decision(next_memory, signals.hush(actions, daemons, rules.policies), classified + resumed + unread)


def _classify_all(
    rules: Rules, daemons: dict[str, Memory], cycle: Cycle, clock_s: float, actions: list[Action]
) -> tuple[list[str], dict[str, Branch]]:
    """Bring `daemons` up to date. Gives those that were classified, and the branches of those that need a response."""
    classified: list[str] = []
    attended: dict[str, Branch] = {}
    requests, observed_s = cycle.restart_requests, cycle.observed_s
    for name, reading in cycle.readings.items():
        before, policy = daemons.get(name, _NEW), rules.policies[name]
        if reading is before.reading and _is_at_rest(policy, before) and name not in requests:
            continue  # most of a fleet, most of the time
        after, branch = classify(policy, before, reading, observed_s)
        after = _forgive(policy, before, after, clock_s)
        daemons[name] = after = signals.review(name, policy, before, after, cycle, actions)
        classified.append(name)
        if after.state is not before.state and not HEALTHY.issuperset({after.state, before.state or State.IDLE}):
            actions.append(Action(Kind.STATE, name, after.case.incident, before.state or ""))
        if branch.state not in HEALTHY or name in requests or _needs_attention(after):
            attended[name] = branch
    return classified, attended


def _is_at_rest(policy: Policy, memory: Memory) -> bool:
    """Whether the same reading again would change nothing."""
    idle = memory.state is State.IDLE and memory.vitals is AT_REST and not memory.spending.futile_cuts
    return idle and not _needs_attention(memory) and signals.is_resting(policy, memory)


def _keep_reports(daemons: dict[str, Memory], cycle: Cycle) -> list[str]:
    """A report waits for its daemon's next reading. A snapshot does not, since a remedy needs one that is fresh."""
    unread = []
    for name, report in cycle.reports.items():
        if name not in cycle.readings and name in daemons and report.outcome not in SNAPSHOT_OUTCOMES:
            daemons[name] = daemons[name]._replace(case=daemons[name].case._replace(report=report))
            unread.append(name)
    return unread


def _needs_attention(memory: Memory) -> bool:
    """Of a daemon whose state is healthy."""
    reading = memory.reading
    news = reading.exit is not None or reading.hedge_budget_spent
    return news or memory.case is not NO_CASE or memory.notices is not NO_NOTICES


def _forgive(policy: Policy, before: Memory, after: Memory, clock_s: float) -> Memory:
    """Clear the counts of remedies in a row that did no good, once the daemon shows that one did."""
    spending = after.spending
    if spending.fruitless and _was_worth_restarting(policy, before, after, clock_s):
        spending = spending._replace(fruitless=0)
    if spending.futile_cuts and _got_past_its_hang(before, after):
        spending = spending._replace(futile_cuts=0)
    return after if spending is after.spending else after._replace(spending=spending)


def _got_past_its_hang(before: Memory, after: Memory) -> bool:
    """A reply that has only begun does not count: it may stall again."""
    if after.instance != before.instance or after.reading.reply:
        return True
    # A quick retry may be answered between two readings. It is then idle, with its incident closed.
    idle = after.state is State.IDLE and not after.case.incident
    return idle or _a_reply_ended(before, after)


def _was_worth_restarting(policy: Policy, before: Memory, after: Memory, clock_s: float) -> bool:
    """Whether it has done some work, or stayed up and well, since its last restart."""
    limits, restarts_at_s = policy.thresholds, after.spending.restarts_at_s
    up_s = clock_s - restarts_at_s[-1] if restarts_at_s else 0
    was = after.state if before.watch.raised else before.state  # a signal hides the rulebook's verdict
    idle = was is State.IDLE and before.reading.presence is Presence.UP  # a job between runs proves nothing
    if up_s >= min(limits.well_after_s, limits.budget.window_s) and (idle or _finished_a_call(before, after)):
        return True
    if not policy.sees_work and up_s >= limits.budget.window_s:
        return True  # where work cannot be seen, staying up has to stand for it
    return _finished_a_run(before, after) if policy.remedy is Remedy.END else _finished_its_work(before, after)


def _finished_its_work(before: Memory, after: Memory) -> bool:
    """Where a queue is watched, only the queue can say: a message that hangs it may follow calls that are answered."""
    answered = not after.reading.pending and not after.calls and any(call.replied for call in before.calls)
    return bool(after.reading.reply) or (answered and after.state is State.IDLE and before.case is NO_CASE)


def _finished_a_run(before: Memory, after: Memory) -> bool:
    """A job's work is done when a run ends without our help."""
    run = before.reading.instance
    ended = run is not None and after.reading.presence is not Presence.UNSURE and after.reading.instance != run
    return ended and before.case.attempt is None


def _finished_a_call(before: Memory, after: Memory) -> bool:
    """For a daemon whose calls follow each other so closely that it is never seen idle."""
    same = after.reading.instance == before.instance
    return same and after.reading.pending == 0 and after.state in HEALTHY and _a_reply_ended(before, after)


def _a_reply_ended(before: Memory, after: Memory) -> bool:
    if after.reading.call_answered:
        return True
    still_open = {call.id for call in after.calls if call.age_s}
    return any(call.replied and not call.stalled_s and call.id not in still_open for call in before.calls)
