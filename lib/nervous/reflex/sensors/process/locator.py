"""What every way of naming a process has in common: remembering it, and making sure before calling it gone."""

import time
import zlib
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from nervous.common.home import Home
from nervous.common.host import TICKS_PER_S, age_s, read_words
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Exit, Instance, Presence, Result
from nervous.reflex.core.signals.words import exited
from nervous.reflex.keeper import records
from nervous.reflex.keeper.records import Launch
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.process import launches
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import descend
from nervous.reflex.store import order_locks

if TYPE_CHECKING:
    from nervous.reflex.sensors.process.absence import Absence
    from nervous.reflex.sensors.process.remains import Remains

# A daemon that was ended along with its subreaper is not called dead at once: the machine may be going down.
SHUTDOWN_S = 15
_ORDER_S = 30


class Located(NamedTuple):
    presence: Presence
    instance: Instance | None = None  # only when it is UP
    note: str = ""  # otherwise, how we know or why we cannot
    exit: Exit | None = None  # how its last process ended, where that is known
    restarts: int | None = None  # by its own manager, since the last look
    results: tuple[Result, ...] = ()  # a job's runs that have ended since then


def gone(note: str, exit: Exit | None = None) -> Located:
    return Located(Presence.GONE, None, note, exit)


def ended(pid: int, exit: Exit) -> Located:
    return gone(f"pid {pid} {exited(exit)}", exit)


def unsure(note: str) -> Located:
    return Located(Presence.UNSURE, None, note)


class StopCheck(Protocol):
    """Asks a daemon's manager whether a person stopped it. See managers/supervised.py."""

    def learn(self, instance: Instance) -> None: ...

    def judge(self, missing: Located, *, hurried: bool, afresh: bool) -> Located: ...

    def deaths(self) -> list[Exit] | None:
        """Those that no one asked for, since the last call. None if the manager does not say."""

    def save(self) -> Any: ...


