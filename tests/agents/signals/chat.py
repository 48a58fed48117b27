"""A WebSocket chat on aiohttp: `serve HOST PORT` pings its clients, and `listen URL` is a bot that reconnects."""

import asyncio
import sys
from contextlib import suppress

import aiohttp
from aiohttp import web

connected = set()


async def join(request):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    connected.add(socket)
    with suppress(ConnectionError):
        while not socket.closed:
            await socket.ping()
            with suppress(TimeoutError):
                while (await socket.receive(timeout=1)).type is aiohttp.WSMsgType.TEXT:
                    pass
    connected.discard(socket)
    return socket


async def close_all(_request):
    await asyncio.gather(*(socket.close() for socket in list(connected)))
    return web.Response()


async def listen(url):
    async with aiohttp.ClientSession() as session:
        while True:
            with suppress(aiohttp.ClientError):
                async with session.ws_connect(url) as socket:
                    print("ready", flush=True)
                    async for _ in socket:
                        pass
            await asyncio.sleep(1)


if sys.argv[1] == "serve":
    app = web.Application()
    app.add_routes([web.get("/", join), web.post("/close", close_all)])
    web.run_app(app, host=sys.argv[2], port=int(sys.argv[3]))
else:
    asyncio.run(listen(sys.argv[2]))
