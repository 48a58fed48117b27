"""Giving the keeper an order, and starting it first if need be."""

import os
import re
import subprocess
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import nervous
from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.home import Home
from nervous.reflex.keeper import family, records, wire
from nervous.reflex.keeper.scope import own_scope

WAIT_S = 30.0
# It outlives the shell that happened to start it, and the relay inherits from it. Each daemon brings its own of these.
_NOT_PASSED_ON = re.compile(
    rf"key|token|secret|passw|credential|auth|proxy|_url$|_base$|_dsn$|cert|_ca_|^NERVOUS_DAEMON$|^{commands.MARK}$"
    r"|^NERVOUS_RELAY|^JOURNAL_STREAM$|^NOTIFY_SOCKET$",
    re.IGNORECASE,
)


class Absent(ConnectionError):
    """No keeper is running, or it ended before it had answered."""


class Hello(NamedTuple):
    pid: int
    relay_fails: bool


def ask(home: Home, verb: str, descriptors: Sequence[int] = (), wait_s: float = WAIT_S, **order: Any) -> dict[str, Any]:
    """Raises Absent; NervousError if it refuses or does not answer; and the keeper's own OSError if it met one."""
    pid = None
    try:
        with wire.new_socket() as connection, wire.address(home) as address:
            connection.settimeout(wait_s)
            connection.connect(address)
            pid, uid = wire.peer(connection)
            if uid != os.geteuid():
                raise NervousError(f"the keeper (pid {pid}) is another user's: run nervous as the home's owner")
            wire.send(connection, {"do": verb, **order}, descriptors)
            with wire.received(connection) as (reply, _):
                pass
    except (FileNotFoundError, ConnectionError):
        raise Absent("the keeper is not running") from None
    except (TimeoutError, BlockingIOError):
        which = f"(pid {pid}) " if pid else ""
        raise NervousError(f"the keeper {which}does not answer. Kill it: no daemon ends, and another starts") from None
    except OSError as error:
        raise NervousError(f"the keeper cannot be reached in {home.run}: {error.strerror}") from None
    if reply.get("errno"):
        raise OSError(reply["errno"], reply["error"])
    if "error" in reply:
        raise NervousError(f"the keeper refused: {reply['error']}")
    return reply


def ensure(home: Home, wait_s: float = WAIT_S) -> Hello:
    """Have a keeper of this version running, or raise NervousError."""
    deadline = time.monotonic() + wait_s
    while True:
        try:
            reply = ask(home, "hello", wait_s=wait_s, version=nervous.__version__)
            if not reply["leaving"]:
                return Hello(reply["pid"], reply["relay_fails"])
        except Absent:
            if time.monotonic() > deadline:
                raise NervousError("the keeper could not be started: it ends at once") from None
            _start(home)
        if time.monotonic() > deadline + wait_s:
            raise NervousError("the keeper could not be replaced by this version's")


def relay_port(home: Home) -> int:
    """Start the keeper and the relay if need be. Calls to this port wait until the relay is ready for them."""
    ensure(home)
    try:
        return int(ask(home, "relay")["port"])
    except OSError as error:
        raise NervousError(f"the relay could not be started: {error.strerror or error}") from None


def known_relay_port(home: Home) -> int | None:
    relay = records.load_relay(home)
    return relay and relay.port


def _start(home: Home) -> None:
    variables = {name: value for name, value in os.environ.items() if not _NOT_PASSED_ON.search(name)}
    try:
        done = subprocess.run(
            [*own_scope(), *family.keeper_command(home)],
            cwd="/",
            env=variables | {"NERVOUS_HOME": str(home.root), "PYTHONUTF8": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
            timeout=WAIT_S,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        why = error.strerror if isinstance(error, OSError) else "it took too long"
        raise NervousError(f"the keeper could not be started: {why}") from None
    if done.returncode > 0:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise NervousError(f"the keeper could not be started: {said or f'it exited with status {done.returncode}'}")
