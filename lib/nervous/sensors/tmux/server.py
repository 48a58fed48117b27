"""A tmux server's panes."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from nervous.sensors import managers
from nervous.sensors.errors import SensorError

_NO_SERVER = re.compile(rb"no server running|error connecting to .*\(No such file|no current target|no sessions")
_FORMATS = (
    *("socket_path", "pid", "session_name", "session_id", "window_index", "window_id", "window_name", "pane_index"),
    *("pane_id", "pane_pid", "pane_dead", "pane_tty", "pane_in_mode", "pane_synchronized", "pane_start_command"),
)


class Pane(NamedTuple):
    socket: str
    server_pid: int
    session: str
    session_id: str
    window: str
    window_id: str
    window_name: str
    position: str
    id: str
    pid: int
    dead: bool
    terminal: str
    in_mode: bool
    synchronized: bool
    start_command: str  # quoted as tmux's own commands are

    @property
    def address(self) -> str:
        return f"{self.session}:{self.window}.{self.position}"


def client(socket: str | None) -> list[str]:
    """The words that reach the server with this path or name."""
    # Without -u, cron's lack of a locale turns tabs and accents into underscores.
    return [managers.program("tmux"), "-u", *([] if socket is None else ["-S" if os.sep in socket else "-L", socket])]


def list_panes(socket: str | None) -> list[Pane]:
    fields = "\t".join(f"#{{{name}}}" for name in _FORMATS)
    result = managers.ask("tmux", client(socket), ["list-panes", "-a", "-F", fields])
    if result.failure:
        if _NO_SERVER.search(result.errors):
            return []
        raise SensorError(f"tmux {result.failure}")
    try:
        return [_pane(line.split("\t", len(_FORMATS) - 1)) for line in os.fsdecode(result.output).split("\n") if line]
    except ValueError:
        raise SensorError("tmux's list of panes cannot be made out") from None


def addressed(panes: Sequence[Pane], target: str) -> list[Pane]:
    """Those that `SESSION[:PANE]` fits. Names fit whole: to tmux itself, `bot` may mean `bot-2`."""
    session, _, place = target.partition(":")
    panes = [pane for pane in panes if pane.session == session]
    if not place:
        return panes
    by_window = [pane for pane in panes if place in (pane.window, pane.window_name, pane.window_id, pane.id)]
    one_window = len({pane.window_id for pane in panes}) == 1
    by_position = [pane for pane in panes if one_window and place.removeprefix(".") == pane.position]
    by_both = [
        pane for pane in panes if place in (f"{pane.window}.{pane.position}", f"{pane.window_name}.{pane.position}")
    ]
    return by_window if len(by_window) == 1 else by_position or by_window or by_both


def _pane(fields: list[str]) -> Pane:
    socket, server, session, session_id, window, window_id, name, position, pane_id, pid, *rest = fields
    dead, terminal, in_mode, synchronized, command = rest
    place = (session, session_id, window, window_id, name, position, pane_id)
    return Pane(
        socket, int(server), *place, int(pid), dead == "1", terminal, in_mode != "0", synchronized == "1", command
    )
