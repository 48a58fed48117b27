"""The processes of what nervous has started, and how the daemon among them ended."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress

from nervous.common import commands
from nervous.common.home import Home
from nervous.common.host import environment_of, is_running, parse_stat, read_proc, read_stat
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core.policy import Rerun
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import family, records
from nervous.reflex.keeper.records import Launch
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.process import profile
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend, is_multiplexer

DAEMON_VARIABLE = "NERVOUS_DAEMON"  # in the environment of what we start
PANE_VARIABLE = "NERVOUS_PANE"  # in tmux
_VERDICT_WAIT_S = 5.0
_SHARED = re.compile(r"PM2 v|supervisord$")
_US = re.compile(
    r"(?:\S*python\S* (?:-\S+ )*)?(?:\S*/)?nervous(?:\.\S+|-\w+)?(?: |$)"
    r"|.*[/ ]nervous-(?:cron|deadman|subreaper)(?:[ ']|$)"
)


class Endings:
    """Reads a daemon's launch record, waiting for the moment that its subreaper takes to note an end."""

    def __init__(self, home: Home, name: str) -> None:
        self.home, self.name = home, name
        self._awaited: tuple[Instance, float] | None = None  # a process that has ended, and when to give up

    def settled(self, *, hurried: bool) -> Launch | None:
        """The last launch, of any boot. With `hurried` it may raise NotYet: the subreaper will wake `watch`."""
        while True:
            launch = records.load(self.home, self.name)
            if not launch or not launch.is_of_this_boot or launch.code is not None or is_running(*launch.current):
                return launch
            if not (launch.subreaper and is_running(*launch.subreaper)):
                code = _code_of_zombie(launch.current)  # first, since the keeper notes an end before it reaps
                again = records.load(self.home, self.name)
                return launch.ended(code) if code is not None and again == launch else again
            if self._awaited is None or self._awaited[0] != launch.current:
                self._awaited = launch.current, time.monotonic() + _VERDICT_WAIT_S
            if time.monotonic() > self._awaited[1]:
                raise SensorError(
                    f"pid {launch.current.pid} has ended, but its subreaper (pid {launch.subreaper.pid}) has not"
                    " said how. Kill the subreaper if it stays so"
                )
            if hurried:
                raise NotYet
            time.sleep(0.01)


def has_finished(home: Home, daemon: Daemon, launch: Launch) -> bool:
    """Whether its task is done, in this boot or an earlier one."""
    code = launch.code
    if daemon.found_by is not FoundBy.START and launch.left_orphans:  # `start` may have put it in the background
        last = profile.load(home, daemon)
        code = launch.code_of(last.instance) if last else None
    return daemon.policy.rerun is Rerun.ON_FAILURE and code is not None and launch.exit(code).status == 0


def subreapers(home: Home, name: str, table: ProcessTable) -> list[Instance]:
    """Oldest first. An earlier launch's lives on for as long as any process of that launch does."""
    leaders = [each for each in table.processes.values() if each.session == each.pid]
    members = [(each, family.member(each.pid)) for each in leaders if table.command(each.pid).endswith(f" {name}")]
    found = [each for each, member in members if member and member.daemon == name and member.is_of(home)]
    return [Instance(each.pid, each.start_ticks) for each in sorted(found, key=lambda each: each.start_ticks)]


def children(table: ProcessTable, parents: Iterable[Instance]) -> list[Instance]:
    """The children of subreapers, oldest first, but for those that serve others too. Give it a fresh table."""
    pids = {pid for parent in parents for pid in table.children.get(parent.pid, ()) if pid != parent.pid}
    found = sorted((table.processes[pid].start_ticks, pid) for pid in pids if not is_shared(table, pid))
    return [Instance(pid, ticks) for ticks, pid in found]


def members(launch: Launch, table: ProcessTable) -> list[Instance]:
    """The running processes that came from a launch."""
    seeds = [launch.current, *children(table, filter(table.is_running, filter(None, [launch.subreaper])))]
    return [Instance(*each) for each in descend(table, seeds).items() if is_running(*each)]


def is_shared(table: ProcessTable, pid: int) -> bool:
    """Whether it is a multiplexer, a manager or nervous. A daemon may bring one up, which then runs others' work."""
    name = table.processes[pid].name
    return bool(_SHARED.match(name) or is_multiplexer(name) or _US.match(table.command(pid)))


def may_be_daemon(table: ProcessTable, pid: int) -> bool:
    """False for a zombie, a multiplexer, nervous itself, and the probes and pagers that nervous runs."""
    stat = read_stat(pid)
    if stat is None or stat.ended or pid == os.getpid() or _US.match(table.command(pid)) or is_multiplexer(stat.name):
        return False
    sender = environment_of(pid).get(commands.MARK, "")
    return not (sender.isdigit() and int(sender) in table.lineage(pid))


def _code_of_zombie(process: Instance) -> int | None:
    with suppress(OSError, ValueError):
        raw = read_proc(f"{process.pid}/stat")
        stat = parse_stat(raw)
        # For another user's zombie the field reads 0, whatever happened.
        is_ours = os.geteuid() == 0 or b"\nUid:\t%d\t" % os.geteuid() in read_proc(f"{process.pid}/status")
        if stat.start_ticks == process.start_ticks and stat.ended and is_ours:
            return os.waitstatus_to_exitcode(int(raw.split()[-1]))
    return None
