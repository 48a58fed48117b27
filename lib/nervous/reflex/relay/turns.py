"""Follow a daemon's turns: the chains of calls in which each request brings the results of the tools last asked for."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from nervous.reflex.core.reading import OpenTurn, Tool
from nervous.reflex.relay.formats.base import Request
from nervous.reflex.sensors.relay.link import AskedTool, Turning

_MOST_KEPT = 256
_MOST_TOLD = 8


@dataclass(eq=False)
class _Turn:
    id: str
    began_at: float
    opening: object
    tokens: int = 0


@dataclass(eq=False)
class _Asked:
    tool: Tool  # its id is the one that its result will give
    call: int
    turn: _Turn
    at: float
    returned: bool = False  # and the model has yet to answer that


class Turns:
    def __init__(self) -> None:
        self._asked: list[_Asked] = []
        # Some tools are only a way to give the final answer, and never get a result.
        self._returning: dict[str, None] = {}

    def note_request(self, request: Request) -> None:
        answered = self._answered_by(request)
        for each in answered:
            each.returned = True
            if request.ends_in_results:
                self._returning[each.tool.name] = None
        while len(self._returning) > _MOST_KEPT:
            del self._returning[next(iter(self._returning))]
        # A conversation has moved on without a result. Or the same tool has answered since, so that one was given up.
        latest = {each.tool.name: each.call for each in answered}
        self._asked = [
            each
            for each in self._asked
            if each in answered
            or not (_is_same(each.turn.opening, request.opening) or each.call < latest.get(each.tool.name, 0))
        ]

    def note_reply(self, request: Request, tools: Sequence[Tool], tokens: int, call: int) -> None:
        now, answered = time.monotonic(), self._answered_by(request)
        going_on = (each.turn for each in answered if each.tool.name in self._returning)
        turn = next(going_on, None) or _Turn(str(call), now, request.opening)
        turn.tokens += tokens
        kept = [each for each in self._asked if each not in answered]
        self._asked = [*kept, *(_Asked(tool, call, turn, now) for tool in tools)][-_MOST_KEPT:]

    def waiting(self) -> tuple[AskedTool, ...]:
        """The tools whose results are awaited, oldest first."""
        now = time.monotonic()
        awaited = [each for each in self._asked if not each.returned and each.tool.name in self._returning]
        return tuple(
            AskedTool(Tool(each.tool.name, f"{each.call}/{each.tool.id}"), now - each.at)
            for each in awaited[-_MOST_TOLD:]
        )

    def open(self, active_within_s: float) -> tuple[Turning, ...]:
        now = time.monotonic()
        active = (each for each in self._asked if now - each.at < active_within_s)
        turns = sorted({each.turn for each in active if each.tool.name in self._returning}, key=lambda t: t.began_at)
        return tuple(
            Turning(OpenTurn(each.id, each.tokens or None), now - each.began_at) for each in turns[:_MOST_TOLD]
        )

    def _answered_by(self, request: Request) -> list[_Asked]:
        """Ids can repeat, and a name is no id, so the same conversation's come first."""
        named = [each for each in self._asked if each.tool.id in request.results]
        return [each for each in named if _is_same(each.turn.opening, request.opening)] or named


def _is_same(opening: object, other: object) -> bool:
    return opening is not None and opening == other
