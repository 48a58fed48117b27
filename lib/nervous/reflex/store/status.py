"""The fleet as the last cycle left it, for `status`, the site, the pod and the metrics."""

import os
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from nervous.common.home import Home
from nervous.common.host import Stat, boot_id, is_running, read_stat
from nervous.common.times import format_duration, format_time
from nervous.reflex.core import describe, laws
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import UNSPENT, Memory, Spending, mode_of
from nervous.reflex.core.policy import HEALTHY, Mode, Policy, Remedy, State
from nervous.reflex.core.signals import words
from nervous.reflex.store import calls as call_record
from nervous.reflex.store import checkpoint, controls, resources
from nervous.reflex.store.calls import Totals
from nervous.reflex.store.checkpoint import LastCycle
from nervous.reflex.store.database import Store
from nervous.reflex.store.resources import Resources

RECENT_S = 86400


class DaemonStatus(NamedTuple):
    name: str
    state: State
    mode: Mode
    pid: int | None
    reason: str
    paused: bool  # or stopped
    restarts: int  # within its budget's window
    policy: Policy
    memory: Memory
    stopped_at: float | None = None  # by `nervous stop`
    resources: Resources | None = None  # None unless it is running, and they were asked for
    recent_calls: Totals | None = None  # through the relay in the last day; None unless there were some, likewise

    @property
    def stopped(self) -> bool:
        return self.stopped_at is not None

    @property
    def calls(self) -> list[Call]:
        """The model calls in flight, oldest first."""
        return sorted((call for call in self.memory.calls if call.in_flight), key=lambda call: -call.age_s)

    @property
    def unsure_calls(self) -> list[Call]:
        """Quiet connections to the model, each of which may be a hung call or an idle member of a pool."""
        return [call for call in self.memory.calls if not call.in_flight]

    def as_json(self) -> dict[str, Any]:
        budget, memory, totals = self.policy.thresholds.budget, self.memory, self.recent_calls
        return {
            **{key: getattr(self, key) for key in ("name", "state", "mode", "pid", "reason", "paused", "stopped")},
            "memory_bytes": self.resources and self.resources.memory_bytes,
            "uptime_s": self.resources and self.resources.uptime_s,
            "calls": [describe.call_fields(call) for call in self.calls],
            "unsure_calls": [describe.call_fields(call) for call in self.unsure_calls],
            "pending": memory.reading.pending,
            "silence_s": memory.vitals.silence_s,
            "latency_s": memory.vitals.latency_s,
            "incident": memory.case.incident or None,
            "signals": words.listed(self.policy, memory),
            "unwatched": words.unwatched(memory) or None,
            "exit": memory.reading.exit and memory.reading.exit._asdict(),
            "relayed": self.policy.relayed,
            "recent_calls": totals and totals._asdict() | {"outcomes": dict(totals.outcomes)},
            "budget": {"used": self.restarts, "limit": budget.restarts, "window_s": budget.window_s},
        }


class FleetStatus(NamedTuple):
    daemons: tuple[DaemonStatus, ...]
    last_cycle: LastCycle | None  # None before the first cycle
    age_s: float | None
    stopped: str | None  # if cycles have stopped, the evidence for it
    kill_switch: bool
    outage: tuple[str, ...]  # the daemons that are silent together
    undelivered_pages: int
    spending: Spending = UNSPENT  # of the fleet's budgets
    clock_s: float = 0  # the core's own, on which budgets are counted
    unrecorded: bool = False  # cycles are running, and the store is not taking them

    def as_json(self) -> dict[str, Any]:
        return {
            "daemons": [daemon.as_json() for daemon in self.daemons],
            "last_cycle": self.last_cycle and format_time(self.last_cycle.at),
            "age_s": self.age_s,
            "cycles_stopped": self.stopped is not None,
            "stop": self.kill_switch,
            "settings_problem": self.last_cycle and self.last_cycle.problem,
            "outage": self.outage,
            "undelivered_pages": self.undelivered_pages,
        }


def stale_after_s(last_cycle: LastCycle) -> float:
    """How old a cycle may be before we say that they have stopped."""
    return 3 * max((last_cycle.period_s, *last_cycle.tick_gaps_s[-1:])) + 5


