"""A tree's TCP sockets, with their queues and how long each has been silent."""

import re
import time
from collections.abc import Iterable

from nervous.common.host import environment_of
from nervous.reflex.config.relayed import ROUTE
from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import netlink
from nervous.reflex.sensors.sockets.descriptors import foreign_namespace, socket_inodes
from nervous.reflex.snapshot.model import Connection

MAX_SOCKETS = 500
_UPLOAD_S = 0.25  # the most that a request's body takes to follow its headers, on loopback


def read_sockets(pids: Iterable[int], into: list[Connection]) -> None:
    """Append every socket that can be seen, and then raise if some process's could not be read."""
    listed = netlink.dump(listening=True)
    owners: dict[int, int] = {}
    visited: set[str | None] = {None}
    trouble = None
    for pid in pids:
        try:
            inodes = socket_inodes(pid)
        except SensorError as error:
            trouble = error
            continue
        if inodes and (namespace := foreign_namespace(pid)) not in visited:
            from nervous.reflex.sensors.sockets.namespaces import sockets_around

            visited.add(namespace)
            listed |= sockets_around(pid)
        owners = {inode: pid for inode in inodes if inode in listed} | owners
    served = {listed[inode].local[1] for inode in owners if netlink.STATES.get(listed[inode].state) == "LISTEN"}
    found = [_connection(listed[inode], pid, served) for inode, pid in owners.items()]
    into.extend(sorted(found, key=lambda each: not each.outbound)[:MAX_SOCKETS])
    if trouble is not None:
        raise trouble


def to_the_relay(pids: Iterable[int], call_id: int) -> list[int]:
    """The inodes of the connections to these processes' relay. That of this call comes first."""
    addresses = " ".join(value for pid in pids for value in environment_of(pid).values())
    ports = {int(port) for port in re.findall(rf":(\d+){ROUTE.pattern}", addresses)}
    found = {inode: each for inode, each in netlink.dump().items() if each.remote[1] in ports}
    age_s = time.time() - call_id / 1e6  # its id is its start, in microseconds
    leads_s = {inode: (each.last_sent_ms or 0) / 1000 - age_s for inode, each in found.items()}
    # A relay that is starting takes a request up late, but never before it was sent.
    return sorted(leads_s, key=lambda inode: (leads_s[inode] < -_UPLOAD_S, abs(leads_s[inode])))


def _connection(socket: netlink.Socket, pid: int, served: set[int]) -> Connection:
    state = netlink.STATES.get(socket.state, str(socket.state))
    timed = state not in ("LISTEN", "SYN-SENT")
    return Connection(
        pid,
        _address(*socket.local),
        _address(*socket.remote),
        state,
        socket.local[1] not in served,
        socket.recv_queue,
        socket.send_queue,
        socket.bytes_received,
        socket.last_received_ms / 1000 if timed and socket.last_received_ms is not None else None,
        socket.last_sent_ms / 1000 if timed and socket.last_sent_ms is not None else None,
    )


def _address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
