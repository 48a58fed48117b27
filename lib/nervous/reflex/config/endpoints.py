"""The URLs of `model` and `channels`, reduced to what shows on a socket: a host and port, or a path."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from nervous.common.errors import NervousError
from nervous.common.redact import redact
from nervous.common.text import one_line

_DEFAULT_PORTS = {"https": 443, "wss": 443, "http": 80, "ws": 80, "socks5": 1080, "socks5h": 1080, "tcp": None}
_HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}\.?")


class Endpoint(NamedTuple):
    host: str  # or the path of a Unix socket
    port: int | None = None  # None for a Unix socket
    shared: bool = False  # a WebSocket or a proxy, whose connections are waited on between calls too

    def __str__(self) -> str:
        if self.port is None:
            return self.host
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def parse_endpoint(url: str) -> Endpoint:
    def bad(why: str) -> NervousError:
        return NervousError(f"`{one_line(redact(url), 80)}` {why}. Write it like https://api.anthropic.com.")

    if "://" not in url:
        raise bad("is not a URL")
    try:
        parts = urlsplit(url.strip())
        if parts.scheme in ("unix", "http+unix"):
            path = unquote(parts.netloc or parts.path)
            if not path.startswith("/"):
                raise NervousError("a Unix socket needs its full path. Write it like unix:///run/model.sock.")
            return Endpoint(path)
        host, port = (parts.hostname or "").encode("idna").decode(), parts.port
    except ValueError as error:
        raise bad(f"is not a valid URL: {error}") from None
    if parts.scheme not in _DEFAULT_PORTS:
        raise bad(f"must start with one of {', '.join(f'{each}://' for each in (*_DEFAULT_PORTS, 'unix'))}")
    if not (is_address(host) or _HOST_NAME.fullmatch(host)):
        raise bad("has no valid host name")
    port = _DEFAULT_PORTS[parts.scheme] if port is None else port
    if not port:
        raise NervousError(f"`{one_line(redact(url), 80)}` needs a port. Write it like tcp://irc.example.org:6697.")
    return Endpoint(host, port, parts.scheme.startswith(("ws", "socks")))


def is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
