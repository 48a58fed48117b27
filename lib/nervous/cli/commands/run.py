import os
import sys
from contextlib import suppress
from typing import Any

import click

from nervous.cli.commands.init import make_home
from nervous.cli.output import json_option, print_json, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import require_linux
from nervous.operate.add import fleet_file
from nervous.operate.add.coverage import coverage
from nervous.operate.add.draft import EntryDraft, Value
from nervous.operate.control import person, replacing, running, supervising
from nervous.operate.control.supervising import Means
from nervous.reflex.actions import logs
from nervous.reflex.core.policy import Rerun
from nervous.reflex.sensors.discovery.models import origin_of
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run

_PATHS = ("pidfile", "inbox", "transcript")
_NONE = "none"


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.option("--name", required=True, help="Its name in fleet.yaml.")
@click.option("--replace", is_flag=True, help="Give an existing daemon this command. It keeps its settings and record.")
@click.option("--model", metavar="URL", multiple=True, help="Where its model calls go, if that is not found.")
@click.option("--inbox", type=click.Path(file_okay=False), help="A folder with a file for each message.")
@click.option("--transcript", metavar="GLOB", help="Its transcript, if that is not found.")
@click.option("--pending-command", metavar="COMMAND", help="Prints the count or the ids of what is waiting.")
@click.option("--pidfile", type=click.Path(dir_okay=False), help="Its pidfile, if it puts itself in the background.")
@click.option("--helper", "helpers", metavar="PATTERN", multiple=True, help="A process that it waits on, like Ollama.")
@click.option("--freeze-after", metavar="DURATION", help="The silence that makes a hang.")
@click.option("--pings-after", metavar="DURATION", help="How long a model call may send nothing but pings.")
@click.option("--memory-limit", metavar="SIZE", help="The most memory that its process tree should use, such as 2GB.")
@click.option(
    "--rerun",
    type=click.Choice([each.value for each in Rerun], case_sensitive=False),
    help="After an exit with 0: on-failure, the default, takes the task to be done; always starts it again.",
)
@click.option("--no-relay", is_flag=True, help="Let its model calls go straight to the provider.")
@click.option(
    "--supervisor",
    type=click.Choice([*(each.value for each in Means), _NONE], case_sensitive=False),
    help="If no supervisor is cycling, install one this way without asking.",
)
@click.option("--yes", "-y", is_flag=True, help="If no supervisor is cycling, install the best one without asking.")
@json_option
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...")
def command(
    name: str,
    words: tuple[str, ...],
    supervisor: str | None,
    yes: bool,
    no_relay: bool,
    replace: bool,
    as_json: bool,
    **keys: Any,
) -> None:
    """Start an agent in the background, and watch it in shadow mode.

    It runs in this folder with this environment, and so does every restart: the environment, secrets too, is saved in
    a private NAME.env in the home. The home is made if there is none. If no supervisor is cycling, you are offered one.
    """
    require_linux()
    home = Home.find()
    draft = running.draft_entry(home, name, words, _given(keys))
    made = [] if home.fleet.exists() or replace else make_home(home)
    fleet = fleet_file.fleet_in(home, fleet_file.read(home))
    with Store.open(home) as store:
        person.require(home, fleet, store, "run")
        if replace:
            changes = {**_given(keys), **({"relay": None} if no_relay else {})}
            _tell_replaced(home, replacing.replace(home, store, fleet, draft, changes, person.name()), as_json=as_json)
            return
        if name in fleet.daemons:
            raise NervousError(
                f"fleet.yaml already has a daemon `{name}`. Choose another --name, run `nervous start {name}`, or add"
                " --replace to give it this command."
            )
        running.choose_path(home, draft, words, may_relay=not no_relay)
        daemon, pid = running.run(home, store, draft, person.name(), finds_model=not keys["model"])
    run.wake(home)
    tell = (lambda text: click.echo(text, err=True)) if as_json else say
    if made:
        tell(f"Made a home in {home.root}.")
    covered = coverage(daemon, pid, draft)
    if not as_json:
        _tell_added(home, draft, pid, covered.text(), has_pagers=bool(fleet.pagers))
    try:
        if not supervising.is_cycling(home) and (means := _offer(name, supervisor, yes=yes, asks=not as_json)):
            for line in supervising.install(home, means):
                tell(line)
    except NervousError as error:
        raise NervousError(f"{name} is running, but is not yet watched. {error}") from error
    finally:
        if as_json:
            facts = {"name": name, "pid": pid, "entry": draft.entry, "notes": draft.notes, **covered._asdict()}
            print_json(facts | {"log": str(logs.log_path(home, name)), "watched": supervising.is_cycling(home)})
    if not as_json:
        say(f"Next: `nervous logs {name} -f` for its output, and `nervous status`.")


def _tell_added(home: Home, draft: EntryDraft, pid: int | None, covered: str, *, has_pagers: bool) -> None:
    name = draft.name
    say(f"Started {name}{f', as pid {pid}' if pid else ''}, and added it to {home.fleet}:\n")
    say("".join(f"  {line}\n" for line in draft.lines()))
    say(covered + "\n")
    say(f"It is in shadow mode: a hang or a crash is recorded, and nothing is restarted until `nervous arm {name}`.")
    if not has_pagers:
        say("No one is paged until you add a pager: `nervous notify add URL`.")


def _tell_replaced(home: Home, done: replacing.Replaced, *, as_json: bool) -> None:
    run.wake(home)
    name = done.daemon.name
    if as_json:
        facts = {"name": name, "pid": done.pid, "start": done.daemon.start, "disarmed": done.disarmed}
        print_json(facts | {"notes": done.notes, "log": str(logs.log_path(home, name))})
        return
    say(f"{name} now runs the new command{f', as pid {done.pid}' if done.pid else ''}.")
    for note in done.notes:
        say(note)
    if done.disarmed:
        say(f"It was armed for the old command, so it is in shadow again. Next: `nervous arm {name}`.")


def _given(keys: dict[str, Any]) -> dict[str, Value]:
    given = {key: list(value) if isinstance(value, tuple) else value for key, value in keys.items() if value}
    if keys["model"]:  # only the host and port matter, and the rest of a URL can hold a secret
        given["model"] = [origin_of(url) or url for url in keys["model"]]
    return given | {key: os.path.abspath(os.path.expanduser(keys[key])) for key in _PATHS if key in given}


def _offer(name: str, chosen: str | None, *, yes: bool, asks: bool) -> Means | None:
    if chosen not in (None, _NONE):
        return Means(chosen)
    means = supervising.best_means()
    if chosen is None and yes:
        return means
    if chosen is None and asks and sys.stdin.isatty():
        with suppress(click.Abort):
            if click.confirm(f"No supervisor is cycling. {supervising.OFFERS[means]}", default=True):
                return means
    warn(f"NOT WATCHING: no supervisor is cycling, so {name} is not yet watched. Run `{supervising.COMMANDS[means]}`.")
    return None
