"""The record of relayed calls, with totals by daemon and hour. It holds no key, prompt or reply."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from enum import StrEnum
from types import MappingProxyType
from typing import Any, NamedTuple

from nervous.common.times import format_time
from nervous.reflex.core.hedge import Phase
from nervous.reflex.store import codec
from nervous.reflex.store.database import Store

HOUR_S = 3600
KEEP_HOURS_S = 92 * 24 * HOUR_S  # older totals are added into hour 0, so that a daemon's sum never falls
_ROWS_A_TRANSACTION = 2000
_SUMS = "calls, hedges, would_hedge, input_tokens, output_tokens, cost_usd, uncounted, unpriced"
# The first call makes these, so a home that is not relayed has none.
_TABLES = (
    """CREATE TABLE IF NOT EXISTS calls (
        id INTEGER PRIMARY KEY, daemon TEXT NOT NULL, outcome TEXT NOT NULL, hedges INTEGER NOT NULL,
        would_hedge INTEGER NOT NULL, input_tokens INTEGER, output_tokens INTEGER, cost_usd REAL,
        to_price INTEGER NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX IF NOT EXISTS calls_by_daemon ON calls (daemon)",
    "CREATE INDEX IF NOT EXISTS calls_by_outcome ON calls (daemon, outcome) WHERE outcome != 'answered'",
    "CREATE INDEX IF NOT EXISTS calls_to_price ON calls (id) WHERE to_price",
    f"""CREATE TABLE IF NOT EXISTS call_hours (
        daemon TEXT, hour INTEGER, outcome TEXT, {_SUMS}, PRIMARY KEY (daemon, hour, outcome)) WITHOUT ROWID""",
)
_SUM_OF_CALLS = (
    "count(*), sum(hedges), sum(would_hedge), coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),"
    " total(cost_usd), sum(input_tokens IS NULL AND outcome != 'failed'), sum(cost_usd IS NULL AND outcome != 'failed')"
)
_SUM_OF_HOURS = ", ".join(f"sum({name})" for name in _SUMS.split(", "))
_ADD_UP = "ON CONFLICT DO UPDATE SET " + ", ".join(f"{name} = {name} + excluded.{name}" for name in _SUMS.split(", "))


class Outcome(StrEnum):
    ANSWERED = "answered"
    RECOVERED = "recovered"  # by a later attempt
    FAILED = "failed"  # an error reached the client
    LOST = "lost"  # cut or broken
    ABANDONED = "abandoned"  # the client left


class Ending(StrEnum):
    """Of one attempt."""

    WON = "won"
    STALLED = "stalled"  # it was past its wait when the call ended
    RESET = "reset"  # the connection broke, or the reply ended short
    ERROR = "error"  # an error status or event
    DROPPED = "dropped"  # it was still going when the call ended


class Attempt(NamedTuple):
    """Times are from the start of the call."""

    ending: Ending
    sent_s: float
    ended_s: float
    first_token_s: float | None = None
    last_token_s: float | None = None


