"""The verdict on each model call: how long it has been silent, and whether anyone is known to wait for it.

A relayed call is known exactly. Of a socket we see only bytes and waiters, and an idle connection can look like a
stalled call. So only a `sure` call is ever hung; any other can at most put the daemon in `doubt`.

Only a call's own traffic is life for it, or the CPU of a local model. Nothing else that the daemon does counts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from nervous.common.times import format_duration
from nervous.reflex.core.policy import Policy, Thresholds
from nervous.reflex.core.reading import EXCUSED_TURNS, CallReading, Last, Reading, RelayedCall, Turn, Waiter

# Smaller writes are a protocol's own: an HTTP/2 window update, the answer to a WebSocket's ping.
REQUEST_BYTES = 100
# The call that was cut may only have been slow, and so its retry gets this many times the deadline.
RETRY_PATIENCE = 2
_MOST_GROWTH_BYTES = 16  # less than any token adds


class Call(NamedTuple):
    """A relayed call, or one connection to the model from its latest request on."""

    id: int
    peer: str
    age_s: float = 0  # since the request
    silence_s: float = 0  # since any byte arrived, or any of the request was acknowledged
    stalled_s: float = 0  # the same, but for pings
    sure: bool = False  # it is known to be a waiting call, and not an idle connection
    unanswered: bool = False  # the request is certainly the last thing on the connection
    replied: bool = False  # a reply has certainly begun
    ping_bytes: int = 0  # the size of the last small segments
    pinged: bool = False  # pings have come unasked, which over HTTP they do only in the middle of a reply
    outlived: bool = False  # the daemon has finished or done other work since this connection went quiet
    cut: bool = False  # a cut has been tried
    shared: bool = False  # a tunnel or a session, which is waited on between calls too
    patience: int = 1  # how many times the usual deadline it gets
    relayed: bool = False
    attempts: int = 1
    may_hedge: bool = False  # the relay can still send another attempt

    @property
    def in_flight(self) -> bool:
        return self.sure or not self.stalled_s

    @property
    def only_pings(self) -> bool:
        return self.silence_s < self.stalled_s


def counted_silence_s(call: Call, limits: Thresholds) -> float:
    """The silence that is held against `freeze_after`."""
    return _silence_s(call, limits) if call.sure and not call.may_hedge else 0


def _silence_s(call: Call, limits: Thresholds) -> float:
    """Pings are not silence until they have lasted `pings_after`."""
    if call.only_pings and call.stalled_s >= limits.pings_deadline_s * call.patience:
        return max(call.stalled_s / call.patience, limits.freeze_after_s)
    return call.silence_s / call.patience


def is_hung(call: Call, limits: Thresholds) -> bool:
    return counted_silence_s(call, limits) >= limits.freeze_after_s


def is_alive(call: Call, limits: Thresholds) -> bool:
    """Whether it may still be answered, so that a restart could lose the answer."""
    return call.may_hedge or _silence_s(call, limits) < limits.freeze_after_s


def is_moving(call: Call, limits: Thresholds) -> bool:
    """Whether this reading of the call is a sign of life for the daemon as a whole."""
    return not call.stalled_s or (call.sure and not call.silence_s and not is_hung(call, limits))


def a_hang_has_ended(limits: Thresholds, calls: Iterable[Call], reading: Reading) -> bool:
    hung = {(call.relayed, call.id) for call in calls if is_hung(call, limits)}
    if not hung or reading.failures:
        return False
    return bool(hung - {(False, each.id) for each in reading.calls} - {(True, each.id) for each in reading.relayed})


def may_cut(call: Call, reading: Reading) -> bool:
    """The relay breaks its own connections, which needs no permission."""
    return call.relayed or reading.may_cut


def worst(calls: Iterable[Call], limits: Thresholds) -> Call | None:
    """The call to name: a sure one before any other, and then the one nearest its deadline."""
    return max(calls, key=lambda call: (call.sure, counted_silence_s(call, limits), call.stalled_s), default=None)


def doubt(policy: Policy, reading: Reading, calls: Iterable[Call]) -> Call | None:
    """A connection that is past its deadline, and would be hung if it were a call, where nothing else can tell."""
    if reading.pending != 0 or reading.counts_work:
        return None
    return next((call for call in calls if not call.sure and not is_alive(call, policy.thresholds)), None)


def why_doubted(call: Call, reading: Reading) -> str:
    brought = "only pings" if call.only_pings else "nothing"
    unseen = any(seen.id == call.id and seen.waiter is Waiter.UNSEEN for seen in reading.calls)
    return (
        f"a connection to {call.peer} has brought {brought} for {format_duration(call.stalled_s)}, and may be a stalled"
        " call or only idle, so it is left alone; to make that certain, give it `relay: true` or a work sensor"
        " (`inbox`, `pending_command`, `transcript`)" + (", or give nervous ptrace permission" if unseen else "")
    )


def advance(
    limits: Thresholds,
    calls: Iterable[Call],
    reading: Reading,
    observed_s: float,
    *,
    helper_busy: bool = False,
    busy: bool = False,
    retrying: bool = False,
) -> tuple[Call, ...]:
    """The calls after one more reading. `busy` says that the daemon is computing or downloading."""
    known = {(call.relayed, call.id): call for call in calls}
    patience = RETRY_PATIENCE if retrying else 1
    moved_on = busy or bool(reading.reply)
    # Other traffic may be only a typing indicator. But after a reply it may be a tool at work, and the call long over.
    traffic = (reading.tcp_bytes or 0) >= limits.tcp_bytes_per_s * max(1, observed_s)
    after = []
    for seen in reading.calls:
        before = known.get((False, seen.id))
        call = _advance(limits, before, seen, observed_s, patience, model_computes=helper_busy and seen.local)
        # With nothing pending, it was there before any work that may yet appear.
        outlived = reading.pending == 0 or (call.stalled_s and (moved_on or (traffic and call.replied)))
        after.append(call._replace(outlived=True) if outlived and not call.outlived else call)
    if after and not reading.relayed and not any(call.sure for call in after):
        after = _tied_to_pending_work(after, reading)
    for exact in reading.relayed:
        after.append(_advance_relayed(known.get((True, exact.id)), exact, observed_s, patience))
    return tuple(after)


def _tied_to_pending_work(calls: list[Call], reading: Reading) -> list[Call]:
    """If another sensor says that work is waiting, and names no reason but the model, the newest call is for it."""
    if not reading.pending or reading.turn in EXCUSED_TURNS or reading.may_be_prompt:
        return calls
    awaiting = reading.turn is Turn.AWAITING_MODEL
    # A tunnel or session that was there before the work, and has carried no request since, has nothing to do with it.
    candidates = [index for index, call in enumerate(calls) if not (call.shared and call.outlived)]
    newest = min(candidates, key=lambda index: calls[index].stalled_s, default=None)
    if newest is not None and reading.calls[newest].waiter is not Waiter.NONE:
        calls[newest] = calls[newest]._replace(sure=awaiting or not calls[newest].outlived)
    return calls


def _advance_relayed(call: Call | None, exact: RelayedCall, observed_s: float, patience: int) -> Call:
    def counted_s(exact_s: float, before_s: float) -> float:
        """Zero if it has moved since the last reading, as for a socket. Time that we did not observe is left out."""
        return 0 if exact_s < observed_s else round(min(exact_s, before_s + observed_s), 3)

    call = call or Call(exact.id, exact.peer, 0, exact.silence_s, exact.stalled_s, True, patience=patience)
    return call._replace(
        age_s=round(exact.age_s, 3),
        silence_s=counted_s(exact.silence_s, call.silence_s),
        stalled_s=counted_s(exact.stalled_s, call.stalled_s),
        unanswered=not exact.replied,
        replied=exact.replied,
        relayed=True,
        attempts=exact.attempts,
        may_hedge=exact.may_hedge,
    )


def _advance(
    limits: Thresholds, call: Call | None, seen: CallReading, observed_s: float, patience: int, *, model_computes: bool
) -> Call:
    shared = seen.shared or (call is not None and (call.shared or _is_keep_alive(limits, seen)))
    # An upload goes on, and so do HTTP/2's requests down a connection that is dead. Neither is a new call.
    asked = seen.sent_bytes >= REQUEST_BYTES and not (call and call.unanswered and not seen.received_bytes)
    if call is None or asked:
        call = _begun(seen, asked=asked)._replace(patience=patience)
    elif seen.received_bytes and not _is_pings(limits, call, seen):
        replied = call.replied or seen.last is not Last.HANDSHAKE
        age_s, ping_bytes = round(call.age_s + observed_s, 3), _ping_bytes(limits, call, seen)
        call = Call(call.id, call.peer, age_s, replied=replied, ping_bytes=ping_bytes, patience=call.patience)
    else:
        call = _waited(limits, call, seen, observed_s, alive=model_computes or seen.acked_bytes >= REQUEST_BYTES)
    sure = not shared and _is_waited_for(call, seen.waiter)
    return call if (sure, shared) == (call.sure, call.shared) else call._replace(sure=sure, shared=shared)


def _begun(seen: CallReading, *, asked: bool) -> Call:
    unanswered = asked and (not seen.received_bytes or seen.last is Last.SENT)
    replied = seen.received_bytes > 0 and (not asked or seen.last is Last.RECEIVED)
    return Call(seen.id, seen.peer, unanswered=unanswered, replied=replied)


def _waited(limits: Thresholds, call: Call, seen: CallReading, observed_s: float, *, alive: bool) -> Call:
    """After a reading that brought nothing, or only pings."""
    pinging = seen.received_bytes > 0
    grown = pinging and seen.received_bytes % call.ping_bytes > 0
    return call._replace(
        age_s=round(call.age_s + observed_s, 3),
        silence_s=0 if pinging or alive else round(call.silence_s + observed_s, 3),
        stalled_s=0 if alive else round(call.stalled_s + observed_s, 3),
        ping_bytes=_ping_bytes(limits, call, seen) if grown else call.ping_bytes,
        pinged=call.pinged or (pinging and not seen.sent_bytes),
    )


def _is_waited_for(call: Call, waiter: Waiter) -> bool:
    """An event loop may watch its idle connections too, so there the traffic has to show that a reply is owed."""
    if waiter in (Waiter.BLOCKED, Waiter.AWAITED):
        return True
    return waiter is not Waiter.NONE and (call.unanswered or call.pinged)


def _is_keep_alive(limits: Thresholds, seen: CallReading) -> bool:
    """The client pings, or answers a ping. One that waits for an HTTP/1 reply sends nothing, so this is a session."""
    return 0 < seen.sent_bytes < REQUEST_BYTES and seen.received_bytes <= limits.ping_bytes * seen.segments


def _is_pings(limits: Thresholds, call: Call, seen: CallReading) -> bool:
    """Pings are small and all of one size. One token among them spoils the multiple, however long the interval."""
    if not call.ping_bytes or seen.received_bytes > limits.ping_bytes * seen.segments:
        return False
    # OpenAI numbers its pings, so they grow by a byte at 10, at 100 and so on.
    growth = seen.received_bytes - call.ping_bytes * seen.segments
    return seen.received_bytes % call.ping_bytes == 0 or 0 < growth <= min(seen.segments, _MOST_GROWTH_BYTES)


def _ping_bytes(limits: Thresholds, call: Call, seen: CallReading) -> int:
    size, rest = divmod(seen.received_bytes, seen.segments or 1)
    return size if size and not rest and size <= limits.ping_bytes else call.ping_bytes
