"""Carrying out a restart that the core has decided on, from whichever step the journal says it has reached."""

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.reflex.actions import launch, terminate
from nervous.reflex.actions.gate import Closed, Gate, objection
from nervous.reflex.actions.handover.steps import Handover
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.keeper import records
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.managers.tmux import panes
from nervous.reflex.sensors.process.locator import Located, Locator
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.store import audit, controls, journal, order_locks
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.journal import Phase, Restart

APPEAR_WAIT_S = 5
SETTLE_S = 2


def obstacle(
    home: Home, daemon: Daemon, table: ProcessTable, targets: tuple[Instance, ...], others: Mapping[Instance, str]
) -> str | None:
    """Why this daemon must not be restarted now, if it must not."""
    try:
        if daemon.policy.remedy is not Remedy.END:
            launch.prepare(home, daemon)
    except NervousError as error:
        return f"it could not be started again: {str(error).rstrip('.')}"
    return None if daemon.policy.remedy is Remedy.MANAGER else terminate.refusal(table, targets, others)


def await_appearance(locator: Locator, old: Instance | None) -> Located:
    """Wait a moment for the new process to show itself, which spares the log an UNKNOWN at every restart."""
    policy = locator.daemon.policy
    began = time.monotonic()
    while True:
        located = locator.locate(ProcessTable.scan())
        died = located.presence is Presence.GONE and policy.remedy is Remedy.START
        waited_s = time.monotonic() - began
        if (
            died
            or located.instance not in (None, old)
            or waited_s >= min(APPEAR_WAIT_S, policy.thresholds.start_within_s)
        ):
            return located
        time.sleep(0.05 + waited_s / 20)


