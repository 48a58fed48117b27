"""The effects of response.py's table. Each updates the draft, and emits actions for the supervisor."""

from nervous.reflex.core import aftermath, holds, laws
from nervous.reflex.core.cycle import Kind
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import NO_CASE, Attempt, Case, Cut, Done, Ending, Hold, Once, Reaction, Spending
from nervous.reflex.core.policy import HEALTHY, Response, State
from nervous.reflex.core.report import Outcome

FIRST_RETRY_S = 5
LONGEST_RETRY_S = 3600
# After a fault of our own, such as a full disk, the remedy should follow soon after the repair.
LONGEST_RETRY_OF_OURS_S = 60
_SETBACKS = (Hold.NO_SNAPSHOT, Hold.REFUSED, Hold.UNCONFIRMED, Hold.NEVER_RAN)


def nothing(draft: Draft) -> None:
    pass


# In any phase.


def take_order(draft: Draft) -> None:
    draft.case = draft.case._replace(requested=True, retry_at_s=0)


def decline_second_order(draft: Draft) -> None:
    draft.emit(Kind.DECLINED, "a restart is already under way")


def withdraw(draft: Draft) -> None:
    _decline(draft, None, "the command that asked for it has ended")


def resume(draft: Draft) -> None:
    draft.spending = Spending(cuts_at_s=draft.spending.cuts_at_s)
    draft.emit(Kind.RESUMED)


def forget_finished_task(draft: Draft) -> None:
    draft.case = draft.case._replace(finished=False)


def note_interrupted_calls(draft: Draft) -> None:
    draft.case = draft.case._replace(interrupted=tuple(call for call in draft.calls_before if call.sure))


def follow_cut(draft: Draft) -> None:
    assert draft.case.cut is not None
    followed = aftermath.follow(draft.case.cut, draft.reading, draft.calls, draft.cycle.observed_s)
    draft.case = draft.case._replace(cut=followed)


def tell_of_hedge_budget(draft: Draft) -> None:
    draft.spending = draft.spending._replace(hedges_told_at_s=draft.fleet.clock_s)
    draft.emit(Kind.HEDGES_SPENT)


def remind(draft: Draft) -> None:
    draft.case = draft.case._replace(paged_at_s=draft.fleet.clock_s)
    draft.emit(Kind.REMINDER, hold=draft.case.hold)


# Before a remedy.


def tell_of_finished_task(draft: Draft) -> None:
    close(draft)
    draft.case = Case(finished=True)
    draft.emit(Kind.DONE)


def forget_deploy(draft: Draft) -> None:
    case = draft.case
    draft.case = Case(failure_paged=case.failure_paged, interrupted=case.interrupted, finished=case.finished)


def open_incident(draft: Draft) -> None:
    draft.fleet.incidents += 1
    draft.case = draft.case._replace(incident=draft.fleet.incidents)
    draft.emit(Kind.OPEN, requested=draft.case.requested, calls=draft.case.interrupted)


def close(draft: Draft) -> None:
    """The daemon is well. Whoever was told of a failed restart is told this too."""
    draft.take_report()
    _settle_cut(draft)
    if draft.case.failure_paged:
        draft.emit(Kind.RESOLVED)
    if draft.case.incident:
        draft.emit(Kind.CLOSE, draft.case.ending)
    draft.case = Case(finished=True) if draft.case.finished else NO_CASE


def defer(draft: Draft) -> None:
    draft.take_report()
    if draft.responses:
        draft.case = draft.case._replace(hold=holds.hold(draft))
    elif draft.case.hold not in _SETBACKS:  # nothing is wanted now, so nothing is held
        draft.case = draft.case._replace(hold=None)


def decline(draft: Draft) -> None:
    draft.take_report()
    _decline(draft, holds.hold(draft))


def page_if_unconfirmed(draft: Draft) -> None:
    if draft.case.unconfirmed > 1:
        if draft.case.hold not in _SETBACKS:  # a wait for its manager, say, came in between
            draft.case = draft.case._replace(hold=Hold.UNCONFIRMED)
        _page(draft)


def ask_for_snapshot(draft: Draft) -> None:
    page_if_unconfirmed(draft)
    if draft.name not in draft.cycle.busy:
        draft.emit(Kind.SNAPSHOT, calls=holds.calls_to_cut(draft))


