"""Who is running a command, and refusing one that a watched daemon runs."""

import os
import pwd

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import ancestors
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.core.reading import Instance
from nervous.reflex.keeper import family
from nervous.reflex.readings.daemon import DaemonSensor
from nervous.reflex.sensors.process.launches import DAEMON_VARIABLE
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.store import checkpoint
from nervous.reflex.store.database import Store


def name() -> str:
    try:
        user = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        user = f"uid {os.getuid()}"
    return f"{os.environ['SUDO_USER']} as {user}" if os.environ.get("SUDO_USER") else user


def require(home: Home, fleet: Fleet, store: Store, command: str) -> None:
    """Refuse the command if a watched daemon, or one of its descendants, is running it."""
    if daemon := _calling_daemon(home, fleet, store):
        raise NervousError(
            f"`nervous {command}` is for a person, and this is running under the watched daemon {daemon}."
            " Run it from your own shell."
        )


def _calling_daemon(home: Home, fleet: Fleet, store: Store) -> str | None:
    if os.environ.get(DAEMON_VARIABLE) in fleet.daemons:
        return f"{os.environ[DAEMON_VARIABLE]} ({DAEMON_VARIABLE} is set)"
    if kept := next((each for each in family.above(os.getpid()) if each.is_of(home)), None):
        return kept.daemon or f"that the keeper (pid {kept.pid}) started"
    line = ancestors(os.getpid())
    above, sessions = {Instance(stat.pid, stat.start_ticks) for stat in line}, {stat.session for stat in line}
    table, saved = ProcessTable.scan(), checkpoint.load_sensors(store)
    for daemon in fleet.daemons.values():
        sensor = DaemonSensor(home, daemon, saved.get(daemon.name), resident=False)
        root = sensor.locator.locate(table).instance
        if not above.isdisjoint((root, *sensor.tree.instances())) or (root and root.pid in sessions):
            return daemon.name
    return None
