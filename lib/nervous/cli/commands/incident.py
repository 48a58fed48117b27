from collections.abc import Sequence

import click

from nervous.cli.commands._shared import complete_name
from nervous.cli.output import json_option, print_json, print_table, say
from nervous.common.home import Home
from nervous.common.times import format_time
from nervous.reflex.core.policy import HEALTHY
from nervous.reflex.snapshot.render import render
from nervous.reflex.store import account, audit, format_entry, incidents
from nervous.reflex.store.account import Account
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.database import Store
from nervous.reflex.store.incidents import Incident


@click.group("incident")
def command() -> None:
    """List and read incidents: the times when a daemon was unwell."""


@command.command("list")
@click.option("--daemon", metavar="NAME", shell_complete=complete_name, help="Only this daemon's.")
@click.option("--unreviewed", is_flag=True, help="Only those that wait for `nervous review`.")
@json_option
def list_incidents(daemon: str | None, unreviewed: bool, as_json: bool) -> None:
    """List the incidents, oldest first."""
    with Store.read(Home.existing()) as store:
        found = [each for each in incidents.find(store, daemon=daemon) if each.needs_review or not unreviewed][::-1]
        if as_json:
            print_json({"incidents": [each.as_json() | account.of(store, each).as_json() for each in found]})
        elif found:
            print_incidents(found, store)
        else:
            say("There are no such incidents." if daemon or unreviewed else "There have been no incidents.")


@command.command()
@click.argument("number", metavar="INCIDENT", type=int)
@json_option
def show(number: int, as_json: bool) -> None:
    """Show one incident: the cause, what was done, and the snapshot."""
    with Store.read(Home.existing()) as store, store.view():
        incident = incidents.get(store, number)
        entries = list(audit.entries(store, incident=number))
        told, fingerprint = account.tell(incident, entries), incident.fingerprint
        alike = [each.id for each in incidents.find(store, fingerprint=fingerprint or "") if each.id != number]
        known = incidents.known_hang(store, fingerprint or "")
    if as_json:
        lesson = known and {"id": known.lesson_id, "text": known.lesson}
        story = {"entries": [entry.as_json() for entry in entries], "same_fingerprint": alike, "lesson": lesson}
        print_json(incident.as_json() | told.as_json() | story)
        return
    _print_story(incident, told, entries)
    if alike:
        say(f"\nThe same fingerprint: incident {', '.join(map(str, alike[:20]))}.")
    if known:
        say(f"\nLesson {known.lesson_id}: {known.lesson}")
    if incident.needs_review:
        remedy = "a restart" if any(each.kind == "would_restart" for each in entries) else "a cut"
        say(f"\nWould {remedy} have been right? Run `nervous review {number} right` (or `wrong`).")


def _print_story(incident: Incident, told: Account, entries: Sequence[Entry]) -> None:
    what = "had a quiet connection to its model" if told.state in HEALTHY else f"was {told.state}"
    what = "was restarted on request" if incident.requested else what
    snapshot = next((each.data.get("snapshot") for each in entries if each.seq == told.snapshot_seq), None) or {}
    say(f"Incident {incident.id}: {incident.daemon} {what}: {snapshot.get('reason') or incident.evidence}.")
    say(f"{told.story}\n")
    rows = [(each.time, each.kind, format_entry.gist(each.kind, each.data)) for each in entries]
    print_table(("TIME", "KIND", "WHAT"), rows)
    if "cause" in snapshot:
        say("\n" + "\n".join(render(snapshot)))


def print_incidents(found: Sequence[Incident], store: Store | None = None) -> None:
    """With a store, it says what became of each one's work."""
    rows = [
        (
            each.id,
            format_time(each.opened_at)[:19] + "Z",
            each.daemon,
            each.state,
            each.action or "-",
            each.outcome or "open",
            fate.words if store and (fate := account.of(store, each).fate) else "-",
            each.review or ("needed" if each.needs_review else "-"),
            each.cause or each.evidence,
        )
        for each in found
    ]
    print_table(("INCIDENT", "OPENED", "DAEMON", "STATE", "ACTION", "OUTCOME", "WORK", "REVIEW", "CAUSE"), rows)