class Locator:
    """A subclass implements `find`. It runs every cycle, so it must be cheap while the known process lives.

    What is needed only for a new process or a missing one is imported late, to keep `tick` cheap.
    """

    hurried = False  # under `watch`: it may raise NotYet, and must not keep the cycle waiting
    stop_within_s = 0.0  # how long its manager waits for it to stop, if that is known
    stop_check: StopCheck | None = None

    def __init__(self, home: Home, daemon: Daemon, saved: Any = None) -> None:
        self.home, self.daemon = home, daemon
        # The last process that was certainly this daemon. After a reboot its start ticks are -1.
        self.known = Instance(*saved["known"]) if saved and saved["known"] else None
        self.rebooted = self.known is not None and self.known.start_ticks < 0
        kept = saved if saved and not self.rebooted else {}
        self._seen_ticks: int = kept.get("seen_ticks", 0)
        self._profile_due_ticks: int = kept.get("profile_due_ticks", 0)
        self._command_checksum: int | None = kept.get("command_checksum")
        self._family = {Instance(*member) for member in kept.get("family", ())}
        self._saved_absence = kept.get("absence")
        self._absence: Absence | None = None
        self._doubted = False
        self._ordered_at_s: float | None = None
        self._endings = launches.Endings(home, daemon.name)

    def save(self) -> dict[str, Any]:
        occasional = {
            "family": list(self._family),
            "absence": self._absence.save() if self._absence else self._saved_absence,
            "stop_check": self.stop_check and self.stop_check.save(),
        }
        return {
            "known": self.known,
            "seen_ticks": self._seen_ticks,
            "profile_due_ticks": self._profile_due_ticks,
            "command_checksum": self._command_checksum,
        } | {key: value for key, value in occasional.items() if value}

    def find(self, table: ProcessTable) -> Located:
        raise NotImplementedError

    def doubt(self) -> None:
        """A kill or a start may follow, so the next look checks whatever has been taken on trust."""
        self._doubted, self._profile_due_ticks, self._command_checksum = True, 0, None

    def locate(self, table: ProcessTable) -> Located:
        try:
            located = self.find(table)
            instance = located.instance
            if instance is None:
                # Nothing is started for a job, so its absence needs no proof.
                matters = located.presence is Presence.GONE and self.daemon.policy.remedy is not Remedy.END
                return self._with_restarts(self._confirm(located, table) if matters else located)
            if instance != self.known:
                located = self._with_restarts(located)
            self._seen_ticks = table.now_ticks
            if table.now_ticks >= self._profile_due_ticks or instance != self.known or self._absence:
                self._remember(instance, table)
            # A session's leader is listed among its own children.
            if table.changed_pids and not table.children.get(instance.pid, set()) <= {instance.pid}:
                self._family = {Instance(*member) for member in descend(table, [instance]).items()}
        except OSError as error:
            return unsure(f"its process cannot be read: {error.strerror}")
        except SensorError as error:
            return unsure(str(error))
        return located

    def _with_restarts(self, located: Located) -> Located:
        """The process has changed. Say how often it has crashed and been started by another, if that can be told."""
        deaths = self.stop_check.deaths() if self.stop_check else None
        if deaths is not None:
            return located._replace(restarts=len(deaths), exit=deaths[-1] if deaths else located.exit)
        is_ours = located.instance and self.known and self.daemon.policy.remedy is Remedy.START
        launch = records.last_launch(self.home, self.daemon.name) if is_ours else None
        if launch is None or located.instance is None or self.known is None:
            return located
        if located.instance == launch.successor and (code := launch.handed_over_with) > 0:
            return located._replace(restarts=1, exit=Exit(status=code))
        is_its_first = self.known.start_ticks < launch.instance.start_ticks <= located.instance.start_ticks
        return located._replace(restarts=0) if is_its_first or located.instance == launch.current else located

    def remains(self, table: ProcessTable) -> "Remains":
        from nervous.reflex.sensors.process.remains import Remains

        return Remains(self.home, self.daemon, table, self._seen_ticks, self._family)

    def _remember(self, instance: Instance, table: ProcessTable) -> None:
        if instance != self.known:
            self._family, self._command_checksum = set(), None
        self.known, self._absence, self._saved_absence = instance, None, None
        # A young process may yet exec or set its title. Its command line is checked again, ever less often.
        self._profile_due_ticks = table.now_ticks + max(2 * (table.now_ticks - instance.start_ticks), TICKS_PER_S // 10)
        checksum = zlib.crc32(" ".join(read_words(instance.pid, "cmdline")).encode())
        if checksum != self._command_checksum and self.daemon.loop is None:  # a loop's own locator keeps the profile
            from nervous.reflex.sensors.process import profile

            profile.update(self.home, self.daemon, instance)
            if self.stop_check:
                self.stop_check.learn(instance)
        self._command_checksum = checksum

    def _its_absence(self) -> "Absence":
        from nervous.reflex.sensors.process.absence import Absence

        self._absence = self._absence or Absence(self._saved_absence)
        return self._absence

    def _confirm(self, missing: Located, table: ProcessTable) -> Located:
        if self.hurried and self._is_being_started():
            raise NotYet
        launch = self._endings.settled(hurried=self.hurried) if self.daemon.policy.remedy is Remedy.START else None
        if launch and not self._doubted and _may_be_shutting_down(launch):
            return unsure("it was sent TERM along with its subreaper, as when the machine is shutting down")
        if launch and missing.exit is None:
            missing = self._with_exit(missing, launch)
        afresh, self._doubted = self._doubted or not self.hurried, False
        verdict = self._its_absence().judge(self.remains(table), self.known, missing.note, afresh=afresh)
        if not verdict.is_certain:
            return unsure(verdict.note)
        missing = missing._replace(note=verdict.note)
        return self.stop_check.judge(missing, hurried=self.hurried, afresh=afresh) if self.stop_check else missing

    def _is_being_started(self) -> bool:
        """Whether a person's command is at work on it. That wakes `watch` when it is done, unless it hangs."""
        if not order_locks.is_held(self.home, order_locks.Order.STOP_OR_START, self.daemon.name):
            self._ordered_at_s = None
            return False
        self._ordered_at_s = self._ordered_at_s or time.monotonic()
        return time.monotonic() - self._ordered_at_s < _ORDER_S

    def _with_exit(self, missing: Located, launch: Launch) -> Located:
        """Say how it ended, if the process that we last saw came from that launch, or none has been seen since."""
        seen = self.known if self.known and not self.rebooted else None
        if not launch.is_of_this_boot:
            # Work that was done stays done. Any other end says nothing about this boot.
            is_done = seen is None and launches.has_finished(self.home, self.daemon, launch)
            return ended(launch.current.pid, launch.exit(0)) if is_done else missing
        if seen and (code := launch.code_of(seen)) is not None:
            return ended(seen.pid, launch.exit(code))
        if launch.code is None or (seen and seen.start_ticks > launch.ended_ticks):
            return missing
        # A `start` that put the daemon in the background ends with 0 long before the daemon does.
        outlived_it = (
            seen and launch.instance.start_ticks <= seen.start_ticks and self._seen_ticks <= launch.ended_ticks
        )
        stayed = self.daemon.found_by is FoundBy.START or outlived_it
        return ended(launch.current.pid, launch.exit(launch.code)) if stayed or launch.code else missing


def _may_be_shutting_down(launch: Launch) -> bool:
    is_recent = launch.is_of_this_boot and age_s(launch.ended_ticks) < SHUTDOWN_S
    return launch.shut_down and not launch.told_to_end and is_recent


class LaunchedLocator(Locator):
    """The process that we started with `start`, or its successor."""

    def find(self, table: ProcessTable) -> Located:
        if self.known is not None and table.is_running(self.known):
            return Located(Presence.UP, self.known)
        launch = self._endings.settled(hurried=self.hurried)
        if launch is None or not launch.is_of_this_boot:
            # The record may be lost, as when the home is restored from a backup. The oldest child is the daemon.
            kept = launches.children(table, launches.subreapers(self.home, self.daemon.name, table)[-1:])
            if kept and table.is_running(kept[0]):
                return Located(Presence.UP, kept[0])
            return gone("it has not been started" + (" since this boot" if launch else ""))
        if table.is_running(launch.current):
            return Located(Presence.UP, launch.current)
        if not launch.code and (heir := self._unnoted_successor(table)):
            return Located(Presence.UP, heir)
        return gone(f"pid {launch.current.pid} has exited")

    def _unnoted_successor(self, table: ProcessTable) -> Instance | None:
        """For a daemon with no subreaper: release 2 started it, or its subreaper was killed."""
        from nervous.reflex.sensors.process.remains import Origin

        remains = self.remains(table)
        heirs = remains.those(Origin.SUCCESSOR) if remains.last and not remains.last.was_shell else []
        return heirs[0] if heirs else None
