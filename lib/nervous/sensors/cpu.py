"""CPU that a set of processes has used since the last look, with that of children that have already exited."""

from collections.abc import Mapping
from typing import Any

from nervous.host import TICKS_PER_S, Stat, age_s, read_proc, read_stat


class CpuSensor:
    def __init__(self, saved: Any = None) -> None:
        # pid: start ticks, own ticks, reaped ticks, and its voluntary switches if it was runnable
        self._last: dict[int, tuple[int, int, int, int | None]] | None = (
            {pid: tuple(rest) for pid, *rest in saved} if saved else None
        )

    def save(self) -> Any:
        return self._last and [(pid, *rest) for pid, rest in self._last.items()]

    def reset(self) -> None:
        self._last = None

    def read(self, members: Mapping[int, int], span_s: float) -> int | None:
        """Milliseconds, or None on the first look."""
        stats = {pid: stat for pid, ticks in members.items() if (stat := read_stat(pid)) and stat.start_ticks == ticks}
        now = {pid: (s.start_ticks, s.own_ticks, s.reaped_ticks, _switches(s)) for pid, s in stats.items()}
        last, self._last = self._last, now
        if last is None:
            return None
        own = reaped = 0
        wanted_s = 0.0
        for pid, (start, own_ticks, reaped_ticks, switches) in now.items():
            before = last.get(pid)
            if before is not None and before[0] == start:
                del last[pid]
                own += own_ticks - before[1]
                reaped += reaped_ticks - before[2]
                if switches is not None and switches == before[3]:
                    # It never slept: it is computing, however little CPU an overloaded host has given it.
                    wanted_s = span_s
            else:
                own += own_ticks + reaped_ticks
                parent = stats.get(stats[pid].parent)
                if parent is not None and parent.ignores_children and (own_ticks or switches is not None):
                    # The kernel will not tell us of its finished siblings, so this one stands for them.
                    busy = max(own_ticks, 1) / TICKS_PER_S / max(age_s(start), 1 / TICKS_PER_S)
                    wanted_s = max(wanted_s, min(busy, 1) * span_s)
        # A child's time moves to its parent when it is reaped, and what we had already counted must not count twice.
        counted = sum(ended[1] + ended[2] for ended in last.values())
        return max((own + max(0, reaped - counted)) * 1000 // TICKS_PER_S, int(wanted_s * 100) * 10)


def _switches(stat: Stat) -> int | None:
    if stat.state != "R":
        return None
    try:
        _, found, rest = read_proc(f"{stat.pid}/status", 16384).partition(b"\nvoluntary_ctxt_switches:")
    except (FileNotFoundError, ProcessLookupError):
        return None
    return int(rest.split()[0]) if found else None
