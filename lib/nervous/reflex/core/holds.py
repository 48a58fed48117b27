"""Which remedy is wanted for a daemon now, and what stands in its way."""

from nervous.reflex.core import calls, laws
from nervous.reflex.core.calls import Call
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import Hold
from nervous.reflex.core.policy import Remedy, Response, State
from nervous.reflex.core.reading import Presence

LONGEST_BACKOFF_S = 300
MOST_FUTILE_CUTS = 3


def wants_remedy(draft: Draft) -> bool:
    return Response.RESTART in draft.responses or bool(calls_to_cut(draft))


def calls_to_cut(draft: Draft) -> tuple[Call, ...]:
    """The calls that the rulebook would cut, that can be cut, and that the cut budget has room for."""
    if not draft.calls or Response.CUT not in draft.responses or _cuts_do_not_help(draft):
        return ()
    deadline_s = draft.branch.threshold + draft.branch.after_s
    uncut = (call for call in draft.calls if not call.cut and calls.may_cut(call, draft.reading))
    due = [call for call in uncut if calls.counted_silence_s(call, draft.limits) >= deadline_s]
    return tuple(due[: laws.cuts_left(draft.limits.cut_budget, draft.spending, draft.fleet.clock_s)])


def _cuts_do_not_help(draft: Draft) -> bool:
    """Every retry hangs again, so it is time for a restart. Where none may run, a cut is still the only hope."""
    futile = draft.spending.futile_cuts >= MOST_FUTILE_CUTS
    return futile and Response.RESTART in draft.branch.responses and hold_on_restart(draft) is None


def hold(draft: Draft) -> Hold | None:
    """The first thing that stands in the way of the gentlest remedy that is left, snapshot and budget aside."""
    return hold_on_cut(draft) if calls_to_cut(draft) else hold_on_restart(draft)


def hold_on_cut(draft: Draft) -> Hold | None:
    if draft.paused:
        return Hold.PAUSED
    if laws.unmeasured(draft.policy, draft.reading):
        return Hold.UNMEASURED
    if draft.name not in draft.cycle.armed:
        return Hold.SHADOW
    if draft.cycle.stop:
        return Hold.STOP
    return Hold.HALTED if draft.spending.halted or draft.fleet.spending.halted else None


def hold_on_restart(draft: Draft) -> Hold | None:
    reading, cycle, remedy, by_reflex = draft.reading, draft.cycle, draft.policy.remedy, not draft.case.requested
    if by_reflex and draft.paused:
        return Hold.PAUSED
    if laws.unmeasured(draft.policy, reading):
        return Hold.UNMEASURED
    if remedy is Remedy.NONE or (remedy is Remedy.END and reading.instance is None):
        return Hold.NO_REMEDY
    if by_reflex and (found := _hold_on_the_reflex(draft)):
        return found
    if cycle.stop:
        return Hold.STOP
    if _is_halted(draft) and not draft.is_deploy:
        return Hold.HALTED
    if by_reflex and draft.in_outage and draft.fleet.outage.canary is not None:
        return Hold.OUTAGE
    return Hold.BACKOFF if by_reflex and _backing_off(draft) else None


def _is_halted(draft: Draft) -> bool:
    """A halt by `fleet_kill_budget` alone stops kills. Starting what is already dead is not one."""
    fleet = draft.fleet
    return draft.spending.halted or (fleet.spending.halted and (is_kill(draft) or fleet.rules.fleet_budget is not None))


def _hold_on_the_reflex(draft: Draft) -> Hold | None:
    """What holds back the reflex, and does not hold back a person's own `nervous restart`."""
    reading = draft.reading
    if reading.presence is Presence.STOPPED:
        return Hold.STOPPED_CLEANLY
    if reading.may_be_prompt and reading.presence is Presence.UP:
        return Hold.PROMPT
    managed = draft.policy.remedy is Remedy.MANAGER and draft.branch.state is State.DEAD
    if managed and draft.verdict.state_s < draft.limits.manager_grace_s:
        return Hold.MANAGER
    if draft.branch.fact == "silence" and any(calls.is_alive(each, draft.limits) for each in draft.calls):
        return Hold.OTHER_CALLS
    return None if draft.name in draft.cycle.armed else Hold.SHADOW


def _backing_off(draft: Draft) -> bool:
    """A daemon that keeps dying waits longer before each start, so that the tries outlast a passing fault."""
    spent = draft.spending
    if is_kill(draft) or not spent.fruitless or not spent.restarts_at_s or over_budget(draft) != ("", ""):
        return False
    wait_s = min(
        draft.limits.backoff_s * 2 ** min(spent.fruitless - 1, 20), max(LONGEST_BACKOFF_S, draft.limits.backoff_s)
    )
    return bool(draft.fleet.clock_s - spent.restarts_at_s[-1] < wait_s)


def is_kill(draft: Draft) -> bool:
    return draft.reading.presence is Presence.UP


def over_budget(draft: Draft) -> tuple[str, str]:
    """Why one more restart would exceed the daemon's budget, and the fleet's. Empty where it would not."""
    fleet = draft.fleet
    own = laws.over_budget(draft.limits.budget, draft.spending, fleet.clock_s)
    return own, laws.over_fleet_budget(fleet.rules, fleet.spending, fleet.clock_s, kill=is_kill(draft))


def may_be_recovering(draft: Draft) -> bool:
    """This reading cannot vouch that a frozen daemon is still frozen. The next one will tell."""
    branch, reading = draft.branch, draft.reading
    if draft.case.requested or reading.presence is not Presence.UP or not reading.pending:
        return False
    # By what the branch tests and does, too: a rulebook may give a silence any state's name.
    frozen, restarts = branch.state is State.FROZEN, Response.RESTART in branch.responses
    call_is_hung = any(calls.is_hung(each, draft.limits) for each in draft.calls)
    if draft.verdict.vitals.stirring and not call_is_hung and (frozen or (restarts and branch.fact == "silence")):
        return True
    return (frozen or restarts) and laws.lacks_a_sign(draft.policy, reading)
