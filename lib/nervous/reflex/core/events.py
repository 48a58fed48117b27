"""The events of response.py's table. Each only looks, and may take it that the rows above it did not apply."""

from nervous.reflex.core import aftermath, holds, laws
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import Hold, Once, Phase
from nervous.reflex.core.policy import HEALTHY, Response, Signal, State
from nervous.reflex.core.reading import Presence
from nervous.reflex.core.report import CUT_OUTCOMES, Outcome

_DEFERRALS = (Hold.PAUSED, Hold.MANAGER, Hold.BACKOFF)
# A person has chosen these, or has been told in a page about the whole fleet.
_NO_REMINDER = (Hold.PAUSED, Hold.STOPPED_CLEANLY, Hold.OUTAGE, Hold.PROMPT)


def otherwise(draft: Draft) -> bool:
    return True


# In any phase.


def the_order_is_withdrawn(draft: Draft) -> bool:
    return draft.case.requested and draft.name in draft.cycle.withdrawn


def a_restart_is_ordered_during_one(draft: Draft) -> bool:
    return draft.name in draft.cycle.restart_requests and draft.case.phase is Phase.RESTARTING


def a_restart_is_ordered(draft: Draft) -> bool:
    return draft.name in draft.cycle.restart_requests and draft.case.phase is not Phase.RESTARTING


def resume_after_has_passed(draft: Draft) -> bool:
    after_s, spent, cycle = draft.limits.resume_after_s, draft.spending, draft.cycle
    if after_s is None or not spent.halted or draft.reading.presence is not Presence.GONE:
        return False
    allowed = draft.name in cycle.armed and not draft.paused and not cycle.stop
    return allowed and draft.fleet.clock_s - spent.halted_at_s >= after_s


def its_task_is_run_again(draft: Draft) -> bool:
    """A short task may have finished again by the next reading, so the restart's own report counts too."""
    seen = draft.reading.presence is not Presence.UNSURE and not aftermath.is_done(draft.policy, draft.reading)
    return draft.case.finished and (seen or draft.outcome is Outcome.RESTART_RAN)


def it_died_in_a_call(draft: Draft) -> bool:
    """By itself: what a cut or a restart interrupts is told with that remedy."""
    died = draft.branch.state is State.DEAD and draft.case.cut is None and draft.case.attempt is None
    return died and any(call.sure for call in draft.calls_before)


def a_cut_is_being_followed(draft: Draft) -> bool:
    return draft.case.cut is not None


def its_hedge_budget_is_newly_spent(draft: Draft) -> bool:
    told_at_s = draft.spending.hedges_told_at_s
    told = told_at_s is not None and draft.fleet.clock_s - told_at_s < draft.limits.hedge_budget.window_s
    return draft.reading.hedge_budget_spent and not told


def a_reminder_is_due(draft: Draft) -> bool:
    case, state = draft.case, draft.branch.state
    if case.phase is not Phase.OPEN or case.paged_at_s is None or case.hold in _NO_REMINDER or draft.paused:
        return False
    down = state is State.DEAD or (state in (State.FROZEN, State.UNKNOWN) and draft.name in draft.cycle.armed)
    unpaged = state is State.UNKNOWN and draft.notices.unknown_spells > 1
    return (down or unpaged) and draft.fleet.clock_s - case.paged_at_s >= draft.limits.remind_after_s


# Before a remedy.


def its_task_is_newly_done(draft: Draft) -> bool:
    untold = not (draft.case.finished or draft.case.requested or draft.paused)
    return untold and aftermath.is_done(draft.policy, draft.reading)


def it_is_well(draft: Draft) -> bool:
    return draft.branch.state in HEALTHY and not draft.responses


def the_verdict_has_lapsed(draft: Draft) -> bool:
    return not draft.responses


def nothing_is_due_yet(draft: Draft) -> bool:
    if not draft.responses or _has_a_fresh_try(draft):
        return True
    hold = holds.hold(draft)
    return hold in _DEFERRALS or (hold is not None and _is_between_crashes(draft))


def _has_a_fresh_try(draft: Draft) -> bool:
    """Its work is overdue because of a hang, and the retry after a cut, or a hedge, must be given a chance."""
    if draft.branch.fact != "latency" or draft.case.requested:
        return False
    cut, grace_s = draft.case.cut, draft.limits.cut_grace_s
    hedged = any(call.attempts > 1 and call.stalled_s < grace_s for call in draft.calls)
    was_cut = cut is not None and bool(cut.calls) and cut.age_s < grace_s
    return was_cut or (hedged and Response.RESTART in draft.responses)