class Restarter:
    def __init__(
        self,
        home: Home,
        daemon: Daemon,
        restart: Restart,
        located: Any,
        others: Mapping[Instance, str],
        *,
        last_look: Callable[[], str | None] = lambda: None,
        transcript: str | None = None,
    ) -> None:
        """`last_look` is called once, just before the kill is recorded. It returns a reason to abandon it, or None."""
        self.home, self.daemon, self.restart, self.others = home, daemon, restart, others
        self.last_look = last_look
        self.locator = locator_for(home, daemon, located)
        self.locator.doubt()
        self.gate = Gate(home.stop, self._objection)
        self.handover = Handover(home, daemon, restart.token, transcript)
        self.store: Store

    def run(self) -> Report:
        try:
            with Store.open(self.home) as self.store, launch.launch_lock(self.home, self.daemon.name) as lock:
                if self.restart.phase is Phase.DECIDED:
                    self._begin()
                    terminate.note_order_to_end(self.home, self.daemon.name, self.restart.targets)
                    self.handover.release(self.gate)
                    if self.daemon.policy.remedy is Remedy.MANAGER:
                        self._ask_manager()
                if self.restart.phase is Phase.ENDING:
                    self._end()
                if self.restart.phase is Phase.STARTING:
                    self.gate.check()
                    self.handover.requeue()
                    self._start(lock)
            if self.daemon.policy.remedy is not Remedy.END:
                await_appearance(self.locator, self.restart.root)
        except Closed as closed:
            return Report(Outcome.RESTART_ABANDONED, detail=f"{closed}; {self._left()}")
        except STORE_ERRORS as error:
            why = str(error) if isinstance(error, launch.NeverRan) else f"it could not be recorded ({error})"
            if self.restart.phase is Phase.DECIDED:
                return Report(Outcome.RESTART_NEVER_RAN, detail=f"{why}; {self._left()}")
            if isinstance(error, launch.NeverRan) and self.restart.root is None:
                return Report(Outcome.RESTART_NEVER_RAN, detail=why)
            return Report(Outcome.RESTART_FAILED, detail=str(error))
        finally:
            self.handover.close()
        return Report(Outcome.RESTART_RAN, work_lost=self.handover.work_lost, work_kept=self.handover.work_kept)

    def _begin(self) -> None:
        """Look again, and put the kill on record. If either fails, no signal is sent."""
        restart, table = self.restart, ProcessTable.scan()
        located = self.locator.locate(table)
        if located.presence is Presence.UNSURE or located.instance != restart.root:
            raise Closed(f"on a second look, {located.note or 'it is another process'}")
        if located.presence is Presence.STOPPED and not restart.requested:
            raise Closed(f"on a second look, {located.note}")
        leftovers = self.locator.remains(table).leftovers() if restart.root is None else []
        targets = self._targets(table, (*restart.targets, *leftovers))
        if pipeline := self._hold_pane():
            targets = self._targets(table, (*targets, *pipeline))
        self.gate.check()
        launch.make_ready(self.home, self.daemon)
        self.handover.record(restart.root, self.locator.known, targets)
        if why := self.last_look():
            raise Closed(why)
        self.gate.check()  # the last look may take seconds, in which a person may have paused or disarmed it
        managed = self.daemon.policy.remedy is Remedy.MANAGER
        restart = restart._replace(targets=targets, phase=Phase.STARTING if managed else Phase.ENDING)
        with self.store.transaction():
            journal.write(self.store, restart)
            pids = [target.pid for target in targets]
            if managed and restart.root is not None:
                self._log("kill", pids=pids, reason="handing it to its own manager")
            elif targets and not managed:
                self._log("kill", pids=pids, reason=f"ending pid {', '.join(map(str, pids[:10]))}")
        self.restart = restart

    def _targets(self, table: ProcessTable, seen: tuple[Instance, ...]) -> tuple[Instance, ...]:
        targets = terminate.tree_to_end(self.home, self.daemon, table, self.restart.root, seen)
        if why := obstacle(self.home, self.daemon, table, targets, self.others):
            raise Closed(why)
        return targets

    def _hold_pane(self) -> tuple[Instance, ...]:
        if not launch.in_pane(self.daemon):
            return ()
        try:
            return panes.hold(self.home, self.daemon, self.gate, self.restart.root, self.restart.targets, self.locator)
        except (NervousError, OSError) as error:
            raise Closed(str(error)) from None

    def _ask_manager(self) -> None:
        """Not repeated after a crash of ours: the command would have run on, and a second would restart twice."""
        launch.run_manager(self.home, self.daemon, self.gate, self.locator)

    def _end(self) -> None:
        def on_growth(targets: tuple[Instance, ...]) -> None:
            self._note(self.restart._replace(targets=targets))

        root, targets = self.restart.root, self.restart.targets
        survivors = terminate.end_tree(self.home, self.gate, self.daemon, root, targets, on_growth)
        if survivors:
            raise NervousError(f"pid {survivors[0].pid} survived KILL, so no second copy was started")
        self._note(self.restart._replace(phase=Phase.STARTING))

    def _start(self, lock: int) -> None:
        remedy, token = self.daemon.policy.remedy, self.restart.token
        pid = None
        if remedy is Remedy.START:
            last = records.last_launch(self.home, self.daemon.name)
            if last is not None and last.token == token:
                pid, reason = last.instance.pid, "started"
            elif (located := self._locate()).instance is not None:
                pid, reason = located.instance.pid, "something else had already started it"
            elif located.presence is Presence.UNSURE:
                raise NervousError(f"it was ended but not started, since another copy may be running: {located.note}")
            else:
                daemon, by_person = self.handover.daemon_to_start(), self.restart.requested
                started = launch.start(self.home, daemon, self.gate, token, lock, self.locator, by_person=by_person)
                pid, reason = started.instance.pid, "started"
            reason += f" as pid {pid}"
        else:
            reason = "its manager was told to restart it" if remedy is Remedy.MANAGER else "the run was ended"
        self.restart = self.restart._replace(phase=Phase.STARTED)
        with suppress(*STORE_ERRORS), self.store.transaction():
            journal.write(self.store, self.restart)
            self._log("restart", pid=pid, reason=reason)

    def _locate(self) -> Located:
        """A process that was just ended may take a moment to be seen as gone, as when a shell takes back its pane."""
        deadline = time.monotonic() + SETTLE_S
        while True:
            self.locator.doubt()
            located = self.locator.locate(ProcessTable.scan())
            if located.presence is not Presence.UNSURE or time.monotonic() >= deadline:
                return located
            time.sleep(0.05)

    def _objection(self) -> str | None:
        """A person can call a restart off until the first signal. After it, only the kill switch stops it."""
        if self.restart.phase is not Phase.DECIDED:
            return None
        if controls.of(self.store, self.daemon.name).stopped_at is not None:
            return "it has been stopped"
        if self.restart.requested:
            stands = order_locks.is_held(self.home, order_locks.Order.RESTART, self.daemon.name)
            return None if stands else "the command that asked for it has ended"
        return objection(self.store, self.daemon.name)

    def _left(self) -> str:
        if self.restart.phase is Phase.DECIDED:
            return "nothing was signalled"
        if self.restart.root is not None and is_running(*self.restart.root):
            return "it is still running, but may already have been told to exit"
        return "the daemon is DOWN"

    def _note(self, restart: Restart) -> None:
        """Once signals have gone, a store that fails must not leave the daemon down."""
        self.restart = restart
        with suppress(*STORE_ERRORS):
            journal.write(self.store, restart)

    def _log(self, kind: str, **data: object) -> None:
        audit.append(self.store, kind, self.daemon.name, self.restart.incident or None, data)
