"""The process in a tmux pane: the pane's own command, or the job that was typed into its shell."""

import shlex
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import TICKS_PER_S, environment_of, is_running
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Presence
from nervous.reflex.managers.asking import AskingLocator
from nervous.reflex.managers.base import Manager, Verb
from nervous.reflex.managers.tmux import last_pane, server
from nervous.reflex.managers.tmux.last_pane import LastPane
from nervous.reflex.managers.tmux.pane_process import PaneProcess, PaneProcesses, pane_processes
from nervous.reflex.managers.tmux.server import Pane
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import launches, programs
from nervous.reflex.sensors.process.locator import Located, gone, unsure
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import is_multiplexer


class Scene(NamedTuple):
    """What one look at the tmux server found."""

    socket: str | None
    panes: Sequence[Pane]
    last_pane: LastPane | None
    pane: Pane | None  # the daemon's
    inside: PaneProcesses
    located: Located


class Tmux(Manager):
    """tmux only holds the terminal. We end the daemon ourselves, and panes.py starts it."""

    name = "tmux"

    def command(self, verb: Verb) -> None:
        return None

    def output_command(self, lines: int, *, follow: bool) -> str:
        """A pane is a screen and not a stream, so `follow` changes nothing: the caller runs this again."""
        capture = self._call("capture-pane", "-p", "-J", "-S", f"-{lines}", "-t", self.target)
        return f"""screen=$({capture}) && printf '%s\\n' "$screen" | tail -n {lines}"""


