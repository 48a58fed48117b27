"""The CPU of processes outside a daemon's tree, such as a local model server, while the daemon is connected to them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.life.cpu import CpuSensor
from nervous.reflex.sensors.life.links import Links, SocketOwner
from nervous.reflex.sensors.look import Look
from nervous.reflex.sensors.process.match import matching
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend


def sensor(daemon: Daemon, saved: Any) -> "HelperSensor":
    return HelperSensor(daemon.helpers, saved)


class HelperSensor:
    def __init__(self, patterns: Sequence[str], saved: Any = None) -> None:
        self.patterns = [re.compile(pattern) for pattern in patterns]
        # By the pid of each helper's first process: its CPU, and whether the daemon was connected at the last look.
        self._last: dict[int, tuple[CpuSensor, bool]] | None = (
            None if saved is None else {pid: (CpuSensor(cpu), joined) for pid, cpu, joined in saved}
        )
        self._pids: set[int] = set()
        self._cycle = -1

    def save(self) -> Any:
        return None if self._last is None else [(pid, cpu.save(), joined) for pid, (cpu, joined) in self._last.items()]

    def reset(self) -> None:
        self._last = None

    def measure(self, look: Look) -> int | None:
        return self.read(look.members, look.processes, look.span_s)

    def read(self, members: Mapping[int, int], table: ProcessTable, span_s: float) -> int | None:
        """Milliseconds, or None on the first look at the daemon's work or at a helper that it is connected to."""
        families = self._families(members, table)
        joined = _connected(members, families)
        last, self._last = self._last, {}
        total_ms, complete = 0, last is not None
        for pid, family in families.items():
            cpu, was_joined = (last or {}).get(pid) or (CpuSensor(), False)
            self._last[pid] = cpu, pid in joined
            used_ms = cpu.read(family, span_s)
            if was_joined or pid in joined:
                total_ms, complete = total_ms + (used_ms or 0), complete and used_ms is not None
        return total_ms if complete else None

    def _families(self, members: Mapping[int, int], table: ProcessTable) -> dict[int, dict[int, int]]:
        """Each helper with its children. The daemon itself is left out, though its command line may fit the pattern."""
        in_step, self._cycle = self._cycle == table.cycle - 1, table.cycle
        if not in_step:
            table.reread_commands()
        candidates = self._pids.union(table.young) & table.processes.keys() if in_step else table.processes
        self._pids = {pid for pattern in self.patterns for pid in matching(pattern, table, candidates)}
        root = next(iter(members), 0)
        pids = self._pids - {root, *table.lineage(root)}
        return {
            pid: descend(table, [Instance(pid, table.processes[pid].start_ticks)])
            for pid in pids
            if pids.isdisjoint(table.lineage(pid))
        }


def _connected(members: Mapping[int, int], families: Mapping[int, Mapping[int, int]]) -> set[int]:
    """Those that the daemon is connected to, directly or through another of them, such as a proxy."""
    if not families:
        return set()
    links, unreached = Links(), {pid: SocketOwner.of(family) for pid, family in families.items()}
    callers = [SocketOwner.of([pid for pid in members if not any(pid in family for family in families.values())])]
    while callers:
        caller = callers.pop()
        callers += [unreached.pop(pid) for pid, callee in list(unreached.items()) if links.join(caller, callee)]
    return families.keys() - unreached.keys()
