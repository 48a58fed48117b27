"""The sockets that a process holds, and the network namespace that it is in."""

import functools
import os
import time
from collections.abc import Collection
from typing import NamedTuple

from nervous.common.host import read_proc, read_stat
from nervous.reflex.sensors.errors import SensorError


class Descriptors(NamedTuple):
    sockets: dict[int, int]  # inodes, by descriptor
    epolls: list[int]


def descriptors(pid: int) -> Descriptors:
    """Empty for a process that has gone."""
    found = Descriptors({}, [])
    try:
        folder = os.open(f"/proc/{pid}/fd", os.O_RDONLY)
        try:
            for name in os.listdir(folder):
                try:
                    target = os.readlink(name, dir_fd=folder)
                except FileNotFoundError:
                    continue
                if target.startswith("socket:["):
                    found.sockets[int(name)] = int(target[8:-1])
                elif target == "anon_inode:[eventpoll]":
                    found.epolls.append(int(name))
        finally:
            os.close(folder)
    except (FileNotFoundError, ProcessLookupError):
        pass
    except PermissionError:
        # A process that is exiting has no memory left, and its files in /proc then belong to root.
        if (stat := read_stat(pid)) is not None and not stat.ended and read_proc(f"{pid}/cmdline"):
            raise SensorError(
                f"the sockets of pid {pid} ({stat.name}) cannot be seen: run nervous as its user, or set `signs: [cpu]`"
            ) from None
    return found


def socket_inodes(pid: int) -> list[int]:
    return list(descriptors(pid).sockets.values())


class HeldSockets:
    """`socket_inodes`, read again only for a process that has run. Its CPU clock tells that in one system call."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[int, list[int]]] = {}  # by pid: its clock, and its sockets then

    def of(self, pid: int) -> list[int]:
        """The very same list, if the process has not run since."""
        try:
            clock_ns = time.clock_gettime_ns(~pid << 3 | 2)  # the id that clock_getcpuclockid(3) would give
        except OSError:
            return socket_inodes(pid)
        if pid not in self._known or self._known[pid][0] != clock_ns:
            self._known[pid] = clock_ns, socket_inodes(pid)
        return self._known[pid][1]

    def keep_only(self, pids: Collection[int]) -> None:
        for pid in self._known.keys() - pids:
            del self._known[pid]


def foreign_namespace(pid: int) -> str | None:
    """A name for its network namespace, if that is not ours."""
    try:
        theirs = _namespace(pid)
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if theirs == _our_namespace() else theirs


@functools.cache
def _our_namespace() -> str:
    return _namespace("self")


def _namespace(pid: int | str) -> str:
    """Each namespace has its own files under net/. The link under ns/ is closed to us for another user's process."""
    return f"net {os.stat(f'/proc/{pid}/net/dev').st_ino}"
