"""One cycle: take orders, sense, step, record, act.

`watch` and `tick` keep their state in one way. Each cycle stores the core's memory, and the sensors that have seen
something which could not be learned again. The rest of the sensors' state is stored at exit, so a supervisor that
is killed loses only the baselines of its counters.
"""

import os
import threading
from collections.abc import Iterator, Mapping
from typing import Any

from nervous.common.home import Home
from nervous.common.host import boot_id
from nervous.reflex.actions.gate import is_stopped
from nervous.reflex.actions.upkeep import Upkeep
from nervous.reflex.core.cycle import Action, Cycle, Decision, Kind
from nervous.reflex.core.memory import NO_CASE, FleetMemory, Memory
from nervous.reflex.core.policy import State
from nervous.reflex.core.reading import Instance
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.step import step
from nervous.reflex.paging.delivery import Delivery
from nervous.reflex.paging.page import Page
from nervous.reflex.readings.fleet import FleetSensor
from nervous.reflex.store import checkpoint, journal, recording
from nervous.reflex.store.checkpoint import Checkpoint, LastCycle
from nervous.reflex.store.controls import Ask
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.journal import Phase, Restart
from nervous.reflex.supervisor import spill
from nervous.reflex.supervisor.announcements import Announcer, Note
from nervous.reflex.supervisor.cycle_clock import CycleClock
from nervous.reflex.supervisor.grouping import PageGroups
from nervous.reflex.supervisor.heartbeat import Heartbeat
from nervous.reflex.supervisor.housekeeping import Housekeeper
from nervous.reflex.supervisor.last_look import near_deadline
from nervous.reflex.supervisor.orders import Orders
from nervous.reflex.supervisor.recorder import Recorder
from nervous.reflex.supervisor.redaction import Redactor
from nervous.reflex.supervisor.reload import LiveSettings
from nervous.reflex.supervisor.reserves import DescriptorReserve, ProcessReserve
from nervous.reflex.supervisor.workers import Workers

LONGEST_PROBE_WAIT_S = 0.25
UNSTORED_PAGE_WAIT_S = 10
_RESTART_OUTCOMES = (
    Outcome.RESTART_RAN,
    Outcome.RESTART_FAILED,
    Outcome.RESTART_ABANDONED,
    Outcome.RESTART_NEVER_RAN,
    Outcome.SPARED,
)
PRUNE_AT_EXIT_S = 5
_VERDICTS_ON_A_REMEDY = (Kind.VERIFIED, Kind.CUT_VERIFIED, Kind.WORK_LOST, Kind.RESTART_FAILED)


