"""Group readings into episodes: stretches in one unhealthy state, each with the response wanted and its outcome."""

from dataclasses import dataclass
from enum import StrEnum

from nervous.reflex.core.cycle import Action, Kind
from nervous.reflex.core.memory import Done, Hold, Memory, Once
from nervous.reflex.core.policy import HEALTHY, Response, State
from nervous.reflex.core.reading import Presence


class Aftermath(StrEnum):
    RECOVERED = "recovered"  # the same process showed life again
    ENDED = "ended"  # the process died, or was replaced
    CUT = "cut"  # its call was cut, so the record cannot say whether it would have recovered


@dataclass
class Episode:
    state: State
    first: int  # readings are numbered, since the wall clock can be stepped
    last: int
    start: float
    end: float
    response: Response | None = None  # the strongest that was wanted: a restart, a cut or a page
    aftermath: Aftermath | None = None

    def overlaps(self, other: "Episode") -> bool:
        return self.state is other.state and self.first <= other.last and other.first <= self.last


class Episodes:
    def __init__(self) -> None:
        self.found: list[Episode] = []
        self.open: Episode | None = None
        self._unsettled: tuple[Episode, Memory] | None = None  # the last hang, until a measured reading follows it

    def see(self, number: int, at: float, state: State, memory: Memory, actions: list[Action]) -> None:
        """Take the next reading. A healthy one may be left out while no episode is open."""
        if self.open is not None and self.open.state is not state:
            self.open.end, self.open = at, None
        if self._unsettled and self._unsettled[0] is not self.open and state is not State.UNKNOWN:
            hang, last_memory = self._unsettled
            hang.aftermath, self._unsettled = _aftermath(hang.state, last_memory, memory), None
        if state in HEALTHY:
            return
        if self.open is None:
            self.open = Episode(state, number, number, at, at)
            self.found.append(self.open)
        self.open.last, self.open.end = number, at
        if state in (State.FROZEN, State.OVERDUE):
            self._unsettled = self.open, memory
        if memory.case.hold is Hold.SHADOW and self.open.response is not Response.RESTART:
            done = memory.case.done
            only_cut = Done(Once.WOULD_CUT, state) in done and Done(Once.HOLD, state, Hold.SHADOW) not in done
            self.open.response = Response.CUT if only_cut else Response.RESTART
        elif self.open.response is None and any(action.kind in (Kind.PAGE, Kind.SIGNAL) for action in actions):
            self.open.response = Response.PAGE


def _aftermath(state: State, before: Memory, after: Memory) -> Aftermath | None:
    """None if the state changed because the settings did, or because it got worse."""
    if after.instance != before.instance or after.reading.presence in (Presence.GONE, Presence.STOPPED):
        return Aftermath.ENDED
    clock = "silence_s" if state is State.FROZEN else "latency_s"
    return Aftermath.RECOVERED if getattr(after.vitals, clock) < getattr(before.vitals, clock) else None