class TmuxLocator(AskingLocator):
    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        super().__init__(home, daemon, saved)
        self._seen_at_s: float = saved.get("seen_at_s", 0) if saved else 0  # since boot
        self._under_sh_c: bool = bool(saved and saved.get("under_sh_c"))

    def save(self) -> dict[str, Any]:
        return super().save() | {"seen_at_s": self._seen_at_s, "under_sh_c": self._under_sh_c}

    def find(self, table: ProcessTable) -> Located:
        # `sh -c 'bot; exec bash'` keeps its pid when the daemon has gone.
        if self._under_sh_c and self.known and not programs.inline_command(programs.arguments(self.known.pid)):
            self._under_sh_c = False
            self.doubt()
        located = super().find(table)
        if located.instance is not None:
            self._seen_at_s = time.clock_gettime(time.CLOCK_BOOTTIME)
        return located

    def manager(self) -> Manager:
        scene = self.look()
        if scene.pane is None:
            raise SensorError(scene.located.note)
        return Tmux(self.home, self.daemon, shlex.join(server.client(scene.socket)), scene.pane.id)

    def ask(self) -> Located:
        return self.look().located

    def look(self) -> Scene:
        last = last_pane.load(self.home, self.daemon)
        # The server where it was seen, since a shell and cron can disagree on which is the default.
        socket = last.socket if last else self.daemon.tmux_socket
        panes = server.list_panes(socket)
        if socket != self.daemon.tmux_socket and not server.addressed(panes, self.daemon.target.partition(":")[0]):
            elsewhere = server.list_panes(self.daemon.tmux_socket)
            if server.addressed(elsewhere, self.daemon.target):
                socket, panes = self.daemon.tmux_socket, elsewhere
        pane = self._choose(panes, last)
        inside = pane_processes(pane) if pane else PaneProcesses()
        process = pane and self._daemon_in(pane, inside, last)
        if pane is None or process is None:
            return Scene(socket, panes, last, pane, inside, self._absent(pane, inside, last))
        if process.stat.state == "T" and process in inside.background:
            return Scene(
                socket, panes, last, pane, inside, unsure(f"it is suspended in pane {pane.address}: type `fg`")
            )
        now = last_pane.observe(last_pane.entry_of(self.daemon), pane, process)
        if now.words[0]:
            with suppress(OSError):  # a full disk is reported by the store
                last_pane.save(self.home, self.daemon.name, now)
        self._under_sh_c = programs.inline_command(process.words) is not None
        return Scene(socket, panes, now, pane, inside, Located(Presence.UP, process.instance))

    def _choose(self, panes: Sequence[Pane], last: LastPane | None) -> Pane | None:
        """Prefer the pane that it was last seen in, by id: pane numbers shift whenever a pane closes."""
        in_session = server.addressed(panes, self.daemon.target.partition(":")[0])
        own = next((pane for pane in panes if last and last.holds(pane)), None)
        if own and (own.id in {pane.id for pane in in_session} or (self.known and is_running(*self.known))):
            return own
        if started := [pane for pane in in_session if not pane.dead and self._started_for(pane.pid)]:
            return started[0]
        return self._by_address(panes, last)

    def _by_address(self, panes: Sequence[Pane], last: LastPane | None) -> Pane | None:
        fitting = [pane for pane in server.addressed(panes, self.daemon.target) if self._started_for(pane.pid) is None]
        if (
            last
            and fitting
            and (last.server, last.session_id) == (last_pane.server_of(fitting[0]), fitting[0].session_id)
        ):
            fitting = [pane for pane in fitting if self._has_newcomer(pane, last)]
        if len(fitting) > 1:
            busy = [pane for pane in fitting if pane_processes(pane).candidates]
            if len(busy) != 1:
                listed = ", ".join(pane.address for pane in fitting[:10])
                raise SensorError(f"`tmux` fits {len(fitting)} panes ({listed}): name one")
            return busy[0]
        return fitting[0] if fitting else None

    def _started_for(self, pid: int) -> bool | None:
        """True if we started it as this daemon, False if as another, and None if we did not start it."""
        variables = environment_of(pid)
        if launches.PANE_VARIABLE not in variables:
            return None
        return variables[launches.PANE_VARIABLE] == str(last_pane.path_of(self.home, self.daemon.name))

    def _has_newcomer(self, pane: Pane, last: LastPane) -> bool:
        """Whether the pane runs something newer than our last sight of the daemon. Anything older is a neighbour."""
        seen_at_s = max(self._seen_at_s, last.seen_at_s)
        return any(each.stat.start_ticks / TICKS_PER_S > seen_at_s for each in pane_processes(pane).candidates)

    def _daemon_in(self, pane: Pane, inside: PaneProcesses, last: LastPane | None) -> PaneProcess | None:
        for process in (*inside.foreground, *inside.background):
            if process.instance == self.known:
                return process
        candidates = [each for each in inside.candidates if not is_multiplexer(each.stat.name)]
        if not inside.foreground and last:
            candidates = [each for each in inside.background if each.name == last.program]
        if len(candidates) != 1:
            return None
        (process,) = candidates
        expected = last is None or process.name == last.program or self._started_for(process.stat.pid)
        # A pane's own command is the daemon even after an exec. A typed one must be the same program as before.
        is_own = last is not None and last.start_command and last.holds(pane) and process.stat.pid == pane.pid
        return process if expected or is_own else None

    def _absent(self, pane: Pane | None, inside: PaneProcesses, last: LastPane | None) -> Located:
        known = self.known if self.known and is_running(*self.known) else None
        if known and not (inside.shell and inside.shell.instance == known):
            return unsure(f"pid {known.pid} still runs, but is no longer found in tmux at {self.daemon.target}")
        if pane is None:
            return gone("its tmux pane has closed" if last else f"tmux has no {self.daemon.target}")
        others = inside.foreground or (() if last else inside.background)
        if not others:
            return gone(f"pane {pane.address} is {'at its prompt' if inside.shell else 'dead'}")
        running = f"pane {pane.address} is running {' and '.join(each.name for each in others[:3])}"
        if last and len(inside.candidates) == 1:
            adopt = f"nervous start --adopt {self.daemon.name}"
            return unsure(f"{running}, not {last.program}. If that is the daemon now, run `{adopt}`")
        return unsure(f"{running}, and not one daemon in its foreground")
