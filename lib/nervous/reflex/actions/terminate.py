"""Ending a process tree, and the checks that refuse to."""

import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.reflex.actions.gate import Gate
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import records
from nervous.reflex.sensors.process import launches, profile
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend, is_multiplexer

KILL_WAIT_S = 10
_POLL_S = 0.05


def tree_to_end(
    home: Home,
    daemon: Daemon,
    table: ProcessTable,
    root: Instance | None,
    seen: Iterable[Instance],
    *,
    everything: bool = False,
) -> tuple[Instance, ...]:
    """The daemon's tree as it is now, root first, with the `start` command that it runs under and its orphans.

    What `start` brought up before the daemon itself, such as a database, is left out unless `everything` is asked for.
    """
    seeds = [*([root] if root else []), *seen]
    launch = records.last_launch(home, daemon.name)
    if launch and (root is None or launch.current.pid in table.lineage(root.pid)):
        seeds.append(launch.current)
    last = profile.load(home, daemon)
    first = root or (last.instance if last and last.is_of_this_boot else launch and launch.instance)
    since_ticks = 0 if everything or first is None or daemon.found_by is FoundBy.START else first.start_ticks
    orphans = launches.children(table, launches.subreapers(home, daemon.name, table))
    return _living(daemon, table, [*seeds, *(each for each in orphans if each.start_ticks >= since_ticks)], root)


def refusal(table: ProcessTable, targets: Sequence[Instance], others: Mapping[Instance, str]) -> str | None:
    """Why this tree must not be signalled, if it must not. `others` are the rest of the fleet's processes."""
    ours = {os.getpid(), *table.lineage(os.getpid())}
    for target in targets:
        stat = table.processes.get(target.pid)
        if stat is None:
            continue
        if target.pid in ours or target.pid == 1:
            return f"its tree holds the supervisor itself (through pid {target.pid})"
        if target in others:
            return f"its tree holds another daemon, {others[target]} (pid {target.pid})"
        if is_multiplexer(stat.name):
            return f"its tree holds a multiplexer, {stat.name} (pid {target.pid}), and with it other people's work"
        try:
            os.kill(target.pid, 0)
        except PermissionError:
            return f"pid {target.pid} ({stat.name}) belongs to another user: use `restart` with a command that may"
        except ProcessLookupError:
            continue
    return None


def end_tree(
    home: Home,
    gate: Gate,
    daemon: Daemon,
    root: Instance | None,
    targets: Sequence[Instance],
    on_growth: Callable[[tuple[Instance, ...]], None] = lambda _: None,
) -> tuple[Instance, ...]:
    """TERM, the grace, then KILL, for the targets and whatever they start meanwhile. Returns the survivors."""
    gate.check()
    note_order_to_end(home, daemon.name, targets)
    table, living = ProcessTable.scan(), tuple(targets)
    subreapers = launches.subreapers(home, daemon.name, table)
    since_ticks = root.start_ticks if root else table.now_ticks

    def look() -> tuple[Instance, ...]:
        table.refresh()
        orphans = [each for each in launches.children(table, subreapers) if each.start_ticks >= since_ticks]
        return _living(daemon, table, [*living, *orphans], root)

    for signals, wait_s in (((signal.SIGTERM, signal.SIGCONT), daemon.grace_s), ((signal.SIGKILL,), KILL_WAIT_S)):
        deadline, signalled = time.monotonic() + wait_s, set[Instance]()
        while True:
            known, living = living, look() or look()  # the last to end may have started another since the scan
            if not set(living) <= set(known):
                on_growth(living)
            # What a daemon starts while it shuts down is part of its shutdown, and gets the grace too.
            for target in living if not signalled or signal.SIGKILL in signals else ():
                if target not in signalled:
                    for number in signals:
                        gate.signal(target, number)
                    signalled.add(target)
            if not living or time.monotonic() >= deadline:
                break
            time.sleep(_POLL_S)
            gate.check()
    return living


def note_order_to_end(home: Home, name: str, targets: Sequence[Instance]) -> None:
    """Before any signal, so that a clean exit is not taken for finished work, nor what it leaves for a successor."""
    records.change(home, name, lambda it: it._replace(told_to_end=True) if it.code is None and targets else it)


def _living(
    daemon: Daemon, table: ProcessTable, seeds: Iterable[Instance], root: Instance | None
) -> tuple[Instance, ...]:
    members = [Instance(*member) for member in descend(table, seeds).items()]
    above_root = {root.pid, *table.lineage(root.pid)} if root else set()
    helpers = [
        member
        for member in members
        if member.pid not in above_root and any(re.search(each, table.command(member.pid)) for each in daemon.helpers)
    ]
    spared = descend(table, helpers)
    return tuple(member for member in members if member.pid not in spared and is_running(*member))
