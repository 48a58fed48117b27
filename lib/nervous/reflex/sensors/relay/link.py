"""Ask the running relays a question: one line of JSON each way, on a Unix socket in the home."""

import json
import socket
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.reflex.core.reading import OpenTurn, RelayedCall, Result, Tool
from nervous.reflex.keeper.wire import short_path
from nervous.reflex.sensors.relay import folder

PATIENCE_S = 5


class Ended(NamedTuple):
    """A run of like results."""

    result: Result
    upto: int  # how many calls had ended, the last of these included


class AskedTool(NamedTuple):
    tool: Tool
    age_s: float


class Turning(NamedTuple):
    turn: OpenTurn
    age_s: float


class Known(NamedTuple):
    """What one relay knows of one daemon. Counts run from the relay's start, so that asking changes nothing."""

    relayed: tuple[RelayedCall, ...] = ()
    ended: tuple[Ended, ...] = ()
    tokens: int = 0
    tools: tuple[AskedTool, ...] = ()  # oldest first
    turns: tuple[Turning, ...] = ()
    hedge_budget_spent: bool = False


class Health(NamedTuple):
    pid: int
    version: str
    calls: int  # in flight
    kept_bytes: int
    store_trouble: str
    dropped_records: int


def ask(home: Home, **question: Any) -> dict[str, Any]:
    """Each relay's answer, by its name, oldest relay first. After an upgrade the old one is still finishing its calls.

    Raises OSError if one is there and does not answer.
    """
    answers = {}
    for path in sorted(folder(home).glob("*.sock")):
        with suppress(ConnectionError, FileNotFoundError), socket.socket(socket.AF_UNIX) as link:
            link.settimeout(PATIENCE_S)
            with short_path(path) as address:
                link.connect(address)
            link.sendall(json.dumps(question).encode() + b"\n")
            with link.makefile("rb") as lines:
                if (line := lines.readline()).endswith(b"\n"):
                    answers[path.stem] = json.loads(line)
    return answers
