import sys

import click

from nervous.cli.commands._shared import running_fleet
from nervous.cli.output import json_option, print_json, say, warn
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import one_line
from nervous.operate.control import person
from nervous.reflex.store import chain
from nervous.reflex.store.database import Store

SHORTEST_SECRET = 6
_PROBLEMS_SHOWN = 20


@click.group("audit")
def command() -> None:
    """Check the audit log's hash chain, and amend it on the record."""


@command.command()
@json_option
def verify(as_json: bool) -> None:
    """Check that no entry has been edited, removed or cut from the end, and that each incident is as the log has it.

    Exits with 1 if not.
    """
    with Store.read(Home.existing()) as store:
        verdict = chain.verify(store)
    if as_json:
        print_json({"intact": verdict.intact, **verdict._asdict()})
    elif verdict.intact:
        accepted = f", but for breaks that were accepted: {'; '.join(verdict.accepted)}" if verdict.accepted else ""
        say(f"The audit log is intact{accepted}. Entries: {verdict.entries}.")
    else:
        warn("The audit log is damaged:")
        for problem in verdict.problems[:_PROBLEMS_SHOWN]:
            warn(f"  {problem}")
        if len(verdict.problems) > _PROBLEMS_SHOWN:
            warn(f"  and {len(verdict.problems) - _PROBLEMS_SHOWN} more")
        warn("Restore a backup; or, once you know why, run `nervous audit accept --why TEXT`.")
    sys.exit(0 if verdict.intact else 1)


@command.command()
@click.option("--why", required=True, help="What happened. It goes in the log.")
def accept(why: str) -> None:
    """Acknowledge the breaks in the chain, so that the next one stands out.

    If the log itself is whole, an incident that differs from it is restored from it.
    """
    with Store.open(Home.existing()) as store:
        accepted = chain.accept(store, why, person.name())
    say(f"Accepted: {'; '.join(accepted)}." if accepted else "The audit log is intact: there is nothing to accept.")


@command.command()
def redact() -> None:
    """Take a secret out of every entry, snapshot, reading and waiting page that holds it.

    The secret is asked for, or read from standard input, so that it stays out of the shell's history.
    """
    home = Home.existing()
    secret = (click.prompt("The secret", hide_input=True) if sys.stdin.isatty() else sys.stdin.read(65536)).strip()
    if len(secret) < SHORTEST_SECRET:
        raise NervousError(
            f"Give a secret of {SHORTEST_SECRET} characters or more: a shorter one would match too much."
        )
    with Store.open(home) as store:
        if any(secret in name for name in running_fleet(home).daemons):
            raise NervousError("That is a part of a daemon's name, which the records cannot do without.")
        entries, others = chain.redact(store, secret, person.name())
    if not (entries or others):
        say("Nothing in the database holds it.")
        return
    listed = f"entries {one_line(', '.join(map(str, entries)), 400)}" if entries else "no entry"
    say(f"Redacted {listed}, and {others} other records.")
    say("Change the secret too. Pages that were sent, backups and the daemons' own logs are as they were.")
