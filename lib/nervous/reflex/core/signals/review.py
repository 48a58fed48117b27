"""The one mechanism under the signals: time each wait, raise it at its deadline, and say when it is over."""

from collections.abc import Mapping

from nervous.reflex.core.classify import branch_for, facts_of
from nervous.reflex.core.cycle import Action, Cycle, Kind
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import HEALTHY, Policy, Signal, State
from nervous.reflex.core.reading import Presence, Reading, Work
from nervous.reflex.core.signals import waits, words
from nervous.reflex.core.signals.waits import Look
from nervous.reflex.core.signals_memory import NO_WATCH, Trouble, Watch

# These are about one process. The others outlive it.
_OF_A_PROCESS = (Signal.STUCK_TOOL, Signal.DEAF, Signal.UNWATCHED)
# These have many causes, so they are raised only while nothing else explains them.
_SYMPTOMS = (Signal.RUNAWAY, Signal.EXPECTED_WORK)


def is_resting(policy: Policy, memory: Memory) -> bool:
    """Whether the same reading again would change nothing here."""
    watch, reading = memory.watch, memory.reading
    if watch is not NO_WATCH and watch.timing:
        return False
    # Whatever else a reading says has left something in the watch, unless it was muted or came during a pause.
    return policy.thresholds.expect_every_s is None and not (reading.results or reading.restarts or reading.tokens)


def review(name: str, policy: Policy, before: Memory, after: Memory, cycle: Cycle, actions: list[Action]) -> Memory:
    """`after` is as the rulebook has classified it. A healthy state gives way to a raised signal."""
    paused = name in cycle.paused
    replaced = before.instance is not None and after.instance != before.instance
    ours = paused or name in cycle.restart_requests or _is_being_restarted(before)
    if not (replaced or ours or _has_news(policy, after)):
        return after
    span_s = 0 if paused else cycle.observed_s
    reading, watch = after.reading, before.watch
    look = Look(policy, before.reading, reading, after.state, after.calls, watch, span_s, cycle.period_s, replaced)
    look.watch = _measured(look, ours=ours)

    troubles: list[Trouble] = []
    for signal, wait in waits.WAITS.items():
        was = [each for each in before.watch.raised if each.signal is signal]
        found = [] if signal in policy.muted else _held(look, signal, was) or list(wait(look))
        explained = signal in _SYMPTOMS and (after.state not in HEALTHY or any(each.raised for each in troubles))
        found = [_raised_if_due(each, paused=paused, explained=explained) for each in found]
        troubles += _told(name, look, was, found, actions)

    watch = look.watch._replace(troubles=tuple(troubles))
    if watch == NO_WATCH:
        return after._replace(watch=NO_WATCH)  # `step` passes over an idle daemon by identity
    return after._replace(watch=watch, state=_state(after.state, watch))


def _has_news(policy: Policy, memory: Memory) -> bool:
    """False for most readings of a daemon that is well."""
    watch, reading = memory.watch, memory.reading
    if watch.timing or watch.excused or policy.thresholds.expect_every_s or reading.presence is Presence.STOPPED:
        return True
    told = (reading.results, reading.restarts, reading.tokens, reading.tool, reading.open_turn)
    if any(told) or reading.channels or reading.elsewhere:
        return True
    return bool(memory.calls) and not (watch.call_seen and all(call.sure for call in memory.calls))


def _shows_a_call(reading: Reading) -> bool:
    return bool(reading.relayed or (reading.calls and not reading.unwatched)) or any(
        each.work is Work.CALL and (each.unread or each.where) for each in reading.results
    )


def _told(name: str, look: Look, was: list[Trouble], found: list[Trouble], actions: list[Action]) -> list[Trouble]:
    """Announce a signal as its first trouble is raised, and as its last one ends."""
    # A stalled call is news even while a quiet session has the signal raised.
    first = max((each for each in found if each.raised), key=lambda each: each.key == waits.DOUBTED_CALL, default=None)
    quiet = was[0].quiet if was else False
    if first and (not was or (first.key == waits.DOUBTED_CALL and all(each.key != first.key for each in was))):
        # A healthy session looks like this in every quiet hour, and a wrong address does until it is corrected.
        once = first.signal is Signal.UNWATCHED and first.key != waits.DOUBTED_CALL
        quiet = once and look.watch.told_unwatched
        look.watch = look.watch._replace(told_unwatched=once or look.watch.told_unwatched)
        actions.append(Action(Kind.SIGNAL, name, detail=first.signal, quiet=quiet, trouble=first))
    elif was and not first:
        quiet = quiet or was[0].signal in look.policy.muted
        actions.append(Action(Kind.SIGNAL_OVER, name, detail=was[0].signal, quiet=quiet, trouble=was[0]))
        if was[0].signal is Signal.CRASH_LOOP:
            look.watch = look.watch._replace(crashes=())
    return [each._replace(quiet=quiet) if each.raised else each for each in found]


def hush(actions: list[Action], daemons: Mapping[str, Memory], policies: Mapping[str, Policy]) -> list[Action]:
    """The actions, with no page from the rulebook where a signal has already told the cause."""
    return [
        each._replace(quiet=True)
        if each.kind is Kind.PAGE and _is_told(policies[each.daemon], daemons[each.daemon])
        else each
        for each in actions
    ]


def _is_told(policy: Policy, memory: Memory) -> bool:
    if memory.case.attempt is not None or not any(map(memory.watch.has, words.CAUSES)):
        return False
    return branch_for(policy, facts_of(policy, memory)).fact == "latency"


def _is_being_restarted(memory: Memory) -> bool:
    attempt = memory.case.attempt
    return memory.case.requested or (attempt is not None and attempt.new is None)


def _measured(look: Look, *, ours: bool) -> Watch:
    """The windows and rhythms after this reading. `ours` says that a person or the reflex is at work on the process."""
    watch, reading, limits = look.watch, look.reading, look.limits
    excused = ours or watch.excused or reading.presence is Presence.STOPPED
    crashes = int(look.replaced and not excused) if reading.restarts is None else reading.restarts
    counted = 0 if look.job or not look.span_s else crashes
    budget = limits.token_budget
    return Watch(
        watch.troubles,
        waits.slide(watch.crashes, look.span_s, counted, limits.budget.window_s),
        waits.slide(watch.tokens, look.span_s, reading.tokens, budget.window_s) if budget else (),
        waits.rhythms_after(look),
        ours or (excused and reading.presence is not Presence.UP and not (look.job and look.before.instance is None)),
        watch.told_unwatched and not look.replaced,
        watch.call_seen or _shows_a_call(reading),
    )


def _held(look: Look, signal: Signal, raised: list[Trouble]) -> list[Trouble]:
    """A trouble is not over just because the daemon is down, or cannot be measured."""
    unseen = look.state is State.DEAD or look.reading.presence is Presence.UNSURE or look.reading.pending is None
    return raised if unseen and signal in (*_OF_A_PROCESS, Signal.RUNAWAY) else []


def _raised_if_due(trouble: Trouble, *, paused: bool, explained: bool) -> Trouble:
    due = trouble.due_s is not None and trouble.age_s >= trouble.due_s
    waits_its_turn = explained and trouble.key != waits.TOKEN_BUDGET  # money is worth a page of its own
    return trouble._replace(raised=True) if due and not paused and not waits_its_turn else trouble


def _state(state: State | None, watch: Watch) -> State | None:
    raised = {each.signal for each in watch.raised}
    if state not in HEALTHY or not raised:
        return state
    return State.UNKNOWN if raised == {Signal.UNWATCHED} else State.OVERDUE
