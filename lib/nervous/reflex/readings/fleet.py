"""One cycle's readings, for the whole fleet."""

import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from nervous.common.home import Home
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import Failure, Presence, Reading, Sensor
from nervous.reflex.core.signs import Sign
from nervous.reflex.readings.daemon import DaemonSensor
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.life.tcp import TcpSensor
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.sockets.close_watch import CloseWatch
from nervous.reflex.sensors.sockets.closed_sockets import ClosedSockets
from nervous.reflex.sensors.sockets.table import SocketTable

if TYPE_CHECKING:
    from nervous.reflex.sensors.calls.addresses import Addresses

# A name that has never been resolved gets this long, once. After that no cycle waits for a look-up.
FIRST_LOOK_UP_S = 0.25
LOOK_UP_AT_EXIT_S = 2.0
# A `tick` cannot keep watch between its runs, so it watches for this long before it reads.
TICK_CLOSE_WATCH_S = 3.0


class FleetSensor:
    def __init__(self, home: Home, saved: dict[str, Any], *, resident: bool) -> None:
        self.home, self.resident = home, resident
        self.table = ProcessTable()
        self.daemons: dict[str, DaemonSensor] = {}
        self._saved = saved
        self._probing: list[DaemonSensor] = []
        self._addresses: Addresses | None = None
        self._sockets: SocketTable | None = None
        self._closed_sockets = ClosedSockets() if resident else None
        self._close_watch = CloseWatch()
        if resident:
            self.table.watch_exits()

    def use(self, daemons: Mapping[str, Daemon]) -> None:
        """Take up new settings, keeping what is known of each daemon."""
        for name, sensor in list(self.daemons.items()):
            if daemons.get(name) != sensor.daemon:
                self._saved[name] = self.daemons.pop(name).save()
                sensor.close()
        if any(each.watches_sockets for each in daemons.values()):
            self._resolve(daemons.values())
        self.daemons = {
            name: self.daemons.get(name)
            or DaemonSensor(
                self.home, each, self._saved.pop(name, None), resident=self.resident, addresses=self._addresses
            )
            for name, each in daemons.items()
        }
        self._probing = [sensor for sensor in self.daemons.values() if sensor.probes]

    def _resolve(self, daemons: Collection[Daemon]) -> None:
        from nervous.reflex.sensors.calls.addresses import Addresses

        self._addresses = self._addresses or Addresses(self.home.run / "addresses.json")
        self._addresses.want(
            {each.host for daemon in daemons for each in (*daemon.model, *daemon.channels) if each.port}
        )
        self._addresses.wait(FIRST_LOOK_UP_S, only_unknown=True)

    def ask_probes(self, patience_s: float, interval_s: float = 0.0) -> None:
        """Start the probes that are due, and give the quick ones time to answer within this cycle."""
        deadline = time.monotonic() + patience_s
        asked = [(probe, probe.ask(interval_s)) for sensor in self._probing for probe in sensor.probes]
        for probe, thread in asked:
            if thread is not None:
                thread.join(max(0, min(deadline - time.monotonic(), probe.probe.timeout_s + 1.1)))

    def watch_closely(self, names: Collection[str]) -> None:
        """Until the next call, look at these daemons' sockets many times a second."""
        self._close_watch.watch({name: tuple(self.daemons[name].tree.members) for name in names})
        if names:
            self._closed_sockets = self._closed_sockets or ClosedSockets(continuous=False)
            self._closed_sockets.want()

    def watch_closely_now(self, names: Collection[str]) -> None:
        """The same, for a moment, before a `tick` reads."""
        self.watch_closely(names)
        for name in names:
            if isinstance(tcp := self.daemons[name].signs[Sign.TCP], TcpSensor):
                with suppress(SensorError, OSError):  # the reading meets the same trouble, and reports it
                    tcp.listen_for_messages()
        time.sleep(TICK_CLOSE_WATCH_S)

    def read(self, span_s: float, skipped: Collection[str] = ()) -> dict[str, Reading]:
        try:
            self.table.refresh()
        except OSError as error:
            blind = _failed(f"the process table cannot be read: {error.strerror}")
            self.table.cycle += 1  # so that no tree thinks that it has seen every change
            return {name: blind for name in self.daemons if name not in skipped}
        for name, connections in self._close_watch.take().items():
            if name in self.daemons and isinstance(tcp := self.daemons[name].signs[Sign.TCP], TcpSensor):
                tcp.glimpsed(connections)
        if self._closed_sockets:
            self._closed_sockets.collect()
        if self._addresses:
            self._addresses.refresh()
        self._sockets = sockets = SocketTable(self._closed_sockets, self._sockets)
        readings = {}
        for name, sensor in self.daemons.items():
            try:
                if name not in skipped:
                    readings[name] = sensor.read(self.table, sockets, span_s)
            except NotYet:
                pass
            except Exception as error:  # a fault of ours in one sensor must not leave the rest unwatched
                readings[name] = _failed(f"a sensor broke ({type(error).__name__}: {error}); please report this")
        return readings

    def save(self, *, everything: bool) -> dict[str, Any]:
        return {name: each.save() for name, each in self.daemons.items() if everything or each.must_save}

    def close(self) -> None:
        self._close_watch.watch({})
        if self._addresses and not self.resident:
            self._addresses.wait(LOOK_UP_AT_EXIT_S, only_unknown=False)  # so that the next `tick` has the answers
        self.table.close()
        if self._closed_sockets:
            self._closed_sockets.close()
        for sensor in self.daemons.values():
            sensor.close()


def _failed(why: str) -> Reading:
    return Reading(Presence.UNSURE, None, None, failures=(Failure(Sensor.PROCESS, why),))
