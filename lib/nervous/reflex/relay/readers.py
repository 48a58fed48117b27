"""Follow a reply as its bytes arrive. A reader changes no byte, and whatever it is fed, it does not raise."""

from collections.abc import Mapping
from contextlib import suppress

from nervous.reflex.core.hedge import Phase
from nervous.reflex.relay import bodies
from nervous.reflex.relay.bodies import REPLY_LIMIT_BYTES, Decoder, Unreadable
from nervous.reflex.relay.formats.base import ODD_SHAPE, Event, Format, Json, Request, error_kind

_LONG_EVENT_BYTES = 1024  # no ping is this long, so such an event is progress before it has ended


class UnknownFormat(Format):
    @staticmethod
    def request(path: str, body: Json) -> Request:
        return Request()

    def event(self, data: Json) -> Event:
        return self.token()


class Reader:
    """Once it is `blind`, every byte counts as a token, and the reply is whole if HTTP says so."""

    def __init__(self, reply: Format, headers: Mapping[str, str]) -> None:
        self.reply, self.blind = reply, False
        self.error_event = b""
        self._decoder = Decoder(headers, REPLY_LIMIT_BYTES)
        self._kept = bytearray()

    @property
    def size_bytes(self) -> int:
        return len(self._kept)

    def feed(self, data: bytes) -> Event:
        """The most that these bytes show."""
        if not self.blind:
            with suppress(Unreadable):
                event = self._read(self._decoder.decode(data))
                if self.size_bytes <= REPLY_LIMIT_BYTES:
                    return event
            self.give_up()
        return Event.TOKEN

    def give_up(self) -> None:
        self.blind, self._kept = True, bytearray()

    def finish(self) -> bool:
        """At the end of the body: whether the reply is whole."""
        return self.blind or self._finish()

    def keep_alive(self, request_headers: Mapping[str, str]) -> bytes | None:
        """What the client may be sent while this reply is held. None if not even its headers."""
        return None

    def _read(self, data: bytes) -> Event:
        raise Unreadable

    def _finish(self) -> bool:
        return True


class Body(Reader):
    """One JSON value."""

    def __init__(self, reply: Format, headers: Mapping[str, str], *, refusal: bool) -> None:
        super().__init__(reply, headers)
        self._refusal = refusal
        self._must_parse = "json" in headers.get("Content-Type", "") and "Content-Length" not in headers
        self._pinged = False

    def keep_alive(self, request_headers: Mapping[str, str]) -> bytes | None:
        # Some gateways send blank lines ahead of the JSON. Only their clients are known to take those.
        return b"\n" if self._pinged else b"" if self._kept else None

    def _read(self, data: bytes) -> Event:
        if not self._kept and not data.strip():
            self._pinged |= bool(data)
            return Event.PING
        self._kept += data
        return Event.TOKEN

    def _finish(self) -> bool:
        try:
            value = bodies.parse(self._kept)
        except (ValueError, RecursionError) as error:
            return self._refusal or isinstance(error, Unreadable) or not self._must_parse
        with suppress(*ODD_SHAPE):
            for each in value if isinstance(value, list) else [value]:  # Gemini streams a list unless asked for events
                if each.get("error") or self._refusal:
                    self.reply.error = error_kind(each.get("error") or each)
                else:
                    self.reply.whole(each)
        return True


class Lines(Reader):
    """A stream of JSON objects, one a line."""

    def __init__(self, reply: Format, headers: Mapping[str, str]) -> None:
        super().__init__(reply, headers)
        self._understood = self._odd = False

    def keep_alive(self, request_headers: Mapping[str, str]) -> bytes | None:
        return self.reply.keep_alive(request_headers)

    def _read(self, data: bytes) -> Event:
        *lines, rest = data.split(b"\n")
        if lines and self._kept:
            lines[0] = bytes(self._kept) + lines[0]
            self._kept.clear()
        self._kept += rest
        most = Event.STEP if rest and len(self._kept) > _LONG_EVENT_BYTES else Event.PING
        for line in lines:
            event = self._line(line.rstrip(b"\r"))
            if event is not Event.PING and most is not Event.TOKEN:
                most = event
        return most

    def _line(self, line: bytes) -> Event:
        return self._event(line, line + b"\n") if line.strip() else Event.PING

    def _event(self, data: bytes, as_sent: bytes) -> Event:
        reply = self.reply
        if reply.closed:
            return Event.PING
        try:
            event = reply.event(bodies.parse(data))
        except ODD_SHAPE:
            self._odd = True
            return Event.TOKEN  # in doubt, it is alive
        if reply.error:
            self.error_event = as_sent
        first, self._understood = not self._understood, True
        return Event.STEP if first and event is Event.PING else event

    def _finish(self) -> bool:
        odd = self._odd
        self._read(b"\n\n")
        # A stream in no format that we know cannot be judged, but one that ends within its first event can.
        return self.reply.complete or self.reply.closed or (odd and not self._understood)


class Events(Lines):
    """Server-sent events."""

    def __init__(self, reply: Format, headers: Mapping[str, str]) -> None:
        super().__init__(reply, headers)
        self._name, self._data = b"", bytearray()

    @property
    def size_bytes(self) -> int:
        return len(self._kept) + len(self._name) + len(self._data)

    def give_up(self) -> None:
        super().give_up()
        self._name, self._data = b"", bytearray()

    def _line(self, line: bytes) -> Event:
        if line:
            field, _, value = line.removeprefix(b"\xef\xbb\xbf").partition(b":")
            if field == b"data":
                self._data += value
            elif field == b"event":
                self._name = line + b"\n"
            elif field not in (b"", b"id", b"retry"):
                self._odd = True
            return Event.PING
        name, data, self._name = self._name, bytes(self._data).strip(), b""
        self._data.clear()
        if data == b"[DONE]":
            self.reply.complete = self.reply.closed = True
            return Event.STEP
        if not data or (name and name[6:].strip() in (b"ping", b"keepalive")):
            return Event.PING
        return self._event(data, b"%bdata: %b\n\n" % (name, data))


def reader_for(kind: type[Format] | None, phase: Phase, status: int, headers: Mapping[str, str]) -> Reader:
    """By what came, which is not always what was asked for."""
    reply, content_type = (kind or UnknownFormat)(phase), headers.get("Content-Type", "").lower()
    if status >= 400:
        return Body(reply, headers, refusal=True)
    if kind is None or status >= 300:
        return Reader(reply, headers)
    if "event-stream" in content_type and not kind.LINES:
        return Events(reply, headers)
    if phase is Phase.WHOLE or (content_type.startswith("application/json") and not kind.LINES):
        return Body(reply, headers, refusal=False)
    return Lines(reply, headers) if kind.LINES else Events(reply, headers)
