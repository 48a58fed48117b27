"""`nervous start`: start a daemon that is down."""

import os
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path

from nervous.common.errors import NervousError
from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.reflex.actions import launch, logs, output
from nervous.reflex.actions.gate import Closed, Gate
from nervous.reflex.actions.restart import await_appearance
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.keeper import records
from nervous.reflex.managers.base import Verb
from nervous.reflex.managers.tmux import last_pane
from nervous.reflex.readings.daemon import DaemonSensor
from nervous.reflex.sensors.process import launches, profile
from nervous.reflex.sensors.process.locator import Located, Locator
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.store import audit, checkpoint, controls, order_locks
from nervous.reflex.store.database import Store
from nervous.reflex.store.order_locks import Order

# Long enough for a shell to find that there is no such program.
_SETTLE_S = 0.3


def sensor_of(home: Home, daemon: Daemon, saved: Mapping[str, object]) -> DaemonSensor:
    """A daemon's sensors, which know what the supervisor last knew of its processes."""
    return DaemonSensor(home, daemon, saved.get(daemon.name), resident=False)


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
        locator, before = locator_of(home, store, daemon), logged_bytes(home, name)
        if running := launch_if_down(home, daemon, locator):
            records.change(home, name, lambda it: it._replace(wanted=True) if it.current == running else it)
            with store.transaction():
                if controls.clear_stop(store, name):
                    audit.append(store, "started", name, data={"pid": running.pid, "by": by})
            return f"{name} is already running, as pid {running.pid}."
        time.sleep(_SETTLE_S if remedy is Remedy.START else 0)
        located = await_start(store, daemon, locator, by)
        controls.clear_stop(store, name)
    if located.presence is Presence.GONE and has_finished(home, daemon):
        return f"Started {name}, and it has already finished."
    if located.presence is Presence.GONE and remedy is Remedy.START:
        said = output_since(home, name, before) or f" See {logs.log_path(home, name)}."
        raise NervousError(f"{name} was started, but {located.note}.{said}")
    if located.instance is None:
        return f"Started {name}. It has yet to show itself: {located.note}."
    return f"Started {name}, as pid {located.instance.pid}."


def adopt(home: Home, store: Store, daemon: Daemon, by: str) -> str:
    """Take the program that its `match` or its pane now shows for the daemon. Nothing is started."""
    name = daemon.name
    with launch.launch_lock(home, name):
        kept = {path: path.read_bytes() for path in _program_files(home, name) if path.exists()}
        forget_program(home, name)
        # Without `start`, which names the old program.
        located = sensor_of(home, daemon._replace(start=None), {}).locator.locate(ProcessTable.scan())
        if located.instance is None:
            for path, content in kept.items():
                write_atomically(path, content)
            raise NervousError(f"There is no one process to take for {name}: {located.note}.")
    reason = f"{by} said that pid {located.instance.pid} is the daemon now"
    with store.transaction():
        controls.clear_stop(store, name)
        audit.append(store, "started", name, data={"pid": located.instance.pid, "by": by, "reason": reason})
    return f"{name} is now watched as pid {located.instance.pid}."


def has_finished(home: Home, daemon: Daemon) -> bool:
    last = records.load(home, daemon.name)
    return last is not None and launches.has_finished(home, daemon, last)


def forget_program(home: Home, name: str) -> None:
    for path in _program_files(home, name):
        path.unlink(missing_ok=True)


def _program_files(home: Home, name: str) -> tuple[Path, Path]:
    return profile.path_of(home, name), last_pane.path_of(home, name)


def logged_bytes(home: Home, name: str) -> int:
    path = logs.log_path(home, name)
    return path.stat().st_size if path.exists() else 0


def output_since(home: Home, name: str, logged_bytes: int) -> str:
    """What it has printed since its log had that size, to end a message with. Empty if nothing."""
    said = output.shown(logs.tail(logs.log_path(home, name), logged_bytes))
    return said and f" Its last output:\n{textwrap.indent(said, '  ')}"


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
