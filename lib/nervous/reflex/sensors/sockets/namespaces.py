"""The TCP sockets of another network namespace, such as a container's."""

import ctypes
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from nervous.reflex.sensors.errors import SensorError
from nervous.reflex.sensors.sockets import netlink

_CLONE_NEWNET = 0x40000000


def sockets_around(pid: int) -> dict[int, netlink.Socket]:
    """By inode, with those that listen. Only root may enter a namespace, and only there are times and totals kept."""
    # setns moves the calling thread for good, so it is called in a thread that then ends.
    with suppress(OSError, SensorError, RuntimeError), ThreadPoolExecutor(1) as pool:
        return pool.submit(_from_inside, pid).result()
    return from_proc(pid)


def from_proc(pid: int, protocol: str = "tcp") -> dict[int, netlink.Socket]:
    found = {}
    for family, file in ((socket.AF_INET, protocol), (socket.AF_INET6, f"{protocol}6")):
        with suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/net/{file}") as lines:
            for line in list(lines)[1:]:
                _, local, remote, state, queues, _, retransmits, uid, _, inode, *_ = line.split()
                (near, near_port), (far, far_port) = _end(local), _end(remote)
                unsent, unread = (int(size, 16) for size in queues.split(":"))
                ends = near_port + far_port + near + far
                found[int(inode)] = netlink.Socket(
                    family, int(state, 16), int(retransmits, 16), ends, unread, unsent, int(uid), int(inode)
                )
    return found


def _from_inside(pid: int) -> dict[int, netlink.Socket]:
    with open(f"/proc/{pid}/ns/net", "rb") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):  # os.setns needs Python 3.12
            raise OSError(ctypes.get_errno(), "setns")
    return netlink.dump(listening=True)


def _end(text: str) -> tuple[bytes, bytes]:
    """An address and port as sock_diag gives them. /proc prints the address as words in the host's byte order."""
    address, port = text.split(":")
    words = [int(address[at : at + 8], 16) for at in range(0, len(address), 8)]
    return struct.pack(f"={len(words)}I", *words).ljust(16, b"\0"), bytes.fromhex(port)
