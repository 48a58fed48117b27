"""What every sensor is given for one look at one daemon."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.sockets.table import SocketTable


class Look(NamedTuple):
    members: Mapping[int, int]  # the start ticks of each process in its tree, by pid, root first
    processes: ProcessTable
    sockets: SocketTable
    span_s: float  # since the last look


class SignSensor(Protocol):
    """Measures one row of core/signs.py. Its module in life/ has a function `sensor(daemon, saved)` that makes it."""

    def measure(self, look: Look) -> int | None:
        """The amount since the last look, or None on the first."""

    def reset(self) -> None: ...

    def save(self) -> Any: ...