def read(store: Store, *, measure: bool = False) -> FleetStatus:
    """With `measure`, each daemon's memory and uptime are read from /proc, and its calls are counted."""
    beat_at = _last_beat_at(store.home)  # first, since a cycle is stored before its beat
    with store.view():
        last_cycle, memory, policies = checkpoint.load(store)
        asked = controls.read(store)
        resuming = {request.daemon for request in controls.requests(store) if request.ask is controls.Ask.RESUME}
        undelivered = store.value("SELECT count(*) FROM pages")
        measurable = measure and last_cycle is not None and last_cycle.boot == boot_id()
        used = resources.of_daemons(memory, checkpoint.load_sensors(store)) if measurable else {}
        totals = call_record.totals(store, time.time() - RECENT_S) if measure else {}
    now = time.time()
    fleet_spending = UNSPENT if resuming else memory.spending
    daemons = []
    for name, policy in policies.items():
        own, control = memory.daemons[name], asked.get(name) or controls.Control()
        spending = UNSPENT if name in resuming else own.spending
        daemons.append(
            DaemonStatus(
                name,
                own.state or State.UNKNOWN,
                mode_of(armed=control.armed_digest is not None, own=spending, fleet=fleet_spending),
                own.reading.instance.pid if own.reading.instance else None,
                _reason(name, policy, own, control),
                control.paused(now),
                len(laws.recent_restarts(policy.thresholds.budget, spending, memory.clock_s)),
                policy,
                own,
                control.stopped_at,
                used.get(name),
                totals.get(name),
            )
        )
    age_s, stopped = _age(last_cycle, now) if last_cycle else (None, "no cycle has run yet")
    kill_switch = os.path.lexists(store.home.stop)
    unrecorded = False
    if last_cycle and beat_at - last_cycle.at > last_cycle.period_s + 1 and now - beat_at < stale_after_s(last_cycle):
        unrecorded, stopped = True, f"the last cycle that could be recorded was {format_duration(age_s or 0)} ago"
        daemons = [each if each.stopped else _without_a_record(each) for each in daemons]
    shared = (memory.outage.members, undelivered, fleet_spending, memory.clock_s, unrecorded)
    return FleetStatus(tuple(daemons), last_cycle, age_s, stopped, kill_switch, *shared)


def unread(store: Store, policies: Mapping[str, Policy]) -> tuple[DaemonStatus, ...]:
    """The daemons as they stand before the first cycle."""
    asked, now = controls.read(store), time.time()
    found = []
    for name, policy in policies.items():
        control = asked.get(name, controls.Control())
        mode = Mode.SHADOW if control.armed_digest is None else Mode.ARMED
        reason, paused = _reason(name, policy, Memory(), control), control.paused(now)
        found.append(
            DaemonStatus(name, State.UNKNOWN, mode, None, reason, paused, 0, policy, Memory(), control.stopped_at)
        )
    return tuple(found)


def _last_beat_at(home: Home) -> float:
    """The heartbeat is written in place, so it goes on when the disk is full."""
    with suppress(OSError, ValueError, IndexError):
        return float(home.heartbeat.read_bytes().split()[0])
    return 0


def _without_a_record(daemon: DaemonStatus) -> DaemonStatus:
    """Its stored state may be long out of date, so it must not read as well."""
    instance, was = daemon.memory.reading.instance, f"it was {daemon.state} at the last recorded cycle"
    if instance and daemon.policy.remedy is not Remedy.END and not is_running(*instance):
        return daemon._replace(state=State.DEAD, pid=None, reason=f"pid {instance.pid} is gone; {was}")
    return daemon._replace(state=State.UNKNOWN, reason=was) if daemon.state in HEALTHY else daemon


def supervisor_process(home: Home) -> Stat | None:
    """The process that holds the home's lock, and so keeps any other `watch` or `tick` from running."""
    with suppress(OSError), open("/proc/locks") as locks:
        folder = os.stat(home.root)
        name = f"{os.major(folder.st_dev):02x}:{os.minor(folder.st_dev):02x}:{folder.st_ino}"
        for fields in map(str.split, locks):
            if fields[1] == "FLOCK" and fields[5] == name:
                return read_stat(int(fields[4]))
    return None


def _reason(name: str, policy: Policy, memory: Memory, control: controls.Control) -> str:
    if control.stopped_at is None:
        return describe.reason(policy, memory)
    return f"stopped by a person at {format_time(control.stopped_at)[:19]}Z; `nervous start {name}` starts it"


def _age(last_cycle: LastCycle, now: float) -> tuple[float, str | None]:
    same_boot = last_cycle.boot == boot_id()
    age_s = round(max(0, time.monotonic() - last_cycle.monotonic_s if same_boot else now - last_cycle.at), 3)
    last = f"the last cycle was {format_duration(age_s)} ago"
    if last_cycle.runner == "watch" and not (same_boot and is_running(last_cycle.pid, last_cycle.start_ticks)):
        return age_s, f"`nervous watch` has ended; {last}"
    return age_s, last if age_s > stale_after_s(last_cycle) else None
