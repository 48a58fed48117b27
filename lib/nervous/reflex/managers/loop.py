"""An agent that a shell loop runs again and again. The entry names the loop, and the daemon is the current run."""

import re
from collections.abc import Callable
from typing import Any

from nervous.common.home import Home
from nervous.common.host import read_stat
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.managers.asking import running
from nervous.reflex.managers.base import HasManager, Manager
from nervous.reflex.managers.tmux.locator import TmuxLocator
from nervous.reflex.sensors.process import programs
from nervous.reflex.sensors.process.locator import Located, Locator, gone, unsure
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend


class LoopLocator(Locator):
    def __init__(
        self, home: Home, daemon: Daemon, saved: Any, locator_for: Callable[[Home, Daemon, Any], Locator]
    ) -> None:
        super().__init__(home, daemon, saved)
        assert daemon.loop is not None
        self.pattern = re.compile(daemon.loop)
        outer, kept = daemon._replace(loop=None, job=False), saved and saved.get("loop")
        in_pane = daemon.found_by is FoundBy.TMUX
        self.loop = _PaneLocator(home, outer, kept) if in_pane else locator_for(home, outer, kept)

    def save(self) -> dict[str, Any]:
        return super().save() | {"loop": self.loop.save()}

    def doubt(self) -> None:
        super().doubt()
        self.loop.doubt()

    def manager(self) -> Manager | None:
        return self.loop.manager() if isinstance(self.loop, HasManager) else None

    def find(self, table: ProcessTable) -> Located:
        self.loop.hurried = self.hurried
        loop = self.loop.locate(table)
        if self.known and table.is_running(self.known):
            return Located(Presence.UP, self.known)
        if loop.instance is None:
            # No run will ever come, and "between runs" would hide that.
            return unsure(f"the loop that runs it has ended: {loop.note}") if loop.presence is Presence.GONE else loop
        members = descend(table, [loop.instance])
        runs = [Instance(pid, ticks) for pid, ticks in members.items() if pid != loop.instance.pid and self._fits(pid)]
        if runs:
            return Located(Presence.UP, min(runs, key=lambda run: (run.start_ticks, run.pid)))
        if len(members) == 1 and not self.daemon.job and programs.is_interactive_shell(programs.arguments(*members)):
            return unsure("the loop that runs it has ended: its pane is at the prompt")
        return gone("it is between runs")

    def _fits(self, pid: int) -> bool:
        stat, words = read_stat(pid), programs.arguments(pid)
        if stat is None or stat.ended or programs.inline_command(words):  # `sh -c` only names the program
            return False
        return self.pattern.search(" ".join(words)) is not None


class _PaneLocator(TmuxLocator):
    """The pane's first process. A loop that was typed at a prompt is run by that shell itself."""

    def ask(self) -> Located:
        scene = self.look()
        if scene.pane is None or scene.pane.dead:
            return gone(f"tmux has no live pane at {self.daemon.target}")
        return running(scene.pane.pid, "tmux")
