"""What a transcript says of the work: which calls and turns succeeded, their tokens, and the tool that is awaited."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nervous.common.redact import redact
from nervous.common.text import one_line
from nervous.reflex.core.reading import Result, Tool, Turn, Work
from nervous.reflex.sensors.work.transcripts.events import Event, EventKind
from nervous.reflex.sensors.work.transcripts.formats import openai
from nervous.reflex.sensors.work.transcripts.turns import TurnState

_FROM_THE_MODEL = (EventKind.PARTIAL, EventKind.TEXT, EventKind.CALL, EventKind.ANSWER)
_MOST_TOOL_NAMES = 64
_STATUS = re.compile(r"(?:^|Error:?|status:?|HTTP) ?([45]\d\d)\b")
_JSON_FIELD = re.compile(r'"(?:type|code|message)": ?"(?!error")([^"]+)')
_REQUEST_ID = re.compile(r"[,(]? ?\b(?:request.?id|cf-ray|url):.*", re.IGNORECASE)


class Totals(NamedTuple):
    turn_at: float = 0.0  # when the latest turn began, or when we first saw it
    turn_tokens: int = 0
    message: str = ""  # the model's latest, and the tokens that it has been counted for
    message_tokens: int = 0
    returned: tuple[str, ...] = ()  # the tools whose results have come back


class Ended(NamedTuple):
    at: float
    result: Result


def count(totals: Totals, before: TurnState, after: TurnState, event: Event, at: float) -> tuple[Totals, list[Result]]:
    """The totals after one event, and the work that it ends. `before` and `after` are the turn around it."""
    begins = event.kind in (EventKind.PROMPT, EventKind.BEGIN) or (
        event.kind is EventKind.INPUT and before.turn() is Turn.DONE
    )
    if begins or not totals.turn_at:
        totals = totals._replace(turn_at=at, turn_tokens=0)
    if event.kind is EventKind.RESULT:
        names = [call.name for call in before.calls if call not in after.calls and call.name not in totals.returned]
        return totals._replace(returned=(*totals.returned, *names)[-_MOST_TOOL_NAMES:]), []
    counted = totals.message_tokens if event.message and event.message == totals.message else 0
    if tokens := max(0, event.tokens - counted):
        turn_tokens = totals.turn_tokens + tokens
        totals = totals._replace(turn_tokens=turn_tokens, message=event.message, message_tokens=event.tokens)
    return totals, list(_ended_by(event, before, after, tokens))


def _ended_by(event: Event, before: TurnState, after: TurnState, tokens: int) -> Iterator[Result]:
    if tokens or event.kind in _FROM_THE_MODEL:
        yield Result(Work.CALL, tokens=tokens or None)
    elif event.kind is EventKind.RETRY and before.turn() is not Turn.DONE:
        yield failure(Work.CALL, event.text or "connection error", event.status)
    elif event.error and (after.request_within_s or not before.error):
        yield failure(Work.CALL if after.request_within_s else Work.TURN, event.error, event.status)
    if event.kind is EventKind.ANSWER or (event.kind is EventKind.FINISH and not (after.error or event.text)):
        yield Result(Work.TURN)


def failure(work: Work, said: str, status: int | None = None) -> Result:
    """The error without what differs from one call to the next, so that one cause reads alike on every daemon."""
    said = redact(said)
    found = _STATUS.search(said)
    words = ": ".join(dict.fromkeys(_JSON_FIELD.findall(said))) or _REQUEST_ID.sub("", said)
    words = re.sub(r"^(?:API Error:|HTTP|unexpected status)? ?(?:[45]\d\d\b)?[ :]*", "", words)
    return Result(
        work, one_line(words, 200).rstrip(".") or "error", status=status or (int(found[1]) if found else None)
    )


def awaited(state: TurnState, totals: Totals, format_name: str | None) -> Tool | None:
    """A home-made agent may give its final answer through a tool. In the other formats, every tool has a result."""
    for call in state.calls:
        if not call.asks_human and (format_name != openai.NAME or call.name in totals.returned):
            return Tool(one_line(call.name) or "unnamed", f"{call.id}@{state.at}")
    return None


def merged(results: Iterable[Result]) -> tuple[Result, ...]:
    """With like neighbours counted together."""
    kept: list[Result] = []
    for result in results:
        if kept and kept[-1]._replace(times=1, tokens=None) == result._replace(tokens=None):
            last = kept.pop()
            result = last._replace(times=last.times + 1, tokens=(last.tokens or 0) + (result.tokens or 0) or None)
        kept.append(result)
    return tuple(kept)
