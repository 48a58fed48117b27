"""What is left of a daemon once its own process has gone.

If nervous started it, that is whatever is under its subreaper. Otherwise it is the descendants that a look has seen,
and the processes in its session or group. Each is a leftover, to be ended before a restart, unless the daemon handed
over to it.
"""

from enum import Enum, auto
from functools import cached_property

from nervous.common.home import Home
from nervous.common.host import TICKS_PER_S, Stat, read_stat
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import records
from nervous.reflex.sensors.process import invocation, launches, profile
from nervous.reflex.sensors.process.table import ProcessTable

# A process that hands over exits within this long of starting its successor.
HANDOVER_TICKS = 3 * TICKS_PER_S
# After this long, the daemon's pid may have been reused as the id of a stranger's session or group.
_REUSE_TICKS = 600 * TICKS_PER_S


class Origin(Enum):
    LEFTOVER = auto()
    SUCCESSOR = auto()
    LAUNCH = auto()  # from a `start` of ours whose daemon has not been seen yet
    ELSEWHERE = auto()


class Remains:
    """One look at them."""

    def __init__(self, home: Home, daemon: Daemon, table: ProcessTable, seen_ticks: int, family: set[Instance]) -> None:
        """`seen_ticks` is when its process was last seen alive, and `family` holds its known descendants.

        Those that are found here are added to it, since a later scan cannot tell who an orphan's parent was.
        """
        self.home, self.daemon, self.table, self.family = home, daemon, table, family
        self.profile = profile.load(home, daemon)
        self.last = self.profile if self.profile and self.profile.is_of_this_boot else None
        self.launch = records.last_launch(home, daemon.name)
        self.seen_ticks = max(seen_ticks, self.last.instance.start_ticks if self.last else 0)

    @cached_property
    def subreapers(self) -> set[int]:
        return {each.pid for each in launches.subreapers(self.home, self.daemon.name, self.table)}

    def of(self, pid: int) -> Origin:
        line = [stat for each in (pid, *self.table.lineage(pid)) if (stat := read_stat(each)) and not stat.ended]
        if self.is_launch_pending() and any(map(self._is_of_the_launch, line)):
            return Origin.LAUNCH
        if self.last is None or self.table.is_running(self.last.instance):
            return Origin.ELSEWHERE
        descendants = [each for each in line if self._was_started_by_it(each, self.last)]
        if not descendants or launches.is_shared(self.table, descendants[-1].pid):
            return Origin.ELSEWHERE
        self.family.update(Instance(each.pid, each.start_ticks) for each in descendants)
        return Origin.SUCCESSOR if self._took_over(descendants[-1], self.last) else Origin.LEFTOVER

    def those(self, origin: Origin) -> list[Instance]:
        """Oldest first."""
        began = self.last.instance.start_ticks if self.last else None
        younger = [each for each in self.table.processes.values() if began is not None and each.start_ticks >= began]
        found = sorted((each.start_ticks, each.pid) for each in younger if self.of(each.pid) is origin)
        return [Instance(pid, ticks) for ticks, pid in found]

    def leftovers(self) -> list[Instance]:
        return self.those(Origin.LEFTOVER)

    def is_launch_pending(self) -> bool:
        """Whether the last launch is later than the last process that we saw."""
        return self.launch is not None and self.launch.instance.start_ticks > (
            self.last.instance.start_ticks if self.last else -1
        )

    def _is_of_the_launch(self, stat: Stat) -> bool:
        assert self.launch is not None
        return Instance(stat.pid, stat.start_ticks) in (self.launch.current, self.launch.subreaper)

    def _was_started_by_it(self, stat: Stat, last: profile.Profile) -> bool:
        root, first_seen = last.instance, self.table.processes.get(stat.pid, stat)
        if stat.start_ticks < root.start_ticks or stat.pid not in self.table.processes:
            return False
        if Instance(stat.pid, stat.start_ticks) in self.family or stat.parent in self.subreapers:
            return True
        holder = read_stat(root.pid)
        if stat.start_ticks > self.seen_ticks + _REUSE_TICKS or (holder and holder.start_ticks != root.start_ticks):
            return False
        # A daemon that was started from a script shares that script's group, and so do the workers that it forks.
        is_its_worker = stat.forked and stat.group == last.group and self._is_same(stat.pid)
        return root.pid in (first_seen.parent, stat.session, stat.group) or (
            is_its_worker and not self._is_same(stat.parent)
        )

    def _took_over(self, stat: Stat, last: profile.Profile) -> bool:
        launch = self.launch
        if launch and launch.successor == Instance(stat.pid, stat.start_ticks):
            return True
        code = launch and launch.code_of(last.instance)
        # Under `start` alone the subreaper has the last word. With `pidfile` or `match`, a script may hand over too.
        was_judged = code is not None and self.daemon.found_by is FoundBy.START and stat.parent in self.subreapers
        if code or was_judged or stat.start_ticks < self.seen_ticks - HANDOVER_TICKS:
            return False
        is_worker = stat.forked and stat.session == last.session
        return last.was_shell or (self._is_same(stat.pid) and not is_worker)

    def _is_same(self, pid: int) -> bool:
        now = invocation.of_process(pid)
        return any(map(now.is_same_command, self.profile.invocations if self.profile else ()))
