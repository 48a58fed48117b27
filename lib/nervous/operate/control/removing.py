"""`nervous remove`: take a daemon out of the fleet. Its log entries, incidents and output stay."""

from pathlib import Path

from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.operate.add import fleet_file
from nervous.reflex.actions import launch, relay
from nervous.reflex.config import saved_env
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.keeper import records
from nervous.reflex.store import audit, controls
from nervous.reflex.store.database import Store

# What we knew of its process. `suspects` and `exit` are release 2's.
_RUN_FILES = ("process", "suspects", "pane", "exit", "work")


def remove(home: Home, store: Store, daemon: Daemon, by: str, *, is_down: bool) -> list[Path]:
    """Returns the saved environment, if one was deleted. A daemon that still runs keeps its relay routes."""
    name = daemon.name
    saved = [daemon.env_file] if daemon.env_file and saved_env.is_ours(daemon.env_file) else []
    with launch.launch_lock(home, name):  # a restart that is under way still needs the environment
        with store.transaction():  # first, so that nothing is removed if the database cannot be written
            controls.disarm(store, name, f"by {by}, who removed it")
        fleet_file.remove(home, name)
        clear_away(home, store, name)
        if is_down:
            relay.forget(home, name)
        deleted = [path for path in saved if not path.exists()]
        audit.append(store, "removed", name, data={"by": by, "deleted": [str(path) for path in deleted]})
    return deleted


def clear_away(home: Home, store: Store, name: str) -> None:
    """Delete what an entry that is no longer in fleet.yaml has left, so that a new one of its name starts afresh."""
    saved_env.delete_unused(home, fleet_file.fleet_in(home, fleet_file.read(home)), wait=True)
    for kind in _RUN_FILES:
        (home.run / f"{name}.{kind}").unlink(missing_ok=True)
    last = records.last_launch(home, name)
    if last and is_running(*last.current):  # the record is how `run` knows that an old copy is still up
        records.change(home, name, lambda it: it._replace(wanted=False))
    else:
        records.launch_path(home, name).unlink(missing_ok=True)
    with store.transaction():
        controls.forget(store, name)
        store.execute("DELETE FROM sensors WHERE daemon = ?", (name,))
        store.execute("UPDATE daemons SET position = NULL WHERE name = ?", (name,))  # even if no cycle follows
