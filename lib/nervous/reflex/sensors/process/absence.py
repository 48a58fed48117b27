"""A daemon's process was not found. Is it certainly gone, so that starting it would not make two?"""

from typing import Any, NamedTuple

from nervous.common.host import TICKS_PER_S
from nervous.common.times import format_duration
from nervous.reflex.config.daemon import FoundBy
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import family
from nervous.reflex.keeper.records import Launch
from nervous.reflex.sensors.process import copies, launches, suspects
from nervous.reflex.sensors.process.remains import Remains
from nervous.reflex.sensors.process.stillness import Stillness
from nervous.reflex.sensors.process.table import ProcessTable


class Verdict(NamedTuple):
    is_certain: bool
    note: str


class Absence:
    """One spell in which the daemon is not found."""

    def __init__(self, saved: Any = None) -> None:
        self._launch_token: str = saved[0] if saved else ""
        self._stillness = Stillness(*saved[1]) if saved else Stillness.since(0)
        self.suspects = [suspects.Suspect(*each) for each in saved[2:]] if saved else []
        self._ended_token = ""
        self._copies: list[int] = []
        self._cycle = -1

    def save(self) -> tuple[object, ...]:
        return self._launch_token, self._stillness, *self.suspects

    def judge(self, remains: Remains, known: Instance | None, note: str, *, afresh: bool) -> Verdict:
        """`note` says how it was missed. With `afresh` every process is examined, and not only the new ones."""
        launch = remains.launch
        shown = launch and known and known.start_ticks >= launch.instance.start_ticks
        if launch and not shown and remains.is_launch_pending():
            verdict = self._judge_launch(remains, launch, note)
            if not verdict.is_certain:
                return verdict
            note = verdict.note
        if copy := self.possible_copy(remains, afresh=afresh):
            return Verdict(False, f"{note}, but {copy}")
        return Verdict(True, note)

    def possible_copy(self, remains: Remains, *, afresh: bool) -> str | None:
        """A clause that names a process that may be the daemon, or may be about to start it."""
        daemon, table, last = remains.daemon, remains.table, remains.last
        if daemon.policy.remedy is Remedy.NONE or daemon.found_by is FoundBy.CONTAINER:
            return None  # we never start it, or docker itself allows only one
        in_step, self._cycle = self._cycle == table.cycle - 1 and not afresh, table.cycle
        if not in_step:
            table.reread_commands()
        self._copies = copies.find(remains, {*self._copies, *table.young} if in_step else table.processes)
        if self._copies:
            self.suspects = suspects.noted(self.suspects, table, self._copies)
            name = table.processes[self._copies[0]].name
            return (
                f"pid {self._copies[0]} ({name}) runs the same program, and may be a copy that was started by hand."
                " End it, or correct the daemon's entry if that process is the daemon now"
            )
        loop = last.loop if last and daemon.start else None
        if loop and table.is_running(loop) and not _is_part_of_start(remains, loop):
            return f"the shell loop that ran it (pid {loop.pid}) may start it again. End the loop"
        return None

    def _judge_launch(self, remains: Remains, launch: Launch, note: str) -> Verdict:
        """A launch that has not shown itself is given time. After that it counts as dead, and a restart ends it."""
        daemon, table = remains.daemon, remains.table
        limits, age_s = daemon.policy.thresholds, (table.now_ticks - launch.instance.start_ticks) / TICKS_PER_S
        members: list[Instance] = []
        if launch.token != self._ended_token:
            # A second scan, because a fork that daemonizes may be younger than the cycle's.
            members = launches.members(launch, table) or launches.members(launch, ProcessTable.scan())
        if not members:
            self._ended_token = launch.token
            hands_over = daemon.found_by in (FoundBy.PIDFILE, FoundBy.MATCH) and age_s < limits.start_within_s
            in_background = (daemon.start or "").rstrip().endswith("&")  # then its status says nothing
            if hands_over and not in_background and not launch.code and not launch.told_to_end:
                return Verdict(False, f"`start` has finished, and may have left the work to another program: {note}")
            return Verdict(True, note)
        if launch.token != self._launch_token:
            self._launch_token, self._stillness = launch.token, Stillness.since(launch.instance.start_ticks)
        pids = (member.pid for member in members)
        self._stillness = self._stillness.after_look(pids, table.now_ticks, limits.cpu_percent)
        hung = self._stillness.still_s >= limits.freeze_after_s or age_s >= limits.longest_deadline_s
        if hung and age_s >= limits.start_within_s and daemon.policy.remedy is Remedy.START:
            started = f"pid {members[0].pid} was started {format_duration(round(age_s))} ago"
            return Verdict(True, f"{started}, and has hung while starting: {note}")
        return Verdict(False, f"it was started, and is running, but {note}")


def _is_part_of_start(remains: Remains, process: Instance) -> bool:
    """Then a restart ends it along with the daemon."""
    is_kept = any(each.pid in remains.subreapers for each in family.above(process.pid))
    return is_kept or (remains.launch is not None and process in launches.members(remains.launch, remains.table))
