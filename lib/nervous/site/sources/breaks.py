"""Where the audit log's chain is broken, and which incidents that touches. An accepted break stays on the list."""

import re
from typing import NamedTuple

from nervous.reflex.store.chain import Verdict
from nervous.reflex.store.database import Store
from nervous.site.views import addresses, clock
from nervous.site.views.addresses import Link

_ENTRIES = re.compile(r"\bentr(?:y|ies) ([0-9]{1,18})(?: to ([0-9]{1,18}))?")
_INCIDENT = re.compile(r"\bincident ([0-9]{1,18})")
_ROUNDING_S = 0.001  # of the log's times
_MOST_LINKS = 3


class Break(NamedTuple):
    text: str
    accepted: bool
    seq: int | None  # the entry at fault, or the nearest that is left
    incidents: tuple[int, ...]

    @property
    def links(self) -> list[Link]:
        own = [Link(f"Entry {self.seq}", addresses.entry(self.seq))] if self.seq else []
        return own + [Link(f"Incident {each}", addresses.incident(each)) for each in self.incidents[:_MOST_LINKS]]


def read(store: Store, verdict: Verdict) -> list[Break]:
    return [Break(text, text in verdict.accepted, *_place(store, text)) for text in verdict.problems + verdict.accepted]


def _place(store: Store, problem: str) -> tuple[int | None, tuple[int, ...]]:
    if named := _INCIDENT.search(problem):
        return None, _incidents(store, "id = ?", int(named[1]))
    if not (entries := _ENTRIES.search(problem)):
        return None, ()
    first, last = int(entries[1]), int(entries[2] or entries[1])
    if own := _incidents(store, "id = (SELECT incident FROM audit WHERE seq = ?)", first):
        return first, own
    # An entry that is missing, or names no incident, may have been part of any that was open at its time.
    before = store.value("SELECT max(seq) FROM audit WHERE seq < ?", (first,))
    after = store.value("SELECT min(seq) FROM audit WHERE seq > ?", (last,))
    start, end = _time_of(store, before, 0) - _ROUNDING_S, _time_of(store, after, float("inf")) + _ROUNDING_S
    nearest = store.value("SELECT min(seq) FROM audit WHERE seq >= ?", (first,)) or before
    return nearest, _incidents(store, "opened_at <= ? AND (closed_at IS NULL OR closed_at >= ?)", end, start)


def _incidents(store: Store, test: str, *values: float) -> tuple[int, ...]:
    return tuple(number for (number,) in store.execute(f"SELECT id FROM incidents WHERE {test}", values))


def _time_of(store: Store, seq: int | None, otherwise: float) -> float:
    try:
        return clock.epoch(str(store.value("SELECT time FROM audit WHERE seq = ?", (seq,))))
    except ValueError:
        return otherwise