def _is_between_crashes(draft: Draft) -> bool:
    """Something else keeps starting it, and that has been paged. Only a death that lasts is news."""
    just_died = draft.branch.state is State.DEAD and draft.verdict.state_s < draft.limits.manager_grace_s
    looping = just_died and any(each.signal is Signal.CRASH_LOOP for each in draft.verdict.watch.raised)
    return looping and not draft.case.requested


def the_order_cannot_go_ahead(draft: Draft) -> bool:
    return draft.case.requested and holds.hold(draft) is not None


def it_is_a_deploy(draft: Draft) -> bool:
    return draft.is_deploy


def the_deploy_is_off(draft: Draft) -> bool:
    return not draft.case.incident and not draft.case.requested


def its_retry_is_under_way(draft: Draft) -> bool:
    """The incident stays open, so that a retry that hangs too is part of it."""
    return it_is_well(draft) and draft.case.cut is not None and aftermath.is_unsettled(draft.case.cut, draft.limits)


def no_snapshot_is_due(draft: Draft) -> bool:
    """Every remedy needs a snapshot of its own. Otherwise one is enough for the incident."""
    wanted = not {Response.SNAPSHOT, Response.CUT, Response.RESTART}.isdisjoint(draft.responses)
    due = not no_remedy_may_run(draft) or (wanted and not draft.has_done(Once.SNAPSHOT))
    return not due or draft.fleet.clock_s < draft.case.retry_at_s


def a_snapshot_is_at_hand(draft: Draft) -> bool:
    return draft.report is not None


def a_snapshot_is_due(draft: Draft) -> bool:
    """Not for a remedy while the daemon may be recovering: the next reading will tell."""
    return no_remedy_may_run(draft) or not holds.may_be_recovering(draft)


def the_worker_is_busy(draft: Draft) -> bool:
    return draft.report is None and draft.name in draft.cycle.busy


def the_snapshot_failed(draft: Draft) -> bool:
    return draft.outcome is Outcome.SNAPSHOT_FAILED


def the_snapshot_is_of_another_process(draft: Draft) -> bool:
    return not laws.has_snapshot(draft.report, draft.reading)


def no_remedy_may_run(draft: Draft) -> bool:
    return not holds.wants_remedy(draft) or holds.hold(draft) is not None


def a_call_may_be_cut(draft: Draft) -> bool:
    return bool(holds.calls_to_cut(draft))


def its_tree_is_unsafe(draft: Draft) -> bool:
    return draft.report is not None and bool(draft.report.detail)


def it_may_be_recovering(draft: Draft) -> bool:
    return holds.may_be_recovering(draft)


def the_budget_is_spent(draft: Draft) -> bool:
    return not draft.is_deploy and any(holds.over_budget(draft))


# After a cut.


def the_call_was_cut(draft: Draft) -> bool:
    return draft.outcome in CUT_OUTCOMES


def the_cut_failed(draft: Draft) -> bool:
    return draft.outcome is Outcome.CUT_FAILED


def it_has_reacted(draft: Draft) -> bool:
    assert draft.case.cut is not None
    return aftermath.has_reacted(draft.case.cut, draft.limits, draft.reading, draft.calls, draft.branch.state)


def the_next_page_will_tell_of_it(draft: Draft) -> bool:
    """The cut has had no effect, and the page about the restart, or about what holds that back, is due now."""
    if draft.branch.state is not State.FROZEN or Response.PAGE not in draft.responses or not it_is_still_unwell(draft):
        return False
    news = not draft.has_done(Once.PAGE) and not draft.case.failure_paged
    return news and not (draft.in_outage or draft.paused or a_call_may_be_cut(draft))


def it_is_still_unwell(draft: Draft) -> bool:
    assert draft.case.cut is not None
    return draft.case.requested or a_call_may_be_cut(draft) or draft.case.cut.age_s >= draft.limits.cut_grace_s


# After a restart.


def the_last_look_spared_it(draft: Draft) -> bool:
    return draft.outcome is Outcome.SPARED


def the_restart_never_ran(draft: Draft) -> bool:
    return draft.outcome is Outcome.RESTART_NEVER_RAN


def the_restart_was_abandoned(draft: Draft) -> bool:
    return draft.outcome is Outcome.RESTART_ABANDONED


def a_person_has_taken_over(draft: Draft) -> bool:
    failed = draft.outcome is Outcome.RESTART_FAILED
    return not failed and (draft.case.requested or (draft.paused and bool(draft.verification().trouble)))


def the_restart_failed(draft: Draft) -> bool:
    return draft.outcome is Outcome.RESTART_FAILED or bool(draft.verification().trouble)


def the_restart_worked(draft: Draft) -> bool:
    return draft.verification().pending is None


def a_new_process_appeared(draft: Draft) -> bool:
    pending = draft.verification().pending
    return pending is not None and pending.new is not None
