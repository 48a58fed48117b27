"""Check each daemon's `model` and `channels`: do the names resolve, can its calls be seen, and can they be cut?"""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from nervous.common.errors import NervousError
from nervous.operate.add.coverage import calls_are_hidden
from nervous.operate.doctor.finding import Check, Finding
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.endpoints import Endpoint, parse_endpoint
from nervous.reflex.core.reading import Reading, Sensor
from nervous.reflex.sensors.calls.addresses import Addresses
from nervous.reflex.sensors.discovery.models import Found, find
from nervous.reflex.sensors.sockets import borrow

MODEL, UNWATCHED, CUT, CHANNELS = map(Check, ("model", "unwatched", "cut", "channels"))
LOOK_UP_S = 10
_MOST_NAMED = 5
_MISTAKEN = "so its other traffic there looks like model calls, and a long silence in it is cut or paged about"


def resolve(addresses: Addresses, endpoints: Sequence[Endpoint]) -> None:
    """Wait longer for DNS than a cycle would, so that a slow answer is not reported as a failure."""
    addresses.want(each.host for each in endpoints if each.port is not None)
    addresses.wait(LOOK_UP_S, only_unknown=True)


def findings(
    daemon: Daemon, members: Mapping[int, int], addresses: Addresses, reading: Reading, *, call_seen: bool = False
) -> Iterator[Finding]:
    """`members` is its process tree, root first, and is empty if it is not running."""
    if not daemon.watches_sockets:
        return
    root = next(iter(members), None)
    own = find(root) if root else Found([], [])
    urls = own.urls if daemon.model_auto else []
    endpoints = list(dict.fromkeys([*daemon.model, *_endpoints(urls)]))
    resolve(addresses, endpoints)
    found = [*_auto(daemon, root, urls), *(_endpoint(daemon, each, addresses, own) for each in endpoints)]
    yield from found
    yield from _shared_addresses(daemon, endpoints, addresses)
    failure = next((each.why for each in reading.failures if each.sensor is Sensor.CALLS), None)
    if failure and all(each.fix is None for each in found):
        yield _unreadable(daemon, failure)
    lost = None if failure or root is None else [each.address for each in reading.channels if not each.connected]
    yield from (_channel(daemon, each, addresses, lost) for each in daemon.channels)
    if daemon.policy.watches_calls:
        if not failure and not call_seen and (root is None or reading.unwatched):
            yield _unwatched(daemon, reading)
        yield from _cuts(daemon._replace(model=tuple(endpoints)), members)


def _unreadable(daemon: Daemon, why: str) -> Finding:
    fix = "Run nervous as the daemon's user, or as root for a container. If it uses HTTP/3, turn that off."
    if daemon.policy.watches_calls:
        return MODEL.about(daemon.name).problem(f"Its connections cannot be read: {why}", fix)
    check = CHANNELS.about(daemon.name)
    return (check.problem if daemon.channels else check.warning)(f"Its connections cannot be read: {why}", fix)


def _unwatched(daemon: Daemon, reading: Reading) -> Finding:
    """No table of settings is complete, so only a call that has been seen shows that `model` is right."""
    check, said = UNWATCHED.about(daemon.name), "No call has been seen at its `model` yet"
    change = f"nervous set {daemon.name} model=URL"
    if awaited := list(dict.fromkeys(each.address for each in reading.elsewhere))[:_MOST_NAMED]:
        fix = f"If its provider is there, its own settings or code chose that address. Name it: `{change}`."
        return check.warning(f"{said}, and it waits on {', '.join(awaited)}", fix)
    return check.warning(said, f"Give it some work. If this stays, it calls another address: `{change}`.")


def _endpoints(urls: Sequence[str]) -> Iterator[Endpoint]:
    for url in urls:
        with suppress(NervousError):  # the sensor reports it
            yield parse_endpoint(url)


def _auto(daemon: Daemon, root: int | None, urls: Sequence[str]) -> Iterator[Finding]:
    check = MODEL.about(daemon.name)
    if not daemon.model_auto:
        return
    if root is None:
        yield check.ok("`model: auto` is read from its process, so it cannot be checked until that runs")
    elif urls:
        yield check.ok(f"`model: auto` finds {', '.join(urls)}")
    else:
        tell = check.warning if daemon.model else check.problem
        yield tell(
            f"`model: auto` finds no model in the environment or config files of pid {root}",
            "Write the provider's URL in its place, like `model: https://api.anthropic.com`.",
        )


