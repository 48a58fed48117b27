import os
import shlex
import sys
from collections.abc import Sequence

import click

from nervous.cli.commands._shared import reflex_home, running_fleet
from nervous.cli.output import json_option, print_json, print_table, say, warn
from nervous.common.errors import NervousError
from nervous.common.redact import redact_prose
from nervous.common.times import format_duration
from nervous.operate.add import fleet_file
from nervous.operate.control import person
from nervous.operate.doctor.pagers import fix_for
from nervous.reflex.config.fleet import Pager
from nervous.reflex.paging import page, pagers
from nervous.reflex.paging.page import Page
from nervous.reflex.store import audit, controls
from nervous.reflex.store.database import Store
from nervous.reflex.supervisor import run


@click.group("notify")
def command() -> None:
    """Add, list and remove the pagers, through which you are told of trouble."""


@command.command()
@click.argument("url", nargs=-1, metavar="[URL]")  # click would quote an extra one in its error, secret and all
@click.option(
    "--command", "shell_command", metavar="CMD", help="A shell command, given each page as JSON on its input."
)
@click.option("--alertmanager", metavar="URL", help="The address of an Alertmanager.")
@click.option("--timeout", metavar="DURATION", help="How long one try may take. The default is 30s.")
def add(url: Sequence[str], shell_command: str | None, alertmanager: str | None, timeout: str | None) -> None:
    """Send a test page, and keep the pager if it arrives.

    URL is any that Apprise knows. Give `-` to be asked for it, so that it stays out of the shell's history.

    \b
      nervous notify add ntfy://my-topic
      nervous notify add --command ./page.sh
    """
    given = [("url", each) for each in url] + [("command", shell_command), ("alertmanager", alertmanager)]
    given = [(kind, target) for kind, target in given if target is not None]
    if len(given) != 1:
        raise NervousError("Give one pager: a URL such as ntfy://my-topic, in quotes; or --command or --alertmanager.")
    home, (kind, target) = reflex_home(), given[0]
    entry = {kind: _target(kind, target or ""), **({"timeout": timeout} if timeout else {})}
    try:
        fleet = fleet_file.with_pager(home, fleet_file.read(home), entry)[1]
    except NervousError as error:
        raise NervousError(f"The pager was not added. {redact_prose(str(error))}") from None
    pager, name = fleet.pagers[-1], pagers.name_of(fleet.pagers[-1])
    with Store.open(home) as store:
        person.require(home, fleet, store, "notify add")
        test = Page("test", "Test page from `nervous notify add`", "Pages will come this way.", "nothing").as_json()
        if failure := pagers.send(pager, test):
            if not _place_of(pager, fleet.pagers[:-1]):
                pagers.forget(pager)
            raise NervousError(f"The pager ({name}) was not added, since it {failure.rstrip('.')}. {fix_for(pager)}")
        page.log(store, test, queue=False)
        with fleet_file.editing(home) as raw:
            content, fleet = fleet_file.with_pager(home, raw, entry)
            if number := _place_of(pager, fleet.pagers[:-1]):
                say(f"The test page was delivered. This is pager {number} already, so nothing was changed.")
                return
            fleet_file.write(home, content)
        audit.append(store, "set", data={"by": person.name(), "reason": f"a new pager ({name})"})
    run.wake(home)
    say(f"The test page was delivered. Added pager {len(fleet.pagers)} ({name}).")


@command.command("list")
@json_option
def list_pagers(as_json: bool) -> None:
    """List the pagers, without their secrets."""
    rows = [
        (number, each.kind, pagers.name_of(each).partition(" ")[2], each.timeout_s, pagers.last_failure(each))
        for number, each in enumerate(running_fleet(reflex_home()).pagers, 1)
    ]
    if as_json:
        print_json([dict(zip(("number", "kind", "name", "timeout_s", "failure"), row, strict=True)) for row in rows])
    elif rows:
        shown = [(*row[:3], format_duration(row[3]), f"it {row[4]}" if row[4] else "no") for row in rows]
        print_table(("PAGER", "KIND", "NAME", "TIMEOUT", "FAILING"), shown)
    else:
        say("There is no pager. Add one with `nervous notify add URL`.")


@command.command()
@click.argument("which", metavar="NUMBER")
def remove(which: str) -> None:
    """Remove a pager, by its number in `nervous notify list`, or by its whole URL or command."""
    home = reflex_home()
    with Store.open(home) as store, fleet_file.editing(home) as raw:
        fleet = fleet_file.fleet_in(home, raw)
        person.require(home, fleet, store, "notify remove")
        found = [place for place, each in enumerate(fleet.pagers) if which.strip() in (str(place + 1), each.target)]
        if not found:
            raise NervousError("There is no such pager. Give a number that `nervous notify list` shows.")
        name = pagers.name_of(fleet.pagers[found[0]])
        fleet_file.write(home, fleet_file.without_pager(home, raw, found[0])[0])
        pagers.forget(fleet.pagers[found[0]])
        audit.append(store, "set", data={"by": person.name(), "reason": f"a pager was removed ({name})"})
        armed = any(control.armed_digest for control in controls.read(store).values())
    run.wake(home)
    say(f"Removed pager {found[0] + 1} ({name}).")
    if len(fleet.pagers) == 1:
        cost = ", and armed daemons will be restarted with no one told" if armed else ""
        warn(f"There is now no pager{cost}. Add one with `nervous notify add URL`.")


def _target(kind: str, text: str) -> str:
    if text == "-":
        text = click.prompt("The pager", hide_input=True) if sys.stdin.isatty() else sys.stdin.readline(65536)
    program, space, rest = text.strip().partition(" ")
    if kind == "command" and "/" in program and os.path.isfile(program):
        program = shlex.quote(os.path.abspath(program))  # it will run in the home, not here
    return program + space + rest


def _place_of(pager: Pager, others: Sequence[Pager]) -> int | None:
    return next((number for number, each in enumerate(others, 1) if each[:2] == pager[:2]), None)
