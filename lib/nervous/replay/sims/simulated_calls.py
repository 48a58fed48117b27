"""A simulated daemon's connections to its model."""

from collections.abc import Iterable, Mapping
from itertools import count

from nervous.reflex.core.calls import REQUEST_BYTES
from nervous.reflex.core.reading import CallReading, Last, Waiter
from nervous.replay.sims.flows import Counter, Flow, Flows
from nervous.replay.sims.scenario import PEER, CallChange, Traffic


class _Stream:
    """Bytes that arrive in segments, one segment for each lump of a flow."""

    def __init__(self) -> None:
        self.bytes, self.segments = Counter(), Counter()

    def set(self, flows: Flows, at_ms: int) -> None:
        self.bytes.set(flows, at_ms)
        self.segments.set(tuple(Flow(1, each.every_ms) for each in flows if each.amount), at_ms)


class _Connection:
    def __init__(self, number: int) -> None:
        self.id, self.peer, self.local = number, PEER, False
        self.waiter, self.last = Waiter.NONE, Last.RECEIVED
        self.shared, self.acked = False, Counter()
        self.sent, self.tokens, self.pings = Counter(), _Stream(), _Stream()

    def apply(self, change: CallChange, at_ms: int) -> None:
        if change.request is not None:  # it ends the reply before it, and someone waits for its own
            self.sent.set(change.request, at_ms)
            self.waiter = Waiter.BLOCKED if self.waiter is Waiter.NONE else self.waiter
        if change.acked is not None:
            self.acked.set(change.acked, at_ms)
        ends_reply = change.request is not None or change.waiter is Waiter.NONE
        for stream, flows in ((self.tokens, change.tokens), (self.pings, change.pings)):
            if flows is not None or ends_reply:
                stream.set(flows or (), at_ms)
        for key in ("waiter", "peer", "local", "last", "shared"):
            if (value := getattr(change, key)) is not None:
                setattr(self, key, value)

    def read(self, now_ms: int, recorded: Traffic | None) -> CallReading | None:
        streams = (self.tokens, self.pings)
        sent, received, segments, acked = recorded or (
            self.sent.take(now_ms),
            sum(each.bytes.take(now_ms) for each in streams),
            sum(each.segments.take(now_ms) for each in streams),
            self.acked.take(now_ms),
        )
        if self.waiter is Waiter.NONE and not (sent or received):
            return None
        last = self.last if sent and received else Last.EITHER
        return CallReading(
            self.id, self.peer, self.waiter, sent, received, segments, last, self.local, acked, self.shared
        )


class SimulatedCalls:
    def __init__(self) -> None:
        self.names: dict[int, str] = {}  # by id, of every connection that there has been
        self._open: dict[str, _Connection] = {}
        self._ids = count(1)

    def apply(self, change: CallChange, at_ms: int) -> None:
        for name in change.names:
            self._connection(name).apply(change, at_ms)

    def read(self, now_ms: int, recorded: Mapping[str, Traffic]) -> tuple[CallReading, ...]:
        for name in recorded:
            self._connection(name)
        readings = (each.read(now_ms, recorded.get(name)) for name, each in self._open.items())
        return tuple(filter(None, readings))

    def close_all(self) -> None:
        self._open.clear()

    def cut(self, ids: Iterable[int], at_ms: int, *, retry: bool) -> None:
        """A retry is the same request on a new connection, which then brings nothing until the timeline says so."""
        for name in (self.names[each] for each in ids):
            if (old := self._open.pop(name, None)) and retry:
                again = CallChange((name,), (Flow(REQUEST_BYTES),), waiter=old.waiter, peer=old.peer, local=old.local)
                self.apply(again, at_ms)

    def _connection(self, name: str) -> _Connection:
        if name not in self._open:
            self._open[name] = made = _Connection(next(self._ids))
            self.names[made.id] = name
        return self._open[name]
