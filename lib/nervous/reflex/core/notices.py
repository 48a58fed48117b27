"""Sensors that fail in spells, which is followed across incidents."""

from nervous.reflex.core import laws
from nervous.reflex.core.cycle import Kind
from nervous.reflex.core.draft import Draft
from nervous.reflex.core.memory import NO_NOTICES
from nervous.reflex.core.policy import HEALTHY, State

# Sensors have settled when they have worked for this many times `unknown_after`, and for no less than the floor.
_SETTLED_MULTIPLE, _SETTLED_FLOOR_S = 5, 10


def after_response(draft: Draft) -> None:
    _add_up_unknown_time(draft)
    _watch_flapping(draft)
    if draft.notices == NO_NOTICES:
        draft.notices = NO_NOTICES  # `step` passes over an idle daemon by identity


def _add_up_unknown_time(draft: Draft) -> None:
    """A sensor that fails most of the time hides a hang, even if no one spell lasts as long as `unknown_after`."""
    unknown_s, state, reading = draft.notices.unknown_s, draft.branch.state, draft.reading
    if state is State.UNKNOWN:
        # The cap leaves room above the deadline, or one good reading after a long interval would always undo the sum.
        unknown_s = min(unknown_s + draft.cycle.observed_s, 2 * draft.branch.after_s)
    elif unknown_s and state in HEALTHY and not (reading.pending and laws.lacks_a_sign(draft.policy, reading)):
        unknown_s = max(0, unknown_s - draft.cycle.observed_s)
    else:
        return
    draft.notices = draft.notices._replace(unknown_s=round(unknown_s, 3))


def _watch_flapping(draft: Draft) -> None:
    notices, limits = draft.notices, draft.limits
    if not notices.unknown_spells:
        return
    steady_s = 0 if draft.branch.state is State.UNKNOWN else notices.steady_s + draft.cycle.observed_s
    draft.notices = notices._replace(steady_s=steady_s)
    if steady_s >= max(_SETTLED_FLOOR_S, _SETTLED_MULTIPLE * limits.unknown_after_s):
        if notices.unknown_spells > 1:
            draft.emit(Kind.SETTLED, f"its sensors failed {notices.unknown_spells} times")
        draft.notices = notices._replace(unknown_spells=0, steady_s=0)
