"""A sim, as read from its file. Times are whole milliseconds, so that long scenarios do not drift."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.hedge import Phase
from nervous.reflex.core.policy import Mode, Rules, State
from nervous.reflex.core.reading import Last, Sensor, Turn, Waiter
from nervous.reflex.core.signs import MEASURES
from nervous.replay.sims.flows import Flows, Series

# The timeline's key for each sign's amount is its field of Reading, less the unit: `cpu` for `cpu_ms`.
AMOUNT_KEYS = {sign: measure.field.rpartition("_")[0] or measure.field for sign, measure in MEASURES.items()}
PEER = "model.example:443"
ONLY_CALL = ""  # the name of a call that the timeline does not name


class Source(StrEnum):
    WRITTEN = "written"
    RECORDED = "recorded"


class ProcessState(StrEnum):
    UP = "up"
    NEW = "new"  # another process has taken its place
    GONE = "gone"
    STOPPED = "stopped"
    UNSURE = "unsure"


class SnapshotEnd(StrEnum):
    WORKS = "works"
    FAILS = "fails"
    UNSAFE = "unsafe"  # stored, but the tree must not be signalled


class RestartEnd(StrEnum):
    WORKS = "works"
    LOSES_WORK = "loses_work"
    SPARED = "spared"  # by the last look
    FAILS = "fails"
    NO_PROCESS = "no_process"
    NO_EFFECT = "no_effect"
    ABANDONED = "abandoned"
    NEVER_RUNS = "never_runs"  # as on a full disk


class CutEnd(StrEnum):
    RETRIES = "retries"
    MOVES_ON = "moves_on"  # the connection closes, and no new request follows
    EXITS = "exits"
    NO_EFFECT = "no_effect"
    FAILS = "fails"
    SPARED = "spared"  # by the last look


class HedgeEnd(StrEnum):
    ANSWERS = "answers"
    STALLS = "stalls"


class CallChange(NamedTuple):
    """What a line changes about the named model calls. None leaves a thing as it was."""

    names: tuple[str, ...]
    request: Flows | None = None
    tokens: Flows | None = None
    pings: Flows | None = None
    waiter: Waiter | None = None
    peer: str | None = None
    local: bool | None = None
    last: Last | None = None
    acked: Flows | None = None
    shared: bool | None = None
    phase: Phase | None = None  # of a relayed call that is slow by nature
    error: str | None = None  # ends a relayed call


class Command(StrEnum):
    RESTART = "restart"
    RESUME = "resume"


@dataclass(frozen=True)
class Change:
    """What a line changes about a daemon. None leaves a thing as it was."""

    process: ProcessState | None = None
    pending: int | None = None
    turn: Turn | None = None
    prompt: bool | None = None
    failed: tuple[Sensor, ...] | None = None
    flows: Mapping[str, Flows] = field(default_factory=dict)  # replies, and the amounts of AMOUNT_KEYS
    calls: CallChange | None = None
    may_cut: bool | None = None
    lost_channels: tuple[str, ...] | None = None
    memory: int | None = None
    mode: Mode | None = None
    paused: bool | None = None
    command: Command | None = None
    snapshot: SnapshotEnd | None = None
    restart: RestartEnd | None = None
    cut: CutEnd | None = None
    hedge: HedgeEnd | None = None
    reading: Mapping[str, Any] = field(default_factory=dict)  # other fields of Reading, from now on
    once: Mapping[str, Any] = field(default_factory=dict)  # the same, for the next reading alone
    during_snapshot: "Change | None" = None


# Opening and closing an incident, and logging a state, follow from the rest.
ACTIONS: dict[str, Kind] = {
    {Kind.HALT: "halted", Kind.ABANDONED: "restart_abandoned"}.get(kind, kind.value): kind
    for kind in Kind
    if kind not in (Kind.STATE, Kind.OPEN, Kind.CLOSE)
}
_NAMES = {kind: name for name, kind in ACTIONS.items()}
RELAY_ACTIONS = ("hedge", "would_hedge")
FLEET_ACTIONS = ("outage", "outage_over")
FOLLOW_UPS = frozenset(
    _NAMES[kind] for kind in (Kind.REMINDER, Kind.RESOLVED, Kind.SETTLED, Kind.SIGNAL, Kind.SIGNAL_OVER)
)


class Occurrence(NamedTuple):
    """An action as a sim spells it, such as `restart`, `held stop`, `cut chat-2` or `cut_verified answered`."""

    daemon: str  # empty for the fleet
    name: str
    detail: str = ""  # a hold, a call's name, a reaction or a signal

    @classmethod
    def of(cls, action: Action, call_names: Mapping[int, str]) -> "list[Occurrence]":
        details: list[str]
        match action.kind:
            case Kind.HELD | Kind.DECLINED:
                details = [action.hold or ""]
            case Kind.CUT | Kind.WOULD_CUT:
                details = [call_names.get(call.id, "") for call in action.calls]
            case Kind.CUT_VERIFIED | Kind.VERIFIED | Kind.SIGNAL | Kind.SIGNAL_OVER:
                details = [action.detail]
            case _:
                details = [""] if action.kind in _NAMES else []
        return [cls(action.daemon, _NAMES[action.kind], detail) for detail in details]

    def __str__(self) -> str:
        return f"{self.name} {self.detail}".strip()


@dataclass(frozen=True)
class Line:
    number: int  # in the file
    at_ms: int
    daemons: tuple[str, ...]
    change: Change
    expect: tuple[State, ...] | None
    occurrences: tuple[Occurrence, ...]
    stop: bool | None = None
    gap_ms: int = 0
    pace_ms: int | None = None
    supervisor_restarts: bool = False


class Traffic(NamedTuple):
    """What one connection carried in one recorded cycle. The fields are those of CallReading."""

    sent_bytes: int
    received_bytes: int
    segments: int
    acked_bytes: int = 0


class Sample(NamedTuple):
    """What was recorded in one cycle."""

    amounts: Mapping[str, int | None]
    traffic: Mapping[str, Traffic]  # by the call's name


NO_SAMPLE = Sample({}, {})


@dataclass(frozen=True)
class Recording:
    """Real readings, one value a cycle. They replace `interval` and the timeline's amounts."""

    elapsed_ms: Series
    columns: Mapping[str, Series]
    traffic: Mapping[int, Mapping[str, Traffic]]  # by cycle, for those that had any

    def sample(self, index: int) -> Sample:
        return Sample({key: column[index] for key, column in self.columns.items()}, self.traffic.get(index, {}))


@dataclass(frozen=True)
class Scenario:
    about: str
    source: Source
    interval_ms: int
    rules: Rules
    armed: frozenset[str]
    lines: tuple[Line, ...]
    recording: Recording | None
    checks_actions: bool
    never: Mapping[str, int]  # the actions that must not happen, each with the line that says so

    @property
    def unchecked(self) -> Set[str]:
        """The follow-ups that no line expects. A sim is not held to those: a signal shows in the state anyway."""
        unexpected = FOLLOW_UPS - {each.name for line in self.lines for each in line.occurrences}
        # What the live cut saw in the moments after it is not in the readings, so a recording cannot show it.
        return unexpected | {_NAMES[Kind.CUT_VERIFIED]} if self.recording else unexpected