class Usage(NamedTuple):
    """As the provider counted it. `input_tokens` includes those read from and written to its cache."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None

    @property
    def total(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


class Call(NamedTuple):
    id: int  # its start, in microseconds since the epoch; a reading and a `cut` entry give the same id
    daemon: str
    outcome: Outcome
    duration_s: float
    attempts: tuple[Attempt, ...] = ()
    model: str | None = None
    origin: str = ""  # of the provider
    status: int | None = None
    error: str = ""  # its kind, never the provider's message
    first_token_s: float | None = None  # of the attempt that the client got
    usage: Usage = Usage()  # of that attempt too
    cost_usd: float | None = None
    would_hedge: bool = False
    repeatable: bool = True  # False if it is of a kind that is never sent twice
    waits_s: Mapping[Phase, float] = MappingProxyType({})  # the longest wait for a token in each phase
    request: str = ""  # a keyed hash, the same for a retry
    retry_of: int | None = None  # the cut or broken call that had the same request
    incident: int | None = None  # in which it was cut
    thought_unasked: bool = False  # the model thought, though the request left that open

    @property
    def at(self) -> float:
        return self.id / 1e6

    def as_json(self) -> dict[str, Any]:
        """The public form, as `nervous calls --json` prints it."""
        return {
            "time": format_time(self.at),
            "daemon": self.daemon,
            "model": self.model,
            "status": self.status,
            "outcome": self.outcome,
            "attempts": len(self.attempts),
            "first_token_s": self.first_token_s,
            "duration_s": self.duration_s,
            "input_tokens": self.usage.input_tokens,
            "output_tokens": self.usage.output_tokens,
            "cost_usd": self.cost_usd,
            "would_hedge": self.would_hedge,
            "error": self.error or None,
            "id": self.id,
            "retry_of": self.retry_of,
        }


class Totals(NamedTuple):
    outcomes: Mapping[Outcome, int] = MappingProxyType(dict.fromkeys(Outcome, 0))
    hedges: int = 0  # attempts after the first
    would_hedge: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float = 0
    uncounted: int = 0  # calls whose tokens are not known; one that failed is taken to have used none
    unpriced: int = 0  # likewise for cost. A call is priced within a few minutes of its end.

    @property
    def calls(self) -> int:
        return sum(self.outcomes.values())

    def plus(self, outcome: str, calls: int, *sums: float) -> "Totals":
        outcomes = {**self.outcomes, Outcome(outcome): self.outcomes[Outcome(outcome)] + calls}
        return Totals._make((outcomes, *(mine + more for mine, more in zip(self[1:], sums, strict=True))))


def add(store: Store, calls: Iterable[Call]) -> None:
    with store.transaction(durable=False):
        for statement in _TABLES:
            store.execute(statement)
        for call in calls:
            hedges, to_price = max(0, len(call.attempts) - 1), call.cost_usd is None and can_be_priced(call)
            columns = (call.id, call.daemon, call.outcome, hedges, call.would_hedge, *call.usage[:2], call.cost_usd)
            row = (*columns, to_price, codec.dumps(call))
            if store.execute("INSERT OR IGNORE INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row).rowcount:
                store.execute(
                    f"INSERT INTO call_hours SELECT daemon, ?, outcome, {_SUM_OF_CALLS} FROM calls WHERE id = ?"
                    f" {_ADD_UP}",
                    (_hour(call.at), call.id),
                )


def read(
    store: Store,
    daemon: str | None = None,
    *,
    since: float | None = None,
    until: float | None = None,
    outcomes: Sequence[Outcome] = (),
    newest_first: bool = False,
    limit: int | None = None,
    price_new: bool = False,
) -> Iterator[Call]:
    """Calls by their start, oldest first. `price_new` works out the costs not yet stored, which takes half a second."""
    if not _exists(store):
        return
    tests = ["id >= ?", "id < ?", *(["daemon = ?"] if daemon else [])]
    if outcomes:
        tests.append(f"outcome IN ({', '.join(repr(Outcome(each).value) for each in outcomes)})")
    if outcomes and Outcome.ANSWERED not in outcomes:
        tests.append("outcome != 'answered'")  # which lets SQLite use the small index
    rows = store.execute(
        f"SELECT body, cost_usd, to_price FROM calls WHERE {' AND '.join(tests)}"
        f" ORDER BY id {'DESC' if newest_first else ''} LIMIT ?",
        (*_ids(since, until), *([daemon] if daemon else []), -1 if limit is None else limit),
    )
    for body, cost_usd, to_price in rows:
        call = codec.loads(Call, body)
        yield call._replace(cost_usd=_cost_usd(call) if to_price and price_new else cost_usd)


def totals(
    store: Store, since: float | None = None, until: float | None = None, *, price_new: bool = False
) -> dict[str, Totals]:
    """By daemon, for the calls that began in this span. With no `since`, it counts calls that have been pruned too."""
    if not _exists(store):
        return {}
    first = 0 if since is None else math.ceil(since / HOUR_S) * HOUR_S
    last = 2**40 if until is None else _hour(until)
    edges = [(since, until)] if first > last else [(since or first, first), (last, until or last)]
    with store.view():
        sql = f"SELECT daemon, outcome, {_SUM_OF_HOURS} FROM call_hours WHERE hour >= ? AND hour < ? GROUP BY 1, 2"
        rows = store.execute(sql, (first, last)).fetchall()
        for edge in edges:
            sql = f"SELECT daemon, outcome, {_SUM_OF_CALLS} FROM calls NOT INDEXED WHERE id >= ? AND id < ?"
            rows += store.execute(f"{sql} GROUP BY 1, 2", _ids(*edge))
        for call, cost_usd in _new_costs(store, since, until) if price_new else ():
            if cost_usd is not None:
                rows.append((call.daemon, call.outcome, 0, 0, 0, 0, 0, cost_usd, 0, -1))
    return _added_up(rows)


def hours(store: Store, daemon: str, since: float = HOUR_S) -> dict[int, Totals]:
    """By the start of each hour in which it made a call, oldest first."""
    sql = f"SELECT hour, outcome, {_SUMS} FROM call_hours WHERE daemon = ? AND hour >= ? ORDER BY hour"
    return _added_up(store.execute(sql, (daemon, _hour(since)))) if _exists(store) else {}


def tokens_by_second(store: Store, daemon: str, since: float) -> list[tuple[int, int]]:
    sql = (
        "SELECT id / 1000000, sum(coalesce(input_tokens, 0) + coalesce(output_tokens, 0)) FROM calls"
        " WHERE daemon = ? AND id >= ? GROUP BY 1 ORDER BY 1"
    )
    return store.execute(sql, (daemon, _ids(since, None)[0])).fetchall() if _exists(store) else []


def price(store: Store) -> None:
    """Store the cost of each call that has none yet. The price list is large, so a short-lived process does this."""
    while _exists(store) and (costs := _new_costs(store, None, None, _ROWS_A_TRANSACTION)):
        with store.transaction(durable=False):
            for call, cost_usd in costs:
                sql = "UPDATE calls SET cost_usd = ?, to_price = 0 WHERE id = ? AND to_price"
                if store.execute(sql, (cost_usd, call.id)).rowcount and cost_usd is not None:
                    store.execute(
                        "UPDATE call_hours SET cost_usd = cost_usd + ?, unpriced = unpriced - 1"
                        " WHERE daemon = ? AND hour = ? AND outcome = ?",
                        (cost_usd, call.daemon, _hour(call.at), call.outcome),
                    )


def prune(store: Store, before: float) -> bool:
    """Forget some of the calls from before this time. True if there may be more. Their totals stay."""
    if not _exists(store):
        return False
    with store.transaction(durable=False):
        sql = "DELETE FROM calls WHERE id IN (SELECT id FROM calls WHERE id < ? LIMIT ?)"
        if store.execute(sql, (_ids(before, None)[0], _ROWS_A_TRANSACTION)).rowcount == _ROWS_A_TRANSACTION:
            return True
        old, span = "FROM call_hours WHERE hour BETWEEN 1 AND ?", (before - KEEP_HOURS_S,)
        store.execute(
            f"INSERT INTO call_hours SELECT daemon, 0, outcome, {_SUM_OF_HOURS} {old} GROUP BY 1, 3 {_ADD_UP}", span
        )
        store.execute(f"DELETE {old}", span)
    return False


def _new_costs(
    store: Store, since: float | None, until: float | None, limit: int = -1
) -> list[tuple[Call, float | None]]:
    sql = "SELECT body FROM calls INDEXED BY calls_to_price WHERE to_price AND id >= ? AND id < ? LIMIT ?"
    calls = [codec.loads(Call, body) for (body,) in store.execute(sql, (*_ids(since, until), limit))]
    return [(call, _cost_usd(call)) for call in calls]


def can_be_priced(call: Call) -> bool:
    return bool(call.model) and call.usage.input_tokens is not None and call.outcome is not Outcome.FAILED


def _cost_usd(call: Call) -> float | None:
    """The list price at that provider. At an address that is no known provider's, it is the model's maker's price."""
    import genai_prices

    for url in (call.origin, None):
        try:
            usage = genai_prices.Usage(**call.usage._asdict())
            at = datetime.fromtimestamp(call.at, UTC)
            found = genai_prices.calc_price(usage, call.model or "", provider_api_url=url, genai_request_timestamp=at)
        except (LookupError, ValueError):
            continue
        return float(found.total_price)
    return None


def _added_up(rows: Iterable[Sequence[Any]]) -> dict[Any, Totals]:
    found: dict[Any, Totals] = {}
    for key, *sums in rows:
        found[key] = found.get(key, Totals()).plus(*sums)
    return found


def _exists(store: Store) -> bool:
    return bool(store.value("SELECT 1 FROM sqlite_master WHERE name = 'calls'"))


def _ids(since: float | None, until: float | None) -> tuple[int, int]:
    return round((since or 0) * 1e6), 2**63 - 1 if until is None else round(until * 1e6)


def _hour(at: float) -> int:
    return int(at // HOUR_S) * HOUR_S
