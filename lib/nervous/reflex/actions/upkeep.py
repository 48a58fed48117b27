"""What the supervisor does for the keeper before each cycle. These carry out a person's standing orders."""

import os
import time
from collections.abc import Set
from contextlib import suppress
from typing import Any

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import boot_id, is_running, read_stat
from nervous.reflex.actions.gate import Closed, Gate
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import client, records, wire
from nervous.reflex.managers.lookup import locator_for
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process.launches import has_finished
from nervous.reflex.store import audit, checkpoint
from nervous.reflex.store.database import STORE_ERRORS, Store

_ASK_EVERY_S = 30.0
_WAIT_S = 5.0


class Upkeep:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._fleet: Fleet | None = None
        self._keeper: Instance | None = None
        self._due_s, self._seen = 0.0, 0
        self._trouble: str | None = None

    def run(self, fleet: Fleet, held: Set[str]) -> str | None:
        """`held` are the daemons that are paused, stopped or halted. Returns any trouble with the keeper."""
        has_died = self._keeper is not None and not is_running(*self._keeper)
        if fleet is self._fleet and not has_died and time.monotonic() < self._due_s and self._socket() == self._seen:
            return self._trouble
        self._fleet, self._keeper, self._trouble = fleet, None, None
        try:
            launches = {name: each for name in fleet.daemons if (each := records.load(self.home, name))}
            self._keep_running(fleet, list(launches.values()))
            waiting = [name for name, each in launches.items() if self._is_to_come_back(fleet.daemons[name], each)]
        except (NervousError, OSError) as error:
            self._trouble, waiting = str(error), []
        left = [name for name in waiting if name in held or not self._bring_back(fleet.daemons[name])]
        self._due_s, self._seen = time.monotonic() + (_WAIT_S if left else _ASK_EVERY_S), self._socket()
        return self._trouble

    def _socket(self) -> int:
        """It changes whenever a keeper starts."""
        try:
            return os.stat(f"{self.home.run}/{wire.SOCKET}").st_ctime_ns
        except OSError:
            return 0

    def _follow(self, pid: int) -> None:
        stat = read_stat(pid)
        self._keeper = Instance(pid, stat.start_ticks if stat else 0)

    def _keep_running(self, fleet: Fleet, launches: list[records.Launch]) -> None:
        """A relay that has run since this boot stays: a daemon may still point at it after its entry has changed."""
        relay = records.load_relay(self.home)
        relays = any(each.policy.relayed for each in fleet.daemons.values()) or (relay and relay.is_current(self.home))
        keeps = any(each.is_of_this_boot and each.subreaper and is_running(*each.current) for each in launches)
        if not (relays or keeps):
            with suppress(client.Absent):  # it may be about to start one
                self._follow(client.ask(self.home, "ping", wait_s=_WAIT_S)["pid"])
            return
        hello = client.ensure(self.home, _WAIT_S)
        self._follow(hello.pid)
        if relays:
            client.relay_port(self.home)
        if hello.relay_fails:
            raise NervousError(f"the relay ends as soon as it is started: see {self.home.logs / records.RELAY_LOG}")

    def _bring_back(self, daemon: Daemon) -> bool:
        """False if it is to be tried again. Meanwhile it reads as it is, and so is paged about."""
        from nervous.reflex.actions import launch  # only after a reboot, to keep `tick` cheap

        try:
            with Store.open(self.home) as store:
                locator = locator_for(self.home, daemon, _last_known(store, daemon.name))
                with launch.launch_lock(self.home, daemon.name, wait=False) as lock:
                    last = records.load(self.home, daemon.name)
                    if not (last and self._is_to_come_back(daemon, last)):
                        return True  # a person has just started it
                    if launch.running_copy(locator):  # something else starts it at boot, and we leave that to it
                        records.change(self.home, daemon.name, lambda it: it._replace(wanted=False))
                        return True
                    launch.prepare(self.home, daemon)
                    token = os.urandom(8).hex()
                    pid = launch.start(self.home, daemon, Gate(self.home.stop), token, lock, locator).instance.pid
                reason = f"a person had started it before the machine rebooted, so it was started again as pid {pid}"
                with suppress(*STORE_ERRORS):
                    audit.append(store, "started", daemon.name, data={"pid": pid, "by": None, "reason": reason})
        except (Closed, NervousError, SensorError, *STORE_ERRORS):
            return False
        return True

    def _is_to_come_back(self, daemon: Daemon, last: records.Launch) -> bool:
        was_running = last.wanted and not last.is_of_this_boot and daemon.policy.remedy is Remedy.START
        return was_running and not has_finished(self.home, daemon, last)


def _last_known(store: Store, name: str) -> Any:
    """What the supervisor knew of its process, by which a stale pidfile is told from a stranger's."""
    saved = checkpoint.load_sensors(store).get(name) or {}
    locator = saved.get("locator")
    if locator and locator["known"] and saved["boot"] != boot_id():
        return locator | {"known": (locator["known"][0], -1)}
    return locator
