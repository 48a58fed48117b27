"""Carry a WebSocket, or any other upgraded connection, byte for byte."""

import asyncio
from typing import Any, cast

import aiohttp
from aiohttp import web

from nervous.reflex.relay import upstream
from nervous.reflex.relay.client import refusal
from nervous.reflex.relay.upstream import Destination


class _Pipe(asyncio.Protocol):
    """Takes over one end from aiohttp, and writes all that it receives to the other."""

    def __init__(self, other: asyncio.Transport, closed: asyncio.Event) -> None:
        self._other, self._closed = other, closed

    def feed_data(self, data: bytes) -> tuple[bool, bytes]:
        """aiohttp hands over, through this, any bytes that followed the headers."""
        self.data_received(data)
        return False, b""

    def feed_eof(self) -> None:
        self._closed.set()

    def data_received(self, data: bytes) -> None:
        self._other.write(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()

    def pause_writing(self) -> None:
        self._other.pause_reading()

    def resume_writing(self) -> None:
        self._other.resume_reading()


def is_upgrade(request: web.BaseRequest) -> bool:
    return request.headers.get("Upgrade", "").lower() == "websocket"


async def carry(request: web.BaseRequest, to: Destination) -> web.StreamResponse:
    headers = upstream.end_to_end(request.headers)
    headers.update(Connection="Upgrade", Upgrade=request.headers["Upgrade"])
    try:
        reply = await to.send(request.method, headers, None)
    except (aiohttp.ClientError, OSError) as error:
        return refusal(502, f"{to.peer} cannot be reached: {upstream.unreachable(error) or 'the connection broke'}")
    async with reply:
        response = web.StreamResponse(
            status=reply.status, reason=reply.reason, headers=upstream.end_to_end(reply.headers)
        )
        if reply.status == 101:
            response.headers.update(Connection="Upgrade", Upgrade=reply.headers.get("Upgrade", ""))
        response.force_close()
        await response.prepare(request)
        if reply.status == 101:
            await _join(request, reply)
        else:
            async for data in reply.content.iter_any():
                await response.write(data)
    return response


async def _join(request: web.BaseRequest, reply: aiohttp.ClientResponse) -> None:
    near, protocol = request.transport, reply.connection and reply.connection.protocol
    if near is None or protocol is None:
        return
    far, closed = protocol.transport, asyncio.Event()
    protocol.set_parser(_Pipe(near, closed), cast(Any, None))
    if far is None:
        return
    outward = _Pipe(far, closed)
    request.protocol.set_parser(cast(Any, outward))
    near.set_protocol(outward)
    far.set_protocol(_Pipe(near, closed))
    try:
        await closed.wait()
    finally:
        far.close()
        near.close()
        request.protocol.connection_lost(None)
