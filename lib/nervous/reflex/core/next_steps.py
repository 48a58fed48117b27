"""What a person must do about an unwell daemon. Pages, `nervous status` and the site take their commands from here."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from nervous.reflex.core.classify import branch_for, facts_of
from nervous.reflex.core.memory import Hold, Memory, Phase
from nervous.reflex.core.policy import HEALTHY, Mode, Policy, Remedy, Response, State


class Step(StrEnum):
    """A command. `{names}` takes many daemons at once, and `{name}` one at a time."""

    LIFT_STOP = "nervous-stop off"
    RESUME = "nervous resume {names}"
    STOP = "nervous stop {name}"
    START = "nervous start {names}"
    RESTART = "nervous restart {name}"
    ARM = "nervous arm {name} --yes"


class Advice(NamedTuple):
    """The commands that settle it, in order; or, where no command can, what to put right by hand."""

    steps: tuple[Step, ...] = ()
    by_hand: str = ""


_BY_HAND = {
    Hold.UNMEASURED: "Repair the sensor: `nervous doctor` says how.",
    Hold.NO_REMEDY: "Restart it yourself, and add `start` or `restart` to its entry in fleet.yaml.",
    Hold.NO_SNAPSHOT: "Make the home writable, or free some disk space: `nervous doctor` says what is wrong.",
    Hold.NEVER_RAN: "It is tried again by itself. `nervous doctor` says what stops it.",
    Hold.REFUSED: "Restart it yourself. `nervous doctor` says why the reflex cannot.",
}
# With these holds the reflex will not act, even when it is armed.
_LEFT_TO_A_PERSON = (Hold.STOPPED_CLEANLY, Hold.PROMPT, Hold.OTHER_CALLS, Hold.UNCONFIRMED)


def advice(
    policy: Policy, memory: Memory, mode: Mode, *, stop: bool = False, paused: bool = False, budget_spent: bool = False
) -> Advice | None:
    """None if the daemon is well, or the reflex is dealing with it."""
    if memory.state is None or memory.state in HEALTHY or _is_in_hand(policy, memory, mode):
        return None
    hold = memory.case.hold
    if memory.state is State.UNKNOWN:
        hold = Hold.UNMEASURED
    elif policy.remedy is Remedy.NONE:
        hold = Hold.NO_REMEDY
    if hold in _BY_HAND:
        return Advice(by_hand=_BY_HAND[hold])

    branch = branch_for(policy, facts_of(policy, memory))
    if mode is Mode.SHADOW or Response.RESTART not in branch.responses or hold in _LEFT_TO_A_PERSON:
        return restart(policy, memory, mode, stop=stop, paused=paused, budget_spent=budget_spent)
    steps = _unblocking(memory, mode, stop, paused)
    return Advice(steps) if steps else None


def _is_in_hand(policy: Policy, memory: Memory, mode: Mode) -> bool:
    case = memory.case
    if case.attempt is not None or case.hold is Hold.MANAGER or case.phase in (Phase.CUTTING, Phase.AFTER_CUT):
        return True
    about_to_cut = case.phase is Phase.CAPTURING and mode is Mode.ARMED and case.hold is None and policy.cuts
    return about_to_cut and memory.state is State.FROZEN


def restart(
    policy: Policy, memory: Memory, mode: Mode, *, stop: bool = False, paused: bool = False, budget_spent: bool = False
) -> Advice:
    """How a person restarts the daemon, or starts it if it is dead."""
    first = _unblocking(memory, mode, stop, paused)
    if policy.remedy is Remedy.NONE:
        return Advice(by_hand=_BY_HAND[Hold.NO_REMEDY])
    if memory.state is State.DEAD:
        return Advice((*first, Step.START))
    fresh_budget = mode is Mode.HALTED or memory.spending.halted
    is_deploy = not memory.case.incident and branch_for(policy, facts_of(policy, memory)).state in HEALTHY
    if budget_spent and not (fresh_budget or is_deploy) and policy.remedy is not Remedy.END:
        return Advice((*first, Step.STOP, Step.START))  # `nervous restart` would be declined
    return Advice((*first, Step.RESTART))


def _unblocking(memory: Memory, mode: Mode, stop: bool, paused: bool) -> tuple[Step, ...]:
    resume = paused or mode is Mode.HALTED or (mode is Mode.SHADOW and memory.spending.halted)
    return (Step.LIFT_STOP,) * stop + (Step.RESUME,) * resume


def command(steps: Iterable[Step], names: Sequence[str]) -> str:
    """One line for a shell. Daemons' names hold nothing that needs quoting."""
    lines = (step.format(name=name, names=" ".join(names)) for step in steps for name in names)
    return " && ".join(dict.fromkeys(lines))


def review_command(incident: int) -> str:
    return f"nervous review {incident} right"
