import click

from nervous.cli.commands._shared import DURATION, name_argument, reflex_home, running_fleet
from nervous.cli.output import say
from nervous.common.errors import NervousError
from nervous.operate.control import person, rehearsal
from nervous.reflex.store import format_entry
from nervous.reflex.store.database import Store


@click.command("restart")
@name_argument
@click.option("--wait", type=DURATION, default="30s", show_default=True, help="How long to wait for it to be verified.")
def command(name: str, wait: float) -> None:
    """Restart a daemon now, as the reflex would: snapshot, end, start, verify.

    It works in shadow too. The kill switch and the three laws hold. If the daemon is well this is a deploy, which opens
    no incident and spends no budget. If you interrupt it before the first signal, nothing is signalled; after that, the
    restart is finished.
    """
    home = reflex_home()
    running_fleet(home).daemon(name)
    with Store.open(home) as store:
        entries = []
        for entry in rehearsal.rehearse(home, store, name, person.name(), wait):
            entries.append(entry)
            say(format_entry.line(entry.time, entry.daemon, entry.kind, entry.data))
    last = entries[-1]
    if last.kind == "verified":
        say(f"{name} was restarted, and is verified.")
    elif last.kind == "work_lost":
        say(f"{name} was restarted, and is verified, but the work that it had under way may be lost.")
    elif last.kind in rehearsal.ENDINGS:
        what = "was restarted, and failed" if last.kind == "restart_failed" else "was not restarted"
        raise NervousError(f"{name} {what}: {last.data['reason']}.")
    else:
        say(f"{name} was restarted. It is verified once its work moves: see `nervous status`.")
