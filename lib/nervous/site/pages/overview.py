"""The first page: what needs a person, then each daemon."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.operate.report.tally import Report
from nervous.reflex.core.policy import HEALTHY, Mode
from nervous.reflex.store.account import Fate
from nervous.reflex.store.attention import Urgency
from nervous.reflex.store.calls import Outcome
from nervous.reflex.store.history import Slice
from nervous.reflex.store.status import DaemonStatus
from nervous.site.pages import attention
from nervous.site.pages.page import Page, Sheet, html, sheets
from nervous.site.sources.home import Sources
from nervous.site.sources.index import Told
from nervous.site.views import bands
from nervous.site.views.bands import CELL_S, CELLS_A_DAY, Band
from nervous.site.views.charts import Span
from nervous.site.views.clock import DAY_S

_DAEMONS_A_PAGE = 200
_LATEST_INCIDENTS = 10
_MOST_LOSSES = 10


class Row(NamedTuple):
    name: str
    status: DaemonStatus | None  # None until a cycle has read it
    band: Band
    last_incident: Told | None


def pages(sources: Sources) -> Iterator[Page]:
    names = sorted(sources.current_names, key=lambda name: _urgency(sources.watched.get(name)))
    for sheet in sheets("index.html", names, _DAEMONS_A_PAGE):
        yield html(sheet.path, "overview.html", partial(_context, sources, sheet))


def _urgency(daemon: DaemonStatus | None) -> tuple[bool, int]:
    """The unwell come first, and the rest keep the order of fleet.yaml."""
    if daemon is None:
        return True, 0
    return daemon.mode is not Mode.HALTED, 0 if daemon.state in HEALTHY else -bands.SEVERITY[daemon.state]


def _context(sources: Sources, sheet: Sheet[str]) -> dict[str, Any]:
    end = math.ceil(sources.now / CELL_S) * CELL_S
    day = Span(end - DAY_S, end, CELLS_A_DAY)
    rows = [_row(sources, name, day) for name in sheet.items]
    latest = sources.incidents(sources.index.stubs[-_LATEST_INCIDENTS:])
    report = sources.report
    items = attention.items(sources)
    return {
        "sheet": sheet,
        "rows": rows,
        "ticks": day.ticks(),
        "now": sources.now,
        "status": sources.status,
        "needs": [item for item in items if item.urgency is not Urgency.CAN_WAIT],
        "notes": [item for item in items if item.urgency is Urgency.CAN_WAIT],
        "chores": attention.chores(sources),
        "has_settings": sources.home.fleet.exists(),
        "daemon_count": len(sources.current_names),
        "healthy": sum(daemon.state in HEALTHY for daemon in sources.watched.values()),
        "modes": Counter(daemon.mode.value for daemon in sources.watched.values()),
        "report": report,
        **(_from_report(sources, report, sheet) if report else {}),
        "verdict": sources.verdict,
        "latest": latest,
    }


def _from_report(sources: Sources, report: Report, sheet: Sheet[str]) -> dict[str, Any]:
    """A daemon that has been removed is on the first sheet."""
    elsewhere = set(sources.current_names if sheet.number == 1 else sources.names).difference(sheet.items)
    losses = [Told(*pair, pair[0].id in sources.doubtful) for each in report.daemons for pair in each.losses]
    losses.sort(key=lambda each: (each.account.fate is not Fate.LOST, -each.incident.id))
    return {
        "tallies": [each for each in report.daemons if each.name not in elsewhere],
        "losers": [each for each in report.daemons if each.calls and each.outcome(Outcome.LOST)],
        "losses": scrub(losses[:_MOST_LOSSES]),
        "loss_count": len(losses),
        "incident_count": sum(not incident.requested for each in report.daemons for incident, _ in each.incidents),
    }


def _row(sources: Sources, name: str, day: Span) -> Row:
    slices: list[Slice] = sources.readings(lambda history: history.summary(name, day.start).slices, [])
    band = bands.band(((each.start, each.state) for each in slices), day.start, CELL_S, CELLS_A_DAY)
    last = sources.incidents(sources.index.of_daemon.get(name, [])[-1:])
    return Row(name, sources.watched.get(name), band, next(iter(last), None))
