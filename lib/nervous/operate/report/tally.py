"""What each daemon answered, lost and spent in a span of time. None is "not measured", and is never shown as zero."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from nervous.common.redact import scrub
from nervous.common.times import format_time
from nervous.reflex.core.policy import HEALTHY, Policy, State
from nervous.reflex.store import account, audit, calls, incidents
from nervous.reflex.store.account import Account, Fate
from nervous.reflex.store.audit import Entry
from nervous.reflex.store.calls import Outcome, Totals
from nervous.reflex.store.database import Store
from nervous.reflex.store.history import History
from nervous.reflex.store.incidents import Incident

_UNWELL = (State.DEAD, State.FROZEN, State.OVERDUE)
_DOWN_BY_DESIGN = ("stopped", "done")
_UP_AGAIN = ("started", "restart")
_KINDS = (*_DOWN_BY_DESIGN, *_UP_AGAIN, "cut", "removed", "signal", "signal_over")
# Pricing the newest calls takes longer than all the rest, so it is left to the relay unless it would move the sum.
_SHARE_WORTH_PRICING = 0.01


class Spell(NamedTuple):
    """A time in which a signal was raised."""

    signal: str
    reason: str
    start: float
    end: float | None  # None while it lasts
    seq: int


class Tally(NamedTuple):
    """One daemon's part."""

    name: str
    relayed: bool
    partly_relayed: bool  # so some of its calls went uncounted
    calls: Totals | None  # None unless its calls go through the relay
    incidents: list[tuple[Incident, Account]]  # those that were open in the span, oldest first
    spells: list[Spell]
    cuts: int
    restarts: int
    measured_s: float  # in which its state was known
    unwell_s: float | None

    def outcome(self, outcome: Outcome) -> int | None:
        """Without the relay only a loss is ever known, and only in an incident."""
        if self.calls is not None:
            return self.calls.outcomes[outcome]
        return (self.work(Fate.LOST) or None) if outcome == Outcome.LOST else None

    def work(self, fate: Fate) -> int:
        """The calls, turns and messages with this fate in its incidents."""
        return sum(told.counts.get(fate, 0) for _, told in self.incidents)

    @property
    def may_be_lost(self) -> int:
        """Less the relayed calls that were cut, which are among the lost whatever became of their work."""
        counted = min(self.cuts, self.calls.outcomes[Outcome.LOST]) if self.calls else 0
        settled = self.work(Fate.ANSWERED) + self.work(Fate.LOST)
        return max(0, self.work(Fate.NOT_KNOWN) - max(0, counted - settled))

    @property
    def losses(self) -> list[tuple[Incident, Account]]:
        return [(incident, told) for incident, told in self.incidents if told.fate in (Fate.LOST, Fate.NOT_KNOWN)]

    def as_json(self) -> dict[str, Any]:
        totals = self.calls
        counted = tokens_of(totals) is not None
        return {
            "name": self.name,
            "relayed": self.relayed,
            **{outcome.value: self.outcome(outcome) for outcome in Outcome},
            "not_known": self.work(Fate.NOT_KNOWN),
            "input_tokens": totals.input_tokens if totals and counted else None,
            "output_tokens": totals.output_tokens if totals and counted else None,
            "cost_usd": cost_of(totals),
            **{key: totals and getattr(totals, key) for key in ("uncounted", "unpriced", "hedges", "would_hedge")},
            "cuts": self.cuts,
            "restarts": self.restarts,
            "unwell_s": self.unwell_s,
            "measured_s": self.measured_s,
            "incidents": [
                {"id": each.id, "time": format_time(each.opened_at), "messages": told.messages, **told.as_json()}
                for each, told in self.incidents
            ],
            "signals": [
                {"signal": signal, "reason": reason, "since": format_time(start), "until": end and format_time(end)}
                for signal, reason, start, end, _ in self.spells
            ],
        }


class Report(NamedTuple):
    since: float
    until: float
    daemons: list[Tally]
    reaches_past_the_record: bool = False  # calls that old are kept only as one sum, with no time

    @property
    def calls(self) -> Totals | None:
        """Of the daemons whose calls were measured."""
        return added_up(each.calls for each in self.daemons)

    @property
    def unmeasured(self) -> list[str]:
        return [each.name for each in self.daemons if each.calls is None]

    def outcome(self, outcome: Outcome) -> int | None:
        known = [number for each in self.daemons if (number := each.outcome(outcome)) is not None]
        return sum(known) if known else None

    def work(self, fate: Fate) -> int:
        return sum(each.work(fate) for each in self.daemons)

    @property
    def may_be_lost(self) -> int:
        return sum(each.may_be_lost for each in self.daemons)


