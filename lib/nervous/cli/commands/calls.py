import click

from nervous.cli.commands._shared import TIME, complete_name, running_fleet
from nervous.cli.output import print_json, print_table, say
from nervous.common.home import Home
from nervous.common.times import format_time
from nervous.reflex.store import calls
from nervous.reflex.store.calls import Call, Outcome
from nervous.reflex.store.database import Store

_ROWS = 50
_HEADINGS = ("TIME", "DAEMON", "MODEL", "STATUS", "OUTCOME", "ATTEMPTS", "FIRST", "TOOK", "IN", "OUT", "COST", "NOTE")


@click.command("calls")
@click.argument("name", required=False, shell_complete=complete_name)
@click.option("--since", type=TIME, help="From this moment: 2026-03-01T03:12:00Z, 03:12 or '8h ago'.")
@click.option(
    "--outcome",
    "outcomes",
    type=click.Choice([each.value for each in Outcome], case_sensitive=False),
    multiple=True,
    help="Only calls that ended so. May be repeated.",
)
@click.option(
    "--last",
    "-n",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help=f"Only the newest N. A table has {_ROWS} unless this is given.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
def command(name: str | None, since: float | None, outcomes: tuple[str, ...], last: int | None, as_json: bool) -> None:
    """List the model calls that went through the relay, oldest first."""
    home = Home.existing()
    limit = _ROWS + 1 if last is None and not as_json else last
    with Store.read(home) as store, store.view():
        if name is not None and name not in calls.totals(store):
            running_fleet(home).daemon(name)  # refuses a name that does not exist
        found = calls.read(
            store,
            name,
            since=since,
            outcomes=[Outcome(each) for each in outcomes],
            newest_first=limit is not None,
            limit=limit,
            price_new=True,
        )
        listed = found if limit is None else reversed(list(found))
        if as_json:
            for call in listed:
                print_json(call.as_json())
            return
        rows = [_row(call) for call in listed]
    if not rows:
        narrowed = since is not None or outcomes or last == 0
        say("No call matches." if narrowed else "No call has gone through the relay. `nervous doctor` checks why.")
    elif last is None and len(rows) > _ROWS:
        print_table(_HEADINGS, rows[1:])
        say(f"These are the newest {_ROWS}. For more, give --last N or --json.")
    else:
        print_table(_HEADINGS, rows)


def _row(call: Call) -> tuple[object, ...]:
    def shown(value: object, form: str = "{}") -> str:
        return "-" if value is None else form.format(value)

    notes = (call.error, "would have been sent again" * call.would_hedge, "retries a cut call" * bool(call.retry_of))
    return (
        format_time(call.at),
        call.daemon,
        shown(call.model),
        shown(call.status),
        call.outcome,
        len(call.attempts),
        shown(call.first_token_s, "{:.1f}s"),
        shown(call.duration_s, "{:.1f}s"),
        shown(call.usage.input_tokens),
        shown(call.usage.output_tokens),
        shown(call.cost_usd, "${:.4f}"),
        "; ".join(filter(None, notes)),
    )
