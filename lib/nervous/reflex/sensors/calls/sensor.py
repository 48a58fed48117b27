"""One daemon's connections to its model and its channels: what has moved on each, and who is waiting on it."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import astuple
from typing import Any, NamedTuple

from nervous.reflex.config.daemon import Daemon
from nervous.reflex.core.reading import CallReading, ChannelReading, Result, Unanswered, Waiter, Work
from nervous.reflex.sensors.calls import others
from nervous.reflex.sensors.calls.addresses import Addresses
from nervous.reflex.sensors.calls.connection import Connection, Traffic
from nervous.reflex.sensors.calls.targets import Peer, Targets
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import borrow, namespaces
from nervous.reflex.sensors.sockets.descriptors import HeldSockets, foreign_namespace
from nervous.reflex.sensors.sockets.netlink import ESTABLISHED, LISTEN, SYN_SENT, Socket, UnixSocket
from nervous.reflex.sensors.sockets.table import SocketTable
from nervous.reflex.sensors.sockets.unix import MESSAGE_BYTES, UnixReader
from nervous.reflex.sensors.sockets.waiters import Waiters, waiters

# A survey reads all of a daemon's sockets and threads, which is costly. There are this many to a deadline.
SURVEYS = 8


class Calls(NamedTuple):
    """Fields of a Reading."""

    calls: tuple[CallReading, ...] = ()
    may_cut: bool = True
    channels: tuple[ChannelReading, ...] = ()
    elsewhere: tuple[Unanswered, ...] = ()
    unwatched: bool = False
    results: tuple[Result, ...] = ()


class CallSensor:
    """Follows one process tree. A new process gets a new sensor."""

    def __init__(self, daemon: Daemon, addresses: Addresses, saved: Any = None) -> None:
        saved = saved or {}
        limits = daemon.policy.thresholds
        self.targets = Targets(daemon, addresses, saved.get("found"))
        self.connections = {each[0]: _loaded(*each) for each in saved.get("followed", ())}
        self._unix = {each[1]: UnixReader(*each) for each in saved.get("unix", ())}
        self._channels = others.Channels(daemon, saved.get("channels"))
        self._elsewhere: dict[int, Unanswered] = {}
        self._unwatched: bool = saved.get("unwatched", daemon.policy.watches_calls)
        self._unreachable: bool = saved.get("unreachable", False)  # the last connect that we saw got no answer
        self._has_connected: bool = saved.get("has_connected", False)
        self._relayed = daemon.policy.relayed
        self._survey_every_s = min(limits.freeze_after_s, limits.pings_deadline_s) / SURVEYS
        self._survey_at_s = 0.0
        self._looked_s = 0.0  # when the socket table of the last look was made
        self._members: Mapping[int, int] | None = None  # as they were at the last scan
        self._held = HeldSockets()
        self._holders: dict[int, list[int]] = {}  # the pids that hold each socket, by inode
        self._waiters: dict[int, Waiters] = {}  # by pid, for this look
        self._far_ends: set[bytes] = set()  # a new connection to one of these may be the daemon's
        self._foreign = False
        self._udp_peer: str | None = None
        self._may_cut = True
        self._quiet: Calls | None = None  # what each look will find, until there is news of one of `_interests`
        self._interests: set[bytes | int] = set()

    def save(self) -> dict[str, Any]:
        return {
            "found": self.targets.found,
            "followed": [astuple(each) for each in self.connections.values()],
            "unix": [(each.pid, each.inode, each.save()) for each in self._unix.values()],
            "channels": self._channels.save(),
            "unwatched": self._unwatched,
            "unreachable": self._unreachable,
            "has_connected": self._has_connected,
        }

    def read(self, members: Mapping[int, int], table: SocketTable) -> Calls:
        """Between surveys, the processes are read only for a new or busy connection. Most looks find neither."""
        in_step, self._looked_s = table.earlier_s == self._looked_s, table.made_s
        unchanged = in_step and members is self._members and table.made_s < self._survey_at_s
        if self._quiet and unchanged and self.targets.is_current and table.news.isdisjoint(self._interests):
            return self._quiet
        self._quiet = None
        try:
            found = self._look(members, table, in_step=in_step)
        except Exception:
            self._looked_s = 0  # it may have missed a new connection
            raise
        if self._is_quiet(found):
            self._quiet = found
            self._interests = {*self._far_ends, *self.connections, *self._channels.inodes, *self._elsewhere}
        return found

    def _is_quiet(self, found: Calls) -> bool:
        """Whether only the socket table can bring a change."""
        if self._foreign or self.targets.paths or self._channels.reconnects or found.results:
            return False
        settled = all(each.is_settled for each in self.connections.values())
        return settled and not any(each.heard_bytes for each in found.channels)

    def _look(self, members: Mapping[int, int], table: SocketTable, *, in_step: bool) -> Calls:
        root = next(iter(members))
        survey = self.targets.update(root) or table.made_s >= self._survey_at_s or self._udp_peer is not None
        if self._members is None:
            self._foreign = foreign_namespace(root) is not None
        listed = namespaces.sockets_around(root) if self._foreign else table.by_inode()
        self._waiters.clear()
        if survey or not in_step or members is not self._members or self._may_have_connected(table, listed):
            self._scan(members, listed, table, survey=survey)
        if self._udp_peer:
            raise SensorError(f"it reaches {self._udp_peer} over UDP (QUIC), where a call's traffic cannot be counted")

        calls, results = self._follow_all(listed, survey=survey) if self.connections else ((), ())
        channels = self._channels.read(listed, table.closed_sockets) if self._channels else ()
        if self._elsewhere:
            self._elsewhere = others.still_unanswered(self._elsewhere, listed)
        elsewhere = tuple(self._elsewhere.values())
        return Calls(calls, self._may_cut or not calls, channels, elsewhere, self._unwatched, results)

    def holder_of(self, inode: int) -> tuple[int, Waiters] | None:
        """A process that has this connection open now, for preference one that is waiting on it."""
        for pid in self._holders.get(inode, ()):
            if pid not in self._waiters:
                self._waiters[pid] = waiters(pid)
        found = [(pid, self._waiters[pid]) for pid in self._holders.get(inode, ()) if inode in self._waiters[pid].held]
        return max(found, key=lambda each: (inode in each[1].blocked, inode in each[1].polled), default=None)

    def _may_have_connected(self, table: SocketTable, listed: Mapping[int, Socket]) -> bool:
        if self._foreign or self.targets.paths:
            return True  # the table cannot tell
        return not table.newly_reached.isdisjoint(self._far_ends) or self._channels.has_lost_one(listed)

    def _scan(
        self, members: Mapping[int, int], listed: Mapping[int, Socket], table: SocketTable, *, survey: bool
    ) -> None:
        root, targets, holders = next(iter(members)), self.targets, dict[int, list[int]]()
        self._held.keep_only(members)
        for pid in members:
            for inode in self._held.of(pid):
                holders.setdefault(inode, []).append(pid)
        self._holders, self._members = holders, members
        held = [listed[inode] for inode in holders if inode in listed and listed[inode].state != LISTEN]
        if held and not self._has_connected:  # by now a wrapper has started its program, which may have other settings
            self._has_connected = True
            targets.discover(root)
            targets.update(root)
        made = self._take_calls([each for each in held if each.far_end not in targets.relay])
        if made:
            listeners = (listed if self._foreign else table.listeners).values()
            made = others.made_by_it(made, [each for each in listeners if each.state == LISTEN])
        self._channels.follow(held, made, targets.channels)
        self._far_ends = self._channels.far_ends.union(targets.model, targets.channels)
        not_tcp = holders.keys() - listed.keys() - self.connections.keys()
        if targets.paths and not_tcp:
            self._take_unix_calls(not_tcp, table.unix())
        if survey:
            self._survey_at_s = table.made_s + self._survey_every_s
            self._elsewhere = others.unanswered(made, targets, self._waiter) if targets.ports else {}
            self._udp_peer = self._model_over_udp(root, not_tcp)

    def _model_over_udp(self, root: int, inodes: set[int]) -> str | None:
        udp = namespaces.from_proc(root, "udp") if inodes and self.targets.model else {}
        peers = (self.targets.model.get(udp[inode].far_end) for inode in inodes & udp.keys())
        return next((peer.name for peer in peers if peer), None)

    def _take_calls(self, held: list[Socket]) -> list[Socket]:
        """Follow those that lead to the model, and give back the rest."""
        rest = []
        for each in held:
            if (peer := self.targets.model.get(each.far_end)) is None:
                rest.append(each)
            elif each.bytes_received is None:
                raise SensorError("its calls are in another network namespace, which only root can look into")
            else:
                self.connections.setdefault(each.inode, Connection(each.inode, peer)).peer = peer
                self._unwatched = False
        return rest

    def _take_unix_calls(self, inodes: set[int], listed: Mapping[int, UnixSocket]) -> None:
        """A server may have bound its socket under a relative name, so it is known by its file too."""
        files = {}
        for path in self.targets.paths:
            with suppress(OSError):
                files[os.stat(path).st_ino & 0xFFFFFFFF] = path
        for inode in inodes & listed.keys():
            server = listed.get(next(iter(listed[inode].peers), 0))
            if server and (name := server.name if server.name in self.targets.paths else files.get(server.file_inode)):
                self.connections[inode] = Connection(inode, Peer(name, local=True))
                self._unix[inode] = UnixReader(self._holders[inode][0], inode)
                self._unwatched = False

    def _follow_all(
        self, listed: Mapping[int, Socket], *, survey: bool
    ) -> tuple[tuple[CallReading, ...], tuple[Result, ...]]:
        calls, results, unreached, reached = [], [], None, None
        for connection in list(self.connections.values()):
            socket = listed.get(connection.inode)
            if socket is not None and socket.state == ESTABLISHED:
                traffic = connection.traffic(socket)
                if connection.is_due_for_a_check(traffic) or survey:
                    connection.set_waiter(self._waiter(connection.inode))
                if traffic is not None:
                    reached = connection.peer.name
                    if connection.brings_a_reply(traffic) and not self._relayed:
                        results.append(Result(Work.CALL, where=reached, unread=True))
                reading = connection.reading(traffic)
            elif socket is not None and socket.state == SYN_SENT:
                reading, unreached = None, connection.peer.name if socket.retransmits else unreached
            else:
                reading = self._follow_uncounted(connection)
            if reading is not None:
                calls.append(reading)
        return tuple(calls), (*self._connects(reached, unreached), *results)

    def _connects(self, reached: str | None, unreached: str | None) -> tuple[Result, ...]:
        """Each look that finds a connect unanswered is one failed try. Bytes on any connection end the run of them."""
        if reached and self._unreachable:
            self._unreachable = False
            return (Result(Work.CONNECT, where=reached),)
        if unreached and not reached:
            self._unreachable = True
            return (Result(Work.CONNECT, "connections get no answer", where=unreached),)
        return ()

    def _follow_uncounted(self, connection: Connection) -> CallReading | None:
        """A Unix socket; or a connection that has closed, which is a call only while something still waits on it."""
        inode, waiter = connection.inode, self._waiter(connection.inode)
        holder = self.holder_of(inode)
        if holder is None or (inode not in self._unix and waiter in (Waiter.NONE, Waiter.UNSEEN)):
            del self.connections[inode]
            self._unix.pop(inode, None)
            return None
        messages = self._unix[inode].messages(holder[1], or_upper_bound=True) if inode in self._unix else 0
        connection.quiet_looks = 0 if messages else connection.quiet_looks + 1
        connection.set_waiter(waiter)
        return connection.reading(Traffic(0, messages * MESSAGE_BYTES, messages) if messages else None)

    def _waiter(self, inode: int) -> Waiter:
        if (holder := self.holder_of(inode)) is None:
            return Waiter.NONE
        pid, found = holder
        if inode in self.connections:
            self._may_cut = found.sees_threads and borrow.obstacle(pid) is None
        if inode in found.blocked:
            return Waiter.BLOCKED
        if inode in found.polled:
            return Waiter.POLLED
        return Waiter.UNSEEN if not found.sees_threads and found.in_network_wait else Waiter.NONE


def _loaded(inode: int, peer: list[Any], *rest: Any) -> Connection:
    connection = Connection(inode, Peer(*peer), *rest)
    connection.waiter = Waiter(connection.waiter)
    return connection