def drop_snapshot(draft: Draft) -> None:
    draft.take_report()


def note_failed_snapshot(draft: Draft) -> None:
    report = draft.take_report()
    _set_back(draft, Hold.NO_SNAPSHOT)
    told = any(done.what is Once.SNAPSHOT_FAILURE and done.state not in HEALTHY for done in draft.case.done)
    if not told and draft.first(Once.SNAPSHOT_FAILURE):
        draft.emit(Kind.SNAPSHOT_FAILED, report.detail if report else "")


def look_again(draft: Draft) -> None:
    """Once is chance. After that a person is told, and the tries slow down, since each one stores a snapshot."""
    draft.take_report()
    draft.case = draft.case._replace(unconfirmed=draft.case.unconfirmed + 1)
    if draft.case.unconfirmed > 1:
        _set_back(draft, Hold.UNCONFIRMED)


def hold_after_snapshot(draft: Draft) -> None:
    report = draft.take_report()
    draft.first(Once.SNAPSHOT)
    draft.case = draft.case._replace(hold=None)
    obstacle = report.detail if report and Response.RESTART in draft.responses and not holds.calls_to_cut(draft) else ""
    if obstacle and holds.hold(draft) in (None, Hold.SHADOW):
        _set_back(draft, Hold.REFUSED)
    hold_and_page(draft, obstacle)


def hold_and_page(draft: Draft, obstacle: str = "") -> None:
    if holds.wants_remedy(draft):
        _record_hold(draft, obstacle)
    elif draft.case.hold is not Hold.NO_SNAPSHOT:
        draft.case = draft.case._replace(hold=None)
    _page(draft)


def _record_hold(draft: Draft, obstacle: str) -> None:
    hold, earlier = holds.hold(draft), draft.case.hold
    if hold is None:
        hold = earlier if earlier in _SETBACKS else Hold.NO_SNAPSHOT
    elif hold is Hold.SHADOW and earlier in (Hold.REFUSED, Hold.UNCONFIRMED):
        hold = earlier
    if hold is Hold.SHADOW and holds.may_be_recovering(draft):
        return
    if draft.case.requested:
        _decline(draft, hold, obstacle)
        return
    draft.case = draft.case._replace(hold=hold)
    to_cut = holds.calls_to_cut(draft)
    if hold is Hold.SHADOW and to_cut:
        if draft.first(Once.WOULD_CUT):
            draft.emit(Kind.WOULD_CUT, hold=hold, calls=to_cut)
    elif draft.first(Once.HOLD, hold):
        draft.emit(Kind.WOULD_RESTART if hold is Hold.SHADOW else Kind.HELD, obstacle, hold)


# A cut.


def cut(draft: Draft) -> None:
    draft.take_report()
    if draft.case.cut is not None and not draft.case.cut.told:
        tell_of_cut(draft)
    to_cut, clock_s = holds.calls_to_cut(draft), draft.fleet.clock_s
    recent = laws.within(draft.limits.cut_budget, draft.spending.cuts_at_s, clock_s)
    draft.spending = draft.spending._replace(cuts_at_s=(*recent, *(clock_s for _ in to_cut)))
    names = tuple(aftermath.request_of(call, draft.reading) for call in to_cut)
    requests = aftermath.carried_over(draft.case.cut) if draft.case.cut else {}
    requests |= {name: Reaction.MOVED_ON for name in names if name}
    retries = draft.case.cut.retries if draft.case.cut else ()  # of earlier cuts, which may yet hang too
    made = Cut(draft.reading.instance, to_cut, names, retries=retries, requests=requests)
    draft.case = draft.case._replace(cut=made, hold=None)
    draft.emit(Kind.CUT, calls=to_cut, requests=names)


def note_cut(draft: Draft) -> None:
    report, made = draft.take_report(), draft.case.cut
    assert report is not None and made is not None
    made = _without(draft, made, set(report.spared))
    _mark_as_cut(draft, made)
    made = made._replace(
        age_s=0,
        seen=aftermath.is_whole(draft.reading),
        retried=made.retried or report.outcome is Outcome.CUT_RETRIED,
        handed_back=report.outcome is Outcome.CUT_HANDED_BACK,
        work_lost=report.work_lost,
    )
    draft.case = draft.case._replace(cut=made, ending=Ending.CUT, unconfirmed=0, setbacks=0)
    draft.spending = draft.spending._replace(futile_cuts=draft.spending.futile_cuts + 1)


