"""`nervous start`: start a daemon that is down."""

import os
from collections.abc import Mapping

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.actions import launch, logs
from nervous.reflex.actions.gate import Closed, Gate
from nervous.reflex.actions.restart import await_appearance
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.managers.base import Verb
from nervous.reflex.sensors.daemon import DaemonSensor
from nervous.reflex.sensors.process.locator import Located, Locator
from nervous.reflex.store import audit, checkpoint, controls, order_locks
from nervous.reflex.store.database import Store
from nervous.reflex.store.order_locks import Order


def sensor_of(home: Home, daemon: Daemon, saved: Mapping[str, object]) -> DaemonSensor:
    """A daemon's sensors, which know what the supervisor last knew of its processes."""
    return DaemonSensor(home, daemon, saved.get(daemon.name), follow=False)


def locator_of(home: Home, store: Store, daemon: Daemon) -> Locator:
    return sensor_of(home, daemon, checkpoint.load_sensors(store)).locator


def start(home: Home, store: Store, daemon: Daemon, by: str) -> str:
    """Start it, end its stop if it has one, and say what happened. No budget is spent, since nothing is killed."""
    name, remedy = daemon.name, daemon.policy.remedy
    with order_locks.hold(home, Order.STOP_OR_START, name):
        if remedy in (Remedy.END, Remedy.NONE):
            why = (
                f"{name} is a job: its own scheduler starts it."
                if remedy is Remedy.END
                else f"{name} has no `start` or `restart` in fleet.yaml. Add one, or start it by hand."
            )
            raise NervousError(why)
        locator = locator_of(home, store, daemon)
        if running := launch_if_down(home, daemon, locator):
            with store.transaction():
                if controls.clear_stop(store, name):
                    audit.append(store, "started", name, data={"pid": running.pid, "by": by})
            return f"{name} is already running, as pid {running.pid}."
        located = await_start(store, daemon, locator, by)
        controls.clear_stop(store, name)
    if located.presence is Presence.GONE and remedy is Remedy.START:
        raise NervousError(f"{name} was started, but {located.note}. See {logs.log_path(home, name)}.")
    if located.instance is None:
        return f"Started {name}. It has yet to show itself: {located.note}."
    return f"Started {name}, as pid {located.instance.pid}."


def launch_if_down(home: Home, daemon: Daemon, locator: Locator) -> Instance | None:
    """Run its start command. If it is already running, return that process instead."""
    name = daemon.name
    with launch.launch_lock(home, name) as lock:
        gate = Gate(home.stop)
        try:
            if running := launch.running_copy(locator):
                return running
            launch.prepare(home, daemon)
            if daemon.policy.remedy is Remedy.MANAGER:
                launch.run_manager(home, daemon, gate, locator, Verb.START)
            else:
                launch.start(home, daemon, gate, os.urandom(8).hex(), lock, locator, by_person=True)
        except Closed as closed:
            raise NervousError(f"{name} was not started: {closed}. Run `nervous-stop off`.") from None
        except NervousError as error:
            raise NervousError(f"{name} was not started: {str(error).rstrip('.')}.") from None
    return None


def await_start(store: Store, daemon: Daemon, locator: Locator, by: str) -> Located:
    located = await_appearance(locator, None)
    audit.append(store, "started", daemon.name, data={"pid": located.instance and located.instance.pid, "by": by})
    return located
