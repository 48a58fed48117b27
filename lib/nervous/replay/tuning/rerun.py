"""Replay one daemon's stored readings, block after block, under its own policy or another."""

from collections.abc import Iterator

from nervous.common.errors import NervousError
from nervous.reflex.core.memory import Hold, Memory
from nervous.reflex.core.policy import HEALTHY, TIMED_FACTS, Policy
from nervous.reflex.core.replay import Recorded, Replayed, decisions
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import Block, History
from nervous.reflex.store.incidents import Incident
from nervous.replay.tuning.record import FOR_EVER, STAMP_LAG_S


def lead_in_s(policy: Policy) -> float:
    """A replay that starts this long before a moment has, by then, counted all the time that can decide a state."""
    timed_s = (each.after_s + (each.threshold if each.fact in TIMED_FACTS else 0) for each in policy.branches)
    return max(policy.thresholds.longest_deadline_s, *timed_s)


class Rerun:
    """With no policy, each block runs under the one that it was recorded with."""

    def __init__(self, policy: Policy | None) -> None:
        self._policy = policy
        self._own: Memory | None = None  # once it may differ from the live memory
        self._last: tuple[int, Recorded | None] = (0, None)

    def through(self, block: Block) -> Iterator[Replayed]:
        policy = self._policy or block.policy
        own = self._own if self._carries_on(block) else None
        memory, records = own or block.memory, block.records
        if block.policy.watches_calls and not policy.watches_calls:
            memory = memory._replace(calls=())
            records = [each._replace(reading=each.reading._replace(calls=(), relayed=())) for each in records]
        for replayed in decisions(policy, memory, records):
            memory = replayed[1]
            yield replayed
        self._own = memory if own or policy != block.policy else None
        self._last = block.segment, block.records[-1] if block.records else self._last[1]

    def _carries_on(self, block: Block) -> bool:
        """False after a reboot, a removal, or cycles that were lost or pruned: only the live memory knows of those."""
        segment, record = self._last
        live = block.memory
        return (
            record is not None
            and block.segment == segment + 1
            and (record.reading, record.state) == (live.reading, live.state)
            and round(record.silence_s * 10) == round(live.vitals.silence_s * 10)
        )


def still_fires(store: Store, policy: Policy, incident: Incident) -> bool:
    """Whether the policy would cut or restart on the incident's readings. NervousError if those are not stored."""
    if incident.requested:
        return False  # a person asked for it, so no setting is to blame
    if incident.state in HEALTHY:
        return False  # release 2 cut a connection that may have been idle, which no setting does now
    since, until = incident.opened_at - STAMP_LAG_S, incident.closed_at or FOR_EVER
    rerun = Rerun(policy)
    fires = found = False
    with store.view():
        for block in History(store).blocks(incident.daemon, since - lead_in_s(policy), until):
            for record, memory, _ in rerun.through(block):
                if record.state in HEALTHY and record.at < incident.opened_at:
                    fires = found = False  # whatever came before this was another incident
                elif since <= record.at <= until and record.state not in HEALTHY:
                    found = True
                    fires = fires or memory.case.hold is Hold.SHADOW
    if not found:
        raise NervousError(
            f"The readings of incident {incident.id} are not in the store, so no replay can show that it would not"
            f" recur. Once you are sure of the settings, `nervous review {incident.id} right` lifts the block."
        )
    return fires