def read(store: Store, policies: Mapping[str, Policy], since: float, until: float) -> Report:
    """For these daemons, and for any that has since been removed and had a call or an incident in the span."""
    with store.view():
        history, totals, told = History(store), _totals(store, since, until), _incidents(store, since, until)
        logged: dict[str | None, list[Entry]] = defaultdict(list)
        for entry in audit.entries(store, kinds=_KINDS, with_snapshots=False):
            logged[entry.daemon].append(entry)
        daemons = []
        for name in dict.fromkeys([*policies, *totals, *told]):
            relayed, earlier = name in policies and policies[name].relayed, history.policy_at(name, since)
            # A relayed daemon that has never sent a call that way may be going round the relay.
            own = totals.get(name) or (Totals() if relayed and any(calls.read(store, name, limit=1)) else None)
            partly = own is not None and name in policies and not (relayed and (earlier is None or earlier.relayed))
            times = [(entry, at) for entry in logged[name] if (at := _time_of(entry)) < until]
            kinds = Counter(entry.kind for entry, at in times if at >= since)
            spells = [each for each in _spells(times) if each.end is None or each.end >= since]
            health = _health(history, name, since, until, times)
            daemons.append(
                Tally(name, relayed, partly, own, told[name], spells, kinds["cut"], kinds["restart"], *health)
            )
        past = until - since > calls.KEEP_HOURS_S and bool(calls.totals(store, 0, calls.HOUR_S))
    return Report(since, until, daemons, past)


def added_up(parts: Iterable[Totals | None]) -> Totals | None:
    if not (known := [each for each in parts if each is not None]):
        return None
    outcomes = {outcome: sum(each.outcomes[outcome] for each in known) for outcome in Outcome}
    return Totals._make((outcomes, *map(sum, zip(*(each[1:] for each in known), strict=True))))


def tokens_of(totals: Totals | None) -> int | None:
    tokens = totals.input_tokens + totals.output_tokens if totals else 0
    return None if totals is None or (totals.uncounted and not tokens) else tokens


def cost_of(totals: Totals | None) -> float | None:
    return None if totals is None or (totals.unpriced and not totals.cost_usd) else round(totals.cost_usd, 10)


def _totals(store: Store, since: float, until: float) -> dict[str, Totals]:
    found = calls.totals(store, since, until)
    if any(each.unpriced - each.uncounted > _SHARE_WORTH_PRICING * each.calls for each in found.values()):
        return calls.totals(store, since, until, price_new=True)
    return found


def _incidents(store: Store, since: float, until: float) -> dict[str, list[tuple[Incident, Account]]]:
    found = defaultdict(list)
    query = "SELECT id FROM incidents WHERE opened_at < ? AND (closed_at IS NULL OR closed_at >= ?) ORDER BY id"
    for (number,) in store.execute(query, (until, since)).fetchall():
        incident = incidents.get(store, number)
        told = account.of(store, incident)
        if told.fate in (Fate.LOST, Fate.NOT_KNOWN):  # its words are shown, and older releases stored them unredacted
            told = told._replace(of_the_work=scrub(told.of_the_work), messages=scrub(told.messages))
        found[incident.daemon].append((incident, told))
    return found


def _time_of(entry: Entry) -> float:
    """An entry whose time is damaged falls in no span."""
    try:
        return datetime.fromisoformat(entry.time).timestamp()
    except (ValueError, TypeError):
        return math.inf


def _spells(times: Sequence[tuple[Entry, float]]) -> list[Spell]:
    over: list[Spell] = []
    raised: dict[str, Spell] = {}
    for entry, at in times:
        signal = str(entry.data.get("signal"))
        if entry.kind == "signal":
            raised.setdefault(signal, Spell(signal, str(entry.data.get("reason", "")), at, None, entry.seq))
        elif entry.kind in ("signal_over", "removed"):
            ended = [each for each in raised if each == signal or entry.kind == "removed"]
            over += [raised.pop(each)._replace(end=at) for each in ended]
    return sorted([*over, *raised.values()], key=lambda spell: spell.start)


def _health(
    history: History, name: str, since: float, until: float, times: Sequence[tuple[Entry, float]]
) -> tuple[float, float | None]:
    """The time in which its state was known, and the part of that in which it was unwell."""
    spent = history.time_by_state(name, since, until)
    measured_s = sum(spent[state] for state in (*HEALTHY, *_UNWELL))
    unwell_s = sum(spent[state] for state in _UNWELL)
    for start, end in _down_by_design(times, until):
        if end > since and unwell_s:
            unwell_s -= history.time_by_state(name, max(start, since), end)[State.DEAD]
    return round(measured_s, 1), round(max(unwell_s, 0), 1) if measured_s else None


def _down_by_design(times: Sequence[tuple[Entry, float]], until: float) -> Iterator[tuple[float, float]]:
    """When a person had stopped it, or its task was done."""
    start = None
    for entry, at in times:
        if entry.kind in _DOWN_BY_DESIGN and start is None:
            start = at
        elif entry.kind in _UP_AGAIN and start is not None:
            yield start, at
            start = None
    if start is not None:
        yield start, until
