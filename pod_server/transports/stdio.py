"""One client, on standard input and output. Its requests are answered one at a time, in order.

The SDK negotiates the protocol and answers everything, with one shortcut. Once it has accepted a tool call, later calls
in the very same envelope get the same wrapping from here. Its own dispatch adds a millisecond or two, with which a
large pod misses its speed target.
"""

import asyncio
import json
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import closing, redirect_stdout, suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, cast

from mcp.server import Server
from mcp.server.stdio import stdio_server

from nervous.common.errors import NervousError
from pod_server import limits
from pod_server.memory.model import Json, compact_json
from pod_server.server import Channel, build, call_tool
from pod_server.service import Service
from pod_server.storage.keys import OWNER
from pod_server.transports import messages
from pod_server.transports.messages import Refusal

_CHANNEL = Channel(OWNER, limits.STDIO_REPLY_BYTES)
_REQUEST_FIELDS = ("jsonrpc", "id", "method", "params")
_PROTOCOL_META = "io.modelcontextprotocol/"
_RESULT_FIELDS = ("content", "structuredContent", "isError")


class SdkThread:
    """The SDK on a thread of its own, with this as its standard input and output."""

    def __init__(self, server: Server[Any]) -> None:
        self._loop = asyncio.new_event_loop()
        self._lines: asyncio.Queue[str | None] = asyncio.Queue()
        self._replies: SimpleQueue[str | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._loop.run_until_complete, args=(self._run(server),), daemon=True)
        self._thread.start()

    def tell(self, message: Json) -> None:
        # With a stray `error` field the SDK would take a request for a response, and never answer it.
        line = json.dumps({name: value for name, value in message.items() if name in _REQUEST_FIELDS})
        self._loop.call_soon_threadsafe(self._lines.put_nowait, line)

    def ask(self, request: Json) -> Json:
        self.tell(request)
        if (reply := self._replies.get()) is None:
            raise NervousError("The MCP server stopped unexpectedly.")
        return cast(Json, json.loads(reply))

    def close(self) -> None:
        self._loop.call_soon_threadsafe(self._lines.put_nowait, None)
        self._thread.join()
        self._loop.close()

    async def __aiter__(self) -> AsyncIterator[str]:
        while (line := await self._lines.get()) is not None:
            yield line

    async def write(self, line: str) -> None:
        self._replies.put(line)

    async def flush(self) -> None:
        """Nothing is buffered."""

    async def _run(self, server: Server[Any]) -> None:
        try:
            async with stdio_server(cast(Any, self), cast(Any, self)) as (incoming, outgoing):
                await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            self._replies.put(None)


class Session:
    def __init__(self, service: Service, sdk: SdkThread) -> None:
        self._service = service
        self._sdk = sdk
        self._accepted_envelope: Json | None = None
        self._wrapping: Json = {}

    def answer(self, message: Json) -> Json | None:
        if not messages.is_request(message):
            if "method" in message and message.get("id") is None:
                self._sdk.tell({name: value for name, value in message.items() if name != "id"})
            return None
        envelope = _tool_call_envelope(message)
        if envelope is not None and envelope == self._accepted_envelope:
            params = message["params"]
            result = call_tool(self._service, _CHANNEL, params["name"], params.get("arguments", {}))
            return {"jsonrpc": "2.0", "id": message["id"], "result": result | self._wrapping}
        reply = self._sdk.ask(message)
        if envelope is not None and "result" in reply:
            self._accepted_envelope = envelope
            self._wrapping = {name: value for name, value in reply["result"].items() if name not in _RESULT_FIELDS}
        return reply


def serve(service: Service) -> None:
    server = build(service, lambda context: _CHANNEL)
    source, sink = sys.stdin.buffer, sys.stdout.buffer
    with closing(SdkThread(server)) as sdk, redirect_stdout(sys.stderr), suppress(BrokenPipeError):
        session = Session(service, sdk)
        for line in _lines(source):
            try:
                reply = session.answer(messages.parse(line))
            except Refusal as refusal:
                reply = refusal.reply
            if reply is not None:
                sink.write(compact_json(reply).encode(errors="backslashreplace") + b"\n")
                sink.flush()


def _lines(source: BinaryIO) -> Iterator[bytes]:
    """Of a line past the limit, only enough to refuse it: its start and its end."""
    while line := source.readline(limits.REQUEST_BYTES + 1):
        piece, tail = line, b""
        while piece and not piece.endswith(b"\n"):
            piece = source.readline(limits.REQUEST_BYTES)
            tail = (tail + piece)[-1024:]
        if not line.isspace():
            yield line.removesuffix(b"\n") + tail


def _tool_call_envelope(request: Json) -> Json | None:
    """All of a well-formed tool call that the SDK would judge: what is left without the tool and its arguments."""
    match request:
        case {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": str(), **rest}}:
            meta = rest.pop("_meta", {})
            if isinstance(rest.pop("arguments", {}), dict) and isinstance(meta, dict):
                # The rest of `_meta` is the client's own, such as a progress token, and differs in every call.
                rest["_meta"] = {name: meta[name] for name in meta if name.startswith(_PROTOCOL_META)}
                return cast(Json, rest)
    return None
