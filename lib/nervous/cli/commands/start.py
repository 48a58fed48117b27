import click

from nervous.cli.commands._shared import chosen, names_argument, reflex_home, running_fleet
from nervous.cli.output import say
from nervous.common.errors import NervousError
from nervous.operate.control import person, starting
from nervous.reflex.core.policy import Remedy
from nervous.reflex.store import controls
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run


@click.command("start")
@names_argument
@click.option("--adopt", is_flag=True, help="Start nothing: accept the new program that its `match` or pane shows.")
def command(names: tuple[str, ...], adopt: bool) -> None:
    """Start daemons that are down; with no name, all that can be started.

    A daemon that is running is left as it is. One that was ended with `nervous stop`, or that has finished, is started
    only by name. `nervous logs NAME` shows its output.
    """
    if adopt and not names:
        raise click.UsageError("--adopt needs the daemon's name.")
    home = reflex_home()
    fleet, problems = running_fleet(home), []
    with Store.open(home) as store:
        stopped = {name for name, control in controls.read(store).items() if control.stopped_at is not None}
        if adopt or not stopped.isdisjoint(names):
            person.require(home, fleet, store, "start")
        for name in chosen(fleet, names):
            daemon = fleet.daemons[name]
            try:
                if adopt:
                    say(starting.adopt(home, store, daemon, person.name()))
                elif name in stopped and not names:
                    say(f"{name} was stopped, and stays down until `nervous start {name}`.")
                elif not names and starting.has_finished(home, daemon):
                    say(f"{name} has finished, and runs again only for `nervous start {name}`.")
                elif names or daemon.policy.remedy in (Remedy.START, Remedy.MANAGER):
                    say(starting.start(home, store, daemon, person.name()))
            except NervousError as error:
                problems.append(str(error))
    run.wake(home)
    if problems:
        raise NervousError("\n".join(problems))
