"""The stand-in model provider: an ASGI application that does what each request's cue says (see cues.py).

`calls.jsonl` in its folder gets a line when a call begins, and one when it ends: `finished`, `failed` on purpose, or
`dropped` by the client's side. `release` lets a call finish that is slow, thinking or hung.

GET /download sends 20 KB a second until it is released, and GET /poll is answered at once.
"""

import asyncio
import ctypes
import json
import os
import socket
import time
from contextlib import suppress
from hashlib import sha256

from tests.agents.standins import apis
from tests.agents.standins.cues import Cues, newest_prompt
from tests.agents.standins.messages import FALSE_START, Act

TOKEN_EVERY_S = 0.5
PING_EVERY_S = 0.4  # OpenRouter's pace, the fastest that we know of
LOOK_EVERY_S = 0.1
STOPS_HALF_WAY = (Act.STALL, Act.TOOL_STALL, Act.RESET, Act.ERROR, Act.PINGS)


def release_file(folder, name):
    return folder / f"release-{sha256(name.encode()).hexdigest()}"


def reset(scope):
    """ASGI cannot send a TCP reset. Connecting the socket to no address does."""
    for number in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            found = socket.socket(fileno=number)
            try:
                if (found.getpeername()[:2], found.getsockname()[:2]) == (scope["client"], scope["server"]):
                    ctypes.CDLL(None).connect(number, bytes(16), 16)
            finally:
                found.detach()


class Provider:
    def __init__(self, folder, *, keep_alive=True, ping_every_s=PING_EVERY_S):
        self.folder, self.cues, self.ping_every_s = folder, Cues(folder), ping_every_s
        self.headers = [] if keep_alive else [("connection", "close")]
        self.prompts = []
        (folder / "calls.jsonl").touch()

    async def app(self, scope, receive, send):
        if scope["type"] != "http":
            return await send({"type": "websocket.close"}) if scope["type"] == "websocket" else None
        body, more = b"", True
        while more:
            part = await receive()
            body, more = body + part.get("body", b""), part.get("more_body")
        if scope["path"] in ("/download", "/poll"):
            await self.until_over(self.send(send, 200, "application/octet-stream", self.file(scope["path"])), receive)
        elif scope["method"] == "POST" and apis.for_path(scope["path"]):
            await self.call(scope, json.loads(body), receive, send)
        else:
            await self.send(send, 404, "application/json", only(apis.refusal(404)))
        return None

    async def call(self, scope, request, receive, send):
        plan, path = self.cues.plan(request), scope["path"]
        call = {"id": plan.id, "act": plan.act, "attempt": self.cues.attempts[plan.id], "status": plan.status}
        call |= {"path": path, "http": scope["http_version"], "port": scope["client"][1]}
        call["stream"] = apis.is_streamed(path, request)
        self.prompts.append(newest_prompt(request))
        if (kept := self.folder / "requests.jsonl").exists():
            with kept.open("a") as requests:
                print(json.dumps(request), file=requests)
        self.record(call, "began")
        model = request.get("model") or path.rpartition("/")[2].partition(":")[0]
        reply = apis.for_path(path)(model, plan.tool, plan.stop)
        reply = reply if call["stream"] else apis.Unstreamed(reply)
        ended = await self.until_over(self.reply(scope, reply, plan, send), receive)
        failed = plan.status != 200 or plan.act in (Act.RESET, Act.ERROR)
        self.record(call, "failed" if failed else "finished" if ended else "dropped")

    async def until_over(self, replying, receive):
        """False if the client left first."""
        task = asyncio.create_task(replying)
        await receive()  # the next event is the disconnect, which also follows a finished reply
        await asyncio.wait([task], timeout=0.05)
        return not (task.cancel() or task.exception())

    def record(self, call, event):
        with open(self.folder / "calls.jsonl", "a") as log:
            print(json.dumps(call | {"event": event, "at": time.time()}), file=log)

    async def beats(self, name, period_s=LOOK_EVERY_S):
        """Yields once a period, until this call is released."""
        released, due = release_file(self.folder, name), time.monotonic() + period_s
        while not released.exists():
            await asyncio.sleep(min(LOOK_EVERY_S, due - time.monotonic()))
            if time.monotonic() >= due:
                due = time.monotonic() + period_s
                yield

    async def wait(self, name):
        async for _ in self.beats(name):
            pass

    async def send(self, send, status, content_type, parts, *headers):
        headers = [("content-type", content_type), *self.headers, *headers]
        encoded = [(name.encode(), value.encode()) for name, value in headers]
        await send({"type": "http.response.start", "status": status, "headers": encoded})
        async for text in parts:
            await send({"type": "http.response.body", "body": text.encode(), "more_body": True})
        await send({"type": "http.response.body"})

    async def file(self, path):
        yield ""
        if path == "/download":
            async for _ in self.beats(path):
                yield "x" * 2000

    async def reply(self, scope, reply, plan, send):
        if plan.status != 200:
            headers = [("retry-after", plan.retry_after)] * bool(plan.retry_after)
            return await self.send(send, plan.status, "application/json", only(apis.refusal(plan.status)), *headers)
        if plan.act is Act.SILENT:
            await self.wait(plan.id)
        return await self.send(send, 200, reply.content_type, self.body(scope, reply, plan))

    async def body(self, scope, reply, plan):
        act, rest = plan.act, plan.answer
        if act is Act.HEADERS:
            yield ""
            await self.wait(plan.id)
        yield reply.opening()
        if plan.tool:
            yield reply.token(rest[: len(rest) // 2])
            rest = rest[len(rest) // 2 :]
        elif act in STOPS_HALF_WAY:
            for word in FALSE_START:
                yield reply.token(word)
        if act is Act.ERROR:
            yield reply.error()
            return
        if act is Act.RESET:
            await asyncio.sleep(TOKEN_EVERY_S)  # a reset discards what the client has not yet read
            reset(scope)
            return
        if act in (Act.STALL, Act.TOOL_STALL):
            await self.wait(plan.id)
        elif act in (Act.PINGS, Act.THINK):
            async for _ in self.beats(plan.id, self.ping_every_s):
                yield reply.ping()
        elif act is Act.SLOW:
            async for _ in self.beats(plan.id, TOKEN_EVERY_S):
                yield reply.token("so ")
        yield reply.token(rest)
        yield reply.closing()


async def only(text):
    yield text
