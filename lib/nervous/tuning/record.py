"""The part of the record that a backtest or a calibration reads."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from nervous.store import incidents
from nervous.store.database import Store
from nervous.store.history import Block, History
from nervous.store.incidents import Incident

FOR_EVER = float("inf")
# An entry of the log is stamped a little after the reading that led to it.
STAMP_LAG_S = 1.0
_OPENED_AT = attrgetter("opened_at")


class Record:
    """Use it inside `store.view()`. `progress` is told how many blocks have been read, and how many there are."""

    def __init__(
        self,
        store: Store,
        since: float = 0,
        until: float = FOR_EVER,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        self.since, self.until = since, until
        self._store, self._history, self._progress = store, History(store), progress
        self._done = self._total = 0
        self._incidents: dict[str, list[Incident]] = {}

    def expect(self, names: Iterable[str]) -> None:
        """Add one pass over each of these daemons to the work that is to be done."""
        self._total += sum(self._history.count_blocks(name, self.since, self.until) for name in names)

    def blocks(self, name: str, lead_in_s: float = 0) -> Iterator[Block]:
        for block in self._history.blocks(name, self.since - lead_in_s, self.until):
            yield block
            self._done += 1
            self._progress(min(self._done, self._total), self._total)

    def incident(self, name: str, start: float, end: float) -> Incident | None:
        """The last that the reflex opened and that was open at some time from `start` to `end`."""
        if name not in self._incidents:
            found = (each for each in incidents.find(self._store, daemon=name) if not each.requested)
            self._incidents[name] = sorted(found, key=_OPENED_AT)
        known = self._incidents[name]
        # A daemon has one incident at a time. The next may have been opened by the last reading, and stamped later.
        index = bisect_right(known, end, key=_OPENED_AT)
        for each in known[max(0, index - 1) : index + 1]:
            if each.opened_at <= end + STAMP_LAG_S and (each.closed_at or FOR_EVER) > start:
                return each
        return None
