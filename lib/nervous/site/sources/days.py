"""A daemon's readings, a day at a time. The summary of a finished day is cached."""

from collections import Counter
from functools import partial
from typing import NamedTuple

from nervous.reflex.store.history import History, Segment
from nervous.site.sources.memo import Memo, digest
from nervous.site.views import bands, clock
from nervous.site.views.bands import CELLS_A_DAY
from nervous.site.views.charts import UNMEASURED

DAYS = 30


class Day(NamedTuple):
    start: float
    end: float  # not always 24 hours later: the clocks change
    ranks: list[int]  # of each cell's state
    silences_s: list[float | None]  # the longest in each cell
    observed_s: dict[str, float]

    def cell_start(self, cell: int) -> float:
        return self.start + cell * (self.end - self.start) / CELLS_A_DAY


class Calendar:
    def __init__(self, history: History, memo: Memo, now: float) -> None:
        self._history, self._memo = history, memo
        since = clock.midnight(now, 1 - DAYS)
        self.segments = segments = [
            each for each in history.segments() if each.last_at is None or each.last_at >= since
        ]
        self._spans: list[tuple[float, float, str | None]] = []
        for back in range(DAYS):
            start, end = clock.midnight(now, -back), clock.midnight(now, 1 - back)
            self._spans.append((start, end, _contents(segments, start, end)))

    def days_of(self, name: str) -> list[Day]:
        """Newest first, back to the first with a reading."""
        days = []
        for start, end, contents in self._spans:
            read = partial(self._read, name, start, end)
            days.append(read() if contents is None else Day(*self._memo.get((name, start, end, contents), read)))
        while days and max(days[-1].ranks) == bands.UNREAD:
            days.pop()
        return days

    def _read(self, name: str, start: float, end: float) -> Day:
        summary = self._history.summary(name, start, end)
        # Time is counted by whole blocks, so one that runs through midnight goes to the day on which it began.
        observed_s = Counter[str]()
        observed_s.update(summary.observed_s)
        observed_s.subtract(self._history.summary(name, start, start).observed_s)
        cell_s = (end - start) / CELLS_A_DAY
        silences_s: list[float | None] = [None] * CELLS_A_DAY
        for at, state, silence_s in summary.slices:
            if start <= at < end and (silence_s or state not in UNMEASURED):
                cell = int((at - start) // cell_s)
                silences_s[cell] = max(silences_s[cell] or 0, silence_s)
        ranks = bands.ranks((each[:2] for each in summary.slices), start, cell_s, CELLS_A_DAY)
        return Day(start, end, ranks, silences_s, dict(+observed_s))


def _contents(segments: list[Segment], start: float, end: float) -> str | None:
    """A digest of the segments that hold a day's readings. None while more readings may come."""
    within = [each for each in segments if each.first_at <= end and (each.last_at is None or each.last_at >= start)]
    return None if any(each.last_at is None for each in within) else digest(repr(within))
