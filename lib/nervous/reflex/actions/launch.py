"""Running a daemon's `start` or `restart` command."""

import json
import os
import resource
import select
import signal
import socket
import subprocess
from contextlib import AbstractContextManager, suppress
from functools import partial
from typing import Any

from nervous.common import commands
from nervous.common.errors import NervousError
from nervous.common.files import locked
from nervous.common.home import Home
from nervous.common.host import boot_id, read_proc
from nervous.common.times import format_duration
from nervous.reflex.actions import relay, terminate
from nervous.reflex.actions.gate import Gate
from nervous.reflex.actions.logs import log_path, open_log
from nervous.reflex.config.daemon import Daemon, FoundBy
from nervous.reflex.config.relayed import without_relay
from nervous.reflex.core.policy import Remedy
from nervous.reflex.core.reading import Instance, Presence
from nervous.reflex.keeper import client, family, records
from nervous.reflex.keeper.records import Launch
from nervous.reflex.keeper.scope import own_scope
from nervous.reflex.managers.base import Verb
from nervous.reflex.managers.lookup import manager_of
from nervous.reflex.managers.shell import foreground, inherited, manager_environment, own_variables
from nervous.reflex.managers.tmux import panes
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.process import copies, invocation
from nervous.reflex.sensors.process.absence import Absence
from nervous.reflex.sensors.process.locator import Locator
from nervous.reflex.sensors.process.table import ProcessTable

LAUNCH_WAIT_S = 30
_TRIES = 3
# Read before `watch` raises its own limit on descriptors, since a high one would break a daemon's select().
_LIMITS = [(limit, *resource.getrlimit(limit)) for name, limit in vars(resource).items() if name.startswith("RLIMIT_")]


class NeverRan(NervousError):
    """Nothing was launched, for a fault on our side: the disk or the keeper."""


def launch_lock(home: Home, name: str, *, wait: bool = True) -> AbstractContextManager[int]:
    """The supervisor and the commands hold this from their last look at a daemon until it is started or stopped."""
    return locked(home.run / f"{name}.lock", wait=wait)


def prepare(home: Home, daemon: Daemon) -> None:
    """Check, before anything is killed, that the daemon can be started again. Raises NervousError if not."""
    if not (daemon.cwd or daemon.folder).is_dir():
        raise NervousError(f"its cwd, {daemon.cwd}, is not a folder")
    own_variables(home, daemon)
    if in_pane(daemon):
        panes.check(home, daemon)


def make_ready(home: Home, daemon: Daemon) -> None:
    """Get what a start needs from us: room for its record, the keeper and the relay. Or raise NeverRan."""
    if daemon.policy.remedy is not Remedy.START:
        return
    try:
        records.make_room(home, daemon.name)
        if not in_pane(daemon):
            if any(each.is_of(home) for each in family.above(os.getpid())):
                raise NervousError("this is running under a daemon, from which the keeper takes no orders")
            client.ensure(home)
        if daemon.policy.relayed:
            client.relay_port(home)
    except OSError as error:
        path = records.launch_path(home, daemon.name)
        raise NeverRan(f"its launch could not be recorded in {path}: {error.strerror}") from error
    except NervousError as error:
        raise NeverRan(str(error)) from error


def running_copy(locator: Locator) -> Instance | None:
    """The daemon's process, or None if it is certainly down. Raises NervousError if that is not certain."""
    locator.doubt()
    located = locator.locate(ProcessTable.scan())
    if located.presence is Presence.UNSURE:
        raise NervousError(f"a copy may be running: {located.note}")
    return located.instance


def in_pane(daemon: Daemon) -> bool:
    return daemon.found_by is FoundBy.TMUX and daemon.policy.remedy is Remedy.START


def refuse_second_copy(daemon: Daemon, locator: Locator) -> None:
    """The last check before any start, on a fresh scan. Raises NervousError if a copy may be running."""
    table = ProcessTable.scan()
    remains = locator.remains(table)
    if copy := Absence().possible_copy(remains, afresh=True):
        raise NervousError(f"another copy may be running: {copy}")
    if daemon.policy.remedy is Remedy.START:
        left = terminate.tree_to_end(remains.home, daemon, table, None, remains.leftovers())
        if workers := list(filter(copies.likeness_test(remains), (each.pid for each in left))):
            raise NervousError(
                f"pid {workers[0]} is left from its last run, and would run beside the new one."
                f" `nervous restart {daemon.name}` ends it first"
            )


def start(
    home: Home, daemon: Daemon, gate: Gate, token: str, lock: int, locator: Locator, *, by_person: bool = False
) -> Launch:
    """Launch `start`, which may stay in the foreground or daemonize, and which outlives us."""
    refuse_second_copy(daemon, locator)
    make_ready(home, daemon)
    # With a pidfile or a pattern, something else may be what starts it at boot, unless a person has had us start it.
    last = records.load(home, daemon.name)
    wanted = by_person or daemon.found_by is FoundBy.START or (last is not None and last.wanted)
    if in_pane(daemon):
        pane_process = panes.start(home, daemon, gate, lock, locator, partial(_pointed, home, daemon))
        in_tmux = Launch(token, pane_process, boot_id(), wanted=wanted)
        with suppress(OSError):
            records.save(home, daemon.name, in_tmux)
        return in_tmux
    order = _order(daemon, _pointed(home, daemon, inherited() | own_variables(home, daemon))) | {
        "token": token,
        "wanted": wanted,
    }
    for _ in range(_TRIES):  # the keeper or the subreaper may be killed at any step
        with suppress(ConnectionError):
            _hand_to_subreaper(home, daemon, gate, order, lock)
        if (launch := records.last_launch(home, daemon.name)) and launch.token == token:
            return launch
        make_ready(home, daemon)
    raise NeverRan(f"its subreaper ended before it could run `start`: see {log_path(home, daemon.name)}")


