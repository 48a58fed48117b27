"""Replay one daemon's stored readings, block after block, under its own policy or another."""

from collections.abc import Iterator

from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import TIMED_FACTS, Policy
from nervous.reflex.core.replay import Recorded, Replayed, decisions
from nervous.reflex.store.history import Block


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
