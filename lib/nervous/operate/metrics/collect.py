"""The metrics. Their names and labels are public, and rules/alerts.yaml uses them."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from nervous import __version__
from nervous.common.home import Home
from nervous.common.times import parse_time
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import Phase
from nervous.reflex.core.policy import Mode, Signal, State
from nervous.reflex.paging.pagers import home_label
from nervous.reflex.store import account, audit, calls, incidents, status
from nervous.reflex.store.database import Store
from nervous.reflex.store.status import DaemonStatus, FleetStatus

PAGES_SHOWN_FOR_S = 86400
_CUTTING = (Phase.CUTTING, Phase.AFTER_CUT)
_COUNTED = {
    "restart": ("restarts", "Restarts carried out."),
    "restart_failed": ("failed_restarts", "Restarts that failed."),
    "would_restart": ("shadow_restarts", "Restarts that shadow mode held back."),
    "cut": ("cuts", "Model calls that were cut."),
    "would_cut": ("shadow_cuts", "Cuts of hung calls that shadow mode held back."),
    "incident": ("incidents", "Incidents opened."),
}
_RELAYED = {
    "hedges": ("hedges", "Attempts sent after a call's first."),
    "would_hedge": ("shadow_hedges", "Calls that would have been hedged, had the daemon been armed."),
    "input_tokens": ("input_tokens", "Tokens sent, where the provider counted them."),
    "output_tokens": ("output_tokens", "Tokens received, where the provider counted them."),
    "cost_usd": ("cost_dollars", "The cost of the calls whose price is known, in US dollars."),
}


Sample = tuple[Mapping[str, str], float | None]  # None is "not measured", and is left out


class Family(NamedTuple):
    name: str
    help: str
    samples: Sequence[Sample]


class _Families(Collector):
    def __init__(self, families: Sequence[Family], common: Mapping[str, str]) -> None:
        self._families, self._common = families, common

    def collect(self) -> Iterator[Metric]:
        for name, meaning, samples in self._families:
            metric = Metric(name.removesuffix("_total"), meaning, "counter" if name.endswith("_total") else "gauge")
            for labels, value in samples:
                if value is not None:
                    metric.add_sample(name, {key: it for key, it in {**self._common, **labels}.items() if it}, value)
            if metric.samples:
                yield metric


def exposition(home: Home, period_s: float) -> str:
    """`period_s` is how long this text will stand before it is written again."""
    with Store.read(home) as store, store.view():
        fleet = status.read(store, measure=True)
        families = [
            *_of_supervisor(store, fleet, period_s),
            *_of_daemons(fleet),
            *_of_calls(fleet),
            *_of_signals(fleet),
            *_of_relay(store, fleet),
            *_of_audit_log(store, fleet),
        ]
    return generate_latest(_Families(families, {"host": os.uname().nodename, "home": home_label(home.root)})).decode()


def _of_supervisor(store: Store, fleet: FleetStatus, period_s: float) -> Iterator[Family]:
    def one(name: str, meaning: str, value: float | None) -> Family:
        return Family(f"nervous_{name}", meaning, [({}, value)])

    last_cycle = fleet.last_cycle
    # Worked out from its age, which survives a change of the wall clock. With no cycle yet, both times are 0.
    last_at = time.time() - fleet.age_s if fleet.age_s is not None else 0
    due_by = last_at + status.stale_after_s(last_cycle) + period_s if last_cycle else 0
    yield Family("nervous_build_info", "The release, as a label.", [({"version": __version__}, 1)])
    yield one("last_cycle_timestamp_seconds", "When the last cycle ran; 0 if none has.", round(last_at, 3))
    yield one("silent_after_timestamp_seconds", "A scrape later than this means no cycles.", round(due_by, 3))
    yield one("cycle_period_seconds", "The time between cycles.", last_cycle.period_s if last_cycle else None)
    yield one("kill_switch", "1 while the file STOP exists.", fleet.kill_switch)
    yield one("settings_mistake", "1 while the last good settings run.", bool(last_cycle and last_cycle.problem))
    yield one("outage", "1 while the model provider is suspected, and restarts are held.", bool(fleet.outage))
    yield one("undelivered_pages", "Pages that some pager has yet to take.", fleet.undelivered_pages)
    yield one("unreviewed_incidents", "Shadow verdicts that await review.", len(incidents.unreviewed(store)))


def _of_daemons(fleet: FleetStatus) -> Iterator[Family]:
    def each(name: str, meaning: str, value: Callable[[DaemonStatus], float | None]) -> Family:
        return Family(f"nervous_daemon_{name}", meaning, [({"daemon": it.name}, value(it)) for it in fleet.daemons])

    states = [({"daemon": it.name, "state": state}, it.state is state) for it in fleet.daemons for state in State]
    modes = [({"daemon": it.name, "mode": mode}, it.mode is mode) for it in fleet.daemons for mode in Mode]
    yield Family("nervous_daemon_state", "1 for the state that the daemon is in.", states)
    yield Family("nervous_daemon_mode", "1 for the mode that the daemon is in.", modes)
    yield each("paused", "1 while it is paused.", lambda it: it.paused)
    yield each("in_incident", "1 while it has an open incident.", lambda it: bool(it.memory.case.incident))
    yield each("in_outage", "1 while it is silent together with others.", lambda it: it.name in fleet.outage)
    yield each("pending", "Work that is waiting; absent if that cannot be seen.", _pending)
    yield each("silence_seconds", "Time with work pending and no sign of life.", lambda it: it.memory.vitals.silence_s)
    yield each("latency_seconds", "Time that the oldest work has waited.", lambda it: it.memory.vitals.latency_s)
    yield each("freeze_after_seconds", "The silence that is a hang.", lambda it: it.policy.thresholds.freeze_after_s)
    yield each("budget_used", "Restarts within the budget's window.", lambda it: it.restarts)
    yield each("budget_limit", "Restarts that the window allows.", lambda it: it.policy.thresholds.budget.restarts)
    yield each(
        "memory_bytes", "Resident memory of its process tree.", lambda it: it.resources and it.resources.memory_bytes
    )
    yield each("uptime_seconds", "The age of its process.", lambda it: it.resources and it.resources.uptime_s)
    yield each("exit_status", "Of its last process, while that is known; minus the signal that ended it.", _exit_status)


def _exit_status(daemon: DaemonStatus) -> int | None:
    how = daemon.memory.reading.exit
    return how and (-how.signal if how.signal else how.status)


def _of_signals(fleet: FleetStatus) -> Iterator[Family]:
    raised: list[Sample] = [
        ({"daemon": it.name, "signal": signal}, it.memory.watch.has(signal))
        for it in fleet.daemons
        for signal in Signal
    ]
    yield Family("nervous_daemon_signal", "1 while this signal is raised.", raised)
    deaf: list[Sample] = [
        ({"daemon": it.name, "channel": channel}, lost_s)
        for it in fleet.daemons
        for channel, lost_s in it.memory.watch.lost_channels.items()
    ]
    yield Family("nervous_daemon_channel_lost_seconds", "Time with no connection; absent while it has one.", deaf)


def _of_calls(fleet: FleetStatus) -> Iterator[Family]:
    """Only for the daemons that have `model`."""

    def each(name: str, meaning: str, value: Callable[[DaemonStatus], float]) -> Family:
        samples = [({"daemon": it.name}, value(it)) for it in fleet.daemons if it.policy.watches_calls]
        return Family(f"nervous_daemon_{name}", meaning, samples)

    def longest(time_s: Callable[[Call], float]) -> Callable[[DaemonStatus], float]:
        return lambda it: max(map(time_s, it.calls), default=0)

    yield each("calls", "Model calls in flight.", lambda it: len(it.calls))
    yield each("call_silence_seconds", "The longest that one has had no byte.", longest(lambda call: call.silence_s))
    yield each(
        "call_stall_seconds", "The longest that one has had at most pings.", longest(lambda call: call.stalled_s)
    )
    yield each(
        "pings_after_seconds", "The run of pings that is a hang.", lambda it: it.policy.thresholds.pings_deadline_s
    )
    yield each("cutting", "1 from a cut until its effect is known.", lambda it: it.memory.case.phase in _CUTTING)


def _of_relay(store: Store, fleet: FleetStatus) -> Iterator[Family]:
    """Only for the daemons that are relayed."""
    recorded = calls.totals(store)
    relayed = [it for it in fleet.daemons if it.policy.relayed]
    totals = {it.name: recorded.get(it.name, calls.Totals()) for it in relayed}
    outcomes: list[Sample] = [
        ({"daemon": name, "outcome": outcome}, count)
        for name, it in totals.items()
        for outcome, count in it.outcomes.items()
    ]
    yield Family("nervous_daemon_relayed_calls_total", "Calls through the relay, by how they ended.", outcomes)
    for field, (name, meaning) in _RELAYED.items():
        samples: list[Sample] = [({"daemon": daemon}, getattr(it, field)) for daemon, it in totals.items()]
        yield Family(f"nervous_daemon_{name}_total", meaning, samples)
    spent: list[Sample] = [({"daemon": it.name}, it.memory.reading.hedge_budget_spent) for it in relayed]
    yield Family("nervous_daemon_hedge_budget_spent", "1 while a hedge is wanted, and its budget has no room.", spent)


def _lost_work(store: Store) -> Counter[str]:
    """By daemon. An entry in the log may stand for several calls."""
    lost: Counter[str] = Counter()
    rows = store.execute("SELECT DISTINCT incident FROM audit WHERE kind = 'work_lost' AND incident IS NOT NULL")
    for (number,) in rows.fetchall():
        incident = incidents.get(store, number)
        counts = account.of(store, incident).counts
        lost[incident.daemon] += sum(count for fate, count in counts.items() if fate is not account.Fate.ANSWERED)
    return lost


def _pending(daemon: DaemonStatus) -> int | None:
    return daemon.memory.reading.pending if daemon.policy.sees_work else None


def _of_audit_log(store: Store, fleet: FleetStatus) -> Iterator[Family]:
    rows = store.execute("SELECT daemon, kind, count(*) FROM audit WHERE incident IS NOT NULL GROUP BY daemon, kind")
    counts = {(daemon, kind): count for daemon, kind, count in rows}
    for kind, (name, meaning) in _COUNTED.items():
        totals: list[Sample] = [({"daemon": it.name}, counts.get((it.name, kind), 0)) for it in fleet.daemons]
        yield Family(f"nervous_daemon_{name}_total", meaning, totals)
    lost = _lost_work(store)
    losses: list[Sample] = [({"daemon": it.name}, lost[it.name]) for it in fleet.daemons]
    yield Family("nervous_daemon_lost_work_total", "Calls, turns and tasks that were lost, or may have been.", losses)
    # A hang that is restarted at once is over between two scrapes, and this is how an alert learns of it.
    pages = audit.entries(store, kinds=["page"], since=time.time() - PAGES_SHOWN_FOR_S)
    latest: dict[tuple[str, str], float] = {}
    for entry in pages:
        topic = entry.data.get("topic", "")
        grouped = entry.data.get("daemons") if topic != "outage" else None  # an outage is one alert for the host
        for daemon in grouped or [entry.daemon or ""]:
            latest.pop((daemon, entry.data.get("resolves", "")), None)
            latest[daemon, topic] = parse_time(entry.time)
    times: list[Sample] = [({"daemon": daemon, "topic": topic}, at) for (daemon, topic), at in sorted(latest.items())]
    yield Family(
        "nervous_last_page_timestamp_seconds", "The last page on each topic within a day, unless resolved.", times
    )