def _pointed(home: Home, daemon: Daemon, environment: dict[str, str]) -> dict[str, str]:
    """The environment, with its providers' addresses leading to the relay only if the entry asks for that."""
    if not daemon.policy.relayed:
        return without_relay(environment)
    try:
        return relay.point(home, daemon, environment, client.relay_port(home))
    except (NervousError, OSError) as error:
        raise NeverRan(f"it could not be pointed at the relay: {error}") from error


def _order(daemon: Daemon, environment: dict[str, str]) -> dict[str, Any]:
    """What actions/subreaper.py needs, to run the command as if we had run it ourselves."""
    assert daemon.start is not None
    cwd = str(daemon.cwd or daemon.folder)
    return {
        "command": _in_utf8(foreground(daemon.start)),
        "cwd": _in_utf8(cwd),
        "environment": {_in_utf8(name): _in_utf8(value) for name, value in environment.items()},
        "runs": [each._asdict() for each in invocation.in_foreground(daemon.start, cwd)],
        "umask": int(read_proc("self/status").partition(b"Umask:")[2].split()[0], 8),
        "limits": _LIMITS,
    }


def _in_utf8(text: str) -> str:
    """The same bytes as the subreaper reads them, whatever our locale."""
    return os.fsencode(text).decode(errors="surrogateescape")


def _hand_to_subreaper(home: Home, daemon: Daemon, gate: Gate, order: dict[str, Any], lock: int) -> None:
    """Returns once the command is running, or the process that was to run it has died."""
    channel, its_end = socket.socketpair()
    reader, writer = os.pipe()
    with channel, open(reader, "rb", buffering=0) as reply, open(writer, "wb") as its_reply:
        try:
            with its_end, open_log(home, daemon.name) as log:
                relayed = daemon.policy.relayed
                started = gate.start_subreaper(home, daemon.name, its_end.fileno(), log.fileno(), relayed=relayed)
        except ConnectionError:
            raise
        except (NervousError, OSError) as error:
            raise NeverRan(f"the keeper could not start it: {error}") from error
        with suppress(TimeoutError):
            channel.settimeout(LAUNCH_WAIT_S)
            socket.send_fds(channel, [b"\n"], [writer, lock])
            its_reply.close()
            channel.sendall(json.dumps(order | {"inspector": started["inspector"]}).encode())
            channel.shutdown(socket.SHUT_WR)
        waiter = select.poll()
        waiter.register(reply, select.POLLIN)
        if not waiter.poll(1000 * LAUNCH_WAIT_S):
            with suppress(ProcessLookupError):
                os.killpg(started["subreaper"], signal.SIGKILL)
            raise NeverRan(f"`start` was not launched within {format_duration(LAUNCH_WAIT_S)}")
        if why := reply.read(4096):
            raise NervousError(f"`start` could not be run: {why.decode(errors='replace')}")


def manager_command(home: Home, daemon: Daemon, locator: Locator, verb: Verb) -> str | None:
    """The shell command by which the daemon's manager does this, or None if we know of none."""
    if daemon.restart and verb is not Verb.STOP:
        return daemon.restart  # as the operator wrote it: every manager's restart also starts what is down
    try:
        manager = manager_of(home, daemon, locator)
    except SensorError as error:
        raise NervousError(str(error)) from None
    return manager.command(verb) if manager else None


def run_manager(home: Home, daemon: Daemon, gate: Gate, locator: Locator, verb: Verb = Verb.RESTART) -> None:
    """Have the daemon's own manager restart, start or stop it, and wait for the command to finish."""
    if verb is Verb.START:
        refuse_second_copy(daemon, locator)
    command = manager_command(home, daemon, locator, verb)
    if command is None:
        raise NervousError(f"the command that would {verb} it cannot be told from its `restart`")
    what = "`restart`" if command == daemon.restart else f"its manager's {verb}"
    with open_log(home, daemon.name) as log:
        child = gate.spawn(
            [*own_scope(), "/bin/sh", "-c", command],
            cwd=daemon.cwd or daemon.folder,
            environment=manager_environment(home, daemon),
            output=log,
        )
    see = f"see {log_path(home, daemon.name)}"
    timeout_s = daemon.restart_timeout_s + locator.stop_within_s
    try:
        status = child.wait(timeout_s)
    except subprocess.TimeoutExpired:
        commands.end_group(child)
        raise NervousError(f"{what} did not finish within {format_duration(timeout_s)}: {see}") from None
    if status:
        raise NervousError(f"{what} exited with status {status}: {see}")
