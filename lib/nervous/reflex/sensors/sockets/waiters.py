"""Which of a process's sockets something is waiting on: a blocked thread, or an event loop."""

import re
from contextlib import suppress
from typing import NamedTuple

from nervous.common.waits import READ_OR_WRITE, thread_ids, wait_channel
from nervous.reflex.sensors.sockets import borrow
from nervous.reflex.sensors.sockets.descriptors import descriptors

_EPOLL_ENTRY = re.compile(rb"^tfd: +\d+ events: +([0-9a-f]+) .* ino:([0-9a-f]+)", re.MULTILINE)
_NETWORK_WAITS = (
    b"sk_wait_data",
    b"wait_woken",
    b"do_poll",
    b"do_sys_poll",
    b"poll_schedule_timeout",
    b"sk_stream_wait",
)


class Waiters(NamedTuple):
    held: dict[int, int]  # a descriptor for each socket, by inode
    blocked: dict[int, int]  # the thread that waits on this socket alone, by inode
    polled: set[int]  # the inodes that an event loop watches
    sees_threads: bool  # False if neither we nor the keeper have ptrace permission, which cutting needs too
    in_network_wait: bool = True  # without it: whether some thread may be in recv or poll, on we know not what


def waiters(pid: int) -> Waiters:
    sockets, epolls = descriptors(pid)
    found = Waiters({inode: descriptor for descriptor, inode in sockets.items()}, {}, set(), True)
    if not sockets:
        return found
    for descriptor in epolls:
        with suppress(FileNotFoundError, ProcessLookupError), open(f"/proc/{pid}/fdinfo/{descriptor}", "rb") as info:
            entries = _EPOLL_ENTRY.findall(info.read())
            found.polled.update(int(inode, 16) for events, inode in entries if int(events, 16) & READ_OR_WRITE)
    try:
        for thread, waited_on in borrow.waits(pid):
            inodes = [sockets[descriptor] for descriptor in waited_on if descriptor in sockets]
            if len(waited_on) == 1:
                found.blocked.update(dict.fromkeys(inodes, thread))
            else:
                found.polled.update(inodes)
    except PermissionError:
        places = (wait_channel(pid, thread) for thread in thread_ids(pid))
        waiting = any(each in (b"", b"0") or any(name in each for name in _NETWORK_WAITS) for each in places)
        return found._replace(sees_threads=False, in_network_wait=waiting)
    return found
