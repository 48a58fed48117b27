"""One sending of a request, and its reply so far."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from enum import Enum, auto

import aiohttp

from nervous.reflex.core import hedge
from nervous.reflex.core.hedge import Phase
from nervous.reflex.relay import upstream
from nervous.reflex.relay.bodies import REPLY_LIMIT_BYTES, Memory, Share
from nervous.reflex.relay.formats.base import Event, Format
from nervous.reflex.relay.readers import Reader, UnknownFormat, reader_for

# After a reply's last event, its end usually follows at once. Waiting for that lets the connection be used again.
_END_WAIT_S = 0.5


class State(Enum):
    OPEN = auto()
    RELEASED = auto()  # it is to be passed on as it comes
    WHOLE = auto()
    REFUSED = auto()  # its status is not a success
    UNREACHABLE = auto()
    ERROR = auto()
    RESET = auto()


TURNED_AWAY = (State.REFUSED, State.UNREACHABLE)


class Attempt:
    def __init__(self, kind: type[Format] | None, phase: Phase, memory: Memory) -> None:
        self.state = State.OPEN
        self.response: aiohttp.ClientResponse | None = None
        self.reader = Reader(UnknownFormat(phase), {})
        self.held = bytearray()
        self.unreachable = ""
        self.ended = False  # its body has, or its connection
        self.let_go = False  # it is to be released as soon as it has a response
        self.was_late = False  # when it was dropped
        # These times are on the monotonic clock.
        self.sent_at = self.moved_at = self.heard_at = time.monotonic()
        self.first_token_at: float | None = None
        self.ended_at: float | None = None
        self.waits_s: dict[Phase, float] = {}  # the longest in each phase
        self._kind, self._share = kind, Share(memory)

    @property
    def phase(self) -> Phase:
        return self.reader.reply.phase

    @property
    def error(self) -> str:
        """Its kind, or an empty string."""
        status = self.response.status if self.response else 0
        return self.unreachable or self.reader.reply.error or ("error" if status >= 400 else "")

    @property
    def is_worth_repeating(self) -> bool:
        """It has ended in an error event that another attempt may not meet."""
        return bool(self.reader.error_event) and not self.reader.reply.may_recur

    def touch(self) -> None:
        """Time so far has gone on the upload or on a slow client, and not on waiting for the provider."""
        self.moved_at = self.heard_at = time.monotonic()

    async def open(self, send: Callable[[Callable[[], None]], Awaitable[aiohttp.ClientResponse]]) -> None:
        try:
            self.response = await send(self.touch)
        except (aiohttp.ClientError, OSError) as error:
            self.unreachable = upstream.unreachable(error) or ""
            self._end(State.UNREACHABLE if self.unreachable else State.RESET)
            return
        self._unwatch = upstream.watch(self.response)
        self.reader = reader_for(self._kind, self.phase, self.response.status, self.response.headers)
        if self.response.status >= 300:
            self.state = State.REFUSED

    async def hold(self, hold_s: float) -> None:
        """Keep the reply until it is whole, has failed, or must be released."""
        while self.state is State.OPEN and not self.let_go:
            self.held += await self.read()
            fits = len(self.held) <= REPLY_LIMIT_BYTES and self._share.resize(len(self.held) + self.reader.size_bytes)
            if self.reader.reply.closed and not self.ended:
                await self.read_to_the_end()
                self._end(State.WHOLE)
            elif not fits or self.reader.blind or self.outlasted(hold_s):
                break
        if self.state is State.OPEN:
            self.state = State.RELEASED
        elif self.state is State.WHOLE and self.is_worth_repeating:
            self.state = State.ERROR

    def outlasted(self, hold_s: float) -> bool:
        """Whether it was still producing when the hold ran out."""
        return self.first_token_at is not None and hedge.is_released(hold_s, self.moved_at - self.first_token_at)

    async def read(self) -> bytes:
        """The next bytes of the body. After the last, `ended` is set, and `state` says how."""
        assert self.response is not None
        try:
            data = await upstream.read_some(self.response)
        except EOFError:
            self._end(State.WHOLE if self.reader.reply.closed else State.RESET)
            return b""
        if data:
            self._note(data)
        if self.response.content.at_eof():
            self._end(State.WHOLE if self.reader.finish() else State.RESET)
        return data

    @property
    def ended_cleanly(self) -> bool:
        """As far as HTTP can tell."""
        return self.response is not None and self.response.content.at_eof()

    def passed_on(self) -> None:
        """What was held has gone to the client."""
        self.held.clear()
        if not self._share.resize(self.reader.size_bytes):
            self.reader.give_up()

    def close(self) -> None:
        self.ended_at = self.ended_at or time.monotonic()
        self.reader.give_up()
        self.held = bytearray()
        self._share.resize(0)
        if self.response is not None:
            self._unwatch()
            self.response.release()  # which closes the connection unless its reply has ended

    async def read_to_the_end(self) -> None:
        """If that comes soon."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_END_WAIT_S):
                while not self.ended and len(self.held) <= REPLY_LIMIT_BYTES:
                    self.held += await self.read()

    def _note(self, data: bytes) -> None:
        phase, now = self.phase, time.monotonic()
        event, self.heard_at = self.reader.feed(data), now
        if event is not Event.PING:
            self.waits_s[phase] = max(self.waits_s.get(phase, 0), now - self.moved_at)
            self.moved_at = now
        if event is Event.TOKEN and self.first_token_at is None:
            self.first_token_at = now

    def _end(self, state: State) -> None:
        self.state, self.ended, self.ended_at = state, True, time.monotonic()
