"""Hangs caught and healthy daemons killed: nervous and two monit rules, judging the same processes at once.

Each says what it would restart and restarts nothing, so that all three see the same thing to the end.
"""

import tempfile
import time

from nervous.cli.output import print_table
from tests.bench.measure import Targets, start_monit
from tests.support.fleet import Fleet
from tests.support.model import Model
from tests.support.scenes import HANGS, HEALTHY, stage

DEADLINE_S = 10


def monit_checks(fleet, bots):
    """The two rules that monit has for this: no CPU for a while, and no finished work for a while."""
    (fleet.root / "fired").mkdir()
    return "".join(
        f"check process {name}-cpu with pidfile {bot.pidfile}\n"
        f'  if total cpu < 1% for {DEADLINE_S} cycles then exec "/bin/touch {fleet.root}/fired/{name}-cpu"\n'
        f"check directory {name}-timestamp with path {bot.folder}/done\n"
        f'  if timestamp > {DEADLINE_S} seconds then exec "/bin/touch {fleet.root}/fired/{name}-timestamp"\n'
        for name, bot in bots.items()
    )


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        Model() as model,
        Fleet(folder, model, interval="1s") as fleet,
        stage(fleet, DEADLINE_S) as bots,
    ):
        start_monit(fleet, monit_checks(fleet, bots), 1)
        time.sleep(6 * DEADLINE_S)
        fired = {
            name: (
                any(record.state == "FROZEN" for record in fleet.readings(name)),
                *((fleet.root / "fired" / f"{name}-{rule}").exists() for rule in ("cpu", "timestamp")),
            )
            for name in bots
        }
    words = {(True, True): "caught", (True, False): "MISSED", (False, True): "KILLED", (False, False): "spared"}
    rows = [(name, *(words[name in HANGS, each] for each in verdicts)) for name, verdicts in fired.items()]
    caught, killed = ([sum(fired[name][judge] for name in group) for judge in range(3)] for group in (HANGS, HEALTHY))
    rows.append(("hangs caught", *(f"{count} of {len(HANGS)}" for count in caught)))
    rows.append(("healthy daemons killed", *(f"{count} of {len(HEALTHY)}" for count in killed)))
    print_table(("DAEMON", "NERVOUS", "MONIT, CPU", "MONIT, TIMESTAMP"), rows)
    targets = Targets()
    targets.check("Hangs missed", len(HANGS) - caught[0], 0)
    targets.check("Healthy daemons killed", killed[0], 0)
    targets.finish()


if __name__ == "__main__":
    main()
