"""A daemon's relayed calls: their part of its page, and a page for each day on which some were recovered or lost."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

from nervous.reflex.store import calls
from nervous.reflex.store.calls import HOUR_S, Call, Outcome, Totals
from nervous.site.pages.page import Page, html
from nervous.site.sources.days import DAYS
from nervous.site.sources.home import Sources
from nervous.site.views import addresses, clock, outcomes

_EVENTFUL = (Outcome.RECOVERED, Outcome.LOST)
_ON_A_DAEMONS_PAGE = 5  # of each outcome
_ON_A_DAYS_PAGE = 600


class Day(NamedTuple):
    date: str
    start: float
    end: float
    recovered: int
    lost: int


class Relayed:
    """Only the totals by hour are read in every build. A day's calls are read when those have changed."""

    def __init__(self, sources: Sources, name: str) -> None:
        self._sources, self._name = sources, name
        self._midnights = [clock.midnight(sources.now, days) for days in range(1 - DAYS, 2)]
        self._hours: Mapping[int, Totals] = sources.query(
            lambda store: calls.hours(store, name, self._midnights[0]), {}
        )
        # Totals are kept by the hour of UTC, so in some time zones a day's begin half an hour after midnight.
        bounds = [-(-midnight // HOUR_S) * HOUR_S for midnight in self._midnights]
        self._days = [
            Day(clock.local(start, "%Y-%m-%d"), start, end, *(totals.outcomes[each] for each in _EVENTFUL))
            for start, end, totals in zip(bounds, bounds[1:], outcomes.by_period(self._hours, bounds), strict=False)
            if totals and any(totals.outcomes[each] for each in _EVENTFUL)
        ]

    def pages(self) -> Iterator[Page]:
        for day in self._days:
            yield html(addresses.calls_of(self._name, day.date), "calls.html", partial(self._day, day), day)

    def context(self) -> dict[str, Any] | None:
        if not self._hours:
            return None
        next_hour = (self._sources.now // HOUR_S + 1) * HOUR_S
        hours = [next_hour - back * HOUR_S for back in range(25, -1, -1)]
        first_day = min(sum(midnight <= min(self._hours) for midnight in self._midnights) - 1, DAYS - 7)
        older = min(self._hours) < hours[0]
        return {
            "hourly": outcomes.chart(self._hours, hours, "%H:%M"),
            "daily": outcomes.chart(self._hours, self._midnights[max(first_day, 0) :], "%b %d") if older else None,
            "latest": {each: self._read((each,), self._midnights[0], None, _ON_A_DAEMONS_PAGE) for each in _EVENTFUL},
            "days": self._days[::-1],
            "incidents": self._sources.index.ids,
        }

    def _day(self, day: Day) -> dict[str, Any]:
        found = self._read(_EVENTFUL, day.start, day.end, _ON_A_DAYS_PAGE)
        total = day.recovered + day.lost
        return {
            "name": self._name,
            "day": day.date,
            "calls": found,
            "total": total,
            "incidents": self._sources.index.ids,
        }

    def _read(self, which: tuple[Outcome, ...], since: float, until: float | None, limit: int) -> list[Call]:
        asked = partial(calls.read, since=since, until=until, outcomes=which, newest_first=True, limit=limit)
        return self._sources.query(lambda store: list(asked(store, self._name)), [])
