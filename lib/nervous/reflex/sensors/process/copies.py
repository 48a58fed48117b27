"""The check before every start: may a copy of the daemon be running, which its pidfile or pattern does not show?

A person may have restarted it by hand, with a slow start or with other flags. A copy is known by what it runs.
It is never signalled: the daemon is UNKNOWN while the copy lives, and nothing is started.
"""

import os
from collections.abc import Callable, Iterable

from nervous.common.host import TICKS_PER_S
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import family
from nervous.reflex.sensors.process import invocation, launches, profile
from nervous.reflex.sensors.process.invocation import Invocation
from nervous.reflex.sensors.process.remains import HANDOVER_TICKS, Origin, Remains


def known_invocations(remains: Remains) -> list[Invocation]:
    """How the daemon has been seen to run, and how its `start` runs it."""
    seen = remains.profile.invocations if remains.profile else ()
    return [*(each for known in seen for each in _without_steps(known)), *start_invocations(remains.daemon)]


def start_invocations(daemon: Daemon) -> list[Invocation]:
    """The last command of `start`. Those before it prepare for it."""
    commands = invocation.in_shell_line(daemon.start or "", str(daemon.cwd or daemon.folder))
    return _without_steps(commands[-1]) if commands else []


def _without_steps(known: Invocation) -> list[Invocation]:
    """With what a launcher runs, but not with each `sleep` and `mkdir` of an `sh -c`."""
    return [known] if known.is_inline_shell else list(invocation.with_launched(known))


def likeness_test(remains: Remains) -> Callable[[int], bool]:
    """A test of whether a process runs the daemon's program on the daemon's work, or is about to."""
    known = known_invocations(remains)
    names = {each.arguments[-1] if each.is_inline_shell else each.name for each in known}

    def is_alike(pid: int) -> bool:
        command = remains.table.command(pid)
        if not any(name in command for name in names):  # spares most processes a second read
            return False
        running = invocation.with_launched(invocation.of_process(pid))
        return any(
            each.may_be_copy_of(daemon, loosely=remains.last is not None) for each in running for daemon in known
        )

    return is_alike


def find(remains: Remains, pids: Iterable[int]) -> list[int]:
    """Those of `pids` that may be a copy, oldest first."""
    table, is_alike = remains.table, likeness_test(remains)
    alike = [pid for pid in pids if pid in table.processes and is_alike(pid)]
    above_us = {os.getpid(), *table.lineage(os.getpid())} if alike else set()
    # A family is judged by its eldest: a worker belongs to whoever its parent belongs to.
    eldest = [pid for pid in alike if not any(is_alike(each) for each in table.lineage(pid) if each not in above_us)]
    found = [pid for pid in eldest if pid not in above_us and _may_be_ours(remains, pid)]
    return sorted(found, key=lambda pid: table.processes[pid].start_ticks)


def _may_be_ours(remains: Remains, pid: int) -> bool:
    table, stat = remains.table, remains.table.processes[pid]
    if not table.is_running(Instance(pid, stat.start_ticks)) or not launches.may_be_daemon(table, pid):
        return False
    origin = remains.of(pid)
    if origin is Origin.SUCCESSOR:  # it has `start_within` to show itself, and after that it is a leftover
        return table.now_ticks - stat.start_ticks < _start_within_ticks(remains)
    return origin is Origin.ELSEWHERE and not is_neighbour(remains, pid)


def is_neighbour(remains: Remains, pid: int) -> bool:
    """Whether it is another daemon's process, or has long run beside this daemon as a program of its own."""
    table, last = remains.table, remains.last
    began = table.processes[pid].start_ticks
    if last and began < remains.seen_ticks:
        # One that started just before the daemon went may be its replacement, started first so as to leave no gap.
        long_before = remains.seen_ticks - _start_within_ticks(remains)
        if began < max(last.instance.start_ticks + HANDOVER_TICKS, long_before):
            return True
    claimed = [each for each in profile.others(remains.home, remains.daemon.name) if table.is_running(each)]
    if any(pid == each.pid or pid in table.lineage(each.pid) for each in claimed):
        return True
    # Another daemon that is starting. One that has long been up may be an agent that has started this daemon by hand.
    subreaper = next((each for each in family.above(pid) if each.daemon), None)
    if subreaper is None or subreaper.pid in remains.subreapers or subreaper.pid not in table.processes:
        return False
    return began - table.processes[subreaper.pid].start_ticks < _start_within_ticks(remains)


def _start_within_ticks(remains: Remains) -> float:
    return remains.daemon.policy.thresholds.start_within_s * TICKS_PER_S
