"""What the signals remember of one daemon. Times are observed times: a gap in our own cycles does not count."""

from typing import NamedTuple

from nervous.reflex.core.policy import Signal
from nervous.reflex.core.reading import Result

# The causes of a deaf channel.
NO_CONNECTION, RETRANSMITTING, SILENT = "no connection", "retransmitting", "silent"


class Trouble(NamedTuple):
    """An outcome that is missing. Most never reach their deadline."""

    signal: Signal
    key: str = ""  # tells it from the signal's other troubles: a tool call's id, say, or a channel's address
    cause: str = ""  # the same on every daemon that has the same trouble
    amount: int = 0  # of tries, restarts or tokens
    age_s: float = 0
    due_s: float | None = None  # the age at which it is raised; None while there is too little evidence
    raised: bool = False
    absent_s: float = 0  # since it last showed, for a trouble that comes and goes
    last: Result | None = None  # the latest failure
    quiet: bool = False  # raised with no page, so its end needs none


class Tally(NamedTuple):
    """An amount in a sliding window."""

    age_s: float
    amount: int


class Rhythm(NamedTuple):
    """How often a channel is heard from."""

    address: str
    quiet_s: float = 0
    gaps_s: tuple[float, ...] = ()  # the latest, while it is being learned
    sizes_bytes: tuple[int, ...] = ()  # of what came after each gap
    talked_s: float = 0  # without a break
    period_s: float = 0  # set once it has been heard from so evenly, and for so long, that silence means something


class Watch(NamedTuple):
    troubles: tuple[Trouble, ...] = ()
    crashes: tuple[Tally, ...] = ()
    tokens: tuple[Tally, ...] = ()
    rhythms: tuple[Rhythm, ...] = ()
    excused: bool = False  # a person or the reflex has ended the process, so the next one is no sign of a crash
    told_unwatched: bool = False  # about this process
    call_seen: bool = False  # at its `model`, from any of its processes

    @property
    def timing(self) -> bool:
        """Whether it holds anything that ages."""
        return bool(self.troubles or self.crashes or self.tokens or self.rhythms)

    @property
    def raised(self) -> tuple[Trouble, ...]:
        return tuple(each for each in self.troubles if each.raised)

    def has(self, signal: Signal) -> bool:
        return any(each.signal is signal for each in self.raised)

    @property
    def lost_channels(self) -> dict[str, float]:
        """How long each has had no connection."""
        return {
            each.key: each.age_s for each in self.troubles if (each.signal, each.cause) == (Signal.DEAF, NO_CONNECTION)
        }


NO_WATCH = Watch()
