"""A possible copy that wrote the pidfile, and died before the next look, was the daemon. What it left is leftovers."""

import time
from typing import NamedTuple

from nervous.common.host import TICKS_PER_S, read_stat, started_at
from nervous.reflex.core.reading import Instance
from nervous.reflex.sensors.process import copies, profile
from nervous.reflex.sensors.process.remains import HANDOVER_TICKS, Remains
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend

_MOST = 16
_FILE_CLOCK_S = 0.05  # file times come from a coarser clock than a process's start


class Suspect(NamedTuple):
    pid: int
    start_ticks: int
    session: int
    group: int


def noted(earlier: list[Suspect], table: ProcessTable, pids: list[int]) -> list[Suspect]:
    """With these possible copies, and their descendants, since a copy may run under a wrapper."""
    seeds = [Instance(pid, table.processes[pid].start_ticks) for pid in pids]
    stats = filter(None, map(read_stat, descend(table, seeds)))
    now = [Suspect(each.pid, each.start_ticks, each.session, each.group) for each in stats]
    return list(dict.fromkeys([*earlier, *now]))[-_MOST:]


def adopt(remains: Remains, suspect: Suspect, written_at: float) -> set[Instance] | None:
    """Record it as the daemon's last process, and give its workers. None while any other copy may be running.

    A worker is a fork from before the pidfile was written. A later one may have taken over.
    """
    workers = [remains.table.processes[pid] for pid in copies.find(remains, remains.table.processes)]
    are_its_own = all(
        (stat := read_stat(each.pid))
        and stat.forked
        and suspect.start_ticks <= each.start_ticks
        and started_at(each.start_ticks) <= written_at + _FILE_CLOCK_S
        for each in workers
    )
    # Until then a worker would pass for a successor.
    settled = not workers or time.time() - written_at > HANDOVER_TICKS / TICKS_PER_S + 2 * _FILE_CLOCK_S
    if remains.last is None or not (are_its_own and settled):
        return None
    was = remains.last._replace(
        instance=Instance(*suspect[:2]), session=suspect.session, group=suspect.group, loop=None
    )
    profile.save(remains.home, remains.daemon, was)
    return {Instance(each.pid, each.start_ticks) for each in workers}
