"""Whether some processes hold a connection to others."""

import ipaddress
import os
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import netlink
from nervous.reflex.sensors.sockets.descriptors import foreign_namespace, socket_inodes
from nervous.reflex.sensors.sockets.netlink import ESTABLISHED, LISTEN, SYN_SENT


class SocketOwner(NamedTuple):
    """The sockets of some processes."""

    inodes: frozenset[int]
    hidden_uids: frozenset[int]  # the owners of processes whose sockets we may not list, such as Ollama's
    foreign_pid: int | None  # one of them, if it is in another network namespace than ours

    @classmethod
    def of(cls, pids: Collection[int]) -> "SocketOwner":
        inodes, hidden = set(), set()
        for pid in pids:
            try:
                inodes.update(socket_inodes(pid))
            except SensorError:
                with suppress(FileNotFoundError):
                    hidden.add(os.stat(f"/proc/{pid}").st_uid)
        first = next(iter(pids), None)
        return cls(frozenset(inodes), frozenset(hidden), first if first and foreign_namespace(first) else None)

    def owns(self, each: netlink.Socket) -> bool:
        return each.inode in self.inodes or each.uid in self.hidden_uids


class Links:
    """One look at the host's connections. Each list is fetched only if it is needed."""

    def __init__(self) -> None:
        self._tcp: dict[int | None, Collection[netlink.Socket]] = {}

    def join(self, caller: SocketOwner, callee: SocketOwner) -> bool:
        if not (caller.inodes or caller.hidden_uids) or not (callee.inodes or callee.hidden_uids):
            return False
        return self._by_tcp(caller, callee) or any(
            not callee.inodes.isdisjoint(self._unix_peers.get(inode, ())) for inode in caller.inodes
        )

    def _by_tcp(self, caller: SocketOwner, callee: SocketOwner) -> bool:
        calls = [each for each in self._sockets(caller) if each.state in (ESTABLISHED, SYN_SENT) and _is_near(each)]
        if not calls:
            return False
        theirs = self._sockets(callee)
        ports = {each.local[1] for each in theirs if each.state == LISTEN}
        if _namespace(caller) != _namespace(callee):
            # A published port may have another number outside, so any call to this host may be the one it serves.
            serving = any(each.state == ESTABLISHED and each.local[1] in ports for each in theirs)
            return serving or any(call.remote[1] in ports for call in calls)
        # By the port that it listens on too, since a helper that is busy has not yet accepted the call.
        ends = {(each.remote, each.local) for each in theirs}
        return any((call.local, call.remote) in ends or (call.remote[1] in ports and _is_own(call)) for call in calls)

    def _sockets(self, party: SocketOwner) -> list[netlink.Socket]:
        if party.foreign_pid not in self._tcp:
            if party.foreign_pid is None:
                self._tcp[None] = netlink.dump(listening=True).values()
            else:
                from nervous.reflex.sensors.sockets import namespaces

                self._tcp[party.foreign_pid] = namespaces.from_proc(party.foreign_pid).values()
        return [each for each in self._tcp[party.foreign_pid] if party.owns(each)]

    @cached_property
    def _unix_peers(self) -> dict[int, list[int]]:
        """For each Unix socket, its other end, or the listener in whose queue it waits. From sock_diag(7)."""
        peers: dict[int, list[int]] = {}
        for inode, each in netlink.dump_unix().items():
            for other in each.peers:
                peers.setdefault(other, []).append(inode)
        return peers


def _namespace(party: SocketOwner) -> str | None:
    return None if party.foreign_pid is None else foreign_namespace(party.foreign_pid)


def _is_own(call: netlink.Socket) -> bool:
    return call.remote[0] == call.local[0] or ipaddress.ip_address(call.remote[0]).is_loopback


def _is_near(call: netlink.Socket) -> bool:
    return _is_own(call) or not ipaddress.ip_address(call.remote[0]).is_global
