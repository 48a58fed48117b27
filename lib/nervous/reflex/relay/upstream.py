"""The way out: routes, connections, certificates, and which headers cross the relay."""

import asyncio
import functools
import ipaddress
import os
import socket
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import certifi
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict, MultiMapping
from yarl import URL

from nervous.common.home import Home
from nervous.reflex.config.endpoints import is_address, parse_endpoint
from nervous.reflex.config.relayed import ROUTE
from nervous.reflex.sensors.relay import routes_folder
from nervous.reflex.sensors.relay.routes import Route, Trust
from nervous.reflex.store import codec

HEADER_LIMIT_BYTES = 64 * 1024
_HOP_BY_HOP = frozenset(
    {"connection", "expect", "host", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection"}
    | {"te", "trailer", "transfer-encoding", "upgrade"}
)
_POOL_S = 4  # many servers close an idle connection after five, and a call sent just then would be broken
_UNSENT_BYTES = 128 * 1024
_MOST_REFERRALS = 256


def end_to_end(headers: MultiMapping[str]) -> CIMultiDict[str]:
    named = {word.strip().lower() for value in headers.getall("Connection", ()) for word in value.split(",")}
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if (low := name.lower()) not in _HOP_BY_HOP and low not in named
    )


def unreachable(error: BaseException) -> str | None:
    """Why no request could be sent. None if it may have been."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return "bad certificate"
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS failed"
    if isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
        return "proxy failed"
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "name not found"
    if isinstance(error, aiohttp.ClientConnectorError):
        return os.strerror(error.errno).lower() if error.errno else "no connection"
    return None


class Upstream:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._files: dict[str, Path] = {}
        self._referrals: dict[str, str] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_POOL_S, socket_factory=_socket),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
            auto_decompress=False,
            max_field_size=HEADER_LIMIT_BYTES,
        )
        self._session._retry_connection = False  # or it would send a PUT or DELETE again by itself

    async def close(self) -> None:
        await self._session.close()

    def find(self, target: str) -> "Destination | None":
        """From a request's path and query."""
        named = ROUTE.match(target)
        name, rest = (named[0][1:], target[named.end() :]) if named else (self._referrals.get(target), target)
        if name is None or rest[:1] not in ("", "/", "?") or (route := self._route(name)) is None:
            return None
        if route.implied and route.origin.endswith("anthropic.com") and rest.startswith(("/messages", "/files")):
            rest = f"/v1{rest}"  # Vercel's SDK reads the same variable as Anthropic's own, but wants /v1 in it
        return Destination(self._session, self._referrals, name, route, rest if rest.startswith("/") else f"/{rest}")

    def _route(self, name: str) -> Route | None:
        with suppress(OSError, ValueError, TypeError):
            if name not in self._files:
                (self._files[name],) = routes_folder(self._home, "").glob(f"*/{name}")
            found = self._files[name].stat()
            return _load(self._files[name], found.st_ino, found.st_mtime_ns)
        return None


class Destination:
    """Where one request goes. `target` is its path and query there."""

    def __init__(
        self, session: aiohttp.ClientSession, referrals: dict[str, str], name: str, route: Route, target: str
    ) -> None:
        self._session, self._referrals, self._name, self.route, self.target = session, referrals, name, route, target
        self.peer, self.is_local = _peer(route.origin)

    async def send(
        self, method: str, headers: CIMultiDict[str], body: bytes | AsyncIterator[bytes] | None
    ) -> aiohttp.ClientResponse:
        route = self.route
        secure = route.origin.startswith("https") or route.proxy.startswith("https")
        return await self._session.request(
            method,
            URL(route.origin + self.target, encoded=True),
            headers=headers,
            data=body,
            allow_redirects=False,
            proxy=route.proxy or None,
            ssl=_context(route.trust, _versions(route.trust)) if secure else True,
        )

    def note_referral(self, headers: MultiMapping[str]) -> None:
        """A client that is sent on to another path asks us for it without the route's name. Gemini's uploads do."""
        with suppress(ValueError):
            url = urlsplit(headers.get("Location") or headers.get("X-Goog-Upload-URL") or "")
            if url.path and url.netloc in ("", urlsplit(self.route.origin).netloc):
                self._referrals[url.path + (f"?{url.query}" if url.query else "")] = self._name
        if len(self._referrals) > _MOST_REFERRALS:
            del self._referrals[next(iter(self._referrals))]


@functools.lru_cache(maxsize=256)
def _peer(origin: str) -> tuple[str, bool]:
    """Its host and port, and whether that may be this machine."""
    peer = parse_endpoint(origin)
    if is_address(peer.host):
        return str(peer), not ipaddress.ip_address(peer.host).is_global
    return str(peer), "." not in peer.host or peer.host.endswith((".local", ".localhost", ".internal"))


def watch(response: aiohttp.ClientResponse) -> Callable[[], object]:
    """After a malformed chunk, aiohttp closes the connection and leaves the body's reader waiting. This wakes it.

    Call the result when done with the response.
    """

    def on_close(closed: asyncio.Future[None] | None) -> None:
        if not (response.content.is_eof() or response.content.exception()):
            response.content.set_exception(aiohttp.ClientPayloadError())

    protocol = response.connection.protocol if response.connection is not None else None
    if protocol is None or (closed := protocol.closed) is None:
        on_close(None)
        return lambda: None
    closed.add_done_callback(on_close)
    return lambda: closed.remove_done_callback(on_close)


async def read_some(response: aiohttp.ClientResponse) -> bytes:
    """The next bytes of the body, or none at its end."""
    try:
        return await response.content.readany()
    except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
        if data := response.content._read_nowait(-1):  # aiohttp reports a break ahead of the bytes that came before it
            return data
        raise EOFError from error


@functools.lru_cache(maxsize=4096)
def _load(file: Path, *_version: int) -> Route:
    return codec.loads(Route, file.read_bytes())


def _socket(address: tuple[Any, ...]) -> socket.socket:
    made = socket.socket(*address[:3])
    # Otherwise the kernel takes megabytes at once, and a slow upload would look like a wait for the reply.
    made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _UNSENT_BYTES)
    return made


def _versions(trust: Trust) -> tuple[float, ...]:
    return tuple(os.path.getmtime(path) for path in (trust.file, *trust.more_files) if os.path.exists(path))


@functools.lru_cache(maxsize=16)
def _context(trust: Trust, _versions: tuple[float, ...]) -> ssl.SSLContext:
    """What the daemon's own client would trust: the system's certificates or its bundled ones, and its settings."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["http/1.1"])
    if not (trust.file or trust.folder):
        context.load_default_certs()
        context.load_verify_locations(certifi.where())
    for path in filter(None, (trust.file, trust.folder, *trust.more_files)):
        with suppress(OSError):  # its calls then fail with "bad certificate"
            context.load_verify_locations(*((None, path) if os.path.isdir(path) else (path,)))
    return context
