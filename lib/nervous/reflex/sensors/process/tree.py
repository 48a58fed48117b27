"""A daemon's process tree, with the descendants that have since been reparented."""

from collections.abc import Iterable

from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process.table import ProcessTable

MULTIPLEXERS = ("tmux", "screen", "zellij", "dtach", "abduco", "byobu")


def is_multiplexer(name: str) -> bool:
    return name.lower().partition(":")[0] in MULTIPLEXERS


def descend(table: ProcessTable, seeds: Iterable[Instance]) -> dict[int, int]:
    """Start ticks by pid, of the seeds that still exist, their descendants and the sessions that they lead."""
    processes = table.processes
    members = {pid: ticks for pid, ticks in seeds if pid in processes and processes[pid].start_ticks == ticks}
    unvisited = list(members)
    while unvisited:
        elder = unvisited.pop()
        for pid in table.children.get(elder, ()):
            if pid not in members and processes[pid].start_ticks >= members[elder]:
                members[pid] = processes[pid].start_ticks
                unvisited.append(pid)
    return members


class Tree:
    def __init__(self, members: Iterable[Instance] = (), root: Instance | None = None) -> None:
        self.root = root
        self.members: dict[int, int] = dict(members)  # the root first, while it lives
        self._cycle = -1

    def follow(self, table: ProcessTable, root: Instance | None) -> bool:
        """Keep up with the table, and say whether the tree has changed.

        With no root, the last one's leftovers are kept, for its restart to end.
        """
        before = self.members
        if root is not None and root != self.root:
            self.root, self.members, self._cycle = root, {root.pid: root.start_ticks}, -1
        if self._cycle != table.cycle - 1 or not table.changed_pids.isdisjoint(self.members):
            self.members = descend(table, self.instances())
            if root is not None and root.pid not in self.members:  # younger than the scan
                self.members = {root.pid: root.start_ticks, **self.members}
        self._cycle = table.cycle
        return self.members is not before and self.members != before

    def instances(self) -> tuple[Instance, ...]:
        return tuple(Instance(*member) for member in self.members.items())