def note_failed_cut(draft: Draft) -> None:
    report, made = draft.take_report(), draft.case.cut
    assert report is not None and made is not None
    _mark_as_cut(draft, made)
    draft.emit(Kind.CUT_FAILED, report.detail, calls=made.calls)
    draft.case = draft.case._replace(cut=_without(draft, made, {call.id for call in made.calls}))


def spare_call(draft: Draft) -> None:
    made = draft.case.cut
    assert made is not None
    draft.emit(Kind.SPARED, draft.report.detail if draft.report else "the supervisor stopped before it", quiet=True)
    draft.case = draft.case._replace(cut=_without(draft, made, {call.id for call in made.calls}))
    look_again(draft)


def tell_of_cut(draft: Draft) -> None:
    made = draft.case.cut
    assert made is not None
    names = made.names or ("",) * len(made.calls)
    reactions = [aftermath.reaction(made, name, draft.reading) for name in names]
    if made.work_lost:
        draft.emit(Kind.WORK_LOST, made.work_lost, calls=made.calls, requests=names)
    for each in () if made.work_lost else dict.fromkeys(reactions):
        told = [index for index, reaction in enumerate(reactions) if reaction is each]
        calls, requests = tuple(made.calls[at] for at in told), tuple(names[at] for at in told)
        draft.emit(Kind.CUT_VERIFIED, each, calls=calls, requests=requests)
    unsettled = {
        name: known for name, known in made.requests.items() if name not in names or known is not Reaction.ANSWERED
    }
    draft.case = draft.case._replace(cut=made._replace(told=True, requests=unsettled), ending=Ending.CUT)


def _settle_cut(draft: Draft) -> None:
    """As the incident ends, tell what the relay has learned since the cut was told. Only an answer is news."""
    if draft.case.cut is not None and not draft.case.cut.told:
        tell_of_cut(draft)
    if (made := draft.case.cut) is None:
        return
    for name in made.requests:
        reaction = aftermath.reaction(made, name, draft.reading, final=True)
        if reaction in (Reaction.ANSWERED, Reaction.RETRY_FAILED, Reaction.NOT_RETRIED):
            draft.emit(Kind.CUT_VERIFIED, reaction, requests=(name,), quiet=reaction is not Reaction.ANSWERED)


def _mark_as_cut(draft: Draft, made: Cut) -> None:
    """Whether or not it worked, the same call is not cut twice."""
    ids = {(call.relayed, call.id) for call in made.calls}
    draft.calls = tuple(call._replace(cut=True) if (call.relayed, call.id) in ids else call for call in draft.calls)


def _without(draft: Draft, made: Cut, uncut: set[int]) -> Cut:
    """The cut, less the calls that were not cut after all. Their budget is given back."""
    if not uncut:
        return made
    spent = draft.spending.cuts_at_s
    draft.spending = draft.spending._replace(cuts_at_s=spent[: max(0, len(spent) - len(uncut))])
    kept = [index for index, call in enumerate(made.calls) if call.id not in uncut]
    return made._replace(
        calls=tuple(made.calls[index] for index in kept),
        names=tuple(name for index, name in enumerate(made.names) if index in kept),
        requests={name: known for name, known in made.requests.items() if name not in map(str, uncut)},
        told=not kept,
    )


# A restart.


def restart(draft: Draft) -> None:
    draft.take_report()
    requested, clock_s = draft.case.requested, draft.fleet.clock_s
    if not draft.is_deploy:
        _spend_on_restart(draft)
    pages = not requested and Response.PAGE in draft.responses and not draft.in_outage
    # A restart is news even after a page that said it was held, but not straight after one that said it failed.
    paged = pages and not draft.case.failure_paged
    ends_calls = any(call.sure for call in draft.calls) and not draft.reading.pending and not draft.is_deploy
    spent_at_s = None if draft.is_deploy else clock_s
    attempt = Attempt(draft.reading.instance, ends_calls=ends_calls, paged=paged, spent_at_s=spent_at_s)
    draft.case = draft.case._replace(attempt=attempt, hold=None, requested=False)
    draft.first(Once.SNAPSHOT)
    draft.emit(Kind.RESTART, requested=requested)
    if pages:
        draft.first(Once.PAGE)
    if paged:
        draft.case = draft.case._replace(paged_at_s=clock_s)
        draft.emit(Kind.PAGE)


