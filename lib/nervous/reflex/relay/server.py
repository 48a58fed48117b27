"""The relay's two doors: the port on which daemons call, and the socket on which the supervisor asks."""

import asyncio
import errno
import json
import logging
import os
import socket
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

from aiohttp import ClientError, web

from nervous import __version__
from nervous.common.home import Home
from nervous.common.host import read_stat
from nervous.reflex.core.reading import RelayedCall
from nervous.reflex.keeper.wire import short_path
from nervous.reflex.relay import tunnel
from nervous.reflex.relay.bodies import Memory
from nervous.reflex.relay.call import Call
from nervous.reflex.relay.client import Client, refusal
from nervous.reflex.relay.daemon import Daemon
from nervous.reflex.relay.journal import Journal
from nervous.reflex.relay.orders import Orders
from nervous.reflex.relay.upstream import HEADER_LIMIT_BYTES, Destination, Upstream
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.life.helpers import HelperSensor
from nervous.reflex.sensors.process.table import ProcessTable
from nervous.reflex.sensors.relay import folder, link, routes
from nervous.reflex.store import codec

_BACKLOG = 4096
_FIRST_READ_S = 5
_QUIET_S = 0.25
_MOST_TOLD = 32  # calls in a reading: the longest stalled, and the liveliest


class Relay:
    def __init__(self, home: Home) -> None:
        self.home, self._key = home, routes.key(home)
        self._orders, self._journal, self._upstream = Orders(home), Journal(home), Upstream(home)
        self._memory = Memory()
        self._daemons: dict[str, Daemon] = {}
        self._calls: dict[int, Call] = {}
        self._helpers: dict[str, asyncio.Task[None]] = {}
        self._busy = self._last_id = 0
        self._is_draining = False
        # aiohttp's own messages quote the request that they are about, keys and all.
        silent = logging.Logger("aiohttp", logging.CRITICAL + 1)
        self._web = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=silent,
            max_line_size=HEADER_LIMIT_BYTES,
            max_field_size=HEADER_LIMIT_BYTES,
        )
        self._path = folder(home) / f"{time.time_ns()}.sock"

    async def start(self, listener: socket.socket) -> None:
        asyncio.get_running_loop().set_exception_handler(lambda _, context: _log_fault(context.get("exception")))
        await self._orders.refresh(_FIRST_READ_S)
        for path in folder(self.home).glob("*.sock"):
            with short_path(path) as address, socket.socket(socket.AF_UNIX) as probe:
                probe.setblocking(False)
                if probe.connect_ex(address) == errno.ECONNREFUSED:  # its relay was killed
                    path.unlink(missing_ok=True)
        control = socket.socket(socket.AF_UNIX)
        with short_path(self._path) as address:
            control.bind(address)
        self._control = await asyncio.start_unix_server(self._answer, sock=control)
        self._server = await asyncio.get_running_loop().create_server(self._web, sock=listener, backlog=_BACKLOG)

    @property
    def is_wanted(self) -> bool:
        """It is not once its home has been deleted."""
        return self._path.exists()

    async def drain(self) -> None:
        """Take no more connections, and finish the calls in flight. Another relay may be serving the port by now."""
        self._is_draining = True
        self._server.close()
        for call in self._calls.values():
            call.client.is_last = True
        # A connection that has just been accepted, or has just had a reply, may be about to bring a request.
        while self.is_wanted:
            was_idle, last_id = not self._busy, self._last_id
            await asyncio.sleep(_QUIET_S)
            if was_idle and not self._busy and last_id == self._last_id:
                break
        await self._web.shutdown(1)
        await self._journal.close()
        await self._upstream.close()
        self._control.close()
        self._path.unlink(missing_ok=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        # A request in the form that is meant for a proxy names a host. Only its path counts.
        if (to := self._upstream.find(request.rel_url.raw_path_qs)) is None:
            return refusal(404, "no daemon has this address. Restart the daemon, or run `nervous relay env NAME`.")
        self._busy += 1
        try:
            return await (tunnel.carry(request, to) if tunnel.is_upgrade(request) else self._call(request, to))
        except Exception as error:
            _log_fault(error)
            raise
        finally:
            self._busy -= 1

    async def _call(self, request: web.BaseRequest, to: Destination) -> web.StreamResponse:
        name = to.route.daemon
        if (daemon := self._daemons.get(name)) is None:
            daemon = self._daemons[name] = Daemon(name, self._orders, self._journal)
        number = self._last_id = max(self._last_id + 1, time.time_ns() // 1000)
        client = Client(request, to.target, self._memory, self._key)
        client.is_last = self._is_draining
        call = self._calls[number] = Call(number, daemon, client, to, self._memory)
        if to.is_local and name not in self._helpers and (entry := self._orders.entry(name)) and entry.helpers:
            self._helpers[name] = asyncio.create_task(self._watch_helpers(daemon, entry.helpers))
        try:
            return await call.serve()
        finally:
            del self._calls[number]

    async def _watch_helpers(self, daemon: Daemon, patterns: tuple[str, ...]) -> None:
        """While a local model computes, its calls are alive, and another attempt would only slow it."""

        def used_ms(span_s: float) -> int:
            with suppress(SensorError, OSError):
                table.refresh()
                return sensor.read({me.pid: me.start_ticks} if me else {}, table, span_s) or 0
            return 0

        sensor, table, me = HelperSensor(patterns), ProcessTable(), read_stat(os.getpid())
        try:
            while any(call.daemon is daemon for call in self._calls.values()):
                limits = daemon.limits
                await asyncio.sleep(span_s := min(2, limits.hedge_after_s / 4, limits.freeze_after_s / 4))
                if await asyncio.to_thread(used_ms, span_s) >= limits.cpu_percent * 10 * span_s:
                    daemon.helper_busy_at = time.monotonic()
        finally:
            del self._helpers[daemon.name]

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ValueError, KeyError, TypeError, ConnectionError):
            writer.write(codec.encode(await self._reply(json.loads(await reader.readline()))).encode() + b"\n")
        writer.close()

    async def _reply(self, question: dict[str, Any]) -> Any:
        if question["ask"] == "cut":
            call = self._calls.get(question["call"])
            is_its = call is not None and call.daemon.name == question["daemon"]
            return call is not None and is_its and call.cut(question["stalled_s"], question["incident"])
        if question["ask"] == "daemons":
            in_flight: dict[str, list[RelayedCall]] = {name: [] for name in self._daemons}
            for call in self._calls.values():
                in_flight[call.daemon.name].append(call.reading())
            return {name: codec.dump(self._daemons[name].known(_telling(each))) for name, each in in_flight.items()}
        if question["ask"] == "mode":
            await self._orders.refresh()
            daemon = Daemon(question["daemon"], self._orders, self._journal)
            return "armed" if daemon.may_act() else "shadow" if daemon.is_relayed else None
        journal = self._journal
        health = link.Health(
            os.getpid(), __version__, len(self._calls), self._memory.used_bytes, journal.trouble, journal.dropped
        )
        return codec.dump(health)


def _log_fault(error: BaseException | None) -> None:
    """Its message could quote a request, so only its place is logged. A connection that breaks is no fault of ours."""
    if error is not None and not isinstance(error, ConnectionError | ClientError):
        print(type(error).__name__, "at\n", *traceback.format_tb(error.__traceback__), file=sys.stderr, flush=True)


def _telling(calls: list[RelayedCall]) -> tuple[RelayedCall, ...]:
    if len(calls) > _MOST_TOLD:
        liveliest, *others = sorted(calls, key=lambda each: each.stalled_s)
        calls = sorted([liveliest, *others[1 - _MOST_TOLD :]])
    return tuple(calls)
