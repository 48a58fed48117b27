import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import click

from nervous.cli import status_table
from nervous.cli.commands._shared import DURATION, running_fleet
from nervous.cli.output import json_option, print_json, table_lines
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.common.host import require_linux
from nervous.common.text import printable
from nervous.common.times import format_duration
from nervous.operate import readiness
from nervous.reflex.core.policy import HEALTHY
from nervous.reflex.store import attention, controls, incidents, status
from nervous.reflex.store.attention import Need, Topic, Urgency
from nervous.reflex.store.database import STORE_ERRORS, Store
from nervous.reflex.store.status import FleetStatus

CYCLES_STOPPED = 3
_MOST_REVIEWS = 5
_SHORTEST_REFRESH_S = 0.1


class _Report(NamedTuple):
    fleet: FleetStatus
    needs: list[Need]
    unreviewed: list[int]
    seal_problem: str | None

    def as_json(self) -> dict[str, Any]:
        needs = [each.as_json() for each in self.needs]
        return self.fleet.as_json() | {"unreviewed": self.unreviewed, "seal_problem": self.seal_problem, "needs": needs}


class _Line(NamedTuple):
    text: str  # printable, and may have colours
    is_warning: bool = False


@click.command("status")
@click.option("--watch", "-w", is_flag=True, help="Keep the table up to date until Ctrl-C.")
@click.option("--every", type=DURATION, default="1s", show_default=True, help="With --watch, the time between updates.")
@json_option
def command(watch: bool, every: float, as_json: bool) -> None:
    """Show each daemon's state, calls in flight, memory and uptime, and what needs a person.

    States and calls are those of the last cycle. Exits with 3 when cycles have stopped. With --watch and --json, it
    prints one object a line.
    """
    home = Home.existing()
    if not watch:
        report = _read(home)
        _print(report, as_json=as_json)
        sys.exit(CYCLES_STOPPED if report.fleet.stopped else 0)
    if every < _SHORTEST_REFRESH_S:
        raise click.BadParameter(f"this must be {_SHORTEST_REFRESH_S}s or more.", param_hint="--every")
    with suppress(KeyboardInterrupt):
        if sys.stdout.isatty() and not as_json:
            _watch_on_screen(home, every)
        while True:
            _print(_read(home), as_json=as_json)
            if not as_json:
                click.echo()
            time.sleep(every)


def _read(home: Home) -> _Report:
    with Store.read(home) as store:
        fleet, settings = status.read(store, measure=True), None
        if fleet.last_cycle is None:
            require_linux()  # elsewhere, only a record that was made on Linux can be read
            settings = running_fleet(home)
            fleet = fleet._replace(daemons=status.unread(store, settings.rules.policies))
        elif _advice_needs_settings(store, fleet):
            with suppress(NervousError):
                settings = running_fleet(home)
        needs = attention.needs(store, fleet, settings, readiness.obstacles)
        return _Report(fleet, needs, incidents.unreviewed(store), _seal_problem(home))


def _advice_needs_settings(store: Store, fleet: FleetStatus) -> bool:
    """Parsing fleet.yaml is slow, and only the advice about an unwell or a disarmed daemon uses it."""
    disarmed = any(each.ever_armed and not each.armed_digest for each in controls.read(store).values())
    return disarmed or any(each.state not in HEALTHY for each in fleet.daemons)


def _print(report: _Report, *, as_json: bool) -> None:
    if as_json:
        print_json(report.as_json())
    for line in _not_watching(report) if as_json else (*_table(report.fleet), *_notices(report)):
        click.echo(line.text, err=line.is_warning)


def _watch_on_screen(home: Home, every_s: float) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console()
    with Live(console=console, screen=True, auto_refresh=False) as live:
        while True:
            try:
                report = _read(home)
                table, notices = list(_table(report.fleet, live=True)), list(_notices(report))
            except STORE_ERRORS as error:  # it may pass, and a table left on the screen would look current
                table, notices = [], [_warning(f"The status cannot be read: {error}")]
            below = Text.from_ansi("\n".join(line.text for line in notices))
            room = max(console.height - len(below.wrap(console, console.width)) - 1, console.height // 2)
            if len(table) > room:
                table[room - 1 :] = [_Line(f"... and {len(table) - room + 1} more lines: see `nervous status`.")]
            rows = [Text.from_ansi(line.text) for line in table]
            for row in rows:
                row.truncate(console.width, overflow="ellipsis")
            live.update(Text("\n").join([*rows, below]), refresh=True)
            time.sleep(every_s)


def _table(fleet: FleetStatus, *, live: bool = False) -> Iterator[_Line]:
    """The `live` form has the unwell daemons first, and then a line for each call."""
    if not fleet.daemons:
        yield _Line("No daemons are being watched. Use `nervous run` or `nervous add`, or edit fleet.yaml.")
        return
    daemons = sorted(fleet.daemons, key=status_table.is_quiet) if live else fleet.daemons
    yield from map(_Line, table_lines(status_table.HEADINGS, [status_table.row(each) for each in daemons]))
    if live and (calls := status_table.call_rows(daemons)):
        yield from map(_Line, ("", *table_lines(("DAEMON", "CALL IN FLIGHT"), calls), ""))


def _notices(report: _Report) -> Iterator[_Line]:
    fleet = report.fleet
    if fleet.daemons and fleet.last_cycle and not fleet.stopped:
        yield _Line(f"Last cycle {format_duration(fleet.age_s or 0)} ago, by `nervous {fleet.last_cycle.runner}`.")
    yield from (_Line(printable(line)) for line in status_table.footnotes(fleet.daemons))
    reviews = [need for need in report.needs if need.topic is Topic.REVIEW]
    for need in report.needs:
        if need.topic is not Topic.CYCLES and need not in reviews[_MOST_REVIEWS:]:
            text = f"{need.title}. {need.detail}" + (f" Next: `{need.command}`" if need.command else "")
            calm = need.urgency is Urgency.CAN_WAIT or need.topic is Topic.REVIEW
            yield _Line(printable(text)) if calm else _warning(text)
    if len(reviews) > _MOST_REVIEWS:
        yield _Line(f"{len(reviews) - _MOST_REVIEWS} more wait for a review. `nervous review` lists them.")
    if report.seal_problem:
        yield _warning(report.seal_problem)
    yield from _not_watching(report)


def _not_watching(report: _Report) -> Iterator[_Line]:
    fleet = report.fleet
    if fleet.unrecorded:
        yield _warning(f"NOT RECORDING: {fleet.stopped}. Run `nervous doctor`.")
    elif fleet.stopped:
        stale = ", so this is stale" if fleet.last_cycle else ""
        need = next((each for each in report.needs if each.topic is Topic.CYCLES), None)
        advice = "Run `nervous watch`, or `nervous schedule`."
        if need is not None and need.command != "nervous watch":
            advice = need.detail.rpartition(attention.UNWATCHED)[2].strip()
            advice += f" Run `{need.command}`." if need.command else ""
        yield _warning(f"NOT WATCHING: cycles have stopped{stale}: {fleet.stopped}. {advice}")


def _warning(text: str) -> _Line:
    return _Line(click.style(printable(text), fg="red", bold=True), is_warning=True)


def _seal_problem(home: Home) -> str | None:
    try:
        from nervous.corpus.seal import seal_check

        return seal_check.rulebook_problem(home)
    except Exception:  # whatever is wrong with the corpus, a person still needs to see the fleet
        return None
