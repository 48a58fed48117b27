"""The rules as they apply to one daemon, and to the fleet."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple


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
    RESTART = "restart"
    PAGE = "page"


class Sign(StrEnum):
    REPLY = "reply"
    CPU = "cpu"
    TCP = "tcp"
    HELPERS = "helpers"


class Remedy(StrEnum):
    NONE = "none"
    START = "start"  # we end its tree and start it
    MANAGER = "manager"  # its own manager restarts it
    END = "end"  # a job's run is ended, never started


class Facts(NamedTuple):
    """The readings that a branch may test, under their names in the rulebook. Times are in seconds."""

    gone: int
    failed_sensors: int
    pending: int
    silence: float
    latency: float
    signs_of_life: int


TIMED_FACTS = frozenset({"silence", "latency"})


class Budget(NamedTuple):
    restarts: int
    window_s: float


class Thresholds(NamedTuple):
    """rules/rulebook.yaml gives each its value and says what it means."""

    freeze_after_s: float
    overdue_after_s: float
    unknown_after_s: float
    budget: Budget
    cpu_percent: float
    tcp_bytes_per_s: float
    burst_gap_s: float
    large_cpu_burst_s: float
    large_tcp_burst_bytes: float
    manager_grace_s: float
    start_within_s: float
    stay_up_s: float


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


class Rules(NamedTuple):
    policies: Mapping[str, Policy]
    fleet_budget: Budget
    outage_quorum: int
    outage_hold_s: float
