"""What the sensors report about one daemon in one cycle."""

from enum import IntEnum, StrEnum
from typing import NamedTuple


class Presence(StrEnum):
    UP = "up"
    GONE = "gone"
    STOPPED = "stopped"  # gone, and its manager says that a person meant it
    UNSURE = "unsure"


class Turn(StrEnum):
    DONE = "done"
    AWAITING_MODEL = "awaiting_model"
    TOOL_RUNNING = "tool_running"
    AWAITING_HUMAN = "awaiting_human"
    BACKOFF = "backoff"
    UNKNOWN = "unknown"


# Silence does not count while a turn is one of these.
EXCUSED_TURNS = frozenset({Turn.TOOL_RUNNING, Turn.AWAITING_HUMAN, Turn.BACKOFF})


class Reply(IntEnum):
    NONE = 0
    OUT_OF_TURN = 1  # the queue moved, but its oldest message is still there
    IN_TURN = 2


class Sensor(StrEnum):
    PROCESS = "process"
    WORK = "work"
    CPU = "cpu"
    TCP = "tcp"
    HELPERS = "helpers"
    CALLS = "calls"
    RELAY = "relay"
    MEMORY = "memory"


class Failure(NamedTuple):
    sensor: Sensor
    why: str


class Instance(NamedTuple):
    """One process, once: a pid alone can be reused."""

    pid: int
    start_ticks: int


class Waiter(StrEnum):
    """Who is waiting on a connection."""

    NONE = "none"
    BLOCKED = "blocked"  # a thread is blocked on it
    AWAITED = "awaited"  # only in stored readings: an event loop had it, and was known not to keep idle connections
    POLLED = "polled"  # an event loop has it, and may keep idle connections too
    UNSEEN = "unseen"  # no event loop has it, and we may not look at the threads


class Last(StrEnum):
    """Which way the last bytes went, on a connection that has received some."""

    SENT = "sent"
    RECEIVED = "received"
    EITHER = "either"  # too close to tell
    # The same, on a new connection: TLS session tickets follow a request that closely, and so can a quick reply.
    HANDSHAKE = "handshake"


class CallReading(NamedTuple):
    """A connection to the model that has a waiter, or has carried something since the last reading."""

    id: int  # the socket's inode
    peer: str
    waiter: Waiter = Waiter.NONE
    sent_bytes: int = 0
    received_bytes: int = 0
    segments: int = 0  # that brought those bytes
    last: Last = Last.EITHER
    local: bool = False  # the model is on this host
    acked_bytes: int = 0  # of what it has sent, those that the far end has acknowledged
    shared: bool = False  # it leads to a proxy, or is a WebSocket, so it may be waited on with no call under way


class RelayedCall(NamedTuple):
    """A call that is in flight through the relay. Its times are exact, and are those of its newest attempt."""

    id: int
    peer: str
    age_s: float = 0  # since the daemon's request
    silence_s: float = 0  # since any byte arrived
    stalled_s: float = 0  # since anything but a ping arrived
    replied: bool = False  # a token has come
    attempts: int = 1
    may_hedge: bool = False  # the relay can still send another attempt
    retry_of: int | None = None  # the id of a cut call that had the very same request


class Work(StrEnum):
    CALL = "call"
    TURN = "turn"
    RUN = "run"  # of a job
    CONNECT = "connect"  # to the model


class Result(NamedTuple):
    """Work that has ended since the last reading. Like results may be counted together."""

    work: Work
    error: str = ""  # empty if it succeeded; otherwise its kind, as in "authentication_error" or "exit status 1"
    times: int = 1
    tokens: int | None = None
    retry_of: int | None = None  # the id of a cut call that had the very same request
    status: int | None = None  # of HTTP
    where: str = ""  # host:port
    unread: bool = False  # a reply came, but from outside we cannot see whether it was an error


class Tool(NamedTuple):
    """A tool that the model has asked for, and whose result has not come."""

    name: str
    id: str  # differs each time that it is asked for


class OpenTurn(NamedTuple):
    id: str
    tokens: int | None = None  # so far


class ChannelReading(NamedTuple):
    address: str
    connected: bool = True
    heard_bytes: int = 0  # received, and read by the daemon
    retransmitting: bool = False
    given: bool = True  # named in its entry, and not found by `channels: auto`


class Unanswered(NamedTuple):
    """A request to an address that is neither its model nor a channel."""

    address: str
    id: str  # changes whenever a byte moves
    model_port: bool = False


class Exit(NamedTuple):
    """How a process ended. One of the two is set."""

    status: int | None = None
    signal: int | None = None


class Reading(NamedTuple):
    """Amounts are those since the last reading. None is "not measured", which is never the same as zero."""

    presence: Presence = Presence.UP
    instance: Instance | None = None
    pending: int | None = 0
    reply: Reply = Reply.NONE
    cpu_ms: int | None = None
    tcp_bytes: int | None = None
    helper_cpu_ms: int | None = None
    turn: Turn | None = None
    may_be_prompt: bool = False
    failures: tuple[Failure, ...] = ()
    note: str = ""  # how we know that it is gone; with `may_be_prompt`, what the silence may be
    calls: tuple[CallReading, ...] = ()
    may_cut: bool = True  # False where we lack the permission
    lost_channels: tuple[str, ...] = ()  # only in release 2's stored readings
    memory_bytes: int | None = None  # of the whole tree; measured only where there is a `memory_limit`
    exit: Exit | None = None  # of the last process, where that is known
    relayed: tuple[RelayedCall, ...] = ()
    results: tuple[Result, ...] = ()
    tool: Tool | None = None
    open_turn: OpenTurn | None = None
    tokens: int = 0
    restarts: int | None = None  # those that its own manager made unasked; None where the manager cannot tell
    channels: tuple[ChannelReading, ...] = ()
    elsewhere: tuple[Unanswered, ...] = ()
    unwatched: bool = False  # no call has ever been seen at `model`
    counts_work: bool = False  # with `calls`: a queue or a transcript vouches for `pending`
    hedge_budget_spent: bool = False  # a hedge was wanted, and its budget has no room

    @property
    def call_answered(self) -> bool:
        """A model call has ended, and is known not to have failed."""
        return any(each.work is Work.CALL and not each.error and not each.unread for each in self.results)