def _endpoint(daemon: Daemon, endpoint: Endpoint, addresses: Addresses, own: Found) -> Finding:
    check = MODEL.about(daemon.name)
    if endpoint.port is None:
        if os.path.exists(endpoint.host):
            return check.ok(f"Calls over the socket {endpoint} are watched")
        return check.warning(f"There is no socket at {endpoint}", "Start the model's server, or correct `model`.")
    if own.is_proxied(endpoint.host, endpoint.port):
        return check.ok(f"Calls to {endpoint} are looked for there, and at its proxy {own.proxies[0]}")
    if why := _unresolved(endpoint, addresses):
        message = f"{why}. Until it does, the daemon is UNKNOWN, unless an address from an earlier look-up is known"
        return check.problem(message, _fix_for_name(endpoint, "model"))
    known = [each for each in addresses.of(endpoint.host) if each != endpoint.host]
    return check.ok(f"Calls to {endpoint} are looked for" + (f", at {', '.join(known[:4])}" if known else ""))


def _unresolved(endpoint: Endpoint, addresses: Addresses) -> str | None:
    if any(addresses.of(endpoint.host)):
        return None
    why = addresses.error(endpoint.host) or f"no answer within {LOOK_UP_S}s"
    return f"The name {endpoint.host} does not resolve ({why})"


def _fix_for_name(endpoint: Endpoint, key: str) -> str:
    return f"Correct the name in `{key}`, or this host's DNS: `getent hosts {shlex.quote(endpoint.host)}` must find it."


def _shared_addresses(daemon: Daemon, endpoints: Sequence[Endpoint], addresses: Addresses) -> Iterator[Finding]:
    """A socket shows only an address and a port, so two services behind one pair cannot be told apart."""
    for channel in daemon.channels:
        for model in endpoints:
            if model.port == channel.port and set(addresses.of(model.host)) & set(addresses.of(channel.host)):
                yield MODEL.about(daemon.name).warning(
                    f"Its model, {model}, has the same address and port as its channel {channel}, {_MISTAKEN}",
                    "Reach one of them by another address or port, or set `freeze_after` above its longest poll.",
                )


def _cuts(daemon: Daemon, members: Mapping[int, int]) -> Iterator[Finding]:
    check = CUT.about(daemon.name)
    if not daemon.policy.cuts:
        yield check.warning(
            "It has `model`, but the rulebook never says `cut`, so a hung call is not ended by itself",
            "To cut the call before any restart, write `do: [cut, restart, page]` in the FROZEN branch of"
            " rulebook.yaml. Then run `nervous corpus seal` and `nervous arm`.",
        )
    elif daemon.policy.relayed:
        yield check.ok("A hung call in the relay can be cut")
    elif calls_are_hidden(daemon, next(iter(members), None)):
        yield check.warning(
            "Its calls go by a proxy or a WebSocket, where a hang looks like an idle connection, so none is cut",
            "Give it `relay: true`, or a work sensor: `inbox`, `pending_command` or `transcript`.",
        )
    elif blocked := next(((pid, why) for pid in members if (why := borrow.obstacle(pid))), None):
        pid, why = blocked
        cause, _, remedy = why.partition(": ")
        yield check.warning(
            f"The calls of pid {pid} cannot be cut, so a hang skips to the next remedy: {cause}",
            f"{remedy[:1].upper()}{remedy[1:]}" or "Run nervous as the daemon's user, with ptrace permission over it.",
        )
    elif members:
        yield check.ok("A call that is known to be hung can be cut")


def _channel(daemon: Daemon, channel: Endpoint, addresses: Addresses, lost: Sequence[str] | None) -> Finding:
    """`lost` is None if its connections were not read."""
    check = CHANNELS.about(daemon.name)
    if why := _unresolved(channel, addresses):
        return check.problem(f"{why}, so the channel always looks lost", _fix_for_name(channel, "channels"))
    if lost is None:
        return check.ok(f"The channel {channel} resolves")
    if str(channel) in lost:
        return check.warning(
            f"It has no connection to {channel} now. If that lasts for `freeze_after`, you are paged",
            f"See `nervous logs {daemon.name}`. If it connects only now and then, or by a proxy, correct `channels`.",
        )
    return check.ok(f"It is connected to {channel}")
