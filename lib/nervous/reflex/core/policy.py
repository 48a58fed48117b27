"""The rules as they apply to one daemon, and to the fleet."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, NamedTuple

from nervous.reflex.core.signs import Sign


class State(StrEnum):
    DEAD = "DEAD"
    UNKNOWN = "UNKNOWN"
    IDLE = "IDLE"
    FROZEN = "FROZEN"
    OVERDUE = "OVERDUE"
    WORKING = "WORKING"
    WAITING = "WAITING"


HEALTHY = frozenset({State.IDLE, State.WORKING, State.WAITING})
RESTARTABLE = frozenset({State.DEAD, State.FROZEN, State.OVERDUE})


class Mode(StrEnum):
    SHADOW = "shadow"
    ARMED = "armed"
    HALTED = "halted"


class Response(StrEnum):
    """What a branch of the rulebook asks for."""

    SNAPSHOT = "snapshot"
    CUT = "cut"
    RESTART = "restart"
    PAGE = "page"


class Remedy(StrEnum):
    NONE = "none"
    START = "start"  # we end its tree and start it
    MANAGER = "manager"  # its own manager restarts it
    END = "end"  # a job's run is ended, never started


class Rerun(StrEnum):
    ALWAYS = "always"
    ON_FAILURE = "on-failure"  # an exit with 0 that we did not cause means that the task is done


class Signal(StrEnum):
    """A way to be alive and get nothing done. Each is also the topic of its page."""

    FAILING = "failing"
    CRASH_LOOP = "crash_loop"
    STUCK_TOOL = "stuck_tool"
    DEAF = "deaf"
    EXPECTED_WORK = "expected_work"
    RUNAWAY = "runaway"
    UNWATCHED = "unwatched"


class Facts(NamedTuple):
    """The readings that a branch may test, under their names in the rulebook. Times are in seconds."""

    gone: int
    failed_sensors: int
    pending: int
    silence: float
    latency: float
    signs_of_life: int
    memory: int = 0  # bytes; measured only where there is a `memory_limit`


TIMED_FACTS = frozenset({"silence", "latency"})


class Budget(NamedTuple):
    restarts: int
    window_s: float


class Unit(StrEnum):
    """What kind of value a threshold is, which decides how it is written and checked."""

    DEADLINE = "deadline"  # a duration above zero
    DELAY = "delay"  # a duration that may be zero
    BUDGET = "budget"
    TOKEN_BUDGET = "token_budget"
    PERCENT = "percent"
    BYTES = "bytes"
    BYTES_PER_S = "bytes_per_s"


class Thresholds(NamedTuple):
    """Each with its key in the settings and its unit. rules/rulebook.yaml says what it means.

    The defaults are for a rulebook that lacks the key. Stored policies and armings rest on them: never change one.
    """

    freeze_after_s: Annotated[float, "freeze_after", Unit.DEADLINE] = 420.0
    overdue_after_s: Annotated[float, "overdue_after", Unit.DEADLINE] = 1800.0
    unknown_after_s: Annotated[float, "unknown_after", Unit.DELAY] = 120.0
    budget: Annotated[Budget, "budget", Unit.BUDGET] = Budget(3, 3600.0)
    cpu_percent: Annotated[float, "cpu_rate", Unit.PERCENT] = 5.0
    tcp_bytes_per_s: Annotated[float, "tcp_rate", Unit.BYTES_PER_S] = 100.0
    burst_gap_s: Annotated[float, "burst_gap", Unit.DELAY] = 10.0
    large_cpu_burst_s: Annotated[float, "large_cpu_burst", Unit.DEADLINE] = 1.0
    large_tcp_burst_bytes: Annotated[float, "large_tcp_burst", Unit.BYTES] = 16_000.0
    manager_grace_s: Annotated[float, "manager_grace", Unit.DELAY] = 60.0
    start_within_s: Annotated[float, "start_within", Unit.DEADLINE] = 60.0
    stay_up_s: Annotated[float, "stay_up", Unit.DELAY] = 3.0
    pings_after_s: Annotated[float | None, "pings_after", Unit.DEADLINE] = None  # None: the same as freeze_after
    ping_bytes: Annotated[float, "ping_size", Unit.BYTES] = 110.0
    cut_budget: Annotated[Budget, "cut_budget", Unit.BUDGET] = Budget(20, 3600.0)
    cut_grace_s: Annotated[float, "cut_grace", Unit.DEADLINE] = 60.0
    backoff_s: Annotated[float, "backoff", Unit.DELAY] = 20.0
    well_after_s: Annotated[float, "well_after", Unit.DEADLINE] = 600.0
    remind_after_s: Annotated[float, "remind_after", Unit.DEADLINE] = 3600.0
    resume_after_s: Annotated[float | None, "resume_after", Unit.DEADLINE] = None
    memory_limit_bytes: Annotated[float | None, "memory_limit", Unit.BYTES] = None
    hedge_after_s: Annotated[float, "hedge_after", Unit.DEADLINE] = 60.0
    hedge_budget: Annotated[Budget, "hedge_budget", Unit.BUDGET] = Budget(20, 3600.0)
    hold_for_s: Annotated[float, "hold_for", Unit.DELAY] = 60.0
    token_budget: Annotated[Budget | None, "token_budget", Unit.TOKEN_BUDGET] = None
    expect_every_s: Annotated[float | None, "expect_every", Unit.DEADLINE] = None
    failing_after_s: Annotated[float | None, "failing_after", Unit.DEADLINE] = None  # None: freeze_after
    deaf_after_s: Annotated[float | None, "deaf_after", Unit.DEADLINE] = None  # None: freeze_after
    stuck_tool_after_s: Annotated[float | None, "stuck_tool_after", Unit.DEADLINE] = None  # None: overdue_after
    runaway_after_s: Annotated[float | None, "runaway_after", Unit.DEADLINE] = None  # None: three times overdue_after

    @property
    def pings_deadline_s(self) -> float:
        return self.pings_after_s or self.freeze_after_s

    @property
    def longest_deadline_s(self) -> float:
        return max(self.freeze_after_s, self.overdue_after_s, self.pings_deadline_s)


class Branch(NamedTuple):
    state: State
    fact: str
    at_least: bool  # or else at most
    threshold: float
    threshold_name: str = ""  # empty for a literal
    responses: tuple[Response, ...] = ()
    after_s: float = 0  # how long the state must last before the responses

    def matches(self, facts: Facts) -> bool:
        value: float = getattr(facts, self.fact)
        return value >= self.threshold if self.at_least else value <= self.threshold


class Policy(NamedTuple):
    branches: tuple[Branch, ...]
    thresholds: Thresholds
    signs: tuple[Sign, ...] = (Sign.REPLY, Sign.CPU, Sign.TCP)
    remedy: Remedy = Remedy.START
    sees_work: bool = True
    watches_calls: bool = False  # its entry has `model`
    relayed: bool = False  # its entry has `relay: true`
    rerun: Rerun = Rerun.ALWAYS
    muted: tuple[Signal, ...] = ()

    @property
    def cuts(self) -> bool:
        return any(Response.CUT in branch.responses for branch in self.branches)


class Rules(NamedTuple):
    policies: Mapping[str, Policy]
    fleet_budget: Budget | None  # for every restart
    outage_quorum: int
    outage_hold_s: float
    fleet_kill_budget: Budget | None = None  # for the restarts that end a living process
