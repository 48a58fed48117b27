"""Snapshots, cuts and restarts, each in a thread, so that the other daemons are watched meanwhile."""

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from nervous.common import threads
from nervous.common.home import Home
from nervous.reflex.core import calls, describe
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import Ending, FleetMemory, Memory, Phase
from nervous.reflex.core.reading import Instance
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.core.signs import MEASURES
from nervous.reflex.readings.daemon import DaemonSensor, Subject
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import Tree
from nervous.reflex.store import account, audit
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.journal import Restart


class Finished(NamedTuple):
    report: Report
    snapshot: Mapping[str, Any] | None = None  # even one that could not be stored can go in a page


class Workers:
    def __init__(self, home: Home, wake: threading.Event) -> None:
        self.home, self.wake = home, wake
        self.occupied: set[str] = set()  # with a snapshot or a cut. These daemons are still read.
        self.restarting: set[str] = set()
        self._finished: dict[str, Finished] = {}

    @property
    def busy(self) -> bool:
        return bool(self.occupied or self.restarting)

    def collect(self) -> dict[str, Finished]:
        finished = {name: self._finished.pop(name) for name in list(self._finished)}
        self.occupied.difference_update(finished)
        self.restarting.difference_update(finished)
        return finished

    def capture(
        self, sensor: DaemonSensor, memory: Memory, to_cut: Sequence[Call], others: Mapping[Instance, str]
    ) -> None:
        name, subject = sensor.daemon.name, sensor.subject()
        limits = sensor.daemon.policy.thresholds
        hung = calls.worst(to_cut or [each for each in memory.calls if calls.is_hung(each, limits)], limits)
        self.occupied.add(name)
        self._run(name, lambda: _capture(self.home, sensor, subject, memory, hung, others), Outcome.SNAPSHOT_FAILED)

    def cut(self, sensor: DaemonSensor, memory: Memory, chosen: tuple[Call, ...]) -> None:
        from nervous.reflex.actions.cut import Cutter
        from nervous.reflex.actions.handover.steps import Handover

        daemon, copy = sensor.daemon, sensor.new_call_sensor(sensor.calls and sensor.calls.save())
        tree = Tree(sensor.tree.instances(), sensor.tree.root)
        cutter = Cutter(self.home, daemon.name, daemon.policy, memory, copy, tree)
        self.occupied.add(daemon.name)
        handover, members = Handover(self.home, daemon, "cut", None), tree.instances()

        def work() -> Finished:
            return Finished(handover.around_cut(members, lambda: cutter.run(chosen)))

        self._run(daemon.name, work, Outcome.CUT_FAILED)

    def recover_cuts(self, store: Store, fleet: FleetMemory) -> None:
        """A cut's report dies with its supervisor. Its entry in the log, which is written first, does not."""
        for name, memory in fleet.daemons.items():
            if memory.case.phase is Phase.CUTTING and memory.case.report is None:
                entries = list(audit.entries(store, incident=memory.case.incident, with_snapshots=False))
                steps = [each.kind for each in account.without_unmade_cuts(entries) if each.kind in ("snapshot", "cut")]
                if steps[-1:] == ["cut"]:
                    self.report(name, Report(Outcome.CUT_RAN))

    def restart(
        self, sensor: DaemonSensor, restart: Restart, others: Mapping[Instance, str], memory: Memory | None = None
    ) -> None:
        """`memory` is what the decision rested on. A restart that we carry on after our own death has none."""
        from nervous.reflex.actions.restart import Restarter
        from nervous.reflex.supervisor.last_look import LastLook

        look = LastLook(sensor, memory) if memory and restart.root and not restart.requested else None
        restarter = Restarter(
            self.home,
            sensor.daemon,
            restart,
            sensor.subject().locator,
            others,
            last_look=look or (lambda: None),
            transcript=sensor.transcript_path,
        )

        def work() -> Finished:
            report = restarter.run()
            return Finished(report._replace(outcome=Outcome.SPARED) if look and look.spared else report)

        self.restarting.add(restart.daemon)
        self._run(restart.daemon, work, Outcome.RESTART_FAILED)

    def report(self, name: str, report: Report) -> None:
        self._finished[name] = Finished(report)
        self.wake.set()

    def _run(self, name: str, work: Callable[[], Finished], on_error: Outcome) -> None:
        def run() -> None:
            threading.current_thread().name = f"worker for {name}"
            try:
                self._finished[name] = work()
            except Exception as error:  # the core must hear of it, or this daemon would go unwatched
                self._finished[name] = Finished(Report(on_error, detail=f"{type(error).__name__}: {error}"))
            self.wake.set()

        if threads.start(run) is None:
            self.report(name, Report(on_error, detail=threads.AT_THE_LIMIT))


def _capture(
    home: Home,
    sensor: DaemonSensor,
    subject: Subject,
    memory: Memory,
    hung: Call | None,
    others: Mapping[Instance, str],
) -> Finished:
    from nervous.common.redact import redact
    from nervous.reflex.actions import logs, restart, terminate
    from nervous.reflex.snapshot import capture
    from nervous.reflex.snapshot.cause import Cause

    began = time.monotonic()
    daemon, reading, table = sensor.daemon, memory.reading, ProcessTable.scan()
    targets = terminate.tree_to_end(home, daemon, table, reading.instance, subject.members)
    evidence = describe.evidence(daemon.policy, memory)
    gone = Cause(f"gone:{daemon.name}", evidence) if reading.instance is None else None
    log = logs.log_path(home, daemon.name) if gone else None
    snapshot = capture.take(targets, transcript=subject.transcript, log=log, gone=gone, call=hung, began=began)
    snapshot |= {
        "kind": snapshot["kind"].partition(":")[0],
        "state": memory.state,
        "reason": evidence,
        "waiting": [redact(message) for message in subject.waiting],
        "readings": {
            **{key: getattr(reading, key) for key in ("pending", *(each.field for each in MEASURES.values()), "turn")},
            "silence_s": memory.vitals.silence_s,
            "latency_s": memory.vitals.latency_s,
            "freeze_after_s": daemon.policy.thresholds.freeze_after_s,
        },
        "calls": [describe.call_fields(each) for each in memory.calls],
        "tests": [test._asdict() for test in describe.tests(daemon.policy, memory)],
    }
    try:
        with Store.open(home, wait_s=3) as store:
            data = {"took_s": snapshot["took_s"], "snapshot": snapshot}
            if gone and memory.case.ending is Ending.CUT:
                data["after_cut"] = True
            audit.append(store, "snapshot", daemon.name, memory.case.incident, data)
    except STORE_ERRORS as error:
        return Finished(Report(Outcome.SNAPSHOT_FAILED, reading.instance, str(error)), snapshot)
    for probe in sensor.probes if reading.instance else ():
        probe.refresh()
    obstacle = restart.obstacle(home, daemon, table, targets, others)
    return Finished(Report(Outcome.SNAPSHOT_STORED, reading.instance, obstacle or ""), snapshot)
