"""The host's processes, scanned once a cycle and not once a daemon."""

import os
import resource
import select
import time
from collections import defaultdict
from collections.abc import Iterator

from nervous.common import kernel
from nervous.common.host import TICKS_PER_S, Stat, hides_processes, is_running, read_proc, read_stat, read_words
from nervous.reflex.core.reading import Instance

SPARE_DESCRIPTORS = 256
# A new process is usually about to exec, so its command line is read again for this many cycles.
YOUNG_CYCLES = 3
_MOST_PIDS_PROBED = 16


class ProcessTable:
    """Each process as it was when first seen, so that a reparented child is still listed under its first parent."""

    def __init__(self) -> None:
        self.processes: dict[int, Stat] = {}
        self.children: defaultdict[int, set[int]] = defaultdict(set)  # by parent, and by session leader
        self.changed_pids: set[int] = set()  # pids that ended or gained a child in this cycle
        self.young: dict[int, int] = {}  # pid: cycles left
        self.cycle = 0
        self.now_ticks = 0  # when the scan began, in clock ticks since boot
        self._last_pid = self._tasks = 0  # at the last listing; tasks are processes and threads
        self._partial: tuple[int, bool] | None = None  # with the cycle in which it was found
        self._names: set[str] = set()
        self._commands: dict[int, str] = {}
        self._commands_reread = False
        self._exits: select.epoll | None = None
        self._watched: dict[Instance, int] = {}
        self._by_descriptor: dict[int, Instance] = {}

    @classmethod
    def scan(cls) -> "ProcessTable":
        table = cls()
        table.refresh()
        return table

    def watch_exits(self) -> None:
        """Learn of exits from pidfds, in one call a cycle. Worth it only in a process that lives on."""
        self._exits = select.epoll()

    def refresh(self) -> None:
        self.cycle += 1
        self.now_ticks = int(time.clock_gettime(time.CLOCK_BOOTTIME) * TICKS_PER_S)
        self.changed_pids = set()
        self._commands_reread = not self._commands
        self.young = {pid: left - 1 for pid, left in self.young.items() if left > 1}
        for pid in self.young:
            self._commands.pop(pid, None)
        if self._exits is not None:
            for descriptor, _ in self._exits.poll(0):
                ended = self._by_descriptor.pop(descriptor)
                del self._watched[ended]
                self.changed_pids.add(ended.pid)
                self._exits.unregister(descriptor)
                os.close(descriptor)

        tasks, last_pid = map(int, read_proc("loadavg").rpartition(b"/")[2].split())
        if last_pid and (last_pid == self._last_pid or self._all_came_and_went(tasks, last_pid)):
            return
        names = set(os.listdir("/proc"))
        for name in self._names - names:
            if name.isdigit():
                self._forget(int(name))
        found = [int(name) for name in names - self._names if name.isdigit()]
        for pid in (*self._maybe_reused(last_pid), *found):
            self._learn(pid)
        self._names, self._last_pid, self._tasks = names, last_pid, tasks

    @property
    def is_partial(self) -> bool:
        """Whether other users' processes are hidden from us."""
        if self._partial is None or self._partial[0] != self.cycle:
            self._partial = self.cycle, hides_processes(self.processes)
        return self._partial[1]

    def is_running(self, instance: Instance) -> bool:
        if instance in self._watched:
            return True
        if self._exits is None or not self._has_room():
            return is_running(*instance)
        try:
            descriptor = kernel.open_process(instance.pid)
        except OSError:
            return is_running(*instance)
        try:
            if not is_running(*instance):  # after the open, so that the descriptor is of this very process
                os.close(descriptor)
                return False
            self._exits.register(descriptor, select.EPOLLIN)
        except OSError:
            os.close(descriptor)
            raise
        self._watched[instance], self._by_descriptor[descriptor] = descriptor, instance
        return True

    def command(self, pid: int) -> str:
        if pid not in self._commands:
            self._commands[pid] = " ".join(read_words(pid, "cmdline"))
        return self._commands[pid]

    def reread_commands(self) -> None:
        """Drop the cached command lines, at most once a cycle: any process may have changed its own."""
        if not self._commands_reread:
            self._commands.clear()
            self._commands_reread = True

    def lineage(self, pid: int) -> Iterator[int]:
        """Its parent, its parent's parent, and so on."""
        child = self.processes.get(pid)
        for _ in self.processes:
            parent = child and self.processes.get(child.parent)
            if not child or not parent or parent.start_ticks > child.start_ticks:
                return
            yield parent.pid
            child = parent

    def close(self) -> None:
        for descriptor in self._by_descriptor:
            os.close(descriptor)
        if self._exits is not None:
            self._exits.close()

    def _has_room(self) -> bool:
        return len(self._watched) + SPARE_DESCRIPTORS < resource.getrlimit(resource.RLIMIT_NOFILE)[0]

    def _all_came_and_went(self, tasks: int, last_pid: int) -> bool:
        """Whether only a few short commands have run since the last listing, which then still holds."""
        new = range(self._last_pid + 1, last_pid + 1)
        if tasks != self._tasks or self.changed_pids or not 0 < len(new) <= _MOST_PIDS_PROBED:
            return False
        return not any(os.access(f"/proc/{pid}", os.F_OK) for pid in new)

    def _maybe_reused(self, last_pid: int) -> list[int]:
        """Known pids that the kernel's counter has passed since the last scan."""
        before = self._last_pid
        if before <= last_pid < before + len(self.processes):
            return [pid for pid in range(before + 1, last_pid + 1) if pid in self.processes]
        if before <= last_pid:
            return [pid for pid in self.processes if before < pid <= last_pid]
        return [pid for pid in self.processes if pid > before or pid <= last_pid]

    def _learn(self, pid: int) -> None:
        try:
            stat = read_stat(pid)
        except PermissionError:
            return
        known = self.processes.get(pid)
        if stat and known and stat.start_ticks == known.start_ticks:
            return
        self._forget(pid)
        if stat is not None:
            self.processes[pid] = stat
            self.young[pid] = YOUNG_CYCLES if self._names else 1
            for elder in (stat.parent, stat.session):
                self.children[elder].add(pid)
                self.changed_pids.add(elder)

    def _forget(self, pid: int) -> None:
        if stat := self.processes.pop(pid, None):
            self.changed_pids.add(pid)
            self._commands.pop(pid, None)
            self.young.pop(pid, None)
            for elder in (stat.parent, stat.session):
                self.children[elder].discard(pid)
                if not self.children[elder]:
                    del self.children[elder]