def _spend_on_restart(draft: Draft) -> None:
    fleet, own, requested, clock_s = draft.fleet, draft.spending, draft.case.requested, draft.fleet.clock_s
    recent = laws.within(draft.limits.budget, own.restarts_at_s, clock_s)
    draft.spending = own._replace(restarts_at_s=(*recent, clock_s), fruitless=own.fruitless + (not requested))
    fleet.spending = laws.spend_fleet_budget(fleet.rules, fleet.spending, clock_s, kill=holds.is_kill(draft))
    if draft.in_outage and not requested:
        fleet.outage = fleet.outage._replace(canary=draft.name)


def halt(draft: Draft) -> None:
    draft.take_report()
    draft.first(Once.SNAPSHOT)
    own_limit, fleet_limit = holds.over_budget(draft)
    if draft.case.requested:
        _decline(draft, Hold.HALTED, own_limit or fleet_limit)
        return
    if own_limit:
        draft.spending = draft.spending._replace(halted=True, halted_at_s=draft.fleet.clock_s)
    else:
        draft.fleet.spending = draft.fleet.spending._replace(halted=True, halted_at_s=draft.fleet.clock_s)
    draft.case = draft.case._replace(hold=Hold.HALTED, paged_at_s=draft.fleet.clock_s)
    draft.first(Once.HOLD, Hold.HALTED)
    draft.first(Once.PAGE)  # the halt's own page gives the cause
    draft.emit(Kind.HALT, own_limit or fleet_limit)


def spare_process(draft: Draft) -> None:
    _give_back_restart(draft)
    quiet = draft.in_outage or draft.case.unconfirmed > 0
    draft.emit(Kind.SPARED, draft.report.detail if draft.report else "", quiet=quiet)
    look_again(draft)


def refund_and_retry(draft: Draft) -> None:
    """Only the first of these in a row pages. The next news is that the daemon is back."""
    report = draft.take_report()
    _give_back_restart(draft)
    draft.emit(Kind.ABANDONED, report.detail if report else "", Hold.NEVER_RAN, quiet=draft.case.failure_paged)
    if draft.case.incident and not draft.case.failure_paged:
        draft.case = draft.case._replace(failure_paged=True, paged_at_s=draft.fleet.clock_s)
    _set_back(draft, Hold.NEVER_RAN)


def _give_back_restart(draft: Draft) -> None:
    """Nothing was signalled, so the budget is given back."""
    own, fleet, at_s = draft.spending, draft.fleet, draft.case.attempt and draft.case.attempt.spent_at_s
    draft.case = draft.case._replace(attempt=None)
    if fleet.outage.canary == draft.name:
        fleet.outage = fleet.outage._replace(canary=None)
    if at_s is None:
        return

    def without(times_s: tuple[float, ...]) -> tuple[float, ...]:
        index = times_s.index(at_s) if at_s in times_s else len(times_s)
        return times_s[:index] + times_s[index + 1 :]

    spent = fleet.spending
    fleet.spending = spent._replace(restarts_at_s=without(spent.restarts_at_s), kills_at_s=without(spent.kills_at_s))
    draft.spending = own._replace(restarts_at_s=without(own.restarts_at_s), fruitless=max(0, own.fruitless - 1))


def abandon(draft: Draft) -> None:
    report = draft.take_report()
    draft.emit(Kind.ABANDONED, report.detail if report else "")
    draft.case = draft.case._replace(attempt=None, paged_at_s=draft.fleet.clock_s)
    if not draft.cycle.stop and holds.hold(draft) not in (Hold.SHADOW, Hold.PAUSED):  # or a person called it off
        _set_back(draft, Hold.REFUSED)


def await_process(draft: Draft) -> None:
    report, attempt = draft.take_report(), draft.verification().pending
    if attempt is not None and report is not None:
        attempt = attempt._replace(work_lost=report.work_lost, work_kept=report.work_kept)
    draft.case = draft.case._replace(attempt=attempt)


def drop_attempt(draft: Draft) -> None:
    """The pages so far were about the old process, so trouble with the new one is news."""
    draft.case = draft.case._replace(attempt=None, done=())


