"""What goes into one step, and what comes out."""

from collections.abc import Mapping, Set
from enum import StrEnum
from types import MappingProxyType
from typing import NamedTuple

from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import FleetMemory, Hold
from nervous.reflex.core.reading import Reading
from nervous.reflex.core.report import Report
from nervous.reflex.core.signals_memory import Trouble


class Cycle(NamedTuple):
    elapsed_s: float  # since the last step, on the monotonic clock
    period_s: float
    readings: Mapping[str, Reading]  # a daemon in the middle of a restart has none
    armed: Set[str] = frozenset()
    paused: Set[str] = frozenset()
    stop: bool = False
    busy: Set[str] = frozenset()  # daemons whose snapshot or cut is under way
    reports: Mapping[str, Report] = MappingProxyType({})
    restart_requests: Set[str] = frozenset()
    resumed: Set[str] = frozenset()
    withdrawn: Set[str] = frozenset()  # daemons whose `nervous restart` has ended before its order was carried out

    @property
    def observed_s(self) -> float:
        """A gap in our own cycles is not evidence against a daemon. In whole milliseconds, as it is stored."""
        return min(round(self.elapsed_s * 1000), 2 * round(self.period_s * 1000)) / 1000


class Kind(StrEnum):
    STATE = "state"  # a change to or from an unhealthy state
    OPEN = "open"
    CLOSE = "close"  # detail: how the incident ended
    SNAPSHOT = "snapshot"
    SNAPSHOT_FAILED = "snapshot_failed"
    WOULD_CUT = "would_cut"
    CUT = "cut"
    CUT_FAILED = "cut_failed"
    CUT_VERIFIED = "cut_verified"  # detail: a Reaction
    SPARED = "spared"
    WOULD_RESTART = "would_restart"
    HELD = "held"
    RESTART = "restart"
    ABANDONED = "abandoned"
    VERIFIED = "verified"  # detail: a Reaction, if it ended a call
    WORK_LOST = "work_lost"  # in place of VERIFIED
    RESTART_FAILED = "restart_failed"
    RESOLVED = "resolved"  # it is well again, after a page about a failed restart
    RESUMED = "resumed"  # by `resume_after`
    REMINDER = "reminder"
    SETTLED = "settled"  # its sensors have stopped flapping
    SIGNAL = "signal"  # detail: a Signal
    SIGNAL_OVER = "signal_over"
    HEDGES_SPENT = "hedge_budget_spent"
    DONE = "done"  # its task has finished
    HALT = "halt"
    DECLINED = "declined"  # a person's request to restart
    PAGE = "page"  # the rulebook's; a failure, a halt, an abandoned restart and an outage page by themselves
    OUTAGE = "outage"
    OUTAGE_OVER = "outage_over"


class Action(NamedTuple):
    kind: Kind
    daemon: str = ""  # empty for the fleet
    incident: int = 0
    detail: str = ""
    hold: Hold | None = None
    quiet: bool = False  # an earlier page stands for this one
    requested: bool = False  # by a person, with `nervous restart`
    calls: tuple[Call, ...] = ()  # those that a snapshot, cut or page is about
    requests: tuple[str, ...] = ()  # the relay's names for what was cut; empty for a call that is not relayed
    trouble: Trouble | None = None  # of a signal


class Decision(NamedTuple):
    memory: FleetMemory
    actions: list[Action]
    changed: list[str]  # the daemons whose memory may differ from before
