"""The part of one daemon's record that a backtest or a calibration reads."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from nervous.common.times import parse_time
from nervous.reflex.store import audit, calls, incidents
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import Block, History
from nervous.reflex.store.incidents import Incident

FOR_EVER = float("inf")
# An entry of the log is stamped a little after the reading that led to it.
STAMP_LAG_S = 1.0
_OPENED_AT, _AT = attrgetter("opened_at"), attrgetter("at")


class Span(NamedTuple):
    since: float = 0
    until: float = FOR_EVER


class LoggedCut(NamedTuple):
    at: float
    peer: str
    stalled_s: float


class Record:
    """Use it inside `store.view()`. `advance` is called once for each block, however often that is read."""

    def __init__(self, store: Store, name: str, span: Span, advance: Callable[[], None] = lambda: None) -> None:
        self.name, (self.since, self.until) = name, span
        self._store, self._history, self._advance = store, History(store), advance
        self._unread = self._history.count_blocks(name, *span)
        self._incidents = sorted(
            (each for each in incidents.find(store, daemon=name) if not each.requested), key=_OPENED_AT
        )

    def blocks(self, lead_in_s: float = 0) -> Iterator[Block]:
        for block in self._history.blocks(self.name, self.since - lead_in_s, self.until):
            yield block
            if self._unread:
                self._unread -= 1
                self._advance()

    def relayed_calls(self) -> Iterator[calls.Call]:
        return calls.read(
            self._store, self.name, since=self.since, until=None if self.until == FOR_EVER else self.until
        )

    def cuts(self, start: float, end: float) -> list[LoggedCut]:
        """The cuts that were really made between two readings."""
        cuts = self._cuts
        return cuts[bisect_left(cuts, start, key=_AT) : bisect_right(cuts, end + STAMP_LAG_S, key=_AT)]

    @cached_property
    def _cuts(self) -> list[LoggedCut]:
        entries = audit.entries(self._store, daemon=self.name, kinds=["cut"])
        return sorted(LoggedCut(parse_time(each.time), each.data["peer"], each.data["stalled_s"]) for each in entries)

    def incident(self, start: float, end: float) -> Incident | None:
        """The last incident that the reflex opened and that was open at some time from `start` to `end`."""
        # A daemon has one incident at a time. The next may have been opened by the last reading, and stamped later.
        index = bisect_right(self._incidents, end, key=_OPENED_AT)
        for each in self._incidents[max(0, index - 1) : index + 1]:
            if each.opened_at <= end + STAMP_LAG_S and (each.closed_at or FOR_EVER) > start:
                return each
        return None