class Supervisor:
    memory: FleetMemory
    clock: CycleClock
    sensors: FleetSensor
    page_groups: PageGroups
    _last: LastCycle | None
    _keeper_trouble: str | None
    _roster_stale: bool  # the store does not hold these rules, or missed a cycle

    def __init__(self, home: Home, runner: str, timer_period_s: float | None = None, *, echo: bool = False) -> None:
        self.home, self.runner, self._timer_period_s = home, runner, timer_period_s
        self.resident = runner == "watch"  # it is there between cycles
        self.wake = threading.Event()
        self.settings = LiveSettings(home)
        self.redactor = Redactor(home, self.settings.fleet)
        self.delivery = Delivery(home, self.settings.fleet.pagers)
        self.recorder = Recorder(home, self.delivery, echo=echo)
        self.workers = Workers(home, self.wake)
        self.orders = Orders()
        self.upkeep = Upkeep(home)
        self.heartbeat = Heartbeat(home)
        self.housekeeper = Housekeeper(home)
        self.reserves: list[DescriptorReserve | ProcessReserve] = (
            [DescriptorReserve(), ProcessReserve()] if self.resident else []
        )
        self.restarted = False  # whether any cut or restart has ended in our time
        self._carried_on = False
        self._finished_restarts: set[str] = set()
        self._stored_at: float | None = None
        self._groups_saved: object = None
        self._segment_began = False
        self._spill = spill.load(home)
        if not self._recover():
            self._carry_on(Checkpoint(None, FleetMemory(), {}), {}, None)

    @property
    def period_s(self) -> float:
        return self.clock.period_s(self.settings.fleet.interval_s)

    def cycle(self, *, between: bool = False) -> None:
        """`between` marks an extra cycle, run at once because a snapshot or restart has ended."""
        announcements = self._take_orders()
        finished = self.workers.collect()
        cycle = self._sense({name: each.report for name, each in finished.items()}, between=between)
        decision = step(self.settings.fleet.rules, self.memory, cycle)
        last_cycle = self.clock.last_cycle(cycle.period_s, self.settings.problem, stop=cycle.stop)
        last_cycle = last_cycle._replace(keeper_trouble=self._keeper_trouble)
        snapshots = {name: each.snapshot for name, each in finished.items() if each.snapshot}
        announcements += self._announce(decision, last_cycle, snapshots)
        announcements = self._group_pages(announcements, decision.memory)
        restarts = [self._plan(action, decision.memory) for action in decision.actions if action.kind is Kind.RESTART]
        stored = self._record(announcements, cycle, decision, last_cycle, restarts)
        self._act(decision, restarts, stored=stored)
        self._follow_up(decision, last_cycle, stored=stored, paged=any(isinstance(it, Page) for it in announcements))

    def _take_orders(self) -> list[Note | Page]:
        """Take up what has changed since the last cycle: the store, people's orders and the settings."""
        announcements: list[Note | Page] = [page for reserve in self.reserves for page in reserve.check()]
        if not self._carried_on and not self.workers.busy:
            blind = self.sensors
            if self._recover():
                blind.close()
        # Read who is armed before the settings, so that the settings are never older than the ones that were armed.
        self.orders.read(self.recorder)
        if self.settings.refresh():
            self.sensors.use(self.settings.fleet.daemons)
            self.delivery.use(self.settings.fleet.pagers)
            self._roster_stale = True
        announcements += self.settings.complaints(self._last and self._last.problem)
        announcements += self.orders.bind(self.settings.fleet)
        if self._roster_stale:
            announcements += self._drop_departed()
        return [*announcements, *self._keep_up()]

    def _keep_up(self) -> Iterator[Page]:
        """Bring back the keeper, the relay, and after a reboot the daemons that a person had running."""
        halted = {name for name, each in self.memory.daemons.items() if each.spending.halted}
        told = self._keeper_trouble
        self._keeper_trouble = self.upkeep.run(self.settings.fleet, self.orders.paused() | halted)
        if self._keeper_trouble and not told:
            text = f"{self._keeper_trouble.rstrip('.')}. Until it is mended, starts and relayed calls may fail."
            yield Page("keeper", "The keeper has a fault", text, "nervous doctor")
        elif told and not self._keeper_trouble:
            yield Page("resolved", "The keeper is well again", "It answers.", "nervous status", resolves="keeper")

    def _sense(self, reports: Mapping[str, Report], *, between: bool) -> Cycle:
        fleet = self.settings.fleet
        if not between:
            if not self.resident and (near := near_deadline(fleet.rules, self.memory, fleet.daemons, self.period_s)):
                self.sensors.watch_closely_now(near)
            patience_s = min(self.period_s / 4, LONGEST_PROBE_WAIT_S) if self.resident else 3600
            self.sensors.ask_probes(patience_s, fleet.interval_s)
        elapsed_s = self.clock.elapse()
        readings = self.sensors.read(elapsed_s, self.workers.restarting)
        self.orders.take_requests(lambda name: name in readings or name not in fleet.daemons)
        self.orders.notice(readings)
        cycle = Cycle(
            elapsed_s,
            self.period_s,
            readings,
            self.orders.armed if self._carried_on else frozenset(),
            self.orders.paused(),
            is_stopped(self.home.stop),
            self.workers.occupied,
            reports,
            self.orders.asked(Ask.RESTART),
            self.orders.asked(Ask.RESUME),
            self.orders.withdrawn(self.memory),
        )
        return self.redactor.redacted(fleet, cycle)

    def _announce(
        self, decision: Decision, last_cycle: LastCycle, snapshots: Mapping[str, Mapping[str, Any]]
    ) -> Iterator[Note | Page]:
        fleet = self.settings.fleet
        if last_cycle.stop != bool(self._last and self._last.stop):
            reason = f"the kill switch is {'on' if last_cycle.stop else 'off'}"
            yield Note("stop", None, None, {"on": last_cycle.stop, "reason": reason})
        if self._timer_period_s is not None and self._last and self._last.runner == "watch":
            yield from self.heartbeat.takeover(last_cycle)
        yield from Announcer(self.recorder.store, fleet.rules, decision.memory, snapshots, fleet).tell(decision.actions)
        yield from self.page_groups.signals.due(decision, fleet.rules.policies, self._last_output)

    def _last_output(self, name: str) -> str:
        from nervous.reflex.actions.output import last_output

        return last_output(self.home, self.settings.fleet.daemons[name])

    def _record(
        self,
        announcements: list[Note | Page],
        cycle: Cycle,
        decision: Decision,
        last_cycle: LastCycle,
        restarts: list[Restart],
    ) -> bool:
        """Store the cycle in one transaction, and make its decision ours. False if it could not be stored."""
        self._finished_restarts.update(name for name, it in cycle.reports.items() if it.outcome in _RESTART_OUTCOMES)
        stored = self.recorder.commit(
            announcements,
            lambda store: self._write(store, cycle, decision, last_cycle, restarts),
            durable=bool(restarts) or any(action.kind is Kind.CUT for action in decision.actions),
        )
        self.memory, self._last, self._roster_stale = decision.memory, last_cycle, not stored
        if stored:
            self._stored_at = last_cycle.at
            self.orders.written()
            self._finished_restarts.clear()
        return stored

    def _follow_up(self, decision: Decision, last_cycle: LastCycle, *, stored: bool, paged: bool) -> None:
        fleet = self.settings.fleet
        near = near_deadline(fleet.rules, self.memory, decision.changed) if self.resident else ()
        self.sensors.watch_closely(near)
        self.housekeeper.after_cycle(fleet, segment_began=stored and self._segment_began)
        self.delivery.dispatch(stored=self.orders.pages_waiting, fresh=paged)
        self.heartbeat.beat(last_cycle, fleet.pagers)
        if stored and fleet.heartbeat_url:
            self.heartbeat.ping(fleet.heartbeat_url, last_cycle.period_s)

    def close(self) -> None:
        pages = self._group_pages([], self.memory, flush=True)
        in_step = self._carried_on and self.recorder.trouble is None  # the store has our last cycle

        def write(store: Store) -> None:
            checkpoint.save_page_groups(store, self.page_groups.save())
            checkpoint.save_sensors(store, self.sensors.save(everything=True) if in_step else {})

        if pages or in_step:
            self.recorder.commit(pages, write, durable=False)
        if pages:
            self.delivery.dispatch(stored=True, fresh=True)
        self.housekeeper.finish(PRUNE_AT_EXIT_S)
        if (trouble := self.recorder.trouble) is not None and self._last is not None:
            self.delivery.finish(UNSTORED_PAGE_WAIT_S)
            left = (self._stored_at, self._carried_on, self._last, self.memory, self.sensors.save(everything=True))
            spill.save(self.home, spill.Spill(*left, trouble, list(self.recorder.backlog), self.delivery.unsent()))
        self.sensors.close()
        self.recorder.close()

    def _recover(self) -> bool:
        """Carry on from the last cycle. Until that can be read we do not know the budgets, so no one is armed."""
        try:
            store = self.recorder.connect()
            store.upgrade()
            groups = checkpoint.load_page_groups(store)
            last, saved, unfinished = checkpoint.load(store), checkpoint.load_sensors(store), journal.unfinished(store)
        except (*STORE_ERRORS, ValueError, TypeError) as error:
            self._unreadable = error
            return False
        self._carried_on, self._stored_at = True, last.last_cycle and last.last_cycle.at
        self._carry_on(last, saved, groups)
        for restart in unfinished:
            sensor = self.sensors.daemons.get(restart.daemon)
            if sensor is None or restart.phase is Phase.DECIDED or restart.boot != boot_id():
                # What the decision rested on is stale, so the core decides again. The budget stays spent.
                why = "the supervisor stopped in the middle of it, and will look afresh"
                self.workers.report(restart.daemon, Report(Outcome.RESTART_ABANDONED, detail=why))
            else:
                self.workers.restart(sensor, restart, {})
        self.workers.recover_cuts(store, self.memory)
        return True

    def _carry_on(self, last: Checkpoint, saved: dict[str, object], groups: object) -> None:
        if left := self._spill:
            self.recorder.trouble, self._spill = left.trouble, None
            self.recorder.backlog.extend(left.backlog)
            self.delivery.take_over(left.unsent)
            if not self._carried_on or (left.knows_budgets and left.follows == self._stored_at):
                last, saved = Checkpoint(left.last_cycle, left.memory, {}), left.sensors
            spill.remove(self.home)
        self._last, self.memory = last.last_cycle, last.memory
        self._keeper_trouble = last.last_cycle.keeper_trouble if last.last_cycle else None
        self.clock = CycleClock(last.last_cycle, self.runner, self._timer_period_s)
        self._groups_saved, self.page_groups = groups, PageGroups(groups)
        self.sensors = FleetSensor(self.home, saved, resident=self.resident)
        self.sensors.use(self.settings.fleet.daemons)
        policies = self.settings.fleet.rules.policies
        self._roster_stale = self.clock.rebooted or list(last.policies.items()) != list(policies.items())
        # `nervous remove` takes a daemon off the roster itself, and leaves its incident for us to close.
        self._roster_stale |= any(each.state and name not in policies for name, each in last.memory.daemons.items())
        if self.clock.rebooted:  # after a reboot, a new process can have an old one's pid and start time
            daemons = {
                name: Memory(state=each.state, case=each.case, spending=each.spending, watch=each.watch)
                for name, each in last.memory.daemons.items()
            }
            self.memory = last.memory._replace(daemons=daemons)

    def _drop_departed(self) -> Iterator[Note]:
        """Close the incidents of daemons that have left fleet.yaml. Their budgets stay, in case they come back."""
        daemons = dict(self.memory.daemons)
        for name, memory in self.memory.daemons.items():
            if name not in self.settings.fleet.daemons and memory.state is not None:
                daemons[name] = Memory(spending=memory.spending)
                if memory.case is not NO_CASE and memory.case.incident:
                    yield Note("closed", name, memory.case.incident, {"outcome": "removed"})
        self.memory = self.memory._replace(daemons=daemons)

    def _group_pages(
        self, announcements: list[Note | Page], memory: FleetMemory, *, flush: bool = False
    ) -> list[Note | Page]:
        dead = any(memory.daemons[name].state is State.DEAD for name in self.workers.occupied)
        pages = [each for each in announcements if isinstance(each, Page)]
        flush = flush or self.recorder.trouble is not None  # a page that waits could not be stored
        due = self.page_groups.due(pages, memory.clock_s, more_coming=dead, flush=flush)
        return [*(each for each in announcements if isinstance(each, Note)), *due]

    def _plan(self, action: Action, memory: FleetMemory) -> Restart:
        root = memory.daemons[action.daemon].reading.instance
        seen = self.sensors.daemons[action.daemon].subject().members
        return Restart(action.daemon, action.incident, os.urandom(8).hex(), boot_id(), action.requested, root, seen)

    def _write(
        self, store: Store, cycle: Cycle, decision: Decision, last_cycle: LastCycle, restarts: list[Restart]
    ) -> None:
        if not self._carried_on:
            raise OSError(f"the last cycle cannot be read: {self._unreadable}")  # and must not be written over
        fleet = self.settings.fleet
        changed = decision.changed
        if self._roster_stale:
            changed = list(decision.memory.daemons)
        self._segment_began = recording.record(
            store, fleet.rules, self.memory, cycle, decision, last_cycle.at, anew=self._roster_stale
        )
        checkpoint.save(store, last_cycle, decision.memory, changed)
        checkpoint.save_sensors(store, self.sensors.save(everything=self._roster_stale))
        if (groups := self.page_groups.save()) != self._groups_saved or self._roster_stale:
            checkpoint.save_page_groups(store, groups)
            self._groups_saved = groups
        self.orders.write(store)
        for name in self._finished_restarts:
            journal.remove(store, name)
        for restart in restarts:
            journal.write(store, restart)

    def _act(self, decision: Decision, restarts: list[Restart], *, stored: bool) -> None:
        unrecorded = "its budget could not be recorded; nothing was touched"
        for action in decision.actions:
            if action.kind in (Kind.SNAPSHOT, Kind.CUT):
                sensor, memory = self.sensors.daemons[action.daemon], decision.memory.daemons[action.daemon]
                if action.kind is Kind.SNAPSHOT:
                    self.workers.capture(sensor, memory, action.calls, self._others(action.daemon))
                elif stored:
                    self.workers.cut(sensor, memory, action.calls)
                else:
                    self.workers.report(action.daemon, Report(Outcome.SPARED, detail=unrecorded))
            self.restarted = self.restarted or action.kind in _VERDICTS_ON_A_REMEDY
        for restart in restarts:
            name = restart.daemon
            if stored:
                self.workers.restart(
                    self.sensors.daemons[name], restart, self._others(name), decision.memory.daemons[name]
                )
            else:
                self.workers.report(name, Report(Outcome.RESTART_NEVER_RAN, detail=unrecorded))

    def _others(self, name: str) -> Mapping[Instance, str]:
        sensors = self.sensors.daemons.items()
        return {each.locator.known: other for other, each in sensors if other != name and each.locator.known}
