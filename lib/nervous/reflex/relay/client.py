"""The daemon's side of a call: the request that it sends, and the one response that it gets."""

import hashlib
import json
import socket
import struct
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from aiohttp import ClientResponse, HttpVersion11, web

from nervous.reflex.relay import bodies, upstream
from nervous.reflex.relay.bodies import REQUEST_LIMIT_BYTES, Decoder, Memory, Share
from nervous.reflex.relay.formats import format_of
from nervous.reflex.relay.formats.base import ODD_SHAPE, Request

PIECE_BYTES = 64 * 1024
_AT_ONCE_BYTES = 256 * 1024


def refusal(status: int, message: str) -> web.Response:
    """An error of the relay's own, in a shape from which every provider's SDK can take the message."""
    kind = {404: "not_found_error", 429: "rate_limit_error"}.get(status, "api_error")
    error = {"type": kind, "code": status, "message": f"nervous relay: {message}"}
    body = json.dumps({"type": "error", "error": error})
    return web.Response(status=status, text=body, content_type="application/json")


class Client:
    def __init__(self, request: web.BaseRequest, target: str, memory: Memory, key: bytes) -> None:
        self.request, self._path = request, target.partition("?")[0]
        self.kind, self.asked = format_of(request.method, self._path), Request()
        self.headers = upstream.end_to_end(request.headers)
        self.response = web.StreamResponse()
        self.begun = False  # the response's headers have been sent
        self.is_last = False  # on its connection, because this relay is being replaced
        self.blocked = False  # it is not reading, so any delay is not the provider's
        self._body = b""
        self._read_whole = not request.body_exists
        self._share = Share(memory)
        self._hash = hashlib.sha256(key + target.encode(errors="replace"))

    @property
    def fingerprint(self) -> str:
        return self._hash.hexdigest()[:16]

    async def read(self) -> None:
        """Keep the body if it is a request that could be sent again, and there is room for it."""
        if self.request.headers.get("Expect", "").lower() == "100-continue" and self.request.transport:
            self.request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self.kind is None or (self.request.content_length or 0) > REQUEST_LIMIT_BYTES:
            return
        pieces, size = [], 0
        while piece := await self.request.content.readany():
            self._hash.update(piece)
            pieces.append(piece)
            if (size := size + len(piece)) > REQUEST_LIMIT_BYTES or not self._share.resize(size):
                break
        self._body, self._read_whole = b"".join(pieces), not piece
        pieces.clear()
        if self._read_whole:
            with suppress(*ODD_SHAPE):
                text = Decoder(self.headers, REQUEST_LIMIT_BYTES).decode(self._body)
                asked = self.kind.request(self._path, bodies.parse(text))
                opening = hash(json.dumps(asked.opening)) if asked.opening else None
                self.asked = asked._replace(opening=opening, results=tuple(map(str, asked.results[:256])))

    def body(self, on_progress: Callable[[], None]) -> bytes | AsyncIterator[bytes] | None:
        """For one attempt. Unless it was read whole, it can be taken only once."""
        if self._read_whole and len(self._body) <= _AT_ONCE_BYTES:
            return self._body or None
        if self._read_whole:
            self.headers["Content-Length"] = str(len(self._body))
        return self._pieces(self._body, on_progress)

    async def _pieces(self, kept: bytes, on_progress: Callable[[], None]) -> AsyncIterator[bytes]:
        for at in range(0, len(kept), PIECE_BYTES):
            yield kept[at : at + PIECE_BYTES]
            on_progress()
        while not self._read_whole:
            self.blocked = True
            piece = await self.request.content.read(PIECE_BYTES)
            self.blocked, self._read_whole = False, not piece
            self._hash.update(piece)
            on_progress()
            yield piece
            on_progress()

    def drop_body(self) -> None:
        self._body = b""
        self._share.resize(0)

    def can_take(self, reply: ClientResponse) -> bool:
        """Whether this reply fits the headers that were sent early, if any were."""
        fits = reply.status < 300 and reply.content_type == self.response.content_type
        return fits or not self.begun

    async def begin(self, reply: ClientResponse, *, as_it_came: bool) -> None:
        """Send the provider's status and headers. Unless `as_it_came`, any attempt's body may follow, unpacked."""
        headers = upstream.end_to_end(reply.headers)
        for name in () if as_it_came else ("Content-Encoding", "Content-Length"):
            headers.popall(name, None)
        self.response, self.begun = web.StreamResponse(status=reply.status, reason=reply.reason, headers=headers), True
        if self.is_last:
            self.response.force_close()
        await self.response.prepare(self.request)

    async def write(self, data: bytes) -> None:
        self.blocked = True
        await self.response.write(data)
        self.blocked = False

    def break_off(self, *, at_once: bool = False) -> None:
        """Close the connection without ending the response, so that the client cannot take it for whole."""
        if (transport := self.request.transport) is None or transport.is_closing():
            return
        if self.request.version < HttpVersion11:  # to such a client a close is the end, so it needs a reset
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if at_once:
            transport.abort()
        else:
            transport.close()
