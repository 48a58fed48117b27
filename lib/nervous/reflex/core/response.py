"""The response to a daemon that is unwell: one table of phases, events and effects.

In each phase, the first row whose event has happened is taken: its effect runs, and the daemon enters its next phase.
events.py defines each event, and effects.py each effect. Nothing but a row's effect changes a daemon's `Case`.
The diagram in docs/architecture.md is drawn from this table.
"""

from collections.abc import Callable
from typing import NamedTuple

from nervous.reflex.core import effects as do
from nervous.reflex.core import events as when
from nervous.reflex.core import notices
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import Phase

Event = Callable[[Draft], bool]
Effect = Callable[[Draft], None]


class Row(NamedTuple):
    event: Event
    effect: Effect
    phase: Phase
    waits: bool = False  # this reading is from before the effect, so the new phase must wait for the next


# In any phase, every one of these that has happened is taken, before the phase's own rows and after them.
BEFORE: list[tuple[Event, Effect]] = [
    (when.the_order_is_withdrawn, do.withdraw),
    (when.a_restart_is_ordered_during_one, do.decline_second_order),
    (when.a_restart_is_ordered, do.take_order),
    (when.resume_after_has_passed, do.resume),
    (when.its_task_is_run_again, do.forget_finished_task),
    (when.it_died_in_a_call, do.note_interrupted_calls),
    (when.a_cut_is_being_followed, do.follow_cut),
    (when.its_hedge_budget_is_newly_spent, do.tell_of_hedge_budget),
]
AFTER: list[tuple[Event, Effect]] = [
    (when.a_reminder_is_due, do.remind),
]

TABLE: dict[Phase, list[Row]] = {
    Phase.CLEAR: [
        Row(when.its_task_is_newly_done, do.tell_of_finished_task, Phase.CLEAR),
        Row(when.it_is_well, do.close, Phase.CLEAR),
        Row(when.nothing_is_due_yet, do.defer, Phase.CLEAR),
        Row(when.the_order_cannot_go_ahead, do.decline, Phase.CLEAR),
        Row(when.it_is_a_deploy, do.nothing, Phase.OPEN),
        Row(when.otherwise, do.open_incident, Phase.OPEN),
    ],
    Phase.OPEN: [
        Row(when.the_deploy_is_off, do.forget_deploy, Phase.CLEAR),
        Row(when.its_retry_is_under_way, do.defer, Phase.OPEN),
        Row(when.it_is_well, do.close, Phase.CLEAR),
        Row(when.nothing_is_due_yet, do.defer, Phase.OPEN),
        Row(when.the_order_cannot_go_ahead, do.decline, Phase.OPEN),
        Row(when.no_snapshot_is_due, do.hold_and_page, Phase.OPEN),
        Row(when.a_snapshot_is_at_hand, do.page_if_unconfirmed, Phase.CAPTURING),
        Row(when.a_snapshot_is_due, do.ask_for_snapshot, Phase.CAPTURING, waits=True),
    ],
    Phase.CAPTURING: [
        Row(when.the_worker_is_busy, do.nothing, Phase.CAPTURING),
        Row(when.it_is_well, do.drop_snapshot, Phase.OPEN),
        Row(when.the_verdict_has_lapsed, do.look_again, Phase.OPEN),
        Row(when.nothing_is_due_yet, do.defer, Phase.OPEN),
        Row(when.the_order_cannot_go_ahead, do.decline, Phase.OPEN),
        Row(when.the_snapshot_failed, do.note_failed_snapshot, Phase.OPEN),
        Row(when.the_snapshot_is_of_another_process, do.look_again, Phase.OPEN),
        Row(when.no_remedy_may_run, do.hold_after_snapshot, Phase.OPEN),
        Row(when.a_call_may_be_cut, do.cut, Phase.CUTTING, waits=True),
        Row(when.its_tree_is_unsafe, do.hold_after_snapshot, Phase.OPEN),
        Row(when.it_may_be_recovering, do.look_again, Phase.OPEN),
        Row(when.the_budget_is_spent, do.halt, Phase.OPEN),
        Row(when.otherwise, do.restart, Phase.RESTARTING, waits=True),
    ],
    Phase.CUTTING: [
        Row(when.the_worker_is_busy, do.nothing, Phase.CUTTING),
        Row(when.the_call_was_cut, do.note_cut, Phase.AFTER_CUT),
        Row(when.the_cut_failed, do.note_failed_cut, Phase.OPEN),
        Row(when.otherwise, do.spare_call, Phase.OPEN),
    ],
    Phase.AFTER_CUT: [
        Row(when.it_has_reacted, do.tell_of_cut, Phase.OPEN),
        Row(when.the_next_page_will_tell_of_it, do.nothing, Phase.OPEN),
        Row(when.it_is_still_unwell, do.tell_of_cut, Phase.OPEN),
    ],
    Phase.RESTARTING: [
        Row(when.the_last_look_spared_it, do.spare_process, Phase.OPEN),
        Row(when.the_restart_never_ran, do.refund_and_retry, Phase.OPEN),
        Row(when.the_restart_was_abandoned, do.abandon, Phase.OPEN),
        Row(when.a_person_has_taken_over, do.drop_attempt, Phase.OPEN),
        Row(when.the_restart_failed, do.fail_restart, Phase.CLEAR),
        Row(when.the_restart_worked, do.confirm_restart, Phase.CLEAR),  # a job's run is ended, and none is awaited
        Row(when.a_new_process_appeared, do.await_process, Phase.VERIFYING, waits=True),
        Row(when.otherwise, do.await_process, Phase.RESTARTING),
    ],
    Phase.VERIFYING: [
        Row(when.a_person_has_taken_over, do.drop_attempt, Phase.OPEN),
        Row(when.the_restart_failed, do.fail_restart, Phase.CLEAR),
        Row(when.the_restart_worked, do.confirm_restart, Phase.CLEAR),
        Row(when.otherwise, do.await_process, Phase.VERIFYING),
    ],
}


def respond(draft: Draft) -> None:
    """Take rows until none applies, one stays in its phase, or one waits."""
    _take_each(BEFORE, draft)
    while row := next((row for row in TABLE[draft.case.phase] if row.event(draft)), None):
        stays = row.phase is draft.case.phase
        row.effect(draft)
        if draft.case.phase is not row.phase:
            draft.case = draft.case._replace(phase=row.phase)
        if stays or row.waits:
            break
    _take_each(AFTER, draft)
    notices.after_response(draft)


def _take_each(rows: list[tuple[Event, Effect]], draft: Draft) -> None:
    for event, effect in rows:
        if event(draft):
            effect(draft)
