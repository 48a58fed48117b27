import time
from collections.abc import Iterator, Sequence
from typing import Any

import click

from nervous.cli.commands._shared import TIME, running_fleet
from nervous.cli.output import json_option, print_json, print_table, say
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.text import count
from nervous.common.times import format_time
from nervous.operate import readiness
from nervous.operate.report import tally, words
from nervous.operate.report.tally import Report
from nervous.reflex.config import secrets
from nervous.reflex.config.fleet import Fleet
from nervous.reflex.store import attention, audit, status
from nervous.reflex.store.account import Fate
from nervous.reflex.store.attention import Need, Urgency
from nervous.reflex.store.calls import Outcome
from nervous.reflex.store.database import Store

_NOT_MEASURED = "-"
_MOST_LINES = 10  # of each list on the screen
_PAGE_CHARACTERS = 3500  # Telegram and ntfy take 4,096


@click.command("report")
@click.option("--since", type=TIME, default="24h", show_default=True, help="A duration ago, or a time such as 22:00.")
@click.option("--page", is_flag=True, help="Also send it to the pagers. Exits with 1 if one does not take it.")
@json_option
def command(since: float, page: bool, as_json: bool) -> None:
    """Say how the night went: who was answered, what was lost and spent, and what needs a person.

    Calls, tokens and cost are measured by the relay. What was not measured is shown as "-", or null in JSON.
    """
    home, now = Home.existing(), time.time()
    if since >= now:
        raise click.BadParameter("this is in the future.", param_hint="--since")
    secrets.learn(home)
    fleet = running_fleet(home)
    with Store.read(home) as store, store.view():
        current = status.read(store)
        if current.last_cycle is None:
            current = current._replace(daemons=status.unread(store, fleet.rules.policies))
        policies = {**fleet.rules.policies, **{each.name: each.policy for each in current.daemons}}
        report = tally.read(store, policies, max(since, 0), now)
        needs = attention.needs(store, current, fleet, readiness.obstacles)
    needs = [each for each in needs if each.urgency is not Urgency.CAN_WAIT]
    if as_json:
        print_json(_as_json(report, needs))
    else:
        _print(report, needs)
    if page:
        _send(home, fleet, report, needs)


def _as_json(report: Report, needs: Sequence[Need]) -> dict[str, Any]:
    span_s, totals = report.until - report.since, report.calls
    return {
        "since": format_time(report.since),
        "until": format_time(report.until),
        "totals": {
            **{outcome.value: report.outcome(outcome) for outcome in Outcome},
            "not_known": report.work(Fate.NOT_KNOWN),
            "tokens": tally.tokens_of(totals),
            "cost_usd": tally.cost_of(totals),
            "restarts": sum(each.restarts for each in report.daemons),
            "not_measured": report.unmeasured,
        },
        "daemons": [each.as_json() | {"not_measured": list(words.gaps(each, span_s))} for each in report.daemons],
        "needs": [each.as_json() for each in needs],
    }


def _print(report: Report, needs: Sequence[Need]) -> None:
    if not report.daemons:
        say("No daemons are being watched. Use `nervous run` or `nervous add`.")
        return
    say(f"The last {words.span(report.until - report.since)}, from {words.moment(report.since)}.")
    say(f"{words.answers(report)}\n{words.troubles(report)}\n")
    rows = [(each.name, *(cell or _NOT_MEASURED for cell in words.cells(each).values())) for each in report.daemons]
    print_table(["NAME", *(column.upper() for column in words.COLUMNS)], rows)
    for line in _lists(report, needs):
        say(line)
    if not needs:
        say("\nNothing needs a person.")


def _lists(report: Report, needs: Sequence[Need]) -> Iterator[str]:
    spells = [f"{each.name}: {words.spell(it, report.until)}" for each in report.daemons for it in each.spells]
    asks = [f"{each.title}. {each.detail}" + (each.command and f" Next: `{each.command}`") for each in needs]
    for heading, lines in (
        ("Needs a person", asks),
        ("Work lost, or not known to be answered", list(words.losses(report))),
        ("Signals", spells),
        ("Not measured", words.notes(report)),
    ):
        if lines:
            yield f"\n{heading}:"
            yield from (f"  {line}" for line in lines[:_MOST_LINES])
        if lines[_MOST_LINES:]:
            yield f"  And {len(lines) - _MOST_LINES:,} more, which `nervous report --json` has."


def _page_text(report: Report, needs: Sequence[Need]) -> str:
    """With no table, since a phone would wrap it. What matters most comes first, as the end may not fit."""
    lines = [words.answers(report), words.troubles(report), *_lists(report, needs), ""]
    for each in report.daemons:
        told = ", ".join(f"{column} {cell}" for column, cell in words.cells(each).items() if cell)
        lines.append(f"{each.name}: {'' if each.calls else 'calls not measured, '}{told}.")
    text = "\n".join(lines)
    if len(text) <= _PAGE_CHARACTERS:
        return text
    return text[:_PAGE_CHARACTERS].rpartition("\n")[0] + "\nThe rest does not fit in a page."


def _send(home: Home, fleet: Fleet, report: Report, needs: Sequence[Need]) -> None:
    from nervous.reflex.paging import page, pagers
    from nervous.reflex.store import outbox

    if not fleet.pagers:
        raise NervousError("The report was not sent, since there is no pager. Add one with `nervous notify add URL`.")
    span = words.span(report.until - report.since)
    asks = f"{count(len(needs), 'thing needs', 'things need')} a person" if needs else "nothing needs a person"
    title, next_command = f"Report of the last {span}: {asks}", f"nervous report --since {span}"
    body = page.Page("report", title, _page_text(report, needs), next_command).as_json()
    failures = {pager: why for pager in fleet.pagers if (why := pagers.send(pager, body))}
    with Store.open(home) as store, store.transaction():
        page.log(store, body, queue=bool(failures))
        for pager in set(fleet.pagers) - failures.keys() if failures else ():
            outbox.mark_delivered(store, audit.last_seq(store), pagers.key_of(pager))
    if failures:
        said = "; ".join(f"the pager ({pagers.name_of(pager)}) {why}" for pager, why in failures.items())
        raise NervousError(f"The report was not delivered: {said}. The supervisor will keep trying.")
    click.echo(f"The report was sent to {count(len(fleet.pagers), 'pager')}.", err=True)
