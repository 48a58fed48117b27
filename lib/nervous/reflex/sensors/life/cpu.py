"""CPU that a set of processes has used since the last look, with that of children that have already exited."""

import os
from collections.abc import Mapping
from typing import Any

from nervous.common.host import TICKS_PER_S, Stat, age_s, read_proc, read_stat
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.sensors.look import Look

# Reading threads is costly, so it is done only for a process that has had some CPU, but less than this share.
_STARVED_SHARE = 0.1
_MOST_THREADS = 64
# A child that is younger than this and has not yet slept may only be starting up.
_STARTUP_S = 0.1


def sensor(_: Daemon, saved: Any) -> "CpuSensor":
    return CpuSensor(saved)


class CpuSensor:
    def __init__(self, saved: Any = None) -> None:
        # pid: start ticks, own ticks, reaped ticks, and the mark of a thread that was runnable
        self._last: dict[int, tuple[int, int, int, int | None]] | None = (
            {pid: tuple(rest) for pid, *rest in saved} if saved else None
        )

    def save(self) -> Any:
        return self._last and [(pid, *rest) for pid, rest in self._last.items()]

    def reset(self) -> None:
        self._last = None

    def measure(self, look: Look) -> int | None:
        return self.read(look.members, look.span_s)

    def read(self, members: Mapping[int, int], span_s: float) -> int | None:
        """Milliseconds, or None on the first look."""
        stats = {pid: stat for pid, ticks in members.items() if (stat := read_stat(pid)) and stat.start_ticks == ticks}
        last = self._last
        self._last = now = {
            pid: (
                s.start_ticks,
                s.own_ticks,
                s.reaped_ticks,
                _runnable_mark(s, last.get(pid) if last else None, span_s),
            )
            for pid, s in stats.items()
        }
        if last is None:
            return None
        own = reaped = 0
        wanted_s = 0.0
        for pid, (start, own_ticks, reaped_ticks, mark) in now.items():
            before = last.get(pid)
            if before is not None and before[0] == start:
                del last[pid]
                own += own_ticks - before[1]
                reaped += reaped_ticks - before[2]
                if mark is not None and mark == before[3]:
                    # It never slept: it is computing, however little CPU an overloaded host has given it.
                    wanted_s = span_s
            else:
                own += own_ticks + reaped_ticks
                wanted_s = max(wanted_s, _wanted_by_a_newcomer(stats[pid], stats.get(stats[pid].parent), mark, span_s))
        # A child's time moves to its parent when it is reaped, and what we had already counted must not count twice.
        counted = sum(ended[1] + ended[2] for ended in last.values())
        return max((own + max(0, reaped - counted)) * 1000 // TICKS_PER_S, int(wanted_s * 100) * 10)


def _wanted_by_a_newcomer(stat: Stat, parent: Stat | None, mark: int | None, span_s: float) -> float:
    """The seconds of CPU that a process seen for the first time stands for, whatever its ticks say."""
    lived_s, wanted_s = age_s(stat.start_ticks), 0.0
    if mark == stat.pid << 32 and lived_s >= _STARTUP_S:  # it has never slept
        wanted_s = min(lived_s, span_s)
    if parent is not None and parent.ignores_children and (stat.own_ticks or mark is not None):
        # Its parent ignores SIGCHLD, so finished children's CPU is lost. Estimate it from this child.
        busy = max(stat.own_ticks, 1) / TICKS_PER_S / max(lived_s, 1 / TICKS_PER_S)
        wanted_s = max(wanted_s, min(busy, 1) * span_s)
    return wanted_s


def _runnable_mark(stat: Stat, before: tuple[int, int, int, int | None] | None, span_s: float) -> int | None:
    """A runnable thread's id and count of voluntary switches, as one number: the same until it sleeps."""
    if stat.state == "R":
        return _thread_runnable_mark(stat.pid, stat.pid)
    if before is None or not 1 < stat.threads <= _MOST_THREADS:
        return None
    if before[3] is not None and (mark := _thread_runnable_mark(stat.pid, before[3] >> 32)):
        return mark
    if not 0 < stat.own_ticks - before[1] <= max(1, span_s * TICKS_PER_S * _STARVED_SHARE):
        return None
    try:
        threads = os.listdir(f"/proc/{stat.pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return None
    return next(filter(None, (_thread_runnable_mark(stat.pid, int(thread)) for thread in threads)), None)


def _thread_runnable_mark(pid: int, thread: int) -> int | None:
    try:
        status, found, rest = read_proc(f"{pid}/task/{thread}/status", 16384).partition(b"\nvoluntary_ctxt_switches:")
    except (FileNotFoundError, ProcessLookupError):
        return None
    return thread << 32 | int(rest.split()[0]) & 0xFFFFFFFF if found and b"\nState:\tR" in status else None
