"""When most of the fleet goes silent together, suspect the provider and not the daemons."""

from collections.abc import Iterable, Mapping

from nervous.common.times import format_duration
from nervous.reflex.core.cycle import Action, Cycle, Kind
from nervous.reflex.core.memory import Memory, Outage
from nervous.reflex.core.policy import Rules, State


def review(
    rules: Rules, outage: Outage, daemons: Mapping[str, Memory], active: Iterable[str], cycle: Cycle, clock_s: float
) -> tuple[Outage, Action | None]:
    """Begin, extend or end the hold. `active` names the daemons that were classified in this cycle."""
    working = [name for name in active if _has_work(daemons[name]) and name not in cycle.paused]
    silent = {
        name for name in working if daemons[name].vitals.silence_s >= rules.policies[name].thresholds.freeze_after_s / 2
    }
    released = tuple(name for name in outage.released if name in silent)
    suspects = silent.difference(released)

    if outage.members:
        ending = _ending(rules, outage, silent, cycle, clock_s)
        if ending:
            return Outage(released=tuple(sorted(silent))), Action(Kind.OUTAGE_OVER, detail=ending)
        return outage._replace(members=tuple(sorted(suspects.union(outage.members))), released=released), None

    most = len(suspects) >= rules.outage_quorum and 2 * len(suspects) > len(working) - len(released)
    if most and any(daemons[name].state is State.FROZEN for name in suspects):
        members = tuple(sorted(suspects))
        return Outage(members, clock_s, None, released), Action(Kind.OUTAGE, detail=", ".join(members))
    return Outage(released=released), None


def _has_work(memory: Memory) -> bool:
    return memory.vitals.waiting and memory.state is not State.IDLE


def _ending(rules: Rules, outage: Outage, silent: set[str], cycle: Cycle, clock_s: float) -> str:
    for name in outage.members:
        if (reading := cycle.readings.get(name)) and (reading.reply or reading.call_answered):
            return f"{name} replied"
    if silent.isdisjoint(outage.members):
        return "none of them is silent any more"
    if clock_s - outage.since_s >= rules.outage_hold_s:
        return f"the hold of {format_duration(rules.outage_hold_s)} is up"
    return ""
