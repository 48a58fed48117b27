"""Point a daemon at the relay, and ask the relay to cut a call."""

import shlex
import shutil
from collections.abc import Mapping
from contextlib import suppress

from nervous.common.files import write_atomically
from nervous.common.home import Home
from nervous.reflex.config.daemon import Daemon
from nervous.reflex.config.relayed import LOOPBACK, MARKER, NO_PROXY, without_relay
from nervous.reflex.sensors.discovery.program import Program
from nervous.reflex.sensors.relay import link, routes, routes_folder
from nervous.reflex.store import codec

_PROXIES = ("http_proxy", "https_proxy", "all_proxy")


def can_relay(daemon: Daemon, environment: Mapping[str, str]) -> bool:
    """Whether any variable leads to its `model`."""
    return bool(routes.plan(daemon, _program(daemon, without_relay(environment))))


def point(home: Home, daemon: Daemon, environment: Mapping[str, str], port: int) -> dict[str, str]:
    """The whole environment, with its providers' variables pointed at the relay. Their routes are written first."""
    before = without_relay(environment)
    after, marks = dict(before), []
    for variable, (route, user, path) in routes.plan(daemon, _program(daemon, before)).items():
        name, text = routes.name_of(home, route), codec.dumps(route)
        file = routes_folder(home, daemon.name) / name
        if not (file.exists() and file.read_text() == text):  # so that a restart works on a full disk
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(file, text)
        after[variable] = f"http://{user}{LOOPBACK}:{port}/{name}{path}"
        marks.append(f"{variable}={route.origin if before.get(variable) else ''}")
    for file in routes_folder(home, daemon.name).glob("relay-*"):
        with suppress(ValueError, TypeError):  # the relay cannot read it either
            if not routes.is_its_model(daemon, codec.loads(routes.Route, file.read_bytes()).origin):
                file.unlink()
    if marks and any(value and name.lower() in _PROXIES for name, value in before.items()):
        for variable in NO_PROXY:
            exempt = before.get(variable) or next(filter(None, map(before.get, NO_PROXY)), "")
            if exempt != "*":
                after[variable] = f"{exempt},{LOOPBACK}" if exempt else LOOPBACK
                marks.append(f"{variable}={'set' if before.get(variable) else ''}")
    return after | {MARKER: ",".join(marks)} if marks else after


def forget(home: Home, name: str) -> None:
    """Close the routes of a daemon that no longer runs."""
    with suppress(FileNotFoundError):
        shutil.rmtree(routes_folder(home, name))


def cut(home: Home, name: str, call_id: int, stalled_s: float, incident: int | None = None) -> bool:
    """Break the client's connection, unless the call has ended or has moved since it was seen stalled for so long."""
    return any(link.ask(home, ask="cut", daemon=name, call=call_id, stalled_s=stalled_s, incident=incident).values())


def _program(daemon: Daemon, environment: Mapping[str, str]) -> Program:
    try:
        words = shlex.split(daemon.start or "")
    except ValueError:
        words = []
    return Program(words or [""], environment, daemon.cwd or daemon.folder)