def confirm_restart(draft: Draft) -> None:
    attempt = draft.case.attempt
    assert attempt is not None
    handover = draft.report or attempt
    told = _take_cut(draft, paged=attempt.paged)
    if handover.work_lost:
        draft.emit(Kind.WORK_LOST, handover.work_lost, requests=told)
    elif handover.work_kept or not attempt.ends_calls:
        draft.emit(Kind.VERIFIED, Reaction.HANDED_BACK if handover.work_kept else "", requests=told, quiet=True)
    else:
        draft.emit(Kind.VERIFIED, Reaction.KILLED, requests=told, quiet=attempt.paged)
    lost = handover.work_lost or (attempt.ends_calls and not handover.work_kept)
    draft.case = draft.case._replace(ending=Ending.WORK_LOST if lost else Ending.RESTARTED)
    close(draft)


def fail_restart(draft: Draft) -> None:
    """Only the first failure in a row pages. The next news is a halt, a new trouble, or that the daemon is back."""
    failed, told, attempt = draft.outcome is Outcome.RESTART_FAILED, draft.case.failure_paged, draft.case.attempt
    assert attempt is not None
    report = draft.take_report()
    trouble = (report.detail or "it could not be carried out") if report and failed else draft.verification().trouble
    _take_cut(draft, paged=attempt.paged)
    quiet = (draft.in_outage or told) and (attempt.paged or not attempt.ends_calls)
    draft.emit(Kind.RESTART_FAILED, trouble, quiet=quiet)
    if draft.case.incident:
        draft.emit(Kind.CLOSE, Ending.RESTART_FAILED)
    draft.case = Case(failure_paged=told or not quiet, paged_at_s=draft.fleet.clock_s, finished=draft.case.finished)
    if not quiet and Response.RESTART not in draft.branch.responses:
        draft.first(Once.PAGE)  # that page has named this state, and no further try will follow


def _take_cut(draft: Draft, *, paged: bool) -> tuple[str, ...]:
    """A restart has ended what a cut began. Its page tells of that cut too. Gives the requests still unanswered."""
    made = draft.case.cut
    if made is None:
        return ()
    if not made.told and not paged:
        draft.emit(Kind.CUT_VERIFIED, Reaction.KILLED, calls=made.calls, requests=made.names)
    answered = tuple(name for name, known in made.requests.items() if known is Reaction.ANSWERED)
    if answered:
        draft.emit(Kind.CUT_VERIFIED, Reaction.ANSWERED, requests=answered)
    draft.case = draft.case._replace(cut=None)
    return tuple(name for name in made.requests if name not in answered)


def _page(draft: Draft) -> None:
    if Response.PAGE not in draft.responses or draft.in_outage:
        return
    if draft.case.hold is None and holds.may_be_recovering(draft):
        return
    if draft.first(Once.PAGE):
        quiet = (
            draft.case.hold is Hold.NO_SNAPSHOT and Done(Once.SNAPSHOT_FAILURE, draft.branch.state) in draft.case.done
        )
        if draft.branch.state is State.UNKNOWN:
            quiet = draft.notices.unknown_spells > 0
            draft.notices = draft.notices._replace(unknown_spells=draft.notices.unknown_spells + 1)
        draft.case = draft.case._replace(paged_at_s=draft.fleet.clock_s)
        draft.emit(Kind.PAGE, hold=draft.case.hold, quiet=quiet, calls=holds.calls_to_cut(draft))


def _set_back(draft: Draft, hold: Hold) -> None:
    """Try again later, and less often each time: every try takes a snapshot."""
    case, tries = draft.case, min(draft.case.setbacks, 20)
    if hold in (Hold.NO_SNAPSHOT, Hold.NEVER_RAN):
        wait_s = min(FIRST_RETRY_S * 1.25**tries, LONGEST_RETRY_OF_OURS_S)
    else:
        wait_s = min(FIRST_RETRY_S * 2**tries, LONGEST_RETRY_S)
    draft.case = case._replace(hold=hold, setbacks=case.setbacks + 1, retry_at_s=draft.fleet.clock_s + wait_s)


def _decline(draft: Draft, hold: Hold | None, detail: str = "") -> None:
    draft.emit(Kind.DECLINED, detail, hold)
    draft.case = draft.case._replace(requested=False)
    if draft.branch.state in HEALTHY:
        draft.case = draft.case._replace(ending=Ending.DECLINED)
