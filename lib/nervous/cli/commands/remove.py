import sys

import click

from nervous.cli.commands._shared import name_argument, reflex_home
from nervous.cli.output import json_option, print_json, say
from nervous.common.errors import NervousError
from nervous.operate.add import fleet_file
from nervous.operate.control import person, removing, starting
from nervous.reflex.config import saved_env
from nervous.reflex.core.reading import Presence
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run


@click.command("remove")
@name_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
@json_option
def command(name: str, yes: bool, as_json: bool) -> None:
    """Stop watching a daemon: take away its entry, its saved environment and its reminders.

    Its incidents, log entries and output are kept. A running daemon is left running: to end it, use `nervous stop
    NAME` first. An env_file that you wrote is never deleted.
    """
    home = reflex_home()
    raw = fleet_file.read(home)
    fleet = fleet_file.fleet_in(home, raw)
    daemon = fleet.daemon(name)
    fleet_file.without_entry(home, raw, name)  # refuse now what could not be done
    with Store.open(home) as store:
        person.require(home, fleet, store, "remove")
        located = starting.locator_of(home, store, daemon).locate(ProcessTable.scan())
        running, is_down = located.instance, located.presence in (Presence.GONE, Presence.STOPPED)
        if not yes:
            if not sys.stdin.isatty():
                raise NervousError(f"Removing {name} must be confirmed. Run this on a terminal, or give --yes.")
            saved = f", and delete {daemon.env_file}" if daemon.env_file and saved_env.is_ours(daemon.env_file) else ""
            left = f" It will go on running, as pid {running.pid}." if running else ""
            click.confirm(f"Remove {name} from fleet.yaml{saved}?{left}", abort=True, err=True)
        deleted = removing.remove(home, store, daemon, person.name(), is_down=is_down)
    run.wake(home)
    if as_json:
        print_json({"name": name, "removed": True, "deleted": list(map(str, deleted)), "pid": running and running.pid})
        return
    say(f"Removed {name} from {home.fleet}. Its record is kept: see `nervous log`.")
    for path in deleted:
        say(f"Deleted the saved environment, {path}.")
    if daemon.env_file and daemon.env_file.exists():
        why = "fleet.yaml still mentions it" if saved_env.is_ours(daemon.env_file) else "nervous did not write it"
        say(f"Kept {daemon.env_file}: {why}.")
    if running:
        say(f"It is still running, as pid {running.pid}, and is no longer watched.")
