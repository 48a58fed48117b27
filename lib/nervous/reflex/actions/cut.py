"""End a hung model call, in the relay or by shutting down its socket. The process lives on, and may retry."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from nervous.common.home import Home
from nervous.reflex.actions import relay
from nervous.reflex.actions.gate import Closed, Gate, objection
from nervous.reflex.core import aftermath, calls, describe, last_look
from nervous.reflex.core.calls import Call
from nervous.reflex.core.memory import Memory
from nervous.reflex.core.policy import Policy
from nervous.reflex.core.reading import CallReading, Instance
from nervous.reflex.core.report import Outcome, Report
from nervous.reflex.sensors.calls.sensor import CallSensor
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.process.tree import Tree
from nervous.reflex.sensors.sockets import borrow, netlink
from nervous.reflex.sensors.sockets.close_watch import CloseWatch
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.store import audit
from nervous.reflex.store.database import STORE_ERRORS, Store

# The SDKs retry after half a second, and OpenClaw after three. Later requests show in the readings.
RETRY_WATCH_S = 4.5
_POLL_S = 0.04


class Cutter:
    """`sensor` is a copy of the daemon's call sensor as it stood at the decision, so that this thread can use it."""

    def __init__(
        self, home: Home, name: str, policy: Policy, memory: Memory, sensor: CallSensor | None, tree: Tree
    ) -> None:
        self.home, self.name, self.policy, self.memory = home, name, policy, memory
        self.sensor, self.tree, self.table = sensor, tree, ProcessTable()
        self._made: set[int] = set()
        self._sockets: SocketTable | None = None
        self._decided_at_s = time.monotonic()
        self._close_watch = CloseWatch(every_s=0.002)

    def run(self, chosen: tuple[Call, ...]) -> Report:
        on_sockets = tuple(call for call in chosen if not call.relayed)
        report = Report(Outcome.SPARED, detail="at the last look the call had moved or ended; nothing was cut")
        retried = False
        try:
            with Store.open(self.home) as store:
                gate = Gate(self.home.stop, lambda: objection(store, self.name))
                for call in chosen:
                    if call.relayed:
                        self._cut_in_relay(store, gate, call)
                retried = bool(on_sockets) and self._cut_sockets(store, gate, on_sockets) and self._sends_a_request()
        except Closed as closed:
            report = Report(Outcome.SPARED, detail=f"{closed}; nothing was cut")
        except (SensorError, *STORE_ERRORS) as error:
            report = Report(
                Outcome.CUT_FAILED, detail=borrow.explain(error) if isinstance(error, OSError) else str(error)
            )
        finally:
            self._close_watch.watch({})
        if not self._made:
            return report
        spared = tuple(call.id for call in chosen if call.id not in self._made)
        return Report(Outcome.CUT_RETRIED if retried else Outcome.CUT_RAN, spared=spared)

    def _cut_in_relay(self, store: Store, gate: Gate, call: Call) -> None:
        """The relay takes the last look itself."""
        gate.check()
        pid = self.memory.reading.instance and self.memory.reading.instance.pid
        with self._on_record(store, call, pid):
            if relay.cut(self.home, self.name, call.id, call.stalled_s, self.memory.case.incident):
                self._made.add(call.id)

    def _cut_sockets(self, store: Store, gate: Gate, chosen: tuple[Call, ...]) -> bool:
        assert self.sensor is not None
        self._close_watch.watch({self.name: tuple(self.tree.members)})
        span_s = time.monotonic() - self._decided_at_s
        with ExitStack() as stack:
            taken = []
            for call in last_look.still_hung(self.policy, self.memory, chosen, self._look(), span_s):
                pid, waiters = self.sensor.holder_of(call.id) or (0, None)
                if waiters is not None and pid in self.tree.members:
                    owner = Instance(pid, self.tree.members[pid])
                    if socket := stack.enter_context(gate.take_socket(owner, waiters.held[call.id], call.id)):
                        taken.append((call, pid, socket))
            with store.transaction():
                for call, pid, _ in taken:
                    stack.enter_context(self._on_record(store, call, pid))
            self._close_watch.take()  # what opened before the cut is no reaction to it
            for call, _, socket in taken:
                gate.cut(socket)
                self._made.add(call.id)
        return bool(taken)

    @contextmanager
    def _on_record(self, store: Store, call: Call, pid: int | None) -> Iterator[None]:
        """The entry comes first, so that no cut is untold if we die. One that is then not made is taken back."""
        incident, request = self.memory.case.incident, aftermath.request_of(call, self.memory.reading)
        data = {"pid": pid, **describe.call_fields(call), **({"request": request} if request else {})}
        seq = audit.append(store, "cut", self.name, incident, data)
        try:
            yield
        finally:
            if call.id not in self._made:
                with suppress(*STORE_ERRORS):
                    audit.append(store, "spared", self.name, incident, {"of": seq, "reason": "that cut was not made"})

    def _sends_a_request(self) -> bool:
        """Whether it sends one straight after the cut. From outside, a retry looks like any other."""
        assert self.sensor is not None
        deadline_s = time.monotonic() + RETRY_WATCH_S
        while time.monotonic() < deadline_s:
            time.sleep(_POLL_S)
            # A request that a local model answers at once has closed before the next look.
            opened = {netlink.far_end(ends) for ends in self._close_watch.take().get(self.name, ())}
            asked = any(seen.sent_bytes >= calls.REQUEST_BYTES for seen in self._look())
            if asked or not opened.isdisjoint(self.sensor.targets.model):
                return True
        return False

    def _look(self) -> tuple[CallReading, ...]:
        assert self.sensor is not None
        self.table.refresh()
        self.tree.follow(self.table, None)
        self._sockets = SocketTable(earlier=self._sockets)
        return self.sensor.read(self.tree.members, self._sockets).calls if self.tree.members else ()
