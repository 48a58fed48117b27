"""Whether the keeper answers, and which daemons are not under it."""

from collections.abc import Iterator

from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import is_running
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.config.daemon import FoundBy
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.keeper import client, records

KEEPER = Check("keeper")


def findings(home: Home, fleet: Fleet) -> Iterator[Finding]:
    kept = 0
    for name, daemon in fleet.daemons.items():
        launch = records.last_launch(home, name)
        if launch is None or not is_running(*launch.current) or daemon.found_by is FoundBy.TMUX:
            continue
        if launch.subreaper and is_running(*launch.subreaper):
            kept += 1
        else:
            why = "Its subreaper has been killed" if launch.subreaper else "An earlier release started it"
            message = f"{why}, so a process that detaches from it would outlive `stop`, and its exit may not be known"
            yield KEEPER.about(name).warning(message, f"Run `nervous restart {name}` when that suits you.")
    try:
        yield KEEPER.ok(f"The keeper is running, as pid {client.ask(home, 'ping', wait_s=10)['pid']}")
    except client.Absent:
        if kept:
            yield KEEPER.warning("The keeper is not running", "The next cycle starts it: run `nervous tick`.")
    except NervousError as error:
        yield KEEPER.problem(f"No daemon can be started, since {error}", "Then run `nervous tick`.")
