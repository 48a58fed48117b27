"""Where one daemon's model and channels are, in the form that the kernel lists a connection's far end."""

import ipaddress
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from nervous.common import threads
from nervous.common.errors import NervousError
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import Endpoint, parse_endpoint
from nervous.reflex.config.relayed import LOOPBACK
from nervous.reflex.sensors.calls.addresses import Addresses
from nervous.reflex.sensors.discovery import models
from nervous.reflex.sensors.discovery.models import Found
from nervous.reflex.sensors.errors import NotYet, SensorError
from nervous.reflex.sensors.sockets.netlink import far_end_of

# A first look-up that takes longer than this is reported as a failed sensor.
FIRST_ANSWER_S = 3
_DISCOVER_EVERY_S = 5
_DISCOVER_WAIT_S = 0.05
_NOTHING = Found([], [])


class Peer(NamedTuple):
    name: str
    local: bool
    shared: bool = False


class Targets:
    def __init__(self, daemon: Daemon, addresses: Addresses, found: Any = None) -> None:
        self.daemon, self.addresses = daemon, addresses
        self.found = Found(*found) if found else None  # in its own settings: its proxies, and the URLs of `model: auto`
        self.model: dict[bytes, Peer] = {}
        self.channels: dict[bytes, str] = {}
        self.relay: set[bytes] = set()  # its calls there are told exactly, by the relay's own sensor
        self.ports: set[int | None] = set()  # the model's
        self.paths: tuple[str, ...] = ()  # of the model's Unix sockets
        self._version: int | None = None  # of the addresses, when these were worked out
        self._began_s = time.monotonic()
        self._discovery: threading.Thread | None = None
        self._discover_at_s = 0.0
        self._used = self.found

    @property
    def is_current(self) -> bool:
        return self._version == self.addresses.version and self._used is self.found

    def update(self, pid: int) -> bool:
        """Whether the targets have changed. Raises while some of them are not known."""
        if self.found is None or (self.daemon.model_auto and not self.found.urls):
            self._discover_if_due(pid)
        if self.is_current:
            return False
        version, found = self.addresses.version, self.found
        model = list(self._model(found or _NOTHING))
        endpoints = [*(each for each, _ in model), *self.daemon.channels]
        self.addresses.want(each.host for each in endpoints if each.port is not None)
        self.model = {end: peer for each in reversed(model) for end, peer in self._far_ends(*each).items()}
        self.channels = {end: str(each) for each in self.daemon.channels for end in self._far_ends(each, needed=False)}
        self.relay = {far_end_of(LOOPBACK, urlsplit(url).port or 0) for url in (found or _NOTHING).relays}
        self.ports = {each.port for each, _ in model}
        self.paths = tuple(each.host for each, _ in model if each.port is None)
        self._version, self._used = version, found
        return True

    def discover(self, pid: int) -> None:
        """In a thread, since it reads the daemon's config files."""

        def find() -> None:
            self.found = models.find(pid)

        if self.daemon.policy.watches_calls and not threads.is_running(self._discovery):
            self._discovery = threads.start(find)
            if self._discovery is not None:
                self._discovery.join(_DISCOVER_WAIT_S)

    def _discover_if_due(self, pid: int) -> None:
        if time.monotonic() >= self._discover_at_s:
            self._discover_at_s = time.monotonic() + _DISCOVER_EVERY_S
            self.discover(pid)

    def _model(self, found: Found) -> Iterator[tuple[Endpoint, bool]]:
        """Each place that a call may lead to, and whether its name must resolve. Behind a proxy, it need not."""
        daemon, (model, proxies) = self.daemon, self._endpoints(found)
        proxied = [each for each in model if each.port and found.is_proxied(each.host, each.port)]
        for proxy in proxies:  # first, since `model` may name the proxy itself
            # What a relayed daemon sends to its proxy is everything but its calls.
            if (proxied and not daemon.policy.relayed) or any(each[:2] == proxy[:2] for each in model):
                yield proxy, False
        # `auto` may name several places, of which the daemon uses one.
        self.addresses.want(each.host for each in model if each.port is not None)
        any_resolves = any(any(self.addresses.of(each.host)) for each in model)
        for each in sorted(model, key=lambda each: not each.shared):
            yield each, each not in proxied and (each in daemon.model or not any_resolves)

    def _endpoints(self, found: Found) -> tuple[list[Endpoint], list[Endpoint]]:
        """Its model's, and its proxies'."""
        daemon = self.daemon
        if daemon.model_auto and not found.urls and not daemon.model:
            if threads.is_running(self._discovery):
                self._wait_or_fail("`model: auto` is taking too long to read its settings")
            raise SensorError("`model: auto` finds no model in its environment or config files: write the URL instead")
        try:
            model = [*daemon.model, *map(parse_endpoint, found.urls if daemon.model_auto else ())]
        except NervousError as error:
            raise SensorError(f"`model: auto`: {error}") from None
        proxies = []
        for url in found.proxies:
            with suppress(NervousError):  # its client cannot reach such a proxy either
                proxies.append(parse_endpoint(url)._replace(shared=True))
        return model, proxies

    def _far_ends(self, endpoint: Endpoint, needed: bool) -> dict[bytes, Peer]:
        """A channel whose name does not resolve has no connection, which is what its page says."""
        if endpoint.port is None:
            return {}
        addresses = [ipaddress.ip_address(each) for each in self.addresses.of(endpoint.host)]
        if needed and not addresses:
            if (error := self.addresses.error(endpoint.host)) is None or self.found is None:
                self._wait_or_fail(f"the name {endpoint.host}, in `model`, is taking too long to resolve")
            raise SensorError(f"the name {endpoint.host}, in `model`, does not resolve ({error}): correct or remove it")
        if any(each.is_unspecified for each in addresses):  # a client reaches 0.0.0.0 over loopback
            addresses += map(ipaddress.ip_address, ("127.0.0.1", "::1"))
        return {
            far_end_of(str(each), endpoint.port): Peer(str(endpoint), not each.is_global, endpoint.shared)
            for each in addresses
        }

    def _wait_or_fail(self, why: str) -> None:
        raise NotYet if time.monotonic() - self._began_s < FIRST_ANSWER_S else SensorError(why)
