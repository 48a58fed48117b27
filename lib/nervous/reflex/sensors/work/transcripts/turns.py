"""The state of a turn, how each event changes it, and whether it is repeating itself. Pure: no file and no clock."""

from typing import NamedTuple

from nervous.reflex.core.reading import Turn
from nervous.reflex.sensors.work.transcripts.events import Call, Event, EventKind

# The longest cycle of calls that is seen as a loop.
REMEMBERED = 32


class Recent(NamedTuple):
    """A turn's latest distinct tool calls."""

    finished: tuple[tuple[int, int], ...] = ()  # the checksums of each call and of its result, oldest first
    repeated: str = ""  # the tool's name, if the last result was a repeat


def remember(recent: Recent, answered: list[tuple[Call, Call]]) -> Recent:
    """Add calls that have just got their results."""
    finished, repeated = recent.finished, []
    for call, result in answered:
        pair = (call.checksum, result.checksum)
        # A call whose arguments were not recorded cannot be compared with any other.
        repeated.append((call.name or "a tool") if call.checksum and pair in finished else "")
        finished = (*(each for each in finished if each != pair), pair)[-REMEMBERED:]
    return Recent(finished, repeated[-1] if all(repeated) else "") if answered else recent


def is_repeat(event: Event, recent: Recent) -> bool:
    """Whether a reply adds nothing to the turn. `recent` is as it stands after the reply."""
    if event.kind is EventKind.CALL:
        known = {call for call, _ in recent.finished if call}
        return all(call.checksum in known for call in event.calls)
    # What the model says between two repeats is worded anew each time, and is no progress either.
    return bool(recent.repeated)


MOST_OPEN_CALLS = 128


class TurnState(NamedTuple):
    phase: Turn = Turn.DONE  # DONE, AWAITING_MODEL or UNKNOWN; open calls and a back-off take precedence
    calls: tuple[Call, ...] = ()
    retry_at: float | None = None
    at: float = 0.0  # when the turn last moved
    error: str = ""  # the API error that ended it
    marker: str = ""  # the last BEGIN or FINISH, in a format that has them
    bare: bool = False  # nothing has followed BEGIN, so it may be no model call at all
    # If set, the records do not say whether the turn goes on. It does if a request is sent within this time.
    request_within_s: float = 0.0
    recent: Recent = Recent()

    def turn(self, now: float | None = None) -> Turn:
        """Without `now`, the turn as it stood at the last record."""
        if self.calls:
            return Turn.AWAITING_HUMAN if any(call.asks_human for call in self.calls) else Turn.TOOL_RUNNING
        if self.retry_at is not None and (now is None or now < self.retry_at):
            return Turn.BACKOFF
        return self.phase


def advance(state: TurnState, event: Event, at: float) -> TurnState:
    moved = state._replace(
        phase=Turn.AWAITING_MODEL, retry_at=None, at=at, error="", bare=False, request_within_s=event.request_within_s
    )
    match event.kind:
        case EventKind.PROMPT:
            return TurnState(Turn.AWAITING_MODEL, at=at)
        case EventKind.BEGIN:
            return TurnState(Turn.AWAITING_MODEL, at=at, marker=EventKind.BEGIN, bare=True)
        case EventKind.INPUT:
            return moved if state.marker == EventKind.BEGIN else moved._replace(marker="")
        case EventKind.ANSWER:
            return TurnState(at=at)
        case EventKind.END | EventKind.FINISH:
            marker = EventKind.FINISH if event.kind is EventKind.FINISH else state.marker
            return TurnState(
                at=at, error=event.error or state.error, marker=marker, request_within_s=event.request_within_s
            )
        case EventKind.RESUME:
            # The error is kept, to be reported if the retry never comes.
            return moved._replace(retry_at=at + event.retry_in_s, error=state.error) if state.error else state
        case EventKind.REQUEST:
            return state._replace(bare=False)
    return state if state.marker == EventKind.FINISH else _within_turn(state, moved, event, at)


def _within_turn(state: TurnState, moved: TurnState, event: Event, at: float) -> TurnState:
    """`moved` is the state with the turn open, and waiting for the model."""
    match event.kind:
        case EventKind.RETRY:
            # The phase stays: a retry between turns belongs to some side request, and must not open one.
            return state._replace(retry_at=at + event.retry_in_s, at=at)
        case EventKind.PARTIAL:
            return moved
        case EventKind.TEXT:
            return moved if state.marker == EventKind.BEGIN else moved._replace(phase=Turn.DONE)
        case EventKind.CALL:
            fresh = (call for call in event.calls if not call.id or call not in state.calls)
            return moved._replace(calls=(*state.calls, *fresh)[-MOST_OPEN_CALLS:])
        case EventKind.RESULT:
            waiting, answered = _match(state.calls, event.calls)
            return moved._replace(calls=waiting, recent=remember(state.recent, answered))
        case EventKind.DAMAGED:
            return state._replace(phase=Turn.UNKNOWN, at=at) if state.phase is Turn.AWAITING_MODEL else state
    return state


def _match(calls: tuple[Call, ...], results: tuple[Call, ...]) -> tuple[tuple[Call, ...], list[tuple[Call, Call]]]:
    """The calls still open, and the others with their results. They match by id; where either has none, by age."""
    waiting, answered = list(calls), []
    for result in results:
        same = [call for call in waiting if call.id == result.id]
        if closed := same or [call for call in waiting if not call.id or not result.id]:
            waiting.remove(closed[0])
            answered.append((closed[0], result))
    return tuple(waiting), answered
